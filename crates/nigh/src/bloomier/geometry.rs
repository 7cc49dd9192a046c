//! The table's size, and the three cells of an item.

use crate::hash::{GOLDEN, mix_lanes};
use crate::vector::Lanes64;

/// Beyond this, the two offsets that a hash supplies would share bits.
pub(super) const MAX_SEGMENT_BITS: u32 = 18;
/// Cells are numbered with 32 bits.
pub(super) const MAX_ITEMS: u64 = 3_000_000_000;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Geometry {
    pub(super) segment_bits: u32,
    /// The segments in which an item's first cell can lie. The table has two more.
    pub(super) segments: u32,
    /// The number of failed tries before the build that succeeded.
    pub(super) attempt: u32,
}

impl Geometry {
    /// Graf and Lemire's fitted sizes for three cells an item. At some sizes few seeds work, so every
    /// fourth failure adds a segment.
    pub(super) fn for_items(items: u64, attempt: u32) -> Self {
        let (segment_bits, cells) = if items < 2 {
            (2, 0)
        } else {
            let log = libm::log(items as f64);
            let per_item = (0.875 + 0.25 * libm::log(1e6) / log).max(1.125);
            let bits = (log / libm::log(3.33) + 2.25) as u32;
            (bits.min(MAX_SEGMENT_BITS), libm::round(items as f64 * per_item) as u64)
        };
        let segments = cells.div_ceil(1 << segment_bits).saturating_sub(2).max(1) as u32;
        Self { segment_bits, segments: segments + attempt / 4, attempt }
    }

    pub(super) fn cells(self) -> u64 {
        (u64::from(self.segments) + 2) << self.segment_bits
    }

    /// A bijection, so items with different hashes stay different in every attempt.
    #[inline(always)]
    pub(super) fn scramble<L: Lanes64>(self, hash: L) -> L {
        mix_lanes(hash.add64(hash.splat(GOLDEN.wrapping_mul(u64::from(self.attempt) + 1))))
    }

    /// One cell in each of three consecutive segments.
    #[inline(always)]
    pub(super) fn cells_of<L: Lanes64>(self, scrambled: L) -> [L; 3] {
        let len = scrambled.splat(1 << self.segment_bits);
        let within = scrambled.splat((1 << self.segment_bits) - 1);
        let first = scrambled.scale64(self.segments << self.segment_bits);
        [
            first,
            first.add64(len) ^ (scrambled.shr64(MAX_SEGMENT_BITS) & within),
            first.add64(len).add64(len) ^ (scrambled & within),
        ]
    }
}
