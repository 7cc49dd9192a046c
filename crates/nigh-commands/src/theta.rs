//! THETA.*: distinct counts whose unions, intersections and differences are sketches again.

use nigh::{Cardinality, Kind, Sketch, Theta};

use crate::effect::{Action, Effect};
use crate::fusion::{Commands, Fusion, Progress, fusions};
use crate::recording::Added;
use crate::{
    Args, Command, Context, Failure, Family, Found, FoundMut, Keyspace, Outcome, Reply, args,
    window,
};

pub(crate) const FAMILY: Family =
    Family { kinds: &[Kind::Theta], commands: COMMANDS, fusions: FUSIONS, replay: Some(replay) };

const COMMANDS: &[Command] = crate::rows!(Command: Theta {
    "THETA.RESERVE key [size] [ITEMS TEXT|INTEGERS] [WINDOW span [PANES n] [CLOCK SERVER|EVENT]]", -2, Write, First,
        |context, args| window::creation::create(context, args, 2, reserve),
        "Creates a Theta sketch. A size below 1 is its standard error. Any other is its entries, from 16 to 4,194,304, rounded up to a power of two. With `ITEMS INTEGERS` it hashes integers as Apache DataSketches does, and refuses other items. Keys combine only if their `ITEMS` are the same. Replies OK.";
    "THETA.ADD key item [item ...]", -3, Write, First, add,
        "Adds items to a Theta sketch, creating it with 4,096 entries (1.6%) if needed. An empty text is ignored, and if an item is refused none is added. Replies 1 if it changed, else 0.";
    "THETA.COUNT key [key ...]", -2, Read, All, count,
        "Replies with the number of distinct items in the union of the keys. A missing key is empty, in the next commands too.";
    "THETA.BOUNDS key [key ...]", -2, Read, All, bounds,
        "Replies with that number, and the low and high ends of its 95% interval.";
    "THETA.JACCARD key other", 3, Read, All, jaccard,
        "Replies with the share of the items of either key that both have, and the low and high ends of its 95% interval.";
    "THETA.INTERCARD key key [key ...]", -3, Read, All, intercard,
        "Replies with the number of items that are in every key, and the low and high ends of its 95% interval.";
    "THETA.UNIONSTORE destination source [source ...]", -3, Write, DestinationAndSources,
        |context, args| store(context, args, Theta::merge),
        "Replaces the destination by the union of the sources, and replies with its count. A destination that exists keeps its entries, `ITEMS` and expiry, and a new one gets the most entries of any source.";
    "THETA.INTERSTORE destination source [source ...]", -3, Write, DestinationAndSources,
        |context, args| store(context, args, Theta::intersect),
        "The same, for the items that are in every source.";
    "THETA.DIFFSTORE destination source [source ...]", -3, Write, DestinationAndSources,
        |context, args| store(context, args, Theta::subtract),
        "The same, for the items that are in the first source and in no other.";
});

const FUSIONS: &[Fusion] = fusions! {
    "THETA.ADD", Items, add_fused;
};

fn reserve(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let (size, spec) = args::split_counter(args, Kind::Theta)?;
    let error = match size[..] {
        [] => None,
        [size] => Some(sized(size)?.standard_error()),
        _ => return Err(Failure::SYNTAX),
    };
    let sketch = Theta::try_from(spec.error(error).build()?)?;
    if !matches!(context.keys.get(args[1]), Found::Missing) {
        return Err(Failure::KEY_EXISTS);
    }
    crate::require_room(nigh::sizing::theta_bytes(sketch.standard_error())?)?;
    context.keys.put(args[1], sketch.into())?;
    context.journal.verbatim();
    context.reply.ok();
    Ok(())
}

fn sized(size: &[u8]) -> Outcome<Theta> {
    let entries = args::integer(size).and_then(|entries| entries.try_into().ok());
    match (entries, args::double(size).filter(|error| *error < 1.0)) {
        (Some(entries), _) => Ok(Theta::with_entries(entries)?),
        (_, Some(error)) => Ok(Theta::new(error)?),
        _ => {
            Err("ERR the size must be a standard error below 1, or from 16 to 4194304 entries"
                .into())
        }
    }
}

fn insert(sketch: &mut Theta, items: Args<'_>, added: &mut Added) -> nigh::Result<()> {
    added.note_by_rule(sketch.hasher(), items, |hashes, changed| {
        sketch.insert_hashes_noting(hashes, changed)
    })
}

fn add(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let (key, mut added) = (args[1], Added::default());
    match context.keys.get_mut(key) {
        FoundMut::Sketch(Sketch::Theta(sketch)) => {
            insert(sketch, &args[2..], &mut added)?;
            added.finish(context, key, None);
        }
        FoundMut::Missing => {
            let mut sketch = Theta::default();
            insert(&mut sketch, &args[2..], &mut added)?;
            context.keys.put(key, sketch.into())?;
            added.finish(context, key, Some(&[b"THETA.RESERVE", key]));
        }
        _ => return Err(Failure::WRONG_TYPE),
    }
    Ok(())
}

fn add_fused(context: &mut Context<'_>, commands: &Commands<'_>) -> Progress {
    let mut added = Added::default();
    if let FoundMut::Sketch(Sketch::Theta(sketch)) = context.keys.get_mut(commands.key)
        && insert(sketch, commands.items, &mut added).is_ok()
    {
        return added.finish_fused(context, commands);
    }
    Progress::default()
}

/// The sketch of each key, or `None` for a missing one.
fn find<'a>(keyspace: &'a dyn Keyspace, keys: Args<'_>) -> Outcome<Vec<Option<&'a Theta>>> {
    let find = |key: &&[u8]| match keyspace.get(key) {
        Found::Sketch(Sketch::Theta(sketch)) => Ok(Some(&**sketch)),
        Found::Missing => Ok(None),
        _ => Err(Failure::WRONG_TYPE),
    };
    keys.iter().map(find).collect()
}

fn cardinality(keyspace: &dyn Keyspace, keys: Args<'_>) -> Outcome<Cardinality> {
    Ok(match Vec::from_iter(find(keyspace, keys)?.into_iter().flatten())[..] {
        [sketch] => sketch.cardinality(),
        ref sketches => Theta::union(sketches)?.cardinality(),
    })
}

fn count(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    context.reply.count(cardinality(context.keys, &args[1..])?.estimate);
    Ok(())
}

fn bounds(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    reply_bounds(context.reply, cardinality(context.keys, &args[1..])?);
    Ok(())
}

fn reply_bounds(reply: &mut dyn Reply, count: Cardinality) {
    reply.array(3);
    reply.counts(&[count.estimate, count.low, count.high]);
}

fn intercard(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let found = find(context.keys, &args[1..])?;
    reply_bounds(context.reply, combined(&found, &found, Theta::intersect)?.cardinality());
    Ok(())
}

type Combine = fn(&mut Theta, &Theta) -> nigh::Result<()>;

fn empty_with(entries: u32, rule_of: &Theta) -> nigh::Result<Theta> {
    Theta::with_entries(entries)?.with_items(rule_of.item_rule())
}

/// What a missing key stands for, which has the rule of the others.
fn missing_among(keys: &[Option<&Theta>]) -> nigh::Result<Theta> {
    let rule = keys.iter().flatten().next().map(|sketch| sketch.item_rule());
    Theta::default().with_items(rule.unwrap_or_default())
}

/// The first source, combined with each other one. It has as many entries as any of `all`, and all of
/// those must have one rule.
fn combined(
    all: &[Option<&Theta>],
    sources: &[Option<&Theta>],
    combine: Combine,
) -> Outcome<Theta> {
    let (most, empty) =
        (all.iter().flatten().map(|sketch| sketch.entries()).max(), missing_among(all)?);
    let mut result = empty_with(most.unwrap_or(empty.entries()), &empty)?;
    result.merge(sources[0].unwrap_or(&empty))?;
    for source in &sources[1..] {
        combine(&mut result, source.unwrap_or(&empty))?;
    }
    Ok(result)
}

fn jaccard(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let pair = find(context.keys, &args[1..])?;
    let empty = missing_among(&pair)?;
    let share = pair[0].unwrap_or(&empty).try_jaccard(pair[1].unwrap_or(&empty))?;
    context.reply.array(3);
    [share.estimate, share.low, share.high].into_iter().for_each(|end| context.reply.double(end));
    Ok(())
}

fn store(context: &mut Context<'_>, args: Args<'_>, combine: Combine) -> Outcome {
    let found = find(context.keys, &args[1..])?;
    let mut result = combined(&found, &found[1..], combine)?;
    if let Some(old) = found[0].filter(|old| old.entries() < result.entries()) {
        let whole = std::mem::replace(&mut result, empty_with(old.entries(), old)?);
        result.merge(&whole)?;
    }
    let estimate = result.estimate();
    if found[0] != Some(&result) {
        context.keys.put(args[1], result.into())?;
        context.journal.verbatim();
    }
    context.reply.count(estimate);
    Ok(())
}

fn replay(effect: Effect<'_>, sketch: &mut Sketch) -> nigh::Result<bool> {
    let (Action::Add, Sketch::Theta(sketch)) = (effect.action, sketch) else { return Ok(false) };
    sketch.insert_hashes_noting(&effect.hashes()?, drop).map(|()| true)
}
