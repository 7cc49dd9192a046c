//! One item and its counts.

use super::key::Key;

pub(super) const LEADS: u64 = 1 << 63;

#[derive(Clone, Copy, Default)]
pub(super) struct Counter {
    pub(super) key: Key,
    /// The weight seen since the item arrived, and [`LEADS`] if it is among the top k.
    pub(super) word: u64,
    /// The most that the item can have had besides.
    pub(super) missed: u64,
}

impl Counter {
    #[inline(always)]
    pub(super) fn count(&self) -> u64 {
        self.word & !LEADS
    }

    #[inline(always)]
    pub(super) fn high(&self) -> u64 {
        self.count() + self.missed
    }

    #[inline(always)]
    pub(super) fn leads(&self) -> bool {
        self.word & LEADS != 0
    }

    pub(super) fn set_leads(&mut self, leads: bool) {
        self.word = self.count() | if leads { LEADS } else { 0 };
    }

    /// Whether it does not lead, yet counts more than `bar`. One comparison, as a leader is negative.
    #[inline(always)]
    pub(super) fn follows_above(&self, bar: u64) -> bool {
        self.word as i64 > bar as i64
    }
}
