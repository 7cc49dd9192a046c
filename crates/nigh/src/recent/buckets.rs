//! The slots of a table, and where an item may lie in them.
//!
//! ```text
//! bucket   8 slots, so as many bytes as a slot has bits
//! slot     fingerprint | stamp        0 if it is empty
//! ```
//!
//! A stamp is the low bits of a pane's number. A bucket is examined as one vector, a lane for a slot.

use crate::bit_field::{BitField, padded_bytes};
use crate::cells::Edit;
use crate::hash::{GOLDEN, mix, mulhi};
use crate::vector::{self, LANES, Lanes64, Simd, Vector};

pub(super) const SLOTS: u64 = LANES as u64;
/// A slot is read in one unaligned `u64`.
pub(super) const MAX_SLOT_BITS: u32 = 57;
/// The most bytes that reading a bucket touches.
const REACH: usize = 64;

/// Some of a bucket's slots: the top bit of a byte for each.
#[derive(Clone, Copy)]
pub(super) struct Slots(u64);

impl Slots {
    #[inline(always)]
    fn negative(lanes: impl Vector) -> Self {
        Self(lanes.top_bits8() & 0x8080_8080_8080_8080)
    }

    #[inline(always)]
    pub(super) fn len(self) -> u32 {
        self.0.count_ones()
    }

    #[inline(always)]
    pub(super) fn first(self) -> Option<u64> {
        (self.0 != 0).then_some(u64::from(self.0.trailing_zeros() / 8))
    }
}

impl Iterator for Slots {
    type Item = u64;

    #[inline(always)]
    fn next(&mut self) -> Option<u64> {
        self.first().inspect(|_| self.0 &= self.0 - 1)
    }
}

/// An item's fingerprint and its two buckets.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub(super) buckets: [u64; 2],
    pub(super) fingerprint: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Shape {
    /// Even, so that an odd sum of two bucket numbers keeps them apart.
    pub(super) buckets: u64,
    pub(super) fingerprint_bits: u32,
    pub(super) stamp_bits: u32,
}

impl Shape {
    #[inline(always)]
    pub(super) fn slot_bits(self) -> u64 {
        (self.fingerprint_bits + self.stamp_bits).into()
    }

    #[inline(always)]
    pub(super) fn stamps(self) -> u64 {
        1 << self.stamp_bits
    }

    pub(super) fn bytes(self) -> u64 {
        padded_bytes(8 * (self.start(self.buckets) + REACH) as u64)
    }

    #[inline(always)]
    pub(super) fn start(self, bucket: u64) -> usize {
        (bucket * self.slot_bits()) as usize
    }

    /// The chance that one entry looks like a given item.
    pub(super) fn error_of_an_entry(self) -> f64 {
        2.0 / (self.buckets as f64 * u64::ones(self.fingerprint_bits) as f64)
    }

    #[inline(always)]
    pub(super) fn entry(self, hash: u64) -> Entry {
        let bucket = mulhi(hash, self.buckets);
        let fingerprint = 1 + mulhi(mix(hash), u64::ones(self.fingerprint_bits));
        Entry { buckets: [bucket, self.partner(bucket, fingerprint)], fingerprint }
    }

    #[inline(always)]
    pub(super) fn partner(self, bucket: u64, fingerprint: u64) -> u64 {
        // One multiplication would put the sums in a progression, whose short cycles jam the table.
        let spread = fingerprint.wrapping_mul(GOLDEN).xor_shifted64(32).wrapping_mul(GOLDEN);
        let other = (mulhi(spread, self.buckets) | 1).wrapping_sub(bucket);
        other.min(other.wrapping_add(self.buckets))
    }

    #[inline(always)]
    pub(super) fn prefetch(self, bytes: &[u8], bucket: u64) {
        vector::prefetch(bytes, self.start(bucket));
        vector::prefetch(bytes, self.start(bucket + 1) + 5);
    }

    /// Slots are numbered through the whole table.
    #[inline(always)]
    pub(super) fn get(self, bytes: &[u8], slot: u64) -> u64 {
        u64::load(bytes, slot * self.slot_bits()) & u64::ones(self.slot_bits() as u32)
    }

    /// Gives what the slot held.
    #[inline(always)]
    pub(super) fn replace(self, bytes: &mut Edit<'_, u8>, slot: u64, content: u64) -> u64 {
        let old = self.get(bytes, slot);
        (old ^ content).toggle(bytes, slot * self.slot_bits());
        old
    }

    #[inline(always)]
    pub(super) fn read<S: Simd>(self, simd: S, bytes: &[u8], bucket: u64) -> Bucket<S> {
        let bytes: &[u8; REACH + 8] =
            bytes[self.start(bucket)..].first_chunk().expect("it is padded");
        let bit = |lane: usize| lane as u64 * self.slot_bits();
        let word =
            |lane| bytemuck::pod_read_unaligned(&bytes[bit(lane) as usize / 8 % REACH..][..8]);
        let slots = simd.lanes64(word).shr_each64(simd.lanes64(|lane| bit(lane) % 8));
        Bucket {
            simd,
            shape: self,
            slots: slots & simd.splat64(u64::ones(self.slot_bits() as u32)),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Bucket<S: Simd> {
    simd: S,
    shape: Shape,
    slots: S::Vector,
}

impl<S: Simd> Bucket<S> {
    /// Negative where the stamp is at most `oldest` panes before `pane`.
    #[inline(always)]
    fn young(self, pane: u64, oldest: u64) -> S::Vector {
        let splat = |value| self.simd.splat64(value);
        let ages = splat(pane).sub64(self.slots) & splat(self.shape.stamps() - 1);
        ages.sub64(splat(oldest + 1))
    }

    /// Negative where the slot is not empty.
    #[inline(always)]
    fn used(self) -> S::Vector {
        self.simd.splat64(0).sub64(self.slots)
    }

    #[inline(always)]
    pub(super) fn matching(self, fingerprint: u64, pane: u64, oldest: u64) -> Slots {
        let difference = self.slots ^ self.simd.splat64(fingerprint << self.shape.stamp_bits);
        let alike = difference.sub64(self.simd.splat64(self.shape.stamps()));
        Slots::negative(alike & self.young(pane, oldest))
    }

    /// Those that are empty or expired.
    #[inline(always)]
    pub(super) fn free(self, pane: u64, oldest: u64) -> Slots {
        Slots::negative((self.used() & self.young(pane, oldest)) ^ self.simd.splat64(u64::MAX))
    }

    #[inline(always)]
    pub(super) fn expired(self, pane: u64, oldest: u64) -> Slots {
        Slots::negative(self.used().and_not(self.young(pane, oldest)))
    }
}
