//! Space-Saving (Metwally, Agrawal and El Abbadi, ICDT 2005), evicting half of its counters at a time
//! instead of one, which needs no order among them.
//!
//! Each counter has an item, the weight counted since it arrived, and the most that it can have missed
//! before. The *floor* is the most that an item without a counter can have had. With m counters:
//!
//! - every item's true count lies from its count to its count plus what it missed;
//! - no counter has missed more than the floor;
//! - floor × (m / 2) + Σ max(0, upper bound − floor) ≤ total. Raising the floor by d takes d from at
//!   least m / 2 terms of the sum, so this survives evictions, and it adds up in a merge;
//! - the k highest counts are marked as leaders, and are never evicted.
//!
//! Counts from another system had other counters. With those, the sum holds only with 1 in place of m / 2.

mod counter;
pub(crate) mod datasketches;
mod index;
mod key;
mod leaders;
pub(crate) mod sizing;
mod stored;
mod table;

use std::fmt;

use self::counter::Counter;
use self::key::Secret;
use self::key::{Key, LONGEST_INLINE};
use self::sizing::counters_for;
use self::table::{FETCHED, Table};
use super::Ranking;
use crate::error::require_same;
use crate::hash::{FEW, RUN, Xxh3, try_each_run};
use crate::vector::{Portable, Simd, with_simd};
use crate::{Error, Merge, Result};

/// Leaves a count's top bit free.
const MAX_TOTAL: u64 = i64::MAX as u64;
/// With fewer counters for each listed item, an eviction could be left with nothing to drop.
const LEAST_PER_ITEM: u32 = 2;
/// On a stream as flat as Zipf(0.8), 40 counters for each listed item find 99% of the top 100.
const DEFAULT_PER_ITEM: u32 = 64;
const DEFAULT_LEAST: u32 = 4096;

/// Which items are the most frequent, or the heaviest?
///
/// **Guarantee.** Every item's true count lies within its [`bounds`](Self::bounds), always, and
/// also after merges. With m counters they are at most 2/m of the total weight apart, and far
/// closer on skewed data. Counts are exact until more than m distinct items have come. Counts
/// [from DataSketches](crate::Sketch::from_datasketches) add the distance of their own bounds.
///
/// **Cost.** It grows to 48 to 64 bytes a counter, plus the bytes of items longer than 15. By
/// default that is 340 KB for the top 100. An insert takes constant time on average.
///
/// ```
/// let mut top = nigh::TopK::with_k(2)?;
/// top.insert_many(&["pear", "fig", "pear", "plum"])?;
/// top.insert_weighted("plum", 5)?;
/// let first = top.top()[0];
/// assert_eq!((first.item, first.count, first.high), (&b"plum"[..], 6, 6));
/// assert!(top.contains("pear") && !top.contains("fig"));
/// # Ok::<(), nigh::Error>(())
/// ```
#[derive(Clone, PartialEq)]
pub struct TopK {
    total: u64,
    table: Table,
}

/// A row of [`TopK::top`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TopItem<'a> {
    /// The item.
    pub item: &'a [u8],
    /// The best estimate of its count. It is `low`, since heavy items tend to arrive early and stay.
    pub count: u64,
    /// Its true count is at least this.
    pub low: u64,
    /// Its true count is at most this.
    pub high: u64,
}

impl TopK {
    /// Lists `k` items, with counts off by at most `error` times the total weight.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a parameter outside its range.
    pub fn new(k: u32, error: f64) -> Result<Self> {
        Self::with_counters(k, counters_for(k, error)?)
    }

    /// Lists `k` items, with 64 counters for each and at least 4,096.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a parameter outside its range.
    pub fn with_k(k: u32) -> Result<Self> {
        Self::with_counters(k, k.saturating_mul(DEFAULT_PER_ITEM).max(DEFAULT_LEAST))
    }

    /// Lists `k` items, and counts up to `counters`, which must be at least twice as many.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a parameter outside its range.
    pub fn with_counters(k: u32, counters: u32) -> Result<Self> {
        if k == 0 {
            return Err(Error::invalid("k must be at least 1"));
        }
        if counters / LEAST_PER_ITEM < k {
            let message = format!("a top {k} needs twice as many counters, not {counters}");
            return Err(Error::invalid(message));
        }
        Ok(Self { total: 0, table: Table::new(k as usize, counters) })
    }

    /// The number of items that it lists.
    pub fn k(&self) -> u32 {
        self.table.k() as u32
    }

    /// The number of items that it can count at once.
    pub fn counters(&self) -> u32 {
        self.table.limit() as u32
    }

    /// The weight of everything inserted.
    pub fn total(&self) -> u64 {
        self.total
    }

    /// Whether nothing has been counted.
    pub fn is_empty(&self) -> bool {
        self.total == 0
    }

    /// The most that any count is too low at present. None is ever too high.
    pub fn error_bound(&self) -> u64 {
        self.table.floor()
    }

    /// Forgets every item.
    pub fn clear(&mut self) {
        *self = Self { total: 0, table: Table::new(self.table.k(), self.counters()) };
    }

    /// Counts `item` once.
    ///
    /// # Errors
    ///
    /// As [`insert_weighted`](Self::insert_weighted).
    #[inline]
    pub fn insert(&mut self, item: impl AsRef<[u8]>) -> Result<()> {
        self.insert_weighted(item, 1)
    }

    /// Counts `item` `weight` times. All weights together may come to 2^63 - 1.
    ///
    /// # Errors
    ///
    /// [`Overflow`](crate::ErrorKind::Overflow) beyond that, and
    /// [`OutOfMemory`](crate::ErrorKind::OutOfMemory) if the memory is refused.
    #[inline]
    pub fn insert_weighted(&mut self, item: impl AsRef<[u8]>, weight: u64) -> Result<()> {
        self.insert_short(Portable, &[(item, weight)], |(item, n)| (item.as_ref(), *n), |_| {})
    }

    /// It takes any items, and is fastest for long ones.
    #[inline(always)]
    fn insert_hashed<T>(
        &mut self,
        items: &[T],
        hashes: &[u64],
        parts: impl Fn(&T) -> (&[u8], u64),
        mut expelled: impl FnMut(Option<&[u8]>),
    ) -> Result<()> {
        for (items, hashes) in items.chunks(FETCHED).zip(hashes.chunks(FETCHED)) {
            self.table.prefetch(hashes, items.iter().map(|item| parts(item).0.len()));
            for ((item, weight), hash) in items.iter().map(&parts).zip(hashes) {
                let displaced = self.add(Key::hashed(item, *hash), item, weight)?;
                expelled(displaced.map(|position| self.item_at(position)));
            }
        }
        Ok(())
    }

    fn item_at(&self, position: usize) -> &[u8] {
        self.table.item(&self.table.counters()[position])
    }

    /// It takes any items, and is fastest for short ones.
    #[inline(always)]
    fn insert_short<T>(
        &mut self,
        simd: impl Simd,
        mut items: &[T],
        parts: impl Fn(&T) -> (&[u8], u64),
        mut expelled: impl FnMut(Option<&[u8]>),
    ) -> Result<()> {
        while let Some(first) = items.first() {
            let mut room = MAX_TOTAL - self.total;
            let (mut done, mut displaced) = self.table.add_while_simple(
                items,
                #[inline(always)]
                |item| {
                    let (item, weight) = parts(item);
                    let key = Key::inline(simd, item).filter(|_| (1..=room).contains(&weight))?;
                    room -= weight;
                    Some((key, weight))
                },
            );
            self.total = MAX_TOTAL - room;
            if done == 0 {
                let (item, weight) = parts(first);
                (done, displaced) = (1, self.add_any(item, weight)?);
            }
            (1..done).for_each(|_| expelled(None));
            expelled(displaced.map(|position| self.item_at(position)));
            items = &items[done..];
        }
        Ok(())
    }

    fn add_any(&mut self, item: &[u8], weight: u64) -> Result<Option<usize>> {
        self.add(Key::of(item), item, weight)
    }

    #[inline(always)]
    fn add(&mut self, key: Key, item: &[u8], weight: u64) -> Result<Option<usize>> {
        if weight == 0 {
            return Ok(None);
        }
        let total = self.total_with(weight)?;
        let displaced = self.table.add(key, item, weight)?;
        self.total = total;
        Ok(displaced)
    }

    #[inline(always)]
    fn total_with(&self, weight: u64) -> Result<u64> {
        if weight > MAX_TOTAL - self.total {
            return Err(Error::overflow("the total weight would pass 2^63 - 1"));
        }
        Ok(self.total + weight)
    }

    /// Adds all that `other` has counted. It must have the same k and number of counters, unless either
    /// holds counts [from DataSketches](crate::Sketch::from_datasketches). This one then keeps its own.
    ///
    /// # Errors
    ///
    /// [`Mismatch`](crate::ErrorKind::Mismatch) if they were not made alike, and otherwise as
    /// [`insert_weighted`](Self::insert_weighted).
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        if !self.table.is_imported && !other.table.is_imported {
            require_same("k", self.k(), other.k())?;
            require_same("counters", self.counters(), other.counters())?;
        }
        let total = self.total_with(other.total)?;
        self.table.merge(&other.table)?;
        self.total = total;
        Ok(())
    }

    /// The sum of `first` and `others`. Where [`merge`](Self::merge) lets their sizes differ, it has
    /// the largest, whatever their order.
    ///
    /// # Errors
    ///
    /// As [`merge`](Self::merge).
    pub fn sum(first: &Self, others: &[&Self]) -> Result<Self> {
        let mut parts = [&[first], others].concat();
        let is_imported = parts.iter().any(|part| part.is_imported());
        if is_imported {
            parts.sort_by_key(|part| std::cmp::Reverse((part.k(), part.counters())));
        }
        let mut sum = parts[0].try_clone()?;
        sum.table.is_imported = is_imported;
        parts[1..].iter().try_for_each(|part| sum.merge(part)).map(|()| sum)
    }

    /// Whether it holds counts from DataSketches, and so merges with a Top-K of any size.
    pub fn is_imported(&self) -> bool {
        self.table.is_imported
    }

    /// Whether `item` is in [`top`](Self::top).
    pub fn contains(&self, item: impl AsRef<[u8]>) -> bool {
        self.table.get(item.as_ref()).is_some_and(Counter::leads)
    }

    /// The estimate for any item, which is its lower bound.
    pub fn count(&self, item: impl AsRef<[u8]>) -> u64 {
        self.bounds(item).0
    }

    /// The least and the most that the true count of any item can be.
    pub fn bounds(&self, item: impl AsRef<[u8]>) -> (u64, u64) {
        let counter = self.table.get(item.as_ref());
        counter.map_or((0, self.table.floor()), |counter| (counter.count(), counter.high()))
    }

    /// Every item that has a counter, listed or not, with its lower bound.
    pub(crate) fn counted(&self) -> impl Iterator<Item = (&[u8], u64)> {
        self.table.counters().iter().map(|counter| (self.table.item(counter), counter.count()))
    }

    /// The most that the true count of any item outside [`top`](Self::top) can be. If that exceeds a
    /// listed item's `low`, the list may be wrong, and more counters would tell.
    pub fn unlisted_bound(&self) -> u64 {
        let followers = self.table.counters().iter().filter(|counter| !counter.leads());
        followers.map(Counter::high).fold(self.table.floor(), u64::max)
    }

    /// The k items with the highest counts, highest first, and then in the order of their bytes. Of
    /// those that tie for the last places, it lists the first to reach that count.
    pub fn top(&self) -> Vec<TopItem<'_>> {
        let rows = self.table.leaders().map(|counter| TopItem {
            item: self.table.item(counter),
            count: counter.count(),
            low: counter.count(),
            high: counter.high(),
        });
        let mut top: Vec<_> = rows.collect();
        top.sort_unstable_by(|a, b| b.count.cmp(&a.count).then(a.item.cmp(b.item)));
        top
    }
}

impl Ranking for TopK {
    /// Only long items need hashing, and the first item of a run stands for the rest.
    fn insert_all<T>(
        &mut self,
        mut items: &[T],
        parts: impl Fn(&T) -> (&[u8], u64),
        mut expelled: impl FnMut(Option<&[u8]>),
    ) -> Result<()> {
        let is_long = |item: &T| parts(item).0.len() > LONGEST_INLINE;
        while let Some(long) = items.first().map(is_long) {
            let alike = items.iter().step_by(RUN).take_while(|first| is_long(first) == long);
            let stretch;
            (stretch, items) = items.split_at(items.len().min(RUN * alike.take(64).count()));
            if !long || stretch.len() <= FEW {
                let (top, parts, expelled) = (&mut *self, &parts, &mut expelled);
                with_simd!(|simd| top.insert_short(simd, stretch, parts, expelled))?;
                continue;
            }
            try_each_run(
                Xxh3(Secret::get().seed()),
                stretch,
                |item| parts(item).0,
                |run, hashes| self.insert_hashed(run, hashes, &parts, &mut expelled),
            )?;
        }
        Ok(())
    }

    fn is_listed(&self, item: &[u8]) -> bool {
        self.contains(item)
    }

    fn estimate(&self, item: &[u8]) -> u64 {
        self.count(item)
    }
}

impl Merge for TopK {
    fn merge_from(&mut self, other: &Self) -> Result<()> {
        self.merge(other)
    }

    fn empty_like(&self) -> Result<Self> {
        Self::with_counters(self.k(), self.counters())
    }
}

super::batch_methods!(TopK);

impl fmt::Debug for TopK {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TopK")
            .field("k", &self.k())
            .field("counters", &self.counters())
            .field("total", &self.total)
            .finish_non_exhaustive()
    }
}
