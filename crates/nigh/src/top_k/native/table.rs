//! The counters of a Top-K, in the order in which their items arrived.

use super::counter::Counter;
use super::index::Index;
use super::key::{Key, Secret, Store};
use super::leaders::Leaders;
use crate::{Result, budget};

/// The most items that [`Table::prefetch`] takes.
pub(super) const FETCHED: usize = 32;

#[derive(Clone)]
pub(super) struct Table {
    /// Grows up to `limit`, and the index with it. Only the first `len` are in use.
    counters: Vec<Counter>,
    len: usize,
    limit: u32,
    /// Whether any of its counts came from another system's sketch.
    pub(super) is_imported: bool,
    /// The most that an item without a counter can have had.
    floor: u64,
    index: Index,
    store: Store,
    leaders: Leaders,
}

impl Table {
    pub(super) fn new(k: usize, limit: u32) -> Self {
        let (index, store, leaders) = (Index::default(), Store::default(), Leaders::new(k));
        let (counters, is_imported) = (Vec::new(), false);
        Self { counters, len: 0, limit, is_imported, floor: 0, index, store, leaders }
    }

    /// The heap memory of a full table of short items.
    pub(super) fn bytes_for(k: usize, limit: usize) -> usize {
        let counters = limit.saturating_mul(size_of::<Counter>());
        let leaders = k.saturating_mul(Leaders::BYTES_EACH);
        counters.saturating_add(Index::bytes_for(limit)).saturating_add(leaders)
    }

    pub(super) fn heap_bytes(&self) -> usize {
        let counters = self.counters.capacity() * size_of::<Counter>();
        counters + self.index.heap_bytes() + self.store.heap_bytes() + self.leaders.heap_bytes()
    }

    pub(super) fn k(&self) -> usize {
        self.leaders.k()
    }

    #[inline(always)]
    pub(super) fn limit(&self) -> usize {
        self.limit as usize
    }

    pub(super) fn floor(&self) -> u64 {
        self.floor
    }

    pub(super) fn counters(&self) -> &[Counter] {
        &self.counters[..self.len]
    }

    pub(super) fn leaders(&self) -> impl Iterator<Item = &Counter> {
        self.leaders.positions().map(|position| &self.counters[position])
    }

    #[inline(always)]
    pub(super) fn item<'a>(&'a self, counter: &'a Counter) -> &'a [u8] {
        self.store.item(&counter.key)
    }

    pub(super) fn get(&self, item: &[u8]) -> Option<&Counter> {
        let key = Key::of(item);
        self.find(key, key.hash(Secret::get()), item).map(|position| &self.counters[position])
    }

    #[inline(always)]
    fn find(&self, key: Key, hash: u64, item: &[u8]) -> Option<usize> {
        let is_it = |position: usize| self.store.matches(&self.counters[position].key, key, item);
        self.index.find(hash, is_it)
    }

    /// Counts items for as long as there is room and `parts` gives a short item's key and a weight of
    /// at least 1, or until one may lead. Tells how many it counted, and whom the last displaced.
    #[inline(always)]
    pub(super) fn add_while_simple<T>(
        &mut self,
        items: &[T],
        mut parts: impl FnMut(&T) -> Option<(Key, u64)>,
    ) -> (usize, Option<usize>) {
        let (counters, mut slots) = (&mut self.counters[..], self.index.slots());
        let (mut len, missed, bar) = (self.len, self.floor, self.leaders.bar());
        let (mut rest, mut contender, secret) = (items.iter(), None, Secret::get());
        while let Some(next) = counters.get_mut(len)
            && let Some((key, weight)) = rest.as_slice().first().and_then(&mut parts)
        {
            rest.next();
            *next = Counter { key, word: 0, missed };
            let is_it = |position: usize| counters[position].key.is(key);
            let position = slots.find_or_add(key.inline_hash(secret), len, is_it);
            len += usize::from(position == len);
            counters[position].word += weight;
            if counters[position].follows_above(bar) {
                contender = Some(position);
                break;
            }
        }
        self.len = len;
        let displaced = contender.and_then(|at| self.leaders.raised(&mut self.counters, at));
        (items.len() - rest.len(), displaced)
    }

    /// Starts fetching what adding long items will read, given their hashes and lengths. A search
    /// goes from the index to a counter to its item, and here each of those steps is a short loop
    /// whose cache misses overlap.
    #[inline(always)]
    pub(super) fn prefetch(&self, hashes: &[u64], lens: impl Iterator<Item = usize>) {
        let Some(last) = self.len.checked_sub(1) else { return };
        let (mut positions, secret) = ([0; FETCHED], Secret::get());
        for (position, hash) in positions.iter_mut().zip(hashes) {
            *position = self.index.first(Key::long(*hash).hash(secret)).min(last);
        }
        for (position, len) in positions.into_iter().zip(lens) {
            self.store.prefetch(self.counters[position].key, len);
        }
    }

    /// Counts `weight`, at least 1, and gives the position of the leader that this displaced.
    #[inline(always)]
    pub(super) fn add(&mut self, key: Key, item: &[u8], weight: u64) -> Result<Option<usize>> {
        let hash = key.hash(Secret::get());
        let position = match self.find(key, hash, item) {
            Some(position) => position,
            None => {
                self.reserve(1, Store::room_for(item))?;
                self.push(key, hash, item)
            }
        };
        self.counters[position].word += weight;
        Ok(self.leaders.raised(&mut self.counters, position))
    }

    /// Adds the counts of another table.
    pub(super) fn merge(&mut self, other: &Self) -> Result<()> {
        self.reserve(other.len, other.store.len())?;
        self.is_imported |= other.is_imported;
        // First suppose that `other` has a counter for nothing, then correct that where it has.
        if other.floor > 0 {
            self.floor += other.floor;
            self.counters[..self.len].iter_mut().for_each(|counter| counter.missed += other.floor);
        }
        for theirs in other.counters() {
            let (item, hash) = (other.item(theirs), theirs.key.hash(Secret::get()));
            let found = self.find(theirs.key, hash, item);
            let position = found.unwrap_or_else(|| self.push(theirs.key, hash, item));
            let ours = &mut self.counters[position];
            ours.word += theirs.count();
            ours.missed -= other.floor - theirs.missed;
            self.leaders.raised(&mut self.counters, position);
        }
        Ok(())
    }

    /// Fills an empty table with stored counters: (item, count, missed, leads).
    /// False if an item comes twice. There must be at most `limit`.
    pub(super) fn restore(
        &mut self,
        floor: u64,
        len: usize,
        mut next: impl FnMut() -> Result<(Vec<u8>, u64, u64, bool)>,
    ) -> Result<bool> {
        self.floor = floor;
        self.reserve(len, 0)?;
        for _ in 0..len {
            let (item, count, missed, leads) = next()?;
            if self.get(&item).is_some() {
                return Ok(false);
            }
            self.store.reserve(Store::room_for(&item))?;
            let key = Key::of(&item);
            let position = self.push(key, key.hash(Secret::get()), &item);
            let counter = &mut self.counters[position];
            (counter.word, counter.missed) = (count, missed);
            counter.set_leads(leads);
        }
        self.leaders.rebuild(&self.counters[..self.len]);
        Ok(true)
    }

    /// Makes room for new counters, as far as the limit allows, and for their long items.
    #[inline(always)]
    fn reserve(&mut self, counters: usize, long_bytes: usize) -> Result<()> {
        let needed = (self.len + counters).min(self.limit());
        if needed > self.counters.len() {
            self.grow(needed)?;
        }
        self.store.reserve(long_bytes)
    }

    #[cold]
    fn grow(&mut self, needed: usize) -> Result<()> {
        let capacity = needed.max(2 * self.counters.len()).max(4).min(self.limit());
        let (index, additional) = (Index::for_counters(capacity)?, capacity - self.counters.len());
        self.leaders.reserve(capacity)?;
        budget::reserve(&mut self.counters, additional)?;
        self.counters.resize(capacity, Counter::default());
        self.index = index;
        self.reindex();
        Ok(())
    }

    fn reindex(&mut self) {
        self.index.clear();
        let (mut slots, secret) = (self.index.slots(), Secret::get());
        for (position, counter) in self.counters[..self.len].iter().enumerate() {
            slots.add(counter.key.hash(secret), position);
        }
    }

    /// Gives a new item a counter, at a count of 0. Room must have been reserved.
    #[inline(always)]
    fn push(&mut self, key: Key, hash: u64, item: &[u8]) -> usize {
        if self.len == self.limit() {
            self.drop_lower_half();
        }
        let (position, key) = (self.len, self.store.add(key, item));
        self.index.slots().add(hash, position);
        self.counters[position] = Counter { key, word: 0, missed: self.floor };
        self.len += 1;
        position
    }

    /// Raises the floor to the median upper bound, and drops all but leaders that are not above it.
    #[inline(never)]
    fn drop_lower_half(&mut self) {
        self.floor = self.median_high().max(self.floor);
        let (counters, floor, mut kept) = (&mut self.counters[..], self.floor, 0);
        for position in 0..counters.len() {
            // Always written, since whether it stays cannot be predicted. A leader's word is so high
            // that it passes, and too low to overflow.
            let counter = counters[position];
            counters[kept] = counter;
            kept += usize::from(counter.word + counter.missed > floor);
        }
        self.len = kept;
        self.store.keep_only(counters[..kept].iter_mut().map(|counter| &mut counter.key));
        self.reindex();
        self.leaders.rebuild(&self.counters[..self.len]);
    }

    /// The highest upper bound that half of the counters reach.
    fn median_high(&self) -> u64 {
        let half = self.limit() / 2;
        let highs = || self.counters.iter().map(Counter::high);
        // In a stream without weights, most counters have usually been seen just once.
        let (mut above_floor, mut above_that) = (0, 0);
        for high in highs() {
            above_floor += usize::from(high > self.floor);
            above_that += usize::from(high > self.floor + 1);
        }
        if above_that < half {
            return self.floor + u64::from(above_floor >= half);
        }
        *Vec::from_iter(highs()).select_nth_unstable(self.limit() - half).1
    }
}

impl PartialEq for Table {
    fn eq(&self, other: &Self) -> bool {
        let shape =
            |table: &Self| (table.k(), table.limit, table.is_imported, table.floor, table.len);
        let same = |(a, b): (&Counter, &Counter)| {
            (a.word, a.missed, self.item(a)) == (b.word, b.missed, other.item(b))
        };
        shape(self) == shape(other) && self.counters().iter().zip(other.counters()).all(same)
    }
}
