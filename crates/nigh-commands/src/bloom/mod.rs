//! BF.* and CBF.*.
//!
//! A BF.* key holds one of three types. Commands create `redis::Bloom` or `ScalableBloom`, which
//! count their items and can refuse one when full. A plain `Bloom` arrives only by import; it never
//! grows or refuses, and its count is an estimate. One with a window is left to `recent.rs`.

mod add;
mod combine;
mod counting;
mod create;
mod debug;
mod dump;
mod info;
mod read;
mod recent;

use nigh::host::Either;
use nigh::{Kind, ScalableBloom, Sketch, either, redis};

use crate::effect::{Action, Effect};
use crate::fusion::{Fusion, fusions};
use crate::window::RoleRow;
use crate::{Answers, Command, Failure, Family, Found, Keyspace, Outcome};

pub(crate) const FAMILY: Family = Family {
    kinds: &[Kind::Bloom, Kind::ScalableBloom, Kind::CountingBloom],
    commands: COMMANDS,
    fusions: FUSIONS,
    replay: Some(replay),
};

#[rustfmt::skip]
const COMMANDS: &[Command] = crate::rows!(Command:
    Bloom {
        "BF.RESERVE key error capacity [EXPANSION factor] [NONSCALING] [LAYOUT NATIVE|REDIS] [WINDOW span [PANES n] [CLOCK SERVER|EVENT] [NOREFRESH]]", -4, Write, First, create::reserve,
            "Creates an empty Bloom filter and replies `OK`. When full, it adds a sub-filter of `factor` times the last one's capacity; with `NONSCALING` or a factor of 0 it refuses new items instead. An error above 0.25 is taken as 0.25. With a [window](windows.md) it forgets, and sizes itself.";
        "BF.ADD key item", 3, Write, First, add::one,
            "Adds an item, creating the filter from the `bf-*` settings if need be. Replies 1 if the item was new, and 0 if it may have been there.";
        "BF.MADD key item [item ...]", -3, Write, First, add::many,
            "As `BF.ADD`, with a reply for each item. If a non-scaling filter fills up, the array ends with that error.";
        "BF.INSERT key [CAPACITY capacity] [ERROR error] [EXPANSION factor] [NOCREATE] [NONSCALING] [LAYOUT NATIVE|REDIS] [WINDOW span [PANES n] [CLOCK SERVER|EVENT] [NOREFRESH]] ITEMS item [item ...]", -4, Write, First, add::insert,
            "As `BF.MADD`, creating a missing filter from these options, unless `NOCREATE` makes that an error. An existing filter keeps its own parameters and layout, but `WINDOW` is refused for one that has none.";
        "BF.EXISTS key item", 3, Read, First, read::exists,
            "Replies 1 if the item may have been added, and 0 if it was not. As in Redis, a missing key or one of Redis's other types gives 0; any other native sketch gives `WRONGTYPE`.";
        "BF.MEXISTS key item [item ...]", -3, Read, First, read::exist,
            "As `BF.EXISTS`, with a reply for each item.";
        "BF.CARD key", 2, Read, First, read::card,
            "Replies with the number of adds that found their item new, or 0 for a missing key. For an imported filter of kind `bloom` it is an estimate, which reads the whole filter.";
        "BF.INFO key [CAPACITY|SIZE|FILTERS|ITEMS|EXPANSION]", -2, Read, First, info::info,
            "Replies with a map of the capacity, size in bytes, sub-filters, items and expansion (null if it cannot grow, or has a window), or with the one named.";
        "BF.DEBUG key", 2, Read, First, debug::debug,
            "Replies with a line for the number of items, and one for each sub-filter: its size, hashes, capacity, items, and the error that it is sized for. With a window the lines are for its tables. Those, and an imported filter of kind `bloom`, give their present error.";
        "BF.SCANDUMP key cursor", 3, Read, First, dump::scan,
            "Replies with the next cursor and a chunk of up to 16 MiB. Start at 0, and stop when 0 comes back. The chunks of a native filter load only into nigh.";
        "BF.LOADCHUNK key cursor bytes", 4, Write, First, dump::load,
            "Loads a pair from `BF.SCANDUMP` and replies `OK`. A native filter takes its pairs in order, and is usable after the last.";
        "BF.UNIONSTORE destination source [source ...]", -3, Write, DestinationAndSources, combine::union,
            "Stores the union of filters that were created alike and have not grown, replacing any Bloom filter at the destination. Replies with an estimate of its items, which `BF.CARD` then gives too. Past its capacity its error is higher: see `SKETCH.INFO`.";
        "BF.INTERSTORE destination source [source ...]", -3, Write, DestinationAndSources, combine::intersection,
            "As `BF.UNIONSTORE`, for the items that all sources hold. With more than two sources the estimate leans high.";
    }
    CountingBloom {
        "CBF.RESERVE key error capacity", -4, Write, First, counting::reserve,
            "Creates an empty counting Bloom filter and replies `OK`. It cannot grow: past its capacity its error rises.";
        "CBF.ADD key item", 3, Write, First, counting::add_one,
            "Adds one more copy of an item and replies 1. The key must exist.";
        "CBF.MADD key item [item ...]", -3, Write, First, counting::add_many,
            "As `CBF.ADD`, with a reply for each item.";
        "CBF.EXISTS key item", 3, Read, First, counting::exists,
            "Replies 1 if the item may be present, and 0 if it is not or the key is missing.";
        "CBF.MEXISTS key item [item ...]", -3, Read, First, counting::exist,
            "As `CBF.EXISTS`, with a reply for each item.";
        "CBF.COUNT key item", 3, Read, First, counting::count,
            "Replies with the item's copies, or more at about the error rate. Counters stick at 15, which stands for any number.";
        "CBF.DEL key item", 3, Shrink, First, counting::delete,
            "Removes one copy and replies 1, or replies 0 and changes nothing if the item is absent. Delete only what was added: deleting a false positive can lose other items.";
    }
);

const FUSIONS: &[Fusion] = fusions! {
    "BF.ADD", Item, add::fused::<false>;
    "BF.MADD", Items, add::fused::<true>;
    "BF.INSERT", OptionsAndItems, add::insert_fused;
    "BF.EXISTS", Item, read::fused::<false>;
    "BF.MEXISTS", Items, read::fused::<true>;
    "CBF.ADD", Item, counting::add_fused::<false>;
    "CBF.MADD", Item, counting::add_fused::<true>;
    "CBF.EXISTS", Item, counting::exists_fused::<false>;
    "CBF.MEXISTS", Items, counting::exists_fused::<true>;
};

pub(crate) const WINDOWED: &[RoleRow] = &[
    (Kind::RecentFilter, &["BF.ADD", "BF.MADD", "BF.INSERT"], recent::add),
    (Kind::RecentFilter, &["BF.EXISTS", "BF.MEXISTS"], recent::exists),
    (Kind::RecentFilter, &["BF.CARD"], recent::card),
    (Kind::RecentFilter, &["BF.INFO"], recent::info),
    (Kind::RecentFilter, &["BF.DEBUG"], recent::debug),
    (Kind::RecentFilter, &["BF.UNIONSTORE", "BF.INTERSTORE"], recent::combine),
];

type Scalable<'a> = Either<&'a ScalableBloom, &'a redis::Bloom>;
type ScalableMut<'a> = Either<&'a mut ScalableBloom, &'a mut redis::Bloom>;

fn is_filter(sketch: &Sketch) -> bool {
    matches!(sketch.kind(), Kind::ScalableBloom | Kind::Bloom)
}

/// The Bloom filter at `key`, or `None` if there is no such key.
fn find<'a>(keys: &'a dyn Keyspace, key: &[u8]) -> Outcome<Option<&'a Sketch>> {
    match keys.get(key) {
        Found::Sketch(sketch) if is_filter(sketch) => Ok(Some(sketch)),
        Found::Missing => Ok(None),
        _ => Err(Failure::WRONG_TYPE),
    }
}

/// With a window or without.
fn is_any_filter(sketch: &Sketch) -> bool {
    is_filter(sketch) || sketch.kind() == Kind::RecentFilter
}

fn find_any<'a>(keys: &'a dyn Keyspace, key: &[u8]) -> Outcome<Option<&'a Sketch>> {
    match keys.get(key) {
        Found::Sketch(sketch) if is_any_filter(sketch) => Ok(Some(sketch)),
        _ => find(keys, key),
    }
}

/// What BF.CARD gives.
fn item_count(sketch: &Sketch) -> Outcome<u64> {
    if let Sketch::Bloom(filter) = sketch {
        return Ok(filter.estimate());
    }
    Ok(either!(Scalable::of(sketch).ok_or(Failure::WRONG_TYPE)?, filter => filter.len()))
}

fn replay(effect: Effect<'_>, sketch: &mut Sketch) -> nigh::Result<bool> {
    match (effect.action, sketch) {
        (Action::Add, Sketch::CountingBloom(filter)) => filter.insert_hashes(&effect.hashes()?),
        (Action::Remove, Sketch::CountingBloom(filter)) => {
            return Ok(effect.hashes()?.into_iter().all(|hash| filter.remove_hash(hash)));
        }
        (Action::Add, Sketch::Bloom(filter)) => filter.insert_hashes(&effect.hashes()?),
        (Action::Add, sketch) => {
            let Some(filter) = ScalableMut::of_mut(sketch) else { return Ok(false) };
            either!(filter, filter => filter.insert_hashes_each(&effect.hashes()?, drop))?;
        }
        _ => return Ok(false),
    }
    Ok(true)
}
