//! One sub-filter: a power of two of buckets, each a run of one-byte slots, where 0 is empty.

use std::mem::swap;

use crate::cells::Cells;
use crate::hash::murmur::M32;
use crate::{Result, vector};

pub(super) const EMPTY: u8 = 0;

/// An item, as far as the filter knows it. Only as many low bits of `position` count as a table has
/// bucket bits.
#[derive(Clone, Copy, Default)]
pub(in crate::cuckoo) struct Key {
    pub(super) position: u64,
    pub(super) fingerprint: u8,
}

impl From<u64> for Key {
    #[inline(always)]
    fn from(hash: u64) -> Self {
        Self { position: hash, fingerprint: (hash % 255) as u8 + 1 }
    }
}

impl Key {
    /// The same fingerprint in its other bucket.
    #[inline(always)]
    fn moved(self) -> Self {
        Self { position: self.position ^ (u64::from(self.fingerprint) * u64::from(M32)), ..self }
    }
}

#[derive(Clone, PartialEq)]
pub(super) struct Table {
    pub(super) slots: Cells<u8>,
    /// The number of buckets, less one.
    mask: u64,
}

impl Table {
    pub(super) fn new(buckets: u64, bucket_size: u8) -> Result<Self> {
        Ok(Self::over(Cells::zeroed(buckets.saturating_mul(bucket_size.into()))?, buckets))
    }

    pub(super) fn over(slots: Cells<u8>, buckets: u64) -> Self {
        Self { slots, mask: buckets - 1 }
    }

    pub(super) fn buckets(&self) -> u64 {
        self.mask + 1
    }

    #[inline(always)]
    fn start(&self, key: Key, bucket_size: usize) -> usize {
        (key.position & self.mask) as usize * bucket_size
    }

    #[inline(always)]
    pub(super) fn starts(&self, key: Key, bucket_size: usize) -> [usize; 2] {
        [self.start(key, bucket_size), self.start(key.moved(), bucket_size)]
    }

    #[inline(always)]
    pub(super) fn prefetch(&self, key: Key, bucket_size: usize) {
        for start in self.starts(key, bucket_size) {
            vector::prefetch(&self.slots, start);
        }
    }

    #[inline(always)]
    pub(super) fn holds(&self, key: Key, bucket_size: usize) -> bool {
        match bucket_size {
            2 => self.marks::<2>(key, key.fingerprint) != 0,
            4 => self.marks::<4>(key, key.fingerprint) != 0,
            _ => self.find_in_buckets(key, bucket_size, key.fingerprint).is_some(),
        }
    }

    /// The first slot of the key's first bucket, or else of its second, that holds `wanted`.
    #[inline(always)]
    fn find(&self, key: Key, bucket_size: usize, wanted: u8) -> Option<usize> {
        match bucket_size {
            2 => self.find_in_word::<2>(key, wanted),
            4 => self.find_in_word::<4>(key, wanted),
            _ => self.find_in_buckets(key, bucket_size, wanted),
        }
    }

    #[inline(always)]
    fn find_in_word<const SIZE: usize>(&self, key: Key, wanted: u8) -> Option<usize> {
        let (marks, [first, second]) = (self.marks::<SIZE>(key, wanted), self.starts(key, SIZE));
        let slot = marks.trailing_zeros() as usize / 8;
        let start = std::hint::select_unpredictable(slot < SIZE, first, second);
        (marks != 0).then_some(start + slot % SIZE)
    }

    /// Compares both buckets at once, since a branch for each slot would be unpredictable. The
    /// lowest set bit is in the first byte that holds `wanted`; a borrow may set others.
    #[inline(always)]
    fn marks<const SIZE: usize>(&self, key: Key, wanted: u8) -> u64 {
        let bucket = |start: usize| {
            let mut bytes = [0; 8];
            bytes[..SIZE].copy_from_slice(&self.slots[start..start + SIZE]);
            u64::from_le_bytes(bytes)
        };
        let [first, second] = self.starts(key, SIZE);
        let ones = u64::from_le_bytes([1; 8]) >> (64 - 16 * SIZE);
        let differences =
            (bucket(first) | bucket(second) << (8 * SIZE)) ^ (ones * u64::from(wanted));
        differences.wrapping_sub(ones) & !differences & (ones << 7)
    }

    fn find_in_buckets(&self, key: Key, bucket_size: usize, wanted: u8) -> Option<usize> {
        let starts = self.starts(key, bucket_size);
        starts.into_iter().find_map(|start| self.find_in_bucket(start, bucket_size, wanted))
    }

    fn find_in_bucket(&self, start: usize, bucket_size: usize, wanted: u8) -> Option<usize> {
        let bucket = &self.slots[start..start + bucket_size];
        bucket.iter().position(|slot| *slot == wanted).map(|slot| start + slot)
    }

    /// As in Redis, a slot counts twice if the two buckets are the same.
    pub(super) fn copies(&self, key: Key, bucket_size: usize) -> u64 {
        let buckets =
            self.starts(key, bucket_size).map(|start| &self.slots[start..][..bucket_size]);
        buckets.into_iter().flatten().filter(|slot| **slot == key.fingerprint).count() as u64
    }

    /// Changes the slot that [`find`](Self::find) gives, if there is one.
    #[inline(always)]
    pub(super) fn replace(&mut self, key: Key, bucket_size: usize, old: u8, new: u8) -> bool {
        self.find(key, bucket_size, old).map(|slot| *self.slots.edit().at(slot) = new).is_some()
    }

    /// Stores the key by a walk of at most `rounds` evictions, or changes nothing.
    pub(super) fn evict_for(&mut self, key: Key, bucket_size: usize, rounds: u16) -> bool {
        let (mut carried, mut victim) = (key, 0);
        for _ in 0..rounds {
            self.exchange(&mut carried, bucket_size, victim);
            carried = carried.moved();
            let start = self.start(carried, bucket_size);
            if let Some(slot) = self.find_in_bucket(start, bucket_size, EMPTY) {
                *self.slots.edit().at(slot) = carried.fingerprint;
                return true;
            }
            victim = if victim + 1 == bucket_size { 0 } else { victim + 1 };
        }
        // Each step is its own inverse, so the walk can be retraced without a record of it.
        for _ in 0..rounds {
            victim = victim.checked_sub(1).unwrap_or(bucket_size - 1);
            carried = carried.moved();
            self.exchange(&mut carried, bucket_size, victim);
        }
        false
    }

    #[inline(always)]
    fn exchange(&mut self, carried: &mut Key, bucket_size: usize, victim: usize) {
        let slot = self.start(*carried, bucket_size) + victim;
        swap(&mut carried.fingerprint, self.slots.edit().at(slot));
    }

    /// Moves each fingerprint to the oldest table with a free slot for it. Tells how many moved and
    /// how many stayed.
    pub(super) fn drain_into(&mut self, older: &mut [Self], bucket_size: usize) -> (u64, u64) {
        let (mut moved, mut stayed) = (0, 0);
        let mut slots = self.slots.edit();
        for slot in 0..slots.len() {
            let fingerprint = slots[slot];
            if fingerprint == EMPTY {
                continue;
            }
            let key = Key { position: (slot / bucket_size) as u64, fingerprint };
            if older.iter_mut().any(|table| table.replace(key, bucket_size, EMPTY, fingerprint)) {
                *slots.at(slot) = EMPTY;
                moved += 1;
            } else {
                stayed += 1;
            }
        }
        (moved, stayed)
    }
}

#[cfg(all(test, target_pointer_width = "64"))]
mod tests {
    use super::*;
    use crate::codec::chunks::Place;

    /// Redis cuts these offsets to 32 bits, and so uses only the first 4 GiB of a table.
    #[test]
    fn offsets_reach_past_four_gibibytes() {
        let table = Table::over(Cells::zeroed(0).unwrap(), 1 << 33);
        let key = Key { position: u64::MAX, fingerprint: 255 };
        let last = (1 << 33) - 1;
        let other = last ^ ((255 * M32 as usize) & last);
        assert_eq!(table.starts(key, 4), [4 * last, 4 * other]);

        let mebibyte = vec![0; 1 << 20];
        let place = Place::find(std::iter::repeat(&mebibyte[..]), (5 << 30) + 7).unwrap();
        assert_eq!((place.index, place.start), (5 << 10, 7));
    }
}
