//! The hashes of a command's items, which the sketch takes first and the journal after.

use nigh::host::{Hasher, RuledHasher};
use smallvec::SmallVec;

use crate::effect::{Action, Effect};
use crate::fusion::Commands;
use crate::{Args, Journal};

#[derive(Default)]
pub(crate) struct Hashes {
    words: SmallVec<[u64; 8]>,
    /// The words of one hash.
    width: usize,
}

impl Hashes {
    /// Hashes the items, in place of any before.
    #[inline]
    pub(crate) fn of<H: Hasher>(&mut self, hasher: H, items: Args<'_>) -> &[H::Hash] {
        self.width = size_of::<H::Hash>() / size_of::<u64>();
        self.words = SmallVec::from_elem(0, items.len() * self.width);
        let hashes = bytemuck::cast_slice_mut(&mut self.words);
        hasher.all(items, hashes);
        hashes
    }

    /// The same, unless the sketch's rule refuses one of them.
    #[inline]
    pub(crate) fn by_rule(&mut self, hasher: RuledHasher, items: Args<'_>) -> nigh::Result<&[u64]> {
        (self.width, self.words) = (1, SmallVec::from_elem(0, items.len()));
        hasher.all(items, &mut self.words).map(|()| &self.words[..])
    }

    /// Journals the adding of those that have `changed` the key, if any has. `changed` may stop
    /// short. A host that takes no effects gets the command as it came.
    #[inline]
    pub(crate) fn journal_added(
        &mut self,
        journal: &mut dyn Journal,
        key: &[u8],
        changed: &[bool],
    ) {
        if !changed.contains(&true) {
            return;
        }
        if !journal.takes_effects() {
            return journal.verbatim();
        }
        let added = match self.width {
            1 => kept::<1>(&mut self.words, changed),
            _ => kept::<2>(&mut self.words, changed),
        };
        journal.effect(Effect { action: Action::Add, key, payload: bytemuck::cast_slice(added) });
    }

    /// The same for the items of fused commands.
    #[inline]
    pub(crate) fn journal_fused(
        &mut self,
        journal: &mut dyn Journal,
        commands: &Commands<'_>,
        changed: &[bool],
    ) {
        self.journal_added(journal, commands.key, changed);
        commands.count_changes(journal, changed);
    }
}

/// Moves the hashes that `keeps` marks to the front, without a branch, and gives them.
#[inline]
fn kept<'a, const WIDTH: usize>(words: &'a mut [u64], keeps: &[bool]) -> &'a [u64] {
    let (hashes, mut len) = (words.as_chunks_mut::<WIDTH>().0, 0);
    for (index, keep) in keeps.iter().enumerate() {
        hashes[len] = hashes[index];
        len += usize::from(*keep);
    }
    hashes[..len].as_flattened()
}
