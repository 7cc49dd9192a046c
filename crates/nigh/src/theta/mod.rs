//! Theta sketches (Dasgupta, Lang, Rhodes and Thaler, "A framework for estimating stream expression
//! cardinalities", 2016): a uniform sample of a set, as all of its hashes below a threshold.
//!
//! Sets that are sampled below the same threshold can be combined as the sets themselves would be.
//! The hash, and the moments at which the threshold falls, are those of Apache DataSketches.

mod algebra;
mod bounds;
mod datasketches;
mod sample;
pub(crate) mod sizing;
mod stored;

use std::fmt;

pub use self::bounds::Similarity;
use self::sample::Sample;
use self::sizing::{entries_for, require_entries};
use crate::batch::ruled::RuledHasher;
use crate::hash::Murmur3;
use crate::vector::{Simd, with_simd};
use crate::{Cardinality, Insert, ItemRule, Merge, Result};

/// The threshold of a sketch that has kept every hash.
const EVERYTHING: u64 = i64::MAX as u64;
const DEFAULT_ENTRIES: u32 = 4096;

/// How many distinct items do these sets share, or not share? Unlike those of a
/// [`HyperLogLog`](crate::HyperLogLog), its intersections and differences are sketches again.
///
/// **Guarantee.** With k entries, the count is exact up to 15k / 8 items. Beyond that its standard
/// error is at most 1 / √k of the count: 1.6% at the default of 4,096. A result of n items from sets
/// of up to N is off by about √(nN / k). [`cardinality`](Self::cardinality) holds the truth at least 95
/// times in 100. Its [`ItemRule`] says what an item is: by default text, of which the empty one is ignored.
///
/// **Cost.** It grows to 16k bytes: 64 KiB at the default, which is 20 times what a HyperLogLog takes
/// for that error in a plain count.
///
/// ```
/// let (mut monday, mut tuesday) = (nigh::Theta::default(), nigh::Theta::default());
/// monday.insert_many(&["ada", "ben", "cai"])?;
/// tuesday.insert_many(&["ben", "cai", "dev"])?;
/// assert_eq!(monday.jaccard(&tuesday).estimate, 0.5);
///
/// let mut left = monday.clone();
/// left.subtract(&tuesday)?;
/// monday.intersect(&tuesday)?;
/// assert_eq!((monday.estimate(), left.estimate()), (2, 1));
/// # Ok::<(), nigh::Error>(())
/// ```
#[derive(Clone, PartialEq)]
pub struct Theta {
    /// A power of two.
    entries: u32,
    /// Every hash of the set that is below this is in the sample.
    threshold: u64,
    sample: Sample,
    rule: ItemRule,
}

/// The most hashes that a sketch of `entries` keeps.
fn capacity(entries: u32) -> usize {
    entries as usize / 8 * 15
}

impl Theta {
    /// The smallest sketch whose standard error is at most `error`, which is 0.00049 or more.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a parameter outside its range.
    pub fn new(error: f64) -> Result<Self> {
        entries_for(error).map(Self::blank)
    }

    /// A sketch that samples at least `entries` items of a larger set. That is from 16 to 4,194,304,
    /// and is rounded up to a power of two.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a parameter outside its range.
    pub fn with_entries(entries: u32) -> Result<Self> {
        require_entries(entries).map(Self::blank)
    }

    fn blank(entries: u32) -> Self {
        Self { entries, threshold: EVERYTHING, sample: Sample::default(), rule: ItemRule::Text }
    }

    fn blank_like(&self, entries: u32) -> Self {
        Self { rule: self.rule, ..Self::blank(entries) }
    }

    /// Sets what the items of an empty sketch are, or states what those of an image were.
    ///
    /// # Errors
    ///
    /// [`Mismatch`](crate::ErrorKind::Mismatch) if it has items of another known rule.
    pub fn with_items(self, rule: ItemRule) -> Result<Self> {
        Ok(Self { rule: self.rule.restated(rule, self.is_empty())?, ..self })
    }

    /// What its items are.
    pub fn item_rule(&self) -> ItemRule {
        self.rule
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn hasher(&self) -> RuledHasher {
        RuledHasher { function: Murmur3::Theta, rule: self.rule }
    }

    /// Adds an item, and tells whether the sketch changed.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for an item that its [`ItemRule`] refuses,
    /// and [`OutOfMemory`](crate::ErrorKind::OutOfMemory) if the memory to grow is refused. Neither
    /// changes anything.
    #[inline]
    pub fn insert(&mut self, item: impl AsRef<[u8]>) -> Result<bool> {
        let (hash, mut changed) = (self.hasher().one(item)?, false);
        if hash < self.threshold {
            self.insert_hashes_noting(&[hash], |_| changed = true)?;
        }
        Ok(changed)
    }

    /// Adds the items in order, and tells whether the sketch changed.
    ///
    /// # Errors
    ///
    /// As [`insert`](Self::insert). After a refused item none has been added, but after refused
    /// memory some may have.
    pub fn insert_many<T: AsRef<[u8]>>(&mut self, items: &[T]) -> Result<bool> {
        let mut changed = false;
        self.hasher().try_runs(items, |run| self.insert_hashes_noting(run, |_| changed = true))?;
        Ok(changed)
    }

    /// [`insert_many`](Self::insert_many), given an iterator. See [`items`](crate::items).
    ///
    /// # Errors
    ///
    /// As [`insert`](Self::insert). Earlier items may have been added.
    pub fn insert_iter(&mut self, items: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<bool> {
        let mut changed = false;
        self.hasher()
            .try_hashes(items, |run| self.insert_hashes_noting(run, |_| changed = true))?;
        Ok(changed)
    }

    /// Adds all of the hashes or none, and tells `changed` the index of each that changed the sketch.
    #[doc(hidden)]
    pub fn insert_hashes_noting(
        &mut self,
        hashes: &[u64],
        mut changed: impl FnMut(usize),
    ) -> Result<()> {
        let most = capacity(self.entries);
        if !self.sample.has_room(hashes.len(), most) {
            let is_new = |hash: &&u64| self.samples(**hash) && !self.sample.contains(**hash);
            self.sample.reserve(hashes.iter().filter(is_new).count(), most)?;
        }
        let sketch = &mut *self;
        with_simd!(briefly | simd | sketch.offer(simd, hashes, &mut changed));
        self.sample.fit(most);
        Ok(())
    }

    #[inline(always)]
    fn offer(&mut self, simd: impl Simd, hashes: &[u64], mut changed: impl FnMut(usize)) {
        for (start, group) in (0..).step_by(64).zip(hashes.chunks(64)) {
            // Few hashes are low enough, and which ones cannot be predicted. Both have 63 bits, so
            // the sign of their difference tells.
            let mut low = 0;
            for (index, hash) in group.iter().enumerate() {
                low |= (hash.wrapping_sub(self.threshold) >> 63) << index;
            }
            while low != 0 {
                let index = low.trailing_zeros() as usize;
                low &= low - 1;
                if self.samples(group[index]) && self.sample.insert(simd, group[index]) {
                    changed(start + index);
                    if self.sample.len() > capacity(self.entries) {
                        self.threshold = self.sample.keep_lowest(self.entries as usize);
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn samples(&self, hash: u64) -> bool {
        (1..self.threshold).contains(&hash)
    }

    /// The estimated number of distinct items.
    pub fn estimate(&self) -> u64 {
        self.cardinality().estimate
    }

    /// The estimate, with its 95% interval.
    pub fn cardinality(&self) -> Cardinality {
        bounds::cardinality(self.sample.len(), self.theta())
    }

    /// The share of the items that it samples, which is 1 while it is exact.
    pub fn theta(&self) -> f64 {
        share(self.threshold)
    }

    /// The number of items in its sample.
    pub fn retained(&self) -> usize {
        self.sample.len()
    }

    /// See [`with_entries`](Self::with_entries).
    pub fn entries(&self) -> u32 {
        self.entries
    }

    /// The most standard error of a count of inserted items, as a share of the count. That of an
    /// intersection or difference can be far more: see [`cardinality`](Self::cardinality).
    pub fn standard_error(&self) -> f64 {
        sizing::standard_error(self.entries)
    }

    /// Whether it is known to have no item. An intersection whose sample is empty may have some.
    pub fn is_empty(&self) -> bool {
        self.sample.len() == 0 && self.threshold == EVERYTHING
    }

    /// Forgets every item.
    pub fn clear(&mut self) {
        *self = self.blank_like(self.entries);
    }
}

fn share(threshold: u64) -> f64 {
    threshold as f64 / EVERYTHING as f64
}

impl Default for Theta {
    /// An empty sketch of 4,096 entries, as in DataSketches.
    fn default() -> Self {
        Self::blank(DEFAULT_ENTRIES)
    }
}

impl Insert for Theta {
    fn insert_items(&mut self, items: &[&[u8]]) -> Result<()> {
        self.insert_many(items).map(drop)
    }
}

impl Merge for Theta {
    fn merge_from(&mut self, other: &Self) -> Result<()> {
        self.merge(other)
    }

    fn empty_like(&self) -> Result<Self> {
        Ok(self.blank_like(self.entries))
    }
}

impl fmt::Debug for Theta {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Theta")
            .field("entries", &self.entries)
            .field("items", &self.rule)
            .field("retained", &self.retained())
            .field("theta", &self.theta())
            .finish()
    }
}
