//! All the sketches of one column.

use super::chunk::{ColumnChunk, ColumnType, Oddities, digest};
use super::extremes::{Number, integer};
use super::integers::IntegerCounts;
use crate::t_digest::Unbounded;
use crate::{Cardinality, Error, ErrorKind, HyperLogLog, Result, TDigest, TopK};

const LISTED: u32 = 3;
/// So that sums of a few counts cannot overflow.
pub(super) const MAX_COUNT: u64 = 1 << 61;

pub(super) fn sum(one: u64, other: u64) -> Result<u64> {
    let sum = one.checked_add(other).filter(|sum| *sum <= MAX_COUNT);
    sum.ok_or_else(|| Error::new(ErrorKind::Overflow, "a profile can count at most 2^61 rows"))
}

/// One column of a [`Profile`](crate::Profile).
#[derive(Clone, Debug, PartialEq)]
pub struct ColumnProfile {
    pub(super) name: Vec<u8>,
    pub(super) column_type: ColumnType,
    /// The rows for which it has had no cell.
    pub(super) absent: u64,
    /// Its cells that are empty, and the others.
    pub(super) empty: u64,
    pub(super) values: u64,
    /// The most by which a count of `top` is too low, beyond its own bounds.
    pub(super) uncounted: u64,
    pub(super) distinct: HyperLogLog,
    pub(super) top: TopK,
    /// Text has the numbers among its cells, so that a few dirty ones hide no drift.
    pub(super) numbers: TDigest,
    /// They are empty unless its type is numeric.
    pub(super) oddities: Oddities,
}

impl ColumnProfile {
    pub(super) fn new(name: &[u8], absent: u64) -> Result<Self> {
        Ok(Self {
            name: name.into(),
            column_type: ColumnType::Empty,
            absent,
            empty: 0,
            values: 0,
            uncounted: 0,
            distinct: HyperLogLog::default(),
            top: TopK::with_k(LISTED)?,
            numbers: digest()?,
            oddities: Oddities::default(),
        })
    }

    pub(super) fn add_rows(&mut self, rows: u64) -> Result<()> {
        sum(self.absent, rows).map(|absent| self.absent = absent)
    }

    pub(super) fn add(&mut self, chunk: ColumnChunk) -> Result<()> {
        let absent = self.absent.checked_sub(chunk.rows);
        self.absent =
            absent.ok_or_else(|| Error::invalid("a column has more rows than its profile"))?;
        self.count([chunk.empty, chunk.values, chunk.omits_singles.into()])?;
        self.distinct.insert_hashes(&chunk.hashes)?;
        self.top.insert_weighted_many(&chunk.candidates())?;
        self.widen(chunk.column_type, chunk.oddities);
        self.numbers.insert_weighted_many(&chunk.few_numbers)?;
        chunk.many_numbers.map_or(Ok(()), |numbers| self.numbers.merge(&numbers))
    }

    /// The `rows` of the other's profile have been counted as absent.
    pub(super) fn merge(&mut self, other: &Self, rows: u64) -> Result<()> {
        self.absent -= rows - other.absent;
        self.count([other.empty, other.values, other.uncounted])?;
        self.distinct.merge(&other.distinct)?;
        self.top.merge(&other.top)?;
        self.widen(other.column_type, other.oddities);
        self.numbers.merge(&other.numbers)
    }

    fn count(&mut self, [empty, values, uncounted]: [u64; 3]) -> Result<()> {
        [self.empty, self.values, self.uncounted] =
            [sum(self.empty, empty)?, sum(self.values, values)?, sum(self.uncounted, uncounted)?];
        Ok(())
    }

    fn widen(&mut self, column_type: ColumnType, theirs: Oddities) {
        self.column_type = self.column_type.and(column_type);
        let ours = &mut self.oddities;
        if self.column_type.is_numeric() {
            ours.nans += theirs.nans;
            ours.infinities = [0, 1].map(|side| ours.infinities[side] + theirs.infinities[side]);
            ours.has_fractions |= theirs.has_fractions;
            ours.wide.merge(theirs.wide);
        } else {
            *ours = Oddities::default();
        }
    }

    /// Its name.
    pub fn name(&self) -> &[u8] {
        &self.name
    }

    /// The type of its cells.
    pub fn column_type(&self) -> ColumnType {
        self.column_type
    }

    /// The number of nulls, with one for each row that lacks the column.
    pub fn nulls(&self) -> u64 {
        self.absent + self.empty
    }

    /// The number of NaNs in a column of numbers. They are no nulls, and are in no quantile.
    pub fn nans(&self) -> u64 {
        self.oddities.nans
    }

    /// The share of its cells that are null or NaN, which programs write for one another. It is 1 if
    /// there are no cells.
    pub fn missing_share(&self) -> f64 {
        match self.values {
            0 => 1.0,
            values => (self.nulls() + self.nans()) as f64 / (self.nulls() + values) as f64,
        }
    }

    /// The number of distinct values, which is never above that of the values.
    pub fn distinct(&self) -> Cardinality {
        let mut count = self.distinct.cardinality();
        for figure in [&mut count.estimate, &mut count.low, &mut count.high] {
            *figure = self.values.min(*figure);
        }
        count
    }

    /// The value that has the share `q` of the numbers at or below it, infinities included. The minimum at
    /// 0 and the maximum at 1 are exact. It is `None` unless its type is numeric, or for a `q` outside that range.
    pub fn quantile(&self, q: f64) -> Option<Number> {
        let estimate = self.all_numbers().quantile(q).filter(|_| self.column_type.is_numeric())?;
        let rounded =
            if self.column_type == ColumnType::Integer { estimate.round() } else { estimate };
        let mut counts = IntegerCounts::default();
        if self.has_wide_integers() && self.integers().is_some() {
            let read = |(text, count)| Some((integer(text)? as f64, text, count));
            for (number, text, count) in self.top.counted().filter_map(read) {
                counts.note(number, text, count);
            }
        }
        let exact = counts.quantile(q, self.values, rounded);
        Some(exact.unwrap_or_else(|| self.oddities.wide.quantile(q, rounded)))
    }

    pub(super) fn has_wide_integers(&self) -> bool {
        self.oddities.wide.0.is_some()
    }

    /// All its values with their counts, if they are integers and so few that `top` has missed none.
    pub(super) fn integers(&self) -> Option<Vec<(i128, u64)>> {
        let read = |(text, count)| Some((integer(text)?, count));
        let all: Vec<(i128, u64)> = self.top.counted().map(read).collect::<Option<_>>()?;
        let total: u128 = all.iter().map(|(_, count)| u128::from(*count)).sum();
        (total == u128::from(self.values)).then_some(all)
    }

    pub(super) fn is_mostly_numbers(&self) -> bool {
        self.column_type.is_numeric() || 2 * self.numbers.len() > self.values
    }

    pub(super) fn all_numbers(&self) -> Unbounded<'_> {
        Unbounded::new(&self.numbers, self.oddities.infinities)
    }

    /// The three commonest values, with the least that their counts can be. One that is not known to
    /// repeat is left out, unless there are no others at all.
    pub fn commonest(&self) -> Vec<(&[u8], u64)> {
        let listed = self.top.top().into_iter().filter(|it| it.low >= self.least_common_count());
        listed.map(|it| (it.item, it.low)).collect()
    }

    pub(super) fn least_common_count(&self) -> u64 {
        if self.distinct.estimate() <= LISTED.into() { 1 } else { 2 }
    }
}
