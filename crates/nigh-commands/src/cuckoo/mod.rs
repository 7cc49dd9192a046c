//! CF.*: cuckoo filters, in either layout.

mod add;
mod create;
mod dump;

use nigh::host::{Either, Hasher, Hashing, Insertion};
use nigh::{Cuckoo, Kind, Membership, Sketch, either, redis};

use crate::effect::{Action, Effect};
use crate::fusion::{Commands, Fusion, Progress, fusions};
use crate::recording::journal_removal;
use crate::{Args, Command, Context, Failure, Family, Found, Keyspace, Outcome};

pub(crate) const FAMILY: Family =
    Family { kinds: &[Kind::Cuckoo], commands: COMMANDS, fusions: FUSIONS, replay: Some(replay) };

const COMMANDS: &[Command] = crate::rows!(Command: Cuckoo {
    "CF.RESERVE key capacity [BUCKETSIZE size] [MAXITERATIONS count] [EXPANSION factor] \
     [ERROR rate] [LAYOUT NATIVE|REDIS]", -3, Write, First, create::reserve,
    "Creates an empty filter and replies `OK`. A native one holds `capacity` items, errs at most \
     at `ERROR` (default 0.01; native only), and doubles when full unless `EXPANSION` is 0. \
     `BUCKETSIZE` and `MAXITERATIONS` have no native meaning.";
    "CF.ADD key item", 3, Write, First, add::add,
    "Stores a copy of the item, creating the filter if needed, and replies true. With no room the \
     error is `Filter is full`. A native filter that may grow takes any number of copies, and one \
     with `EXPANSION 0` refuses a ninth.";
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
    "Replies whether the item may be present. False is certain. A key of another type is \
     treated as by `BF.EXISTS`.";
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
    "CF.DEBUG key", 2, Read, First, debug,
    "Replies with the counts and parameters of `CF.INFO` in one line.";
    "CF.SCANDUMP key iterator", 3, Read, First, dump::scan,
    "Replies with the next iterator and a chunk of the filter. Start at 0, and stop when the \
     iterator is 0 again.";
    "CF.LOADCHUNK key iterator data", 4, Write, First, dump::load,
    "Restores a filter from the pairs that `CF.SCANDUMP` gave, in order, and replies `OK` to each. \
     A native filter is usable only after the last.";
});

const FUSIONS: &[Fusion] = fusions! {
    "CF.ADD", Item, add::fused::<false>;
    "CF.ADDNX", Item, add::fused::<true>;
    "CF.INSERT", OptionsAndItem, add::insert_fused::<false>;
    "CF.INSERTNX", OptionsAndItem, add::insert_fused::<true>;
    "CF.EXISTS", Item, exists_fused::<false>;
    "CF.MEXISTS", Items, exists_fused::<true>;
};

const EXISTS: Failure = Failure::fixed("ERR item exists");

type Filter<'a> = Either<&'a Cuckoo, &'a redis::Cuckoo>;
type FilterMut<'a> = Either<&'a mut Cuckoo, &'a mut redis::Cuckoo>;

/// For a query, to which `None` is an empty filter.
#[inline]
fn queried<'a>(keys: &'a dyn Keyspace, key: &[u8]) -> Outcome<Option<Filter<'a>>> {
    match keys.get(key) {
        Found::Sketch(sketch) if sketch.kind() == Kind::Cuckoo => Ok(Filter::of(sketch)),
        other => other.absent(),
    }
}

#[inline]
fn find_mut<'a>(keys: &'a mut dyn Keyspace, key: &[u8]) -> Outcome<Option<FilterMut<'a>>> {
    keys.get_mut(key).either()
}

fn exists(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let filter = queried(context.keys, args[1])?;
    context
        .reply
        .boolean(filter.is_some_and(|filter| either!(filter, filter => filter.contains(args[2]))));
    Ok(())
}

fn exists_many(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let (filter, items, reply) = (queried(context.keys, args[1])?, &args[2..], &mut *context.reply);
    reply.array(items.len());
    match filter {
        Some(filter) => {
            either!(filter, filter => filter.contains_in_runs(items, &mut |run| reply.booleans(run)))
        }
        None => items.iter().for_each(|_| reply.boolean(false)),
    }
    Ok(())
}

fn exists_fused<const LISTED: bool>(
    context: &mut Context<'_>,
    commands: &Commands<'_>,
) -> Progress {
    let Ok(Some(filter)) = queried(context.keys, commands.key) else { return Progress::default() };
    let present = either!(filter, filter => filter.contains_items(commands.items));
    commands.reply_booleans::<LISTED>(context.reply, &present)
}

fn count(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let filter = queried(context.keys, args[1])?;
    context
        .reply
        .count(filter.map_or(0, |filter| either!(filter, filter => filter.count(args[2]))));
    Ok(())
}

fn delete(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let Ok(Some(filter)) = find_mut(context.keys, args[1]) else { return Err("Not found".into()) };
    let removed = either!(filter, filter => Some(filter.hasher().one(args[2])).filter(|hash| filter.remove_hash(*hash)));
    if let Some(hash) = removed {
        journal_removal(context.journal, args[1], hash);
    }
    context.reply.boolean(removed.is_some());
    Ok(())
}

fn compact(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let Ok(Some(filter)) = find_mut(context.keys, args[1]) else {
        return Err("Cuckoo filter was not found".into());
    };
    if either!(filter, filter => filter.compact()) {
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
    let filter: Filter<'_> = context.keys.get(args[1]).either()?.ok_or(Failure::NOT_FOUND)?;
    let values = either!(filter, filter => filter.info());
    context.reply.map(NAMES.len());
    for (name, value) in NAMES.into_iter().zip(values) {
        context.reply.status(name);
        context.reply.count(value);
    }
    Ok(())
}

fn debug(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let filter: Filter<'_> = context.keys.get(args[1]).either()?.ok_or(Failure::NOT_FOUND)?;
    let [_, buckets, filters, items, deletes, bucket_size, expansion, iterations] =
        either!(filter, filter => filter.info());
    let line = format!(
        "bktsize:{bucket_size} buckets:{buckets} items:{items} deletes:{deletes} \
         filters:{filters} max_iterations:{iterations} expansion:{expansion}"
    );
    context.reply.bulk(line.as_bytes());
    Ok(())
}

fn replay(effect: Effect<'_>, sketch: &mut Sketch) -> nigh::Result<bool> {
    let Some(mut filter) = FilterMut::of_mut(sketch) else { return Ok(false) };
    let (hashes, mut fits) = (effect.hashes()?, true);
    match effect.action {
        Action::Add => {
            let offered = |insertion| fits &= insertion == Insertion::Stored;
            either!(filter, filter => filter.offer_hashes(&hashes, false, offered))?;
        }
        Action::Remove => {
            fits = hashes
                .into_iter()
                .all(|hash| either!(&mut filter, filter => filter.remove_hash(hash)))
        }
        _ => fits = false,
    }
    Ok(fits)
}
