//! One sub-filter: its buckets and their count of fingerprints.

use super::buckets::{Buckets, MAX_NARROW_BITS};
use super::shape::{Entry, SLOTS, Shape};
use super::sizing::{capacity_of, table_bytes};
use crate::cells::Cells;
use crate::codec::Reader;
use crate::error::require_sound;
use crate::{Result, cpu};

/// Evaluates `$work` with `$buckets` in the narrowest integer that holds a bucket.
macro_rules! with_buckets {
    ($shape:expr, |$buckets:ident| $work:expr) => {
        if $shape.bits() <= MAX_NARROW_BITS {
            let $buckets = Buckets::<u64>::new($shape);
            $work
        } else {
            let $buckets = Buckets::<u128>::new($shape);
            $work
        }
    };
}

#[derive(Clone, PartialEq)]
pub(super) struct Table {
    pub(super) bytes: Cells<u8>,
    pub(super) shape: Shape,
    pub(super) len: u64,
    /// `len` never passes it, which bounds both the error and the work of an insert.
    pub(super) capacity: u64,
}

impl Table {
    pub(super) fn new(shape: Shape) -> Result<Self> {
        Ok(Self::over(Cells::zeroed(table_bytes(shape))?, shape))
    }

    fn over(bytes: Cells<u8>, shape: Shape) -> Self {
        Self { bytes, shape, len: 0, capacity: capacity_of(shape.buckets()) }
    }

    pub(super) fn read(input: &mut Reader<'_>, shape: Shape) -> Result<Self> {
        let mut table = Self::over(input.cells(table_bytes(shape))?, shape);
        let mut sound = true;
        for bucket in 0..shape.buckets() {
            let slots = table.slots(bucket);
            let used = slots.map(|slot| slot != 0);
            sound &= used.is_sorted_by(|lower, higher| lower >= higher);
            sound &= used == slots.map(|slot| slot.trailing_zeros() < shape.base_bits);
            table.len += used.into_iter().map(u64::from).sum::<u64>();
        }
        require_sound(sound, "a cuckoo filter's bucket has a gap or an impossible fingerprint")?;
        require_sound(table.len <= table.capacity, "a cuckoo filter holds more than it can")?;
        Ok(table)
    }

    #[inline(always)]
    fn slots(&self, bucket: u64) -> [u64; SLOTS as usize] {
        with_buckets!(self.shape, |buckets| buckets.slots(&self.bytes, bucket))
    }

    /// The entry of `hash` in each of its buckets.
    #[inline(always)]
    fn entries(&self, hash: u64) -> [Entry; 2] {
        let entry = self.shape.entry(hash);
        [entry, Entry { bucket: self.shape.partner(entry), ..entry }]
    }

    #[inline(always)]
    pub(super) fn prefetch(&self, hash: u64) {
        for entry in self.entries(hash) {
            cpu::prefetch(&self.bytes, (self.shape.offset(entry.bucket) / 8) as usize);
        }
    }

    #[inline(always)]
    pub(super) fn holds(&self, hash: u64) -> bool {
        let [first, second] = self.entries(hash);
        let offsets = [self.shape.offset(first.bucket), self.shape.offset(second.bucket)];
        with_buckets!(self.shape, |buckets| {
            buckets.either_holds(&self.bytes, offsets, first.fingerprint)
        })
    }

    pub(super) fn copies(&self, hash: u64) -> u64 {
        let entries = self.entries(hash);
        let slots = entries.iter().flat_map(|entry| self.slots(entry.bucket));
        slots.filter(|slot| *slot == entries[0].fingerprint).count() as u64
    }

    /// Stores the entry, or changes nothing.
    #[inline(always)]
    pub(super) fn insert(&mut self, entry: Entry) -> bool {
        let stored = self.len < self.capacity
            && with_buckets!(self.shape, |buckets| buckets.insert(&mut self.bytes.edit(), entry));
        self.len += u64::from(stored);
        stored
    }

    pub(super) fn remove(&mut self, hash: u64) -> bool {
        self.entries(hash).into_iter().any(|entry| self.remove_entry(entry))
    }

    fn remove_entry(&mut self, entry: Entry) -> bool {
        let removed =
            with_buckets!(self.shape, |buckets| buckets.remove(&mut self.bytes.edit(), entry));
        self.len -= u64::from(removed);
        removed
    }

    /// Moves entries to `older` tables until none is left or one finds no room.
    pub(super) fn drain_into(&mut self, older: &mut [Self]) {
        for bucket in 0..self.shape.buckets() {
            for fingerprint in self.slots(bucket).into_iter().filter(|slot| *slot != 0) {
                let (entry, shape) = (Entry { bucket, fingerprint }, self.shape);
                if !older.iter_mut().any(|to| to.insert(shape.narrow(entry, to.shape.level))) {
                    return;
                }
                self.remove_entry(entry);
            }
        }
    }

    /// The expected number of its entries that look like an item which was never inserted.
    pub(super) fn lookalikes(&self) -> f64 {
        2.0 * self.len as f64 / (self.shape.buckets() as f64 * self.shape.fingerprints() as f64)
    }
}
