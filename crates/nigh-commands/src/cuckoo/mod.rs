//! CF.*: cuckoo filters, in either layout.

mod add;
mod create;
mod dump;

use nigh::Sketch;
use nigh::host::Hasher;

use crate::effect::Effect;
use crate::fusion::{Commands, Fusion, Progress, fusions, reply_booleans};
use crate::{Args, Command, Context, Failure, Found, FoundMut, Outcome};

pub(crate) const COMMANDS: &[Command] = crate::rows!(Command: Cuckoo {
    "CF.RESERVE key capacity [BUCKETSIZE size] [MAXITERATIONS count] [EXPANSION factor] \
     [ERROR rate] [LAYOUT NATIVE|REDIS]", -3, Write, First, create::reserve,
    "Creates an empty filter and replies `OK`. A native one holds `capacity` items, errs at most \
     at `ERROR` (default 0.01; native only), and doubles when full unless `EXPANSION` is 0. \
     `BUCKETSIZE` and `MAXITERATIONS` have no native meaning.";
    "CF.ADD key item", 3, Write, First, add::add,
    "Stores a copy of the item, creating the filter if needed, and replies true. With no room the \
     error is `Filter is full`: a native filter says so for a ninth copy of one item, and does not \
     grow for it.";
    "CF.ADDNX key item", 3, Write, First, add::add_if_absent,
    "Like `CF.ADD`, but replies false and stores nothing if the filter reports the item present.";
    "CF.INSERT key [CAPACITY capacity] [NOCREATE] [ERROR rate] [LAYOUT NATIVE|REDIS] ITEMS item \
     [item ...]", -4, Write, First, add::insert,
    "Stores a copy of each item, and replies for each 1, or -1 if it had no room (true or false in \
     RESP3). The options apply only when it creates the filter.";
    "CF.INSERTNX key [CAPACITY capacity] [NOCREATE] [ERROR rate] [LAYOUT NATIVE|REDIS] ITEMS item \
     [item ...]", -4, Write, First, add::insert_if_absent,
    "Like `CF.INSERT`, but replies 0 for an item that the filter reports present, and does not \
     store it. The replies are integers in both protocols.";
    "CF.EXISTS key item", 3, Read, First, exists,
    "Replies whether the item may be present. False is certain.";
    "CF.MEXISTS key item [item ...]", -3, Read, First, exists_many,
    "Replies with an array of what `CF.EXISTS` gives for each item.";
    "CF.COUNT key item", 3, Read, First, count,
    "Replies with the number of stored copies of the item. It may be too high, and never too low.";
    "CF.DEL key item", 3, Shrink, First, delete,
    "Removes one copy of the item, and replies whether it found one. Deleting an item that was \
     never added may remove another.";
    "CF.COMPACT key", 2, Shrink, First, compact,
    "Moves items to older sub-filters, frees those that this empties, and replies `OK`.";
    "CF.INFO key", 2, Read, First, info,
    "Replies with a map of the filter's size, counts and parameters. `SKETCH.INFO` gives its error.";
    "CF.SCANDUMP key iterator", 3, Read, First, dump::scan,
    "Replies with the next iterator and a chunk of the filter. Start at 0, and stop when the \
     iterator is 0 again.";
    "CF.LOADCHUNK key iterator data", 4, Write, First, dump::load,
    "Restores a filter from the pairs that `CF.SCANDUMP` gave, in order, and replies `OK` to each. \
     A native filter is usable only after the last.";
});

pub(crate) const FUSIONS: &[Fusion] = fusions! {
    "CF.ADD", 3, add::fused::<false>;
    "CF.ADDNX", 3, add::fused::<true>;
    "CF.EXISTS", 3, exists_fused::<false>;
    "CF.MEXISTS", 3, exists_fused::<true>;
};

const NOT_FOUND: Failure = Failure::fixed("ERR not found");
const EXISTS: Failure = Failure::fixed("ERR item exists");

/// Matches `$found`, a `$Found`. The first arm runs for a cuckoo filter of either layout.
macro_rules! match_filter {
    ($found:expr, $Found:ident($filter:pat) => $work:expr, $($others:tt)+) => {
        match $found {
            $Found::Sketch(Sketch::RedisCuckoo($filter)) => $work,
            $Found::Sketch(Sketch::Cuckoo($filter)) => $work,
            $($others)+
        }
    };
}

use match_filter;

fn exists(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let found = match_filter!(context.keys.get(args[1]),
        Found(filter) => filter.contains(args[2]),
        other => other.absent()?,
    );
    context.reply.boolean(found);
    Ok(())
}

fn exists_many(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let (items, reply) = (&args[2..], &mut *context.reply);
    match_filter!(context.keys.get(args[1]),
        Found(filter) => {
            reply.array(items.len());
            filter.contains_runs(items, |run| reply.booleans(run));
        },
        other => {
            let answer = other.absent()?;
            reply.array(items.len());
            items.iter().for_each(|_| reply.boolean(answer));
        }
    );
    Ok(())
}

fn exists_fused<const LISTED: bool>(
    context: &mut Context<'_>,
    commands: &Commands<'_>,
) -> Progress {
    let sink = |present: &[bool]| reply_booleans::<LISTED>(context.reply, present);
    match_filter!(context.keys.get(commands.key),
        Found(filter) => filter.contains_runs(commands.items, sink),
        _ => return Progress::default(),
    );
    commands.items.len().into()
}

fn count(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let copies = match_filter!(context.keys.get(args[1]),
        Found(filter) => filter.count(args[2]),
        other => other.absent()?,
    );
    context.reply.count(copies);
    Ok(())
}

fn delete(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let removed = match_filter!(context.keys.get_mut(args[1]),
        FoundMut(filter) => {
            Some(filter.hasher().one(args[2])).filter(|hash| filter.remove_hash(*hash))
        },
        _ => return Err("Not found".into()),
    );
    if let Some(hash) = removed {
        Effect::journal_removal(context.journal, args[1], hash);
    }
    context.reply.boolean(removed.is_some());
    Ok(())
}

fn compact(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let changed = match_filter!(context.keys.get_mut(args[1]),
        FoundMut(filter) => filter.compact(),
        _ => return Err("Cuckoo filter was not found".into()),
    );
    if changed {
        context.journal.verbatim();
    }
    context.reply.ok();
    Ok(())
}

fn info(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    const NAMES: [&str; 8] = [
        "Size",
        "Number of buckets",
        "Number of filters",
        "Number of items inserted",
        "Number of items deleted",
        "Bucket size",
        "Expansion rate",
        "Max iterations",
    ];
    let values = match_filter!(context.keys.get(args[1]),
        Found(filter) => filter.info(),
        Found::Missing => return Err(NOT_FOUND),
        _ => return Err(Failure::WRONG_TYPE),
    );
    context.reply.map(NAMES.len());
    for (name, value) in NAMES.into_iter().zip(values) {
        context.reply.status(name);
        context.reply.count(value);
    }
    Ok(())
}
