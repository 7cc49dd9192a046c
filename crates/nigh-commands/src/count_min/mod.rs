//! CMS.*, on Count-Min sketches of either layout.

mod create;
mod increment;
mod merge;

use nigh::host::Either;
use nigh::{Kind, Sketch, either, redis};
use smallvec::SmallVec;

use crate::effect::{Action, Effect};
use crate::fusion::{Commands, Fusion, Progress, fusions};
use crate::recording::increments;
use crate::window::{Moment, Role, RoleRow};
use crate::{Args, Command, Context, Failure, Family, Keyspace, Outcome, Reply, window};

pub(crate) const FAMILY: Family =
    Family { kinds: &[Kind::CountMin], commands: COMMANDS, fusions: FUSIONS, replay: Some(replay) };

const COMMANDS: &[Command] = crate::rows!(Command: CountMin {
    "CMS.INITBYDIM key width depth [CONSERVATIVE] [LAYOUT NATIVE|REDIS] [WINDOW span [PANES n] [CLOCK SERVER|EVENT]]", -4, Write, First,
        |context, args| window::creation::create(context, args, 4, create::by_dimensions),
        "Creates a Count-Min sketch of `depth` rows of `width` counters, which have 32 bits in the Redis layout and 64 natively. CONSERVATIVE makes a native sketch with conservative update. Replies OK.";
    "CMS.INITBYPROB key error probability [CONSERVATIVE] [LAYOUT NATIVE|REDIS] [WINDOW span [PANES n] [CLOCK SERVER|EVENT]]", -4, Write, First,
        |context, args| window::creation::create(context, args, 4, create::by_probability),
        "Creates a sketch whose counts are too high by more than `error` times the total with at most that `probability`. The two layouts meet this with different dimensions. Replies OK.";
    "CMS.INCRBY key item increment [item increment ...]", -4, Write, First, increment::increment,
        "Adds to the count of each item. Replies with each new count, or an error for one that has reached the limit: 2^32 - 1, or natively 2^63 - 1.";
    "CMS.QUERY key item [item ...]", -3, Read, First, query,
        "Replies with the count of each item, which may be too high but not too low.";
    "CMS.MERGE destination numkeys source [source ...] [WEIGHTS weight [weight ...]]", -4, Write, DestinationAndCounted, merge::merge,
        "Replaces the destination by the weighted sum of the sources. All must exist, with the same layout, width, depth and kind of update. Replies OK.";
    "CMS.INFO key", 2, Read, First, info,
        "Replies with the width, the depth and the total of all increments.";
});

const FUSIONS: &[Fusion] = fusions! {
    "CMS.INCRBY", ItemAndAmount, increment::fused;
    "CMS.QUERY", Items, query_fused;
};

pub(crate) const WINDOWED: &[RoleRow] = &[(Kind::CountMin, &["CMS.INFO"], info_of_window)];

const MISSING: Failure = Failure::fixed("CMS: key does not exist");

/// One entry for each item of a command, on the stack if they are few.
type Scratch<T> = SmallVec<[T; 8]>;

type CountMin<'a> = Either<&'a nigh::CountMin, &'a redis::CountMin>;

fn get<'a>(keys: &'a dyn Keyspace, key: &[u8]) -> Outcome<CountMin<'a>> {
    keys.get(key).either()?.ok_or(MISSING)
}

/// The width and the depth.
fn dimensions(sketch: CountMin<'_>) -> (u64, u64) {
    either!(sketch, sketch => (sketch.width(), sketch.depth()))
}

fn counts(sketch: CountMin<'_>, items: Args<'_>) -> Scratch<u64> {
    let mut counts = Scratch::with_capacity(items.len());
    either!(sketch, sketch => sketch.count_each(items, |count| counts.push(count)));
    counts
}

fn query(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let counts = counts(get(context.keys, args[1])?, &args[2..]);
    context.reply.array(counts.len());
    context.reply.counts(&counts);
    Ok(())
}

fn query_fused(context: &mut Context<'_>, commands: &Commands<'_>) -> Progress {
    let Ok(sketch) = get(context.keys, commands.key) else { return Progress::default() };
    let counts = counts(sketch, commands.items);
    for counts in commands.each(&counts) {
        context.reply.array(counts.len());
        context.reply.counts(counts);
    }
    commands.sizes.len().into()
}

fn info(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let sketch = get(context.keys, args[1])?;
    reply_info(context.reply, dimensions(sketch), either!(sketch, sketch => sketch.total()));
    Ok(())
}

/// It needs no merge of the panes.
fn info_of_window(_: &Role, context: &mut Context<'_>, args: Args<'_>, moment: Moment) -> Outcome {
    let (Sketch::Windowed(ring), timeline) = window::find(context.keys, args[1])? else {
        return Err(Failure::WRONG_TYPE);
    };
    let Sketch::CountMin(empty) = ring.template() else { return Err(Failure::WRONG_TYPE) };
    let total = ring.weight_within(moment.time_to_read(context, &timeline), moment.last)?;
    reply_info(context.reply, (empty.width(), empty.depth()), total);
    Ok(())
}

fn reply_info(reply: &mut dyn Reply, (width, depth): (u64, u64), total: u64) {
    reply.map(3);
    for (name, value) in [("width", width), ("depth", depth), ("count", total)] {
        reply.status(name);
        reply.count(value);
    }
}

fn replay(effect: Effect<'_>, sketch: &mut Sketch) -> nigh::Result<bool> {
    Ok(effect.action == Action::Increment
        && match Either::of_mut(sketch) {
            Some(Either::Native(sketch)) => increments::apply_native(sketch, effect.payload),
            Some(Either::Redis(sketch)) => increments::apply_redis(sketch, effect.payload),
            None => false,
        })
}
