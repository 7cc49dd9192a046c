//! The native layout's small form: a set of 32-bit coupons, one for each distinct item.
//!
//! A coupon is an item's register at precision 26, above its six-bit rank. That settles its place at
//! every lower precision, and two items so rarely share one that small counts are nearly exact.
//! The set is an open-addressed table whose order is never shown: it is compared and stored sorted.

use super::packed;
use crate::cardinality::{Cardinality, Z_95};
use crate::codec::bits::{BitReader, BitWriter};
use crate::codec::{Reader, Writer};
use crate::error::require_valid;
use crate::hash::GOLDEN;
use crate::{Result, budget};

const PRECISION: u8 = 26;
/// That of a coupon from a 64-bit hash.
pub(super) const HIGHEST_RANK: u8 = 65 - PRECISION;
/// The chance that two items share a coupon. Their ranks agree a third of the time.
const COLLISION: f64 = 1.0 / (3 << PRECISION) as f64;
const MIN_SLOTS: usize = 4;
/// Storing sorts the coupons, which must stay quick at any precision.
const MAX_SLOTS: usize = 1 << 16;
/// No coupon has rank 0.
const VACANT: u32 = 0;

#[inline]
pub(super) fn of_hash(hash: u64) -> u32 {
    let (register, rank) = packed::place(hash, PRECISION);
    (register as u32) << 6 | u32::from(rank)
}

/// A hash that has this coupon.
pub(super) fn to_hash(coupon: u32) -> u64 {
    u64::from(coupon >> 6) | 1 << ((coupon & 63) - 1) << PRECISION
}

/// The most coupons that a sketch keeps. With more, the table would outgrow the registers.
pub(super) fn limit(precision: u8) -> usize {
    (1 << (precision - 3)).min(MAX_SLOTS) / 4 * 3
}

fn slots_for(len: usize) -> usize {
    if len == 0 { 0 } else { (len * 4).div_ceil(3).next_power_of_two().max(MIN_SLOTS) }
}

#[derive(Clone, Default)]
pub(super) struct Coupons {
    /// Empty, or a power of two that is at most three quarters full.
    slots: Box<[u32]>,
    len: usize,
}

impl Coupons {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// How many more fit without allocating.
    pub(super) fn room(&self) -> usize {
        self.slots.len() / 4 * 3 - self.len
    }

    pub(super) fn heap_bytes(&self) -> usize {
        size_of_val(&*self.slots)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = u32> {
        self.slots.iter().copied().filter(|coupon| *coupon != VACANT)
    }

    /// As [`iter`](Self::iter), without a branch that cannot be predicted.
    pub(super) fn to_vec(&self) -> Vec<u32> {
        let (mut all, mut len) = (vec![VACANT; self.len + 1], 0);
        for &coupon in &self.slots {
            all[len] = coupon;
            len += usize::from(coupon != VACANT);
        }
        all.truncate(len);
        all
    }

    /// The slot that holds `coupon`, or would. Each coupon has a stride of its own, so that no
    /// choice of items builds one long chain.
    #[inline]
    fn slot(&self, coupon: u32) -> usize {
        let mixed = u64::from(coupon).wrapping_mul(GOLDEN);
        let (mut slot, stride) = ((mixed >> 48) as usize, (mixed >> 32) as usize | 1);
        loop {
            slot &= self.slots.len() - 1;
            if self.slots[slot] == coupon || self.slots[slot] == VACANT {
                return slot;
            }
            slot = slot.wrapping_add(stride);
        }
    }

    #[inline]
    pub(super) fn contains(&self, coupon: u32) -> bool {
        self.len > 0 && self.slots[self.slot(coupon)] == coupon
    }

    /// Adds a coupon that is not yet there.
    pub(super) fn add(&mut self, coupon: u32) -> Result<()> {
        if self.room() == 0 {
            *self = self.copy_with_room(1)?;
        }
        self.slots[self.slot(coupon)] = coupon;
        self.len += 1;
        Ok(())
    }

    /// A copy that also has `more`. Its table grows at most once.
    pub(super) fn united(&self, more: impl ExactSizeIterator<Item = u32>) -> Result<Self> {
        let mut copy = self.copy_with_room(more.len())?;
        for coupon in more {
            let slot = &mut copy.slots[copy.slot(coupon)];
            copy.len += usize::from(*slot == VACANT);
            *slot = coupon;
        }
        if slots_for(copy.len) < copy.slots.len() { copy.copy_with_room(0) } else { Ok(copy) }
    }

    /// A copy in the smallest table that has room for `more`.
    pub(super) fn copy_with_room(&self, more: usize) -> Result<Self> {
        let len = slots_for(self.len + more);
        if len == self.slots.len() {
            return Ok(Self { slots: budget::copy_of(&self.slots)?.into(), len: self.len });
        }
        let mut slots = budget::vec_with_capacity(len)?;
        slots.resize(len, VACANT);
        let mut copy = Self { slots: slots.into(), len: 0 };
        self.to_vec().into_iter().try_for_each(|coupon| copy.add(coupon))?;
        Ok(copy)
    }

    pub(super) fn cardinality(&self) -> Cardinality {
        Self::count_of(self.len)
    }

    /// The items that make this many coupons.
    pub(super) fn count_of(len: usize) -> Cardinality {
        let len = len as f64;
        let lost = len * (len - 1.0).max(0.0) / 2.0 * COLLISION;
        Cardinality::new(len + lost, len, len + most_collisions(lost))
    }

    pub(super) fn intersection(sets: &[&Self]) -> Cardinality {
        let smallest = sets.iter().min_by_key(|set| set.len).expect("there are operands");
        let largest = sets.iter().map(|set| set.len).fold(0, usize::max);
        let in_all = |coupon: &u32| sets.iter().all(|set| set.contains(*coupon));
        let common = smallest.iter().filter(in_all).count() as f64;
        // Collisions add false matches, and hide true ones behind each other.
        let margin = most_collisions(smallest.len as f64 * largest as f64 * COLLISION);
        Cardinality::new(common, common - margin, common + margin)
    }

    /// The sorted coupons: each register as a Rice-coded gap, then the rank in unary.
    pub(super) fn write(&self, out: &mut Writer<'_>) {
        let mut sorted = self.to_vec();
        sorted.sort_unstable();
        let shift = gap_shift(self.len);
        let (mut bits, mut previous) = (BitWriter::default(), 0);
        for coupon in sorted.into_iter().map(u64::from) {
            let gap = (coupon >> 6) - (previous >> 6);
            bits.put_unary(gap >> shift);
            bits.put(gap & ((1 << shift) - 1), shift);
            bits.put_unary((coupon & 63) - 1);
            previous = coupon;
        }
        out.u32(self.len as u32);
        out.bytes(&bits.finish());
    }

    pub(super) fn read(input: &mut Reader<'_>, limit: usize, highest_rank: u8) -> Result<Self> {
        let sorted = read_sorted(input, limit, highest_rank)?;
        let mut coupons = Self::default().copy_with_room(sorted.len())?;
        sorted.into_iter().try_for_each(|coupon| coupons.add(coupon)).map(|()| coupons)
    }
}

/// What [`Coupons::write`] wrote, without a table for them.
pub(super) fn read_sorted(
    input: &mut Reader<'_>,
    limit: usize,
    highest_rank: u8,
) -> Result<Vec<u32>> {
    let len = input.u32()? as usize;
    require_valid(len <= limit, "a sparse HyperLogLog has too many entries")?;
    let (stream, mut sorted) = (input.bytes()?, budget::vec_with_capacity(len)?);
    let shift = gap_shift(len);
    let (mut bits, mut previous) = (BitReader::new(&stream), 0);
    for _ in 0..len {
        let gap = bits.take_unary()?.min(1 << PRECISION) << shift | bits.take(shift)?;
        let (register, rank) = ((previous >> 6) + gap, bits.take_unary()? + 1);
        let coupon = register << 6 | rank;
        require_valid(
            register < 1 << PRECISION && rank <= highest_rank.into() && coupon > previous,
            "a sparse HyperLogLog has an impossible entry",
        )?;
        sorted.push(coupon as u32);
        previous = coupon;
    }
    Ok(sorted)
}

impl PartialEq for Coupons {
    fn eq(&self, other: &Self) -> bool {
        self.len == other.len && self.iter().all(|coupon| other.contains(coupon))
    }
}

/// Makes the mean gap between `len` registers one to two times 2^shift.
fn gap_shift(len: usize) -> u32 {
    u32::from(PRECISION) - len.next_power_of_two().ilog2()
}

/// The upper end of a Poisson count's 95% interval.
fn most_collisions(expected: f64) -> f64 {
    expected + Z_95 * expected.sqrt()
}
