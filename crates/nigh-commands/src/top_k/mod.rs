//! TOPK.*, in both layouts.

mod add;
mod create;
mod read;

use nigh::host::Either;
use nigh::{Kind, TopK, redis};

use crate::fusion::{Fusion, fusions};
use crate::{Command, Failure, Family, Keyspace, Outcome, window};

pub(crate) const FAMILY: Family =
    Family { kinds: &[Kind::TopK], commands: COMMANDS, fusions: FUSIONS, replay: None };

#[rustfmt::skip]
const COMMANDS: &[Command] = crate::rows!(Command: TopK {
    "TOPK.RESERVE key k [width depth decay] [LAYOUT NATIVE|REDIS] [WINDOW span [PANES n] [CLOCK SERVER|EVENT]]", -3, Write, First,
        |context, args| window::creation::create(context, args, 3, create::reserve),
    "Creates a sketch that lists the `k` most frequent items. Without dimensions, or with Redis's defaults of `8 7 0.9`, it gets a width of 16 × `k` and at least 512, and a depth of 5. `LAYOUT REDIS` and `default-layout redis` keep Redis's defaults. A native one has 64 counters for each listed item and at least 4,096, or `width` × `depth` if that is more; `decay` has no native meaning.";
    "TOPK.ADD key item [item …]", -3, Write, First, add::add,
    "Counts each item once. Replies, for each, with the item that it pushed off the list, or null.";
    "TOPK.INCRBY key item increment [item increment …]", -4, Write, First, add::increase,
    "Counts each item `increment` times, and replies as TOPK.ADD. An increment is from 0 to 100,000, or natively to 2^63 - 1. A bad one ends the reply with an error, and the pairs before it stay counted.";
    "TOPK.MERGE destination numkeys source [source …]", -4, Write, DestinationAndCounted, create::merge,
    "Creates or replaces `destination` with the sum of native sources of the same size. To keep what it holds, list it among them. If a source came from DataSketches the sizes may differ: a destination then keeps its size, and a new one gets the largest.";
    "TOPK.QUERY key item [item …]", -3, Read, First, read::query,
    "Replies, for each item, whether it is on the list.";
    "TOPK.COUNT key item [item …]", -3, Read, First, read::count,
    "Replies with each item's estimated count, which can be too low.";
    "TOPK.LIST key [WITHCOUNT|WITHBOUNDS]", -2, Read, First, read::list,
    "Replies with the listed items, most frequent first. `WITHCOUNT` follows each with its count. `WITHBOUNDS`, for native keys, gives one [item, count, low, high] for each; the true count is always from low to high.";
    "TOPK.INFO key", 2, Read, First, read::info,
    "Replies with a map of k, width, depth and decay. A native key gives its number of counters as the width, and 1 for the last two.";
});

const FUSIONS: &[Fusion] = fusions! { "TOPK.ADD", Item, add::fused; };

const MISSING: Failure = Failure::fixed("TopK: key does not exist");
pub(crate) const DOES_NOT_MERGE: Failure = Failure::fixed(
    "ERR a Top-K in the redis layout cannot be merged: create it with LAYOUT NATIVE",
);

fn get<'a>(keys: &'a dyn Keyspace, key: &[u8]) -> Outcome<Either<&'a TopK, &'a redis::TopK>> {
    keys.get(key).either()?.ok_or(MISSING)
}

fn get_mut<'a>(
    keys: &'a mut dyn Keyspace,
    key: &[u8],
) -> Outcome<Either<&'a mut TopK, &'a mut redis::TopK>> {
    keys.get_mut(key).either()?.ok_or(MISSING)
}
