//! One sub-filter: its buckets, and a stash for the few entries that no eviction can place.
//!
//! Eight copies of one item take two whole buckets. Without the stash (Kirsch, Mitzenmacher and
//! Wieder, 2008), another item with the same two would find a small filter full.

use super::buckets::{Buckets, MAX_NARROW_BITS};
use super::shape::{Entry, SLOTS, Shape};
use crate::batch::fields::{GROUP, Located};
use crate::bit_field::{BitField, padded_bytes};
use crate::cells::{Cells, Edit};
use crate::codec::{Reader, Writer};
use crate::error::require_valid;
use crate::{Result, budget, vector};

pub(super) const MAX_COPIES: u64 = 2 * SLOTS as u64;
/// Queries read all of it. Copies may take only half, so that there is room for new items.
const MAX_STASH: usize = 16;
/// How many entries ahead their buckets are fetched.
const AHEAD: usize = 16;

/// Buckets of four can be filled to 98%, but the search for a free slot grows long well before.
pub(super) const MAX_LOAD_PERCENT: u64 = 95;

/// What a table may hold. Small tables jam at lower loads, so `3 * sqrt(slots)` slots stay spare.
pub(super) fn capacity_of(buckets: u64) -> u64 {
    let slots = buckets * u64::from(SLOTS);
    (slots - 3 * slots.isqrt()) * MAX_LOAD_PERCENT / 100
}

pub(super) fn table_bytes(shape: Shape) -> u64 {
    padded_bytes(shape.offset(shape.buckets()))
}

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
    bytes: Cells<u8>,
    /// Canonical entries.
    stash: Vec<Entry>,
    pub(super) shape: Shape,
    pub(super) len: u64,
    /// `len` never exceeds it, which bounds both the error and the work of an insert.
    pub(super) capacity: u64,
}

impl Table {
    pub(super) fn new(shape: Shape) -> Result<Self> {
        Ok(Self::over(Cells::zeroed(table_bytes(shape))?, shape))
    }

    fn over(bytes: Cells<u8>, shape: Shape) -> Self {
        Self { bytes, stash: Vec::new(), shape, len: 0, capacity: capacity_of(shape.buckets()) }
    }

    pub(super) fn write(&self, out: &mut Writer<'_>) {
        out.cells(&self.bytes);
        out.u8(self.stash.len() as u8);
        for entry in &self.stash {
            out.u64(entry.bucket);
            out.u32(entry.fingerprint as u32);
        }
    }

    pub(super) fn read(input: &mut Reader<'_>, shape: Shape) -> Result<Self> {
        let mut table = Self::over(input.large_cells(table_bytes(shape))?, shape);
        table.len = table.checked_entries()?;
        let stashed = usize::from(input.u8()?);
        table.stash = budget::vec_with_capacity(stashed)?;
        for _ in 0..stashed {
            let entry = Entry { bucket: input.u64()?, fingerprint: input.u32()?.into() };
            let valid = entry.bucket < shape.buckets()
                && shape.allows(entry.fingerprint)
                && entry == shape.canonical(entry);
            require_valid(valid, "a cuckoo filter's stash has an impossible entry")?;
            table.stash.push(entry);
        }
        table.len += stashed as u64;
        let fits = stashed <= MAX_STASH && table.len <= table.capacity;
        require_valid(fits, "a cuckoo filter holds more than it can")?;
        Ok(table)
    }

    /// The slots in use, if every bucket is well formed.
    fn checked_entries(&self) -> Result<u64> {
        /// An even number of buckets ends with a byte.
        const AT_ONCE: u64 = 4096;
        let (shape, mut buffer, mut entries, mut valid) = (self.shape, Vec::new(), 0, true);
        for first in (0..shape.buckets()).step_by(AT_ONCE as usize) {
            let (start, count) =
                ((shape.offset(first) / 8) as usize, AT_ONCE.min(shape.buckets() - first));
            let part = self
                .bytes
                .part(start..start + padded_bytes(shape.offset(count)) as usize, &mut buffer);
            for bucket in 0..count {
                let slots = with_buckets!(shape, |buckets| buckets.slots(part, bucket));
                let used = slots.map(|slot| slot != 0);
                valid &= used.is_sorted_by(|lower, higher| lower >= higher);
                valid &= used == slots.map(|slot| shape.allows(slot));
                entries += used.into_iter().map(u64::from).sum::<u64>();
            }
        }
        require_valid(valid, "a cuckoo filter's bucket has a gap or an impossible fingerprint")?;
        Ok(entries)
    }

    pub(super) fn memory_bytes(&self) -> usize {
        size_of::<Self>() + self.bytes.len() + size_of_val(self.stash.as_slice())
    }

    pub(super) fn clear(&mut self) {
        self.bytes.edit().all().fill(0);
        (self.stash, self.len) = (Vec::new(), 0);
    }

    #[inline(always)]
    fn slots(&self, bucket: u64) -> [u64; SLOTS as usize] {
        with_buckets!(self.shape, |buckets| buckets.slots(&self.bytes, bucket))
    }

    #[inline(always)]
    pub(super) fn prefetch(&self, hash: u64) {
        for offset in self.shape.locate(hash).0 {
            with_buckets!(self.shape, |buckets| buckets
                .prefetch(&self.bytes, (offset / 8) as usize));
        }
    }

    pub(super) fn reads(&self, hash: u64, mut visit: impl FnMut(&Cells<u8>, usize)) {
        self.shape
            .locate(hash)
            .0
            .into_iter()
            .for_each(|offset| visit(&self.bytes, (offset / 8) as usize));
    }

    #[inline(always)]
    pub(super) fn holds(&self, hash: u64) -> bool {
        if !self.stash.is_empty() {
            return self.copies(self.shape.entry(hash)) > 0;
        }
        with_buckets!(self.shape, |buckets| buckets.holds(&self.bytes, hash))
    }

    /// Its buckets, if it is a first table that has nothing but them and can be queried in vectors.
    #[inline(always)]
    pub(super) fn plain(&self) -> Option<(Shape, &[u8])> {
        let plain = self.shape.level == 0 && self.shape.bits() <= MAX_NARROW_BITS;
        (plain && self.stash.is_empty()).then_some((self.shape, &self.bytes))
    }

    pub(super) fn copies(&self, entry: Entry) -> u64 {
        let slots = [entry.bucket, self.shape.partner(entry)].map(|bucket| self.slots(bucket));
        let placed = slots.as_flattened().iter().filter(|slot| **slot == entry.fingerprint);
        let canonical = self.shape.canonical(entry);
        (placed.count() + self.stash.iter().filter(|held| **held == canonical).count()) as u64
    }

    /// Stores the entry in a bucket, or changes nothing.
    #[inline(always)]
    pub(super) fn insert(&mut self, entry: Entry) -> bool {
        let offsets =
            [self.shape.offset(entry.bucket), self.shape.offset(self.shape.partner(entry))];
        let stored = self.len < self.capacity
            && with_buckets!(self.shape, |buckets| {
                buckets.insert(&mut self.bytes.edit(), offsets, entry.fingerprint)
            });
        self.len += u64::from(stored);
        stored
    }

    /// [`insert`](Self::insert)s hashes until one fails, and tells how many did not.
    pub(super) fn insert_run(&mut self, hashes: &[u64]) -> usize {
        let room = usize::try_from(self.capacity - self.len).unwrap_or(usize::MAX);
        let (shape, hashes) = (self.shape, &hashes[..hashes.len().min(room)]);
        let mut bytes = self.bytes.edit();
        let stored = vector::vectorized(
            #[inline(always)]
            move || {
                with_buckets!(shape, |buckets| insert_groups(buckets, shape, &mut bytes, hashes))
            },
        );
        self.len += stored as u64;
        stored
    }

    /// Stashes an entry that [`insert`](Self::insert) could not place, if there is room.
    pub(super) fn stash(&mut self, entry: Entry, is_copy: bool) -> Result<bool> {
        if self.len == self.capacity || self.stash.len() >= MAX_STASH >> u8::from(is_copy) {
            return Ok(false);
        }
        budget::reserve(&mut self.stash, 1)?;
        self.stash.push(self.shape.canonical(entry));
        self.len += 1;
        Ok(true)
    }

    pub(super) fn remove(&mut self, entry: Entry) -> bool {
        let (canonical, partner) = (self.shape.canonical(entry), self.shape.partner(entry));
        let stashed = self.stash.iter().position(|held| *held == canonical);
        let removed = stashed.map(|index| self.stash.swap_remove(index)).is_some()
            || [entry, Entry { bucket: partner, ..entry }].into_iter().any(|entry| {
                with_buckets!(self.shape, |buckets| buckets.remove(&mut self.bytes.edit(), entry))
            });
        self.len -= u64::from(removed);
        removed
    }

    /// Moves entries to `older` tables until none is left or one finds no room.
    pub(super) fn drain_into(&mut self, older: &mut [Self]) {
        let shape = self.shape;
        let mut moved = |table: &mut Self, entry| {
            older.iter_mut().any(|to| to.insert(shape.narrow(entry, to.shape.level)))
                && table.remove(entry)
        };
        while let Some(entry) = self.stash.last().copied() {
            if !moved(self, entry) {
                return;
            }
        }
        for bucket in 0..shape.buckets() {
            let mut held = self.slots(bucket).into_iter().filter(|slot| *slot != 0);
            if !held.all(|fingerprint| moved(self, Entry { bucket, fingerprint })) {
                return;
            }
        }
    }

    /// The expected number of its entries that look like an item which was never inserted.
    pub(super) fn lookalikes(&self) -> f64 {
        2.0 * self.len as f64 / (self.shape.buckets() as f64 * self.shape.fingerprints() as f64)
    }
}

#[inline(always)]
fn insert_groups<W: BitField>(
    buckets: Buckets<W>,
    shape: Shape,
    bytes: &mut Edit<'_, u8>,
    hashes: &[u64],
) -> usize {
    let mut located = Located::BLANK;
    for (done, group) in (0..).step_by(GROUP).zip(hashes.chunks(GROUP)) {
        located.fill(
            group,
            #[inline(always)]
            |hash| shape.locate(hash),
        );
        let Located { offsets: [firsts, seconds], tags } = &located;
        let fetch = |bytes: &[u8], index: usize| {
            buckets.prefetch(bytes, (firsts[index % GROUP] / 8) as usize);
            buckets.prefetch(bytes, (seconds[index % GROUP] / 8) as usize);
        };
        (0..AHEAD).for_each(|index| fetch(bytes, index));
        for index in 0..group.len().min(GROUP) {
            fetch(bytes, index + AHEAD);
            if !buckets.insert(bytes, [firsts[index], seconds[index]], tags[index]) {
                return done + index;
            }
        }
    }
    hashes.len()
}
