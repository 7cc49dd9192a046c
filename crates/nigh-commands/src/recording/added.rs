//! The reply and the journal of an add that tells only whether it changed its key.

use super::Hashes;
use crate::fusion::{Commands, Progress};
use crate::{Answers, Args, Context, fill_answers};

/// The hashes of some items, and which of them changed a sketch that counts distinct items.
#[derive(Default)]
pub(crate) struct Added {
    hashes: Hashes,
    changed: Answers,
}

impl Added {
    /// `insert` takes the hashes, and tells its second argument the index of each that changed.
    #[inline]
    pub(crate) fn note<T>(
        &mut self,
        hasher: impl nigh::host::Hasher<Hash = u64>,
        items: Args<'_>,
        insert: impl FnOnce(&[u64], &mut dyn FnMut(usize)) -> T,
    ) -> T {
        fill_answers(&mut self.changed, items.len(), false);
        insert(self.hashes.of(hasher, items), &mut |index| self.changed[index] = true)
    }

    /// The same, but `insert` gets nothing if the sketch's rule refuses one of the items.
    #[inline]
    pub(crate) fn note_by_rule(
        &mut self,
        hasher: nigh::host::RuledHasher,
        items: Args<'_>,
        insert: impl FnOnce(&[u64], &mut dyn FnMut(usize)) -> nigh::Result<()>,
    ) -> nigh::Result<()> {
        fill_answers(&mut self.changed, items.len(), false);
        insert(self.hashes.by_rule(hasher, items)?, &mut |index| self.changed[index] = true)
    }

    /// Ends one command. `creation` makes its key, if that was missing.
    pub(crate) fn finish(
        &mut self,
        context: &mut Context<'_>,
        key: &[u8],
        creation: Option<Args<'_>>,
    ) {
        context.reply.integer((creation.is_some() || self.changed.contains(&true)).into());
        match creation {
            Some(_) if !context.journal.takes_effects() => return context.journal.verbatim(),
            Some(creation) => context.journal.command(creation),
            None => {}
        }
        self.hashes.journal_added(context.journal, key, &self.changed);
    }

    pub(crate) fn finish_fused(
        &mut self,
        context: &mut Context<'_>,
        commands: &Commands<'_>,
    ) -> Progress {
        self.hashes.journal_fused(context.journal, commands, &self.changed);
        let replies = commands.each(&self.changed).map(|changed| changed.contains(&true));
        replies.map(|changed| context.reply.integer(changed.into())).count().into()
    }
}
