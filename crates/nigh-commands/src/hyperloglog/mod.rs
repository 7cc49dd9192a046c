//! Distinct counts: PF* on Redis's strings, and DISTINCT.* on native sketches.

mod distinct;
mod pf;

use nigh::{Kind, Sketch};

use crate::effect::{Action, Effect};
use crate::fusion::{Commands, Fusion, Progress, fusions};
use crate::recording::{Hashes, Sent};
use crate::{Answers, Args, Command, Context, Family, fill_answers};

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
        "DISTINCT.RESERVE key error", 3, Write, First, distinct::reserve,
            "Creates the smallest native HyperLogLog whose standard error is at most `error`, which must be from 0.000508 to below 1. Replies OK.";
        "DISTINCT.ADD key item [item ...]", -3, Write, First, distinct::add,
            "Adds items to a native HyperLogLog, creating it at precision 14 (0.81%) if needed. Replies 1 if it changed, else 0.";
        "DISTINCT.COUNT key [key ...]", -2, Read, All, distinct::count,
            "Replies with the number of distinct items in the union of the keys, which are all native or all PF* strings. A missing key is empty.";
        "DISTINCT.MERGE destination source [source ...]", -3, Write, DestinationAndSources, distinct::merge,
            "Adds the items of native sources to the destination, creating it if needed. The result has the lowest precision of the destination and the sources that are not empty. Replies OK.";
        "DISTINCT.INTERCARD key key [key ...]", -3, Read, All, distinct::intercard,
            "Estimates how many items are in every one of two to eight keys, which are all native or all PF* strings. Replies with the estimate and the low and high ends of its 95% interval.";
    }
);

const FUSIONS: &[Fusion] = fusions! {
    "PFADD", 3, pf::add_fused;
    "DISTINCT.ADD", 3, distinct::add_fused;
};

/// The hashes of some items, and which of them changed a HyperLogLog.
#[derive(Default)]
struct Added {
    hashes: Hashes,
    changed: Answers,
}

impl Added {
    /// `insert` takes the hashes, and tells its second argument the index of each that changed.
    #[inline]
    fn note<T>(
        &mut self,
        hasher: impl nigh::host::Hasher<Hash = u64>,
        items: Args<'_>,
        insert: impl FnOnce(&[u64], &mut dyn FnMut(usize)) -> T,
    ) -> T {
        fill_answers(&mut self.changed, items.len(), false);
        insert(self.hashes.of(hasher, items), &mut |index| self.changed[index] = true)
    }

    /// Ends one command. `creation` makes its key, if that was missing.
    fn finish(&mut self, context: &mut Context<'_>, key: &[u8], creation: Option<Args<'_>>) {
        context.reply.integer((creation.is_some() || self.changed.contains(&true)).into());
        match creation {
            Some(_) if !context.journal.takes_effects() => return context.journal.verbatim(),
            Some(creation) => context.journal.command(creation),
            None => {}
        }
        self.hashes.journal_added(context.journal, key, &self.changed, Sent::Together);
    }

    fn finish_fused(&mut self, context: &mut Context<'_>, commands: &Commands<'_>) -> Progress {
        self.hashes.journal_added(context.journal, commands.key, &self.changed, Sent::Apart);
        self.changed.iter().for_each(|changed| context.reply.integer((*changed).into()));
        self.changed.len().into()
    }
}

fn replay(effect: Effect<'_>, sketch: &mut Sketch) -> nigh::Result<bool> {
    let (Action::Add, Sketch::HyperLogLog(counter)) = (effect.action, sketch) else {
        return Ok(false);
    };
    counter.insert_hashes(&effect.hashes()?).map(|_| true)
}
