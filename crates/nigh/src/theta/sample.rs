//! The hashes that a sketch keeps: a table with open addressing. A bucket is one vector, which
//! fills from its first slot, and 0 marks an empty one.
//!
//! Its size follows from the number of hashes alone. It doubles at three quarters full, until it is
//! the least that holds the sketch's capacity, which leaves a sixteenth free.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use bytemuck::{Pod, Zeroable};

use crate::hash::folded_product;
use crate::vector::{LANES, Simd, Vector, with_simd};
use crate::{Result, budget};

/// A file chooses its hashes freely, so their slots must not be known. Nothing stored depends on them.
static SCATTER: LazyLock<u64> = LazyLock::new(|| RandomState::new().hash_one(0) | 1);

#[derive(Clone, Default)]
pub(super) struct Sample {
    buckets: Box<[Bucket]>,
    len: usize,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Bucket([u64; LANES]);

/// The slots for `len` hashes, in a sketch that keeps at `most` so many.
fn slots_for(len: usize, most: usize) -> usize {
    if len == 0 { 0 } else { (len.min(most) * 4 / 3 + 1).max(LANES).min(most).next_power_of_two() }
}

impl Sample {
    /// `hashes` are distinct, not 0, and at `most` so many.
    pub(super) fn of(hashes: &[u64], most: usize) -> Result<Self> {
        let mut sample = Self::default();
        sample.reserve(hashes.len(), most)?;
        sample.insert_all(hashes);
        Ok(sample)
    }

    fn slots(&self) -> &[u64] {
        bytemuck::cast_slice(&self.buckets)
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn heap_bytes(&self) -> usize {
        size_of_val(&*self.buckets)
    }

    /// In no particular order.
    pub(super) fn iter(&self) -> impl Iterator<Item = u64> {
        self.slots().iter().copied().filter(|hash| *hash != 0)
    }

    pub(super) fn sorted(&self) -> Vec<u64> {
        let mut hashes = self.below(u64::MAX);
        hashes.sort_unstable();
        hashes
    }

    /// As [`iter`](Self::iter), without a branch that cannot be predicted.
    pub(super) fn below(&self, threshold: u64) -> Vec<u64> {
        let (mut hashes, mut len) = (vec![0; self.len + 1], 0);
        for &hash in self.slots() {
            hashes[len] = hash;
            len += usize::from(hash.wrapping_sub(1) < threshold - 1);
        }
        hashes.truncate(len);
        hashes
    }

    /// Whether it holds `hash`, or else the empty slot where that belongs. Steps of 1, 2, 3 and so on
    /// reach every bucket of a power of two.
    #[inline(always)]
    fn find(&self, simd: impl Simd, hash: u64) -> Result<(), usize> {
        let buckets = &self.buckets;
        let (mut index, mut step) = (folded_product(hash, *SCATTER) as usize, 0);
        loop {
            index &= buckets.len() - 1;
            let bucket = simd.load(&buckets[index]);
            if !bucket.equal64(simd.splat64(hash)).is_zero() {
                return Ok(());
            }
            if buckets[index].0[LANES - 1] == 0 {
                let empty = bucket.equal64(simd.splat64(0)).top_bits8().trailing_zeros() / 8;
                return Err(index * LANES + empty as usize);
            }
            step += 1;
            index += step;
        }
    }

    pub(super) fn contains(&self, hash: u64) -> bool {
        self.len > 0 && with_simd!(briefly | simd | self.find(simd, hash).is_ok())
    }

    /// Tells whether it is new. A new one needs [`reserve`](Self::reserve) first.
    #[inline(always)]
    pub(super) fn insert(&mut self, simd: impl Simd, hash: u64) -> bool {
        let Err(slot) = self.find(simd, hash) else { return false };
        self.buckets[slot / LANES].0[slot % LANES] = hash;
        self.len += 1;
        true
    }

    /// Fills an empty table with distinct hashes. Counting each bucket's spares the search of it.
    fn insert_all(&mut self, hashes: &[u64]) {
        let (mut fills, scatter) = (vec![0u8; self.buckets.len()], *SCATTER);
        for &hash in hashes {
            let (mut index, mut step) = (folded_product(hash, scatter) as usize, 0);
            loop {
                index &= fills.len() - 1;
                if let Some(slot) = self.buckets[index].0.get_mut(usize::from(fills[index])) {
                    (*slot, fills[index]) = (hash, fills[index] + 1);
                    break;
                }
                step += 1;
                index += step;
            }
        }
        self.len = hashes.len();
    }

    #[inline]
    pub(super) fn has_room(&self, more: usize, most: usize) -> bool {
        self.slots().len() > most || slots_for(self.len + more, most) <= self.slots().len()
    }

    pub(super) fn reserve(&mut self, more: usize, most: usize) -> Result<()> {
        if !self.has_room(more, most) {
            let len = slots_for(self.len + more, most) / LANES;
            let mut buckets = budget::vec_with_capacity(len)?;
            buckets.resize(len, Bucket::zeroed());
            self.move_to(buckets);
        }
        Ok(())
    }

    /// Gives back what was reserved for hashes that turned out to be repeats.
    #[inline]
    pub(super) fn fit(&mut self, most: usize) {
        let len = slots_for(self.len, most);
        if len < self.slots().len() {
            self.move_to(vec![Bucket::zeroed(); len / LANES]);
        }
    }

    fn move_to(&mut self, buckets: Vec<Bucket>) {
        let old = std::mem::replace(self, Self { buckets: buckets.into(), len: 0 });
        self.insert_all(&old.below(u64::MAX));
    }

    /// Keeps `count` of its hashes, and gives the lowest of the others.
    #[cold]
    pub(super) fn keep_lowest(&mut self, count: usize) -> u64 {
        let mut hashes = self.below(u64::MAX);
        let (kept, next, _) = hashes.select_nth_unstable(count);
        self.buckets.fill(Bucket::zeroed());
        self.len = 0;
        self.insert_all(kept);
        *next
    }
}

impl PartialEq for Sample {
    fn eq(&self, other: &Self) -> bool {
        self.len == other.len && self.iter().all(|hash| other.contains(hash))
    }
}
