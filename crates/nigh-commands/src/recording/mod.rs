//! Turns what a command has done to a sketch into effects for the journal.

mod hashes;
pub(crate) mod increments;

pub(crate) use self::hashes::Hashes;
use crate::Journal;
use crate::effect::{Action, Effect};

/// Whether the items of a call came in one command, or in one each.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sent {
    Together,
    Apart,
}

/// Journals the removal of one item, in a host that takes no effects by its command.
pub(crate) fn journal_removal(journal: &mut dyn Journal, key: &[u8], hash: u64) {
    let effect = Effect { action: Action::Remove, key, payload: &hash.to_le_bytes() };
    if journal.takes_effects() { journal.effect(effect) } else { journal.verbatim() }
}
