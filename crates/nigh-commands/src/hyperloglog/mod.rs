//! Distinct counts: PF* on Redis's strings, and DISTINCT.* on native sketches and those of DataSketches.

mod distinct;
mod pf;

use nigh::{Kind, Sketch};

use crate::effect::{Action, Effect};
use crate::fusion::{Fusion, fusions};
use crate::{Command, Family, window};

pub(crate) const FAMILY: Family = Family {
    kinds: &[Kind::HyperLogLog],
    commands: COMMANDS,
    fusions: FUSIONS,
    replay: Some(replay),
};

const COMMANDS: &[Command] = crate::rows!(Command:
    HyperLogLog {
        "PFADD key [item ...]", -2, Write, First, pf::add,
            "Adds items to a HyperLogLog string, creating it if needed. Replies 1 if it changed, else 0.";
        "PFCOUNT key [key ...]", -2, MutatingRead, All, pf::count,
            "Replies with the number of distinct items in the union of the keys, to a standard error of 0.81%.";
        "PFMERGE destination [source ...]", -2, Write, DestinationAndSources, pf::merge,
            "Adds the items of the sources to the destination, creating it if needed. Replies OK.";
    }
    Distinct {
        "DISTINCT.RESERVE key [error|PRECISION bits] [LAYOUT NATIVE|DATASKETCHES] [ITEMS TEXT|INTEGERS] [WINDOW span [PANES n] [CLOCK SERVER|EVENT]]", -2, Write, First,
        |context, args| window::creation::create(context, args, 2, distinct::reserve),
            "Creates the smallest HyperLogLog whose standard error is at most `error`, or one of 2^`bits` registers. A native one has 8 to 22 bits (down to an error of 0.000508), and 14 by default. `LAYOUT DATASKETCHES` has the hash of Apache DataSketches and 4 to 21 bits, 12 by default; with `ITEMS INTEGERS` it hashes integers as that does, and refuses other items. Replies OK.";
        "DISTINCT.ADD key item [item ...]", -3, Write, First, distinct::add,
            "Adds items to such a HyperLogLog, creating a native one at precision 14 (0.81%) if needed. If an item is refused, none is added. Replies 1 if it changed, else 0.";
        "DISTINCT.COUNT key [key ...]", -2, Read, All, distinct::count,
            "Replies with the number of distinct items in the union of the keys, which have one layout and `ITEMS` or are all PF* strings. A missing key is empty.";
        "DISTINCT.MERGE destination source [source ...]", -3, Write, DestinationAndSources, distinct::merge,
            "Adds the items of the sources to the destination, creating it if needed. All have one layout and `ITEMS`, and none is a PF* string. The result has the lowest precision of the destination and the sources that are not empty. Replies OK.";
        "DISTINCT.INTERCARD key key [key ...]", -3, Read, All, distinct::intercard,
            "Estimates how many items are in every one of two to eight keys, which have one layout and `ITEMS` or are all PF* strings. Replies with the estimate and the low and high ends of its 95% interval.";
    }
);

const FUSIONS: &[Fusion] = fusions! {
    "PFADD", Items, pf::add_fused;
    "DISTINCT.ADD", Items, distinct::add_fused;
};

fn replay(effect: Effect<'_>, sketch: &mut Sketch) -> nigh::Result<bool> {
    match (effect.action, sketch) {
        (Action::Add, Sketch::HyperLogLog(counter)) => {
            counter.insert_hashes(&effect.hashes()?).map(|_| true)
        }
        (Action::Add, Sketch::DataSketchesHyperLogLog(counter)) => {
            counter.insert_hashes_noting(&effect.hashes()?, drop).map(|()| true)
        }
        _ => Ok(false),
    }
}
