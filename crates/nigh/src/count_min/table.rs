//! `depth` rows of `width` counters, row after row, and the total weight.
//!
//! Counters and total stop at their largest value. One item goes through the rows a band at a time,
//! with its columns as the lanes of a vector. A batch goes a group at a time, with the items as the
//! lanes. No row depends on another, so the counts are those of one-at-a-time order.

use std::ops::Range;

use bytemuck::Pod;

use super::columns::{Batch, Columns, GROUP, LANES};
use crate::cells::{Cells, Edit};
use crate::codec::{Reader, Writer};
use crate::error::{require_same, require_sound};
use crate::{Error, Result, cpu};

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
        batch: impl Batch<'a, L, T>,
        weight: impl Fn(&T) -> u64,
        mut report: impl FnMut(u64),
    ) {
        let (groups, rest) = items.as_chunks();
        if !groups.is_empty() {
            cpu::vectorized(
                #[inline(always)]
                || {
                    let mut placed = [[0; GROUP]; LANES];
                    for items in groups {
                        let weights = items.each_ref().map(&weight);
                        let keys = batch.keys(columns, items);
                        for count in self.add_group(columns, &keys, &weights, &mut placed) {
                            report(count.into());
                        }
                    }
                },
            );
        }
        for item in rest {
            report(self.add(columns, batch.key(columns, item), weight(item)));
        }
    }

    #[inline(always)]
    fn add_group<L: Columns>(
        &mut self,
        columns: L,
        keys: &[L::Key<'_>; GROUP],
        weights: &[u64; GROUP],
        placed: &mut Placed,
    ) -> [C; GROUP] {
        self.total = weights.iter().fold(self.total, |total, weight| total.saturating_add(*weight));
        let weights = weights.map(C::saturating_from);
        let (bands, mut counters) = (self.bands(), self.counters.edit());
        let mut least = [C::MAX; GROUP];
        for band in bands {
            for (row, columns) in band.place(columns, keys, &counters, placed) {
                let mut add = |item: usize, counter: &mut C| {
                    *counter = counter.plus(weights[item]);
                    least[item] = least[item].min(*counter);
                };
                if let Some(counters) = counters.unless_frozen() {
                    let row = &mut counters[row];
                    for (item, column) in columns.iter().enumerate() {
                        add(item, &mut row[*column as usize]);
                    }
                } else {
                    for (item, column) in columns.iter().enumerate() {
                        add(item, counters.at(row.start + *column as usize));
                    }
                }
            }
        }
        least
    }

    #[inline]
    pub(super) fn count_each<'a, L: Columns, T>(
        &self,
        columns: L,
        items: &'a [T],
        batch: impl Batch<'a, L, T>,
        mut report: impl FnMut(u64),
    ) {
        let (groups, rest) = items.as_chunks();
        if !groups.is_empty() {
            cpu::vectorized(
                #[inline(always)]
                || {
                    let mut placed = [[0; GROUP]; LANES];
                    for items in groups {
                        let (keys, mut least) = (batch.keys(columns, items), [C::MAX; GROUP]);
                        for band in self.bands() {
                            for (row, columns) in
                                band.place(columns, &keys, &self.counters, &mut placed)
                            {
                                let row = &self.counters[row];
                                for (least, column) in least.iter_mut().zip(columns) {
                                    *least = row[*column as usize].min(*least);
                                }
                            }
                        }
                        least.into_iter().for_each(|count| report(count.into()));
                    }
                },
            );
        }
        for item in rest {
            report(self.count(columns, batch.key(columns, item)));
        }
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

/// Room for a group's columns in one band.
type Placed = [[u32; GROUP]; LANES];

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

    /// Each row's extent, and a group's columns in it, whose counters are on their way to the cache.
    #[inline(always)]
    fn place<'p, L: Columns, C>(
        self,
        columns: L,
        keys: &[L::Key<'_>; GROUP],
        counters: &[C],
        placed: &'p mut Placed,
    ) -> impl Iterator<Item = (Range<usize>, &'p [u32; GROUP])> + use<'p, L, C> {
        columns.rows(keys, self.first_row, &mut placed[..self.rows]);
        let rows = (self.first_row..).map(move |row| row * self.width..(row + 1) * self.width);
        let rows = rows.zip(&placed[..self.rows]);
        if size_of_val(counters) >= PREFETCH_BYTES {
            for (row, columns) in rows.clone() {
                columns
                    .iter()
                    .for_each(|column| cpu::prefetch(counters, row.start + *column as usize));
            }
        }
        rows
    }
}
