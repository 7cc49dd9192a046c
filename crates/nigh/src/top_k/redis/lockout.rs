//! Lets a late item into a table whose counts have grown too high to decay.
//!
//! In HeavyKeeper, an item is never counted if other items hold all of its buckets with high counts.
//! Here it lowers the least of those by its whole weight, as in Misra and Gries's summary, and takes the
//! bucket once that count is no longer high. Counts still only fall short, and a listed item is hardly
//! ever the least of another's buckets.
//!
//! Redis's bytes have no room for a flag, so the rule goes with the dimensions of [`TopK::sized_for`].

use super::{Bucket, TopK};

/// The depth and decay of [`TopK::sized_for`].
pub(super) const DEPTH: u32 = 5;
pub(super) const DECAY: f64 = 0.9;
/// At that decay, a count just below this takes some 600 collisions to wear down.
pub(super) const HIGH: u32 = 40;

pub(super) fn width_for(k: u32) -> u32 {
    k.saturating_mul(16).max(512)
}

impl TopK {
    #[inline]
    pub(super) fn prevents_lockout(&self) -> bool {
        self.depth() == DEPTH && self.width() == width_for(self.k()) && self.decay() == DECAY
    }
}

/// For an item whose buckets were all high and held by others. The least of them had `count` before the
/// item's trials of decay, whose result this replaces. Gives the item's count there.
pub(super) fn wear(least: &mut Bucket, count: u32, fingerprint: u32, weight: u32) -> u32 {
    if weight <= count - HIGH {
        least.count = count - weight;
        return 0;
    }
    *least = Bucket { fingerprint, count: weight };
    weight
}
