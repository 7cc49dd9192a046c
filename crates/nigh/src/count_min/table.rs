//! `depth` rows of `width` counters, row after row, and the total weight.
//!
//! Counters and total stop at their largest value. No row depends on another, so a batch goes
//! through them a band at a time, and an item's columns in a band are the lanes of one vector.

use bytemuck::Pod;

use crate::cells::{Cells, Edit};
use crate::codec::{Reader, Writer};
use crate::error::{require_same, require_sound};
use crate::{Error, Result, cpu};

/// The rows in a band.
pub(super) const LANES: usize = 8;
/// The items whose columns are worked out before any of their counters is touched.
const GROUP: usize = 16;
/// Below this a table stays in the second-level cache, and prefetching only costs.
const PREFETCH_BYTES: usize = 512 << 10;

pub(super) trait Counter: Pod + Ord + Into<u64> + TryFrom<i64> {
    const MAX: Self;
    fn saturating_from(weight: u64) -> Self;
    fn plus(self, other: Self) -> Self;
}

macro_rules! counters {
    ($($type:ty),+) => {$(
        impl Counter for $type {
            const MAX: Self = Self::MAX;

            #[inline(always)]
            fn saturating_from(weight: u64) -> Self {
                weight.try_into().unwrap_or(Self::MAX)
            }

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self.saturating_add(other)
            }
        }
    )+};
}

counters!(u32, u64);

/// How a layout places an item.
pub(super) trait Columns: Copy {
    /// What is kept of an item between bands.
    type Key<'a>: Copy + Default;
    fn key(self, item: &[u8]) -> Self::Key<'_>;
    /// The columns in the rows from `first_row` on, each below the width.
    fn band(self, key: Self::Key<'_>, first_row: usize) -> [u32; LANES];
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Table<C: Counter> {
    width: usize,
    depth: usize,
    total: u64,
    counters: Cells<C>,
}

/// The number of counters, if Redis would try to allocate them.
pub(super) fn area(width: u64, depth: u64) -> Option<u64> {
    width.checked_mul(depth).filter(|area| (1..=i64::MAX as u64).contains(area))
}

impl<C: Counter> Table<C> {
    pub(super) fn new(width: u64, depth: u64) -> Result<Self> {
        let area = area(width, depth).ok_or_else(|| {
            Error::invalid(format!("a sketch cannot have width {width} and depth {depth}"))
        })?;
        Self::from_parts(width, depth, 0, Cells::zeroed(area)?)
    }

    pub(super) fn from_parts(
        width: u64,
        depth: u64,
        total: u64,
        counters: Cells<C>,
    ) -> Result<Self> {
        let fits = area(width, depth) == Some(counters.len() as u64);
        require_sound(fits, "a Count-Min sketch's dimensions do not match its counters")?;
        Ok(Self { width: width as usize, depth: depth as usize, total, counters })
    }

    pub(super) fn write(&self, out: &mut Writer) {
        [self.width as u64, self.depth as u64, self.total].into_iter().for_each(|n| out.u64(n));
        out.cells(&self.counters);
    }

    pub(super) fn read(input: &mut Reader<'_>) -> Result<Self> {
        let (width, depth, total) = (input.u64()?, input.u64()?, input.u64()?);
        let area = area(width, depth);
        let area = area.ok_or_else(|| Error::corrupt("a Count-Min sketch has bad dimensions"))?;
        Self::from_parts(width, depth, total, input.cells(area)?)
    }

    #[inline]
    pub(super) fn width(&self) -> usize {
        self.width
    }

    pub(super) fn depth(&self) -> usize {
        self.depth
    }

    pub(super) fn total(&self) -> u64 {
        self.total
    }

    pub(super) fn as_bytes(&self) -> &[u8] {
        self.counters.as_bytes()
    }

    pub(super) fn clear(&mut self) {
        self.total = 0;
        self.counters.edit().all().fill(C::zeroed());
    }

    #[inline(always)]
    fn bands(&self) -> impl Iterator<Item = Band> + use<C> {
        let (width, depth) = (self.width, self.depth);
        (0..depth.div_ceil(LANES)).map(move |band| {
            let first_row = band * LANES;
            Band { first_row, rows: (depth - first_row).min(LANES), width }
        })
    }

    /// Adds to one item, and gives its new count.
    #[inline]
    pub(super) fn add<L: Columns>(&mut self, columns: L, key: L::Key<'_>, weight: u64) -> u64 {
        self.total = self.total.saturating_add(weight);
        let (bands, mut counters) = (self.bands(), self.counters.edit());
        cpu::vectorized(
            #[inline(always)]
            || {
                let (weight, mut least) = (C::saturating_from(weight), C::MAX);
                for band in bands {
                    least = least.min(band.add(
                        &mut counters,
                        &columns.band(key, band.first_row),
                        weight,
                    ));
                }
                least.into()
            },
        )
    }

    #[inline]
    pub(super) fn count<L: Columns>(&self, columns: L, key: L::Key<'_>) -> u64 {
        cpu::vectorized(
            #[inline(always)]
            || {
                let mut least = C::MAX;
                for band in self.bands() {
                    least =
                        least.min(band.least(&self.counters, &columns.band(key, band.first_row)));
                }
                least.into()
            },
        )
    }

    /// Adds to each item, and reports the count that it had just after its turn.
    #[inline]
    pub(super) fn add_each<'a, L: Columns, T>(
        &mut self,
        columns: L,
        items: &'a [T],
        split: impl Fn(&'a T) -> (L::Key<'a>, u64),
        mut report: impl FnMut(u64),
    ) {
        if let [item] = items {
            let (key, weight) = split(item);
            return report(self.add(columns, key, weight));
        }
        cpu::vectorized(
            #[inline(always)]
            || {
                let (mut group, mut weights) = (Group::<L>::new(), [C::MAX; GROUP]);
                for items in items.chunks(GROUP) {
                    for (index, item) in items.iter().enumerate() {
                        let (key, weight) = split(item);
                        (group.keys[index], weights[index]) = (key, C::saturating_from(weight));
                        self.total = self.total.saturating_add(weight);
                    }
                    let mut least = [C::MAX; GROUP];
                    let (bands, mut counters) = (self.bands(), self.counters.edit());
                    for band in bands {
                        let placed = group.place(columns, band, items.len(), &counters);
                        for (index, columns) in placed.iter().enumerate() {
                            let count = band.add(&mut counters, columns, weights[index]);
                            least[index] = least[index].min(count);
                        }
                    }
                    drop(counters);
                    for count in &least[..items.len()] {
                        report((*count).into());
                    }
                }
            },
        );
    }

    #[inline]
    pub(super) fn count_each<'a, L: Columns, T>(
        &self,
        columns: L,
        items: &'a [T],
        key: impl Fn(&'a T) -> L::Key<'a>,
        mut report: impl FnMut(u64),
    ) {
        if let [item] = items {
            return report(self.count(columns, key(item)));
        }
        cpu::vectorized(
            #[inline(always)]
            || {
                let mut group = Group::<L>::new();
                for items in items.chunks(GROUP) {
                    for (index, item) in items.iter().enumerate() {
                        group.keys[index] = key(item);
                    }
                    let mut least = [C::MAX; GROUP];
                    for band in self.bands() {
                        let placed = group.place(columns, band, items.len(), &self.counters);
                        for (least, columns) in least.iter_mut().zip(placed) {
                            *least = band.least(&self.counters, columns).min(*least);
                        }
                    }
                    for count in &least[..items.len()] {
                        report((*count).into());
                    }
                }
            },
        );
    }

    pub(super) fn require_same_size(&self, other: &Self) -> Result<()> {
        require_same("width", self.width, other.width)?;
        require_same("depth", self.depth, other.depth)
    }

    /// `other` must have our size.
    pub(super) fn merge(&mut self, other: &Self) {
        self.total = self.total.saturating_add(other.total);
        let mut counters = self.counters.edit();
        let pairs = counters.all().iter_mut().zip(other.counters.iter());
        cpu::vectorized(
            #[inline(always)]
            || {
                for (ours, theirs) in pairs {
                    *ours = ours.plus(*theirs);
                }
            },
        );
    }

    /// A new table of our size, which `sources` must have. Each product and partial sum must fit an
    /// `i64`, and each result a counter.
    pub(super) fn weighted_sum<'a>(
        &self,
        sources: impl Iterator<Item = (&'a Self, i64)> + Clone,
    ) -> Result<Self> {
        const BLOCK: usize = 512;
        let overflow = || Error::overflow("a merged count would be negative or too large");
        let add = |sum: i64, count: u64, weight: i64| {
            sum.checked_add((i128::from(count) * i128::from(weight)).try_into().ok()?)
        };

        let total =
            sources.clone().try_fold(0, |sum, (table, weight)| add(sum, table.total, weight));
        let total = total.and_then(|total| total.try_into().ok()).ok_or_else(overflow)?;
        let mut counters = Cells::<C>::zeroed(self.counters.len() as u64)?;
        for (block, counters) in counters.edit().all().chunks_mut(BLOCK).enumerate() {
            let mut sums = [0; BLOCK];
            for (table, weight) in sources.clone() {
                for (sum, count) in sums.iter_mut().zip(&table.counters[block * BLOCK..]) {
                    *sum = add(*sum, (*count).into(), weight).ok_or_else(overflow)?;
                }
            }
            for (counter, sum) in counters.iter_mut().zip(sums) {
                *counter = sum.try_into().map_err(|_| overflow())?;
            }
        }
        Ok(Self { total, counters, ..*self })
    }
}

/// Up to [`LANES`] consecutive rows.
#[derive(Clone, Copy)]
struct Band {
    first_row: usize,
    rows: usize,
    width: usize,
}

impl Band {
    #[inline(always)]
    fn for_each_index(self, columns: &[u32; LANES], mut visit: impl FnMut(usize)) {
        let mut row_start = self.first_row * self.width;
        for column in &columns[..self.rows] {
            visit(row_start + *column as usize);
            row_start += self.width;
        }
    }

    #[inline(always)]
    fn add<C: Counter>(self, counters: &mut Edit<'_, C>, columns: &[u32; LANES], weight: C) -> C {
        let mut least = C::MAX;
        let mut add = |counter: &mut C| {
            *counter = counter.plus(weight);
            least = least.min(*counter);
        };
        match counters.unless_frozen() {
            Some(counters) => self.for_each_index(columns, |index| add(&mut counters[index])),
            None => self.for_each_index(columns, |index| add(counters.at(index))),
        }
        least
    }

    #[inline(always)]
    fn least<C: Counter>(self, counters: &[C], columns: &[u32; LANES]) -> C {
        let mut least = C::MAX;
        self.for_each_index(columns, |index| least = least.min(counters[index]));
        least
    }
}

/// Scratch space for a batch.
struct Group<'a, L: Columns> {
    keys: [L::Key<'a>; GROUP],
    columns: [[u32; LANES]; GROUP],
}

impl<L: Columns> Group<'_, L> {
    #[inline(always)]
    fn new() -> Self {
        Self { keys: Default::default(), columns: Default::default() }
    }

    /// The columns of the first `len` keys, whose counters are then on their way to the cache.
    #[inline(always)]
    fn place<C>(&mut self, layout: L, band: Band, len: usize, counters: &[C]) -> &[[u32; LANES]] {
        let prefetch = size_of_val(counters) >= PREFETCH_BYTES;
        for (columns, key) in self.columns.iter_mut().zip(&self.keys[..len]) {
            *columns = layout.band(*key, band.first_row);
            if prefetch {
                band.for_each_index(columns, |index| cpu::prefetch(counters, index));
            }
        }
        &self.columns[..len]
    }
}
