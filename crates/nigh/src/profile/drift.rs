//! How far a column has moved. Each measure is a share from 0 to 1, and the drift is the greatest.
//!
//! Tables of different lengths must compare as equal if their rows are alike. So the measures of values
//! and of distinct counts leave out what chance, or the lengths alone, would explain.

use std::cmp::Reverse;

use super::chunk::ColumnType;
use super::column::ColumnProfile;
use super::extremes::Number;
use super::integers;
use crate::t_digest::rounded_share;

/// A difference of fewer standard errors is taken for chance.
const SIGNIFICANT: f64 = 3.0;
/// A value has come if it has at least this share, and that has grown by the next factor.
const COMMON_SHARE: f64 = 0.01;
const ARRIVAL_FACTOR: f64 = 10.0;
const MOST_LISTED: usize = 5;

/// The measure by which a column has moved furthest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DriftCause {
    /// Only the later table has it. That is a drift of 1, as are the next two.
    Added,
    /// Only the earlier table has it.
    Dropped,
    /// Its type is another. Integers that are now written as `1.0` have not changed theirs.
    Retyped,
    /// The change in the [share that is missing](ColumnProfile::missing_share).
    Nulls,
    /// The Kolmogorov-Smirnov distance of its numbers.
    Numbers,
    /// The share of its texts or booleans that have moved from some values to others.
    Values,
    /// The share by which its distinct count is below or above what the numbers of values allow.
    Distinct,
}

impl DriftCause {
    /// Its name, in lower case.
    pub fn name(self) -> &'static str {
        ["added", "dropped", "retyped", "nulls", "numbers", "values", "distinct"][self as usize]
    }
}

/// One row of [`Profile::compare`](crate::Profile::compare).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ColumnDrift<'a> {
    /// The column's name.
    pub name: &'a [u8],
    /// The column in the earlier profile.
    pub before: Option<&'a ColumnProfile>,
    /// The column in the later profile.
    pub after: Option<&'a ColumnProfile>,
    /// From 0 for no change to 1.
    pub drift: f64,
    /// It is `None` for a drift of 0.
    pub cause: Option<DriftCause>,
    /// The Kolmogorov-Smirnov distance, if both are mostly numbers.
    pub ks: Option<f64>,
    /// Up to five values that make up 1% of the later column, and ten times their earlier share, each with
    /// the least that its later count can be. A column of times has none, since it is expected to move on.
    pub came: Vec<(&'a [u8], u64)>,
    /// The same the other way round, with their earlier counts.
    pub went: Vec<(&'a [u8], u64)>,
}

impl<'a> ColumnDrift<'a> {
    pub(super) fn of(
        name: &'a [u8],
        before: Option<&'a ColumnProfile>,
        after: Option<&'a ColumnProfile>,
    ) -> Self {
        let (cause, ks, came, went) = Default::default();
        let mut column = Self { name, before, after, drift: 0.0, cause, ks, came, went };
        match (before, after) {
            (Some(before), Some(after)) => column.measure(before, after),
            (None, _) => column.note(DriftCause::Added, 1.0),
            (_, None) => column.note(DriftCause::Dropped, 1.0),
        }
        column
    }

    fn note(&mut self, cause: DriftCause, drift: f64) {
        let drift = rounded_share(drift);
        if drift > self.drift {
            (self.cause, self.drift) = (Some(cause), drift.min(1.0));
        }
    }

    fn measure(&mut self, before: &'a ColumnProfile, after: &'a ColumnProfile) {
        self.note(DriftCause::Retyped, f64::from(is_retyped(before, after)));
        self.note(DriftCause::Nulls, (before.missing_share() - after.missing_share()).abs());
        if before.is_mostly_numbers() && after.is_mostly_numbers() {
            self.ks = before.all_numbers().ks_distance(&after.all_numbers());
        }
        let has_text = [before, after].iter().any(|it| it.column_type == ColumnType::Text);
        let mut compares_values = self.ks.is_none() || has_text;
        if self.ks.is_some() && before.has_wide_integers() && after.has_wide_integers() {
            let exact = distance_of_integers(before, after);
            (self.ks, compares_values) = (exact.or(self.ks), exact.is_none());
        }
        self.note(DriftCause::Numbers, self.ks.unwrap_or(0.0));
        let is_comparable =
            |it: &&ColumnProfile| present(it) > 0.0 && it.column_type != ColumnType::Time;
        if [before, after].iter().all(is_comparable) {
            let (gained, lost);
            ((gained, self.came), (lost, self.went)) = (gains(before, after), gains(after, before));
            self.note(DriftCause::Values, if compares_values { gained.max(lost) } else { 0.0 });
            // The distinct count of booleans is that of their spellings.
            if before.column_type != ColumnType::Boolean {
                self.note(DriftCause::Distinct, distinct_drift(before, after));
            }
        }
    }
}

/// The digests hold floats, which merge neighbouring integers beyond 2^53.
fn distance_of_integers(one: &ColumnProfile, other: &ColumnProfile) -> Option<f64> {
    let is_below = |low: &ColumnProfile, high: &ColumnProfile| {
        let ends = (low.quantile(1.0), high.quantile(0.0));
        matches!(ends, (Some(Number::Wide(max)), Some(Number::Wide(min))) if max < min)
    };
    if is_below(one, other) || is_below(other, one) {
        return Some(1.0);
    }
    Some(integers::ks_distance([&one.integers()?, &other.integers()?]))
}

/// Its counted values. A boolean is one value in any letter case.
fn counted(column: &ColumnProfile) -> Vec<(&[u8], u64)> {
    if column.column_type != ColumnType::Boolean {
        return column.top.counted().collect();
    }
    let values = [true, false].map(crate::items::boolean);
    values.map(|value| (value, count_in_any_case(column, value))).into()
}

fn count_in_any_case(column: &ColumnProfile, value: &[u8]) -> u64 {
    let spellings = column.top.counted().filter(|(it, _)| it.eq_ignore_ascii_case(value));
    spellings.fold(0, |sum, (_, count)| count.saturating_add(sum))
}

/// The number of its values that are neither null nor NaN.
fn present(column: &ColumnProfile) -> f64 {
    (column.values - column.nans()) as f64
}

fn is_retyped(before: &ColumnProfile, after: &ColumnProfile) -> bool {
    let has_type = present(before) > 0.0 && present(after) > 0.0;
    let are_whole = |it: &&ColumnProfile| it.column_type.is_numeric() && !it.oddities.has_fractions;
    has_type && before.column_type != after.column_type && ![before, after].iter().all(are_whole)
}

/// The share of `to` that its values have surely gained since `from`, and those of them that have come.
fn gains<'a>(from: &ColumnProfile, to: &'a ColumnProfile) -> (f64, Vec<(&'a [u8], u64)>) {
    let ([old_total, new_total], least) = ([from, to].map(present), to.least_common_count());
    let is_missing = |value: &[u8]| to.nans() > 0 && value.to_ascii_lowercase().ends_with(b"nan");
    let (mut gained, mut came) = (0.0, Vec::new());
    for (value, count) in counted(to).into_iter().filter(|(value, _)| !is_missing(value)) {
        let old_count = (most_count(from, value) as f64).min(old_total);
        let (old, new) = (old_count / old_total, count as f64 / new_total);
        let has_come = count >= least && new >= COMMON_SHARE && new >= ARRIVAL_FACTOR * old;
        // The two-proportion z-test.
        let pooled = (old_count + count as f64) / (old_total + new_total);
        let error = (pooled * (1.0 - pooled) * (1.0 / old_total + 1.0 / new_total)).sqrt();
        if new - old > SIGNIFICANT * error || (has_come && has_few_values(to)) {
            gained += new - old;
        }
        came.extend(has_come.then_some((value, count)));
    }
    came.sort_unstable_by_key(|&(value, count)| (Reverse(count), value));
    came.truncate(MOST_LISTED);
    (gained, came)
}

/// In such a column, a value that has come counts even in a table that is too short for the test.
fn has_few_values(column: &ColumnProfile) -> bool {
    column.distinct.estimate() <= MOST_LISTED as u64
}

/// The most that the count of `value` can be. A whole number may be written with `.0` or without.
fn most_count(column: &ColumnProfile, value: &[u8]) -> u64 {
    if column.column_type == ColumnType::Boolean {
        return count_in_any_case(column, value);
    }
    let most = |value: &[u8]| column.top.bounds(value).1;
    let respelled = column
        .column_type
        .is_numeric()
        .then(|| value.strip_suffix(b".0").map_or_else(|| most(&[value, b".0"].concat()), most));
    most(value).max(respelled.unwrap_or(0)).saturating_add(column.uncounted)
}

/// Of two samples of one source, the shorter has at most as many distinct values as the longer, and at
/// least its share of them.
fn distinct_drift(one: &ColumnProfile, other: &ColumnProfile) -> f64 {
    let (short, long) = if present(one) <= present(other) { (one, other) } else { (other, one) };
    let (share, (short, long)) =
        (present(short) / present(long), (short.distinct(), long.distinct()));
    // Rare values come and go as a Poisson count does.
    let exceeds = |least: f64, most: f64| least - most > SIGNIFICANT * (least + most).sqrt();
    match () {
        () if exceeds(short.low as f64, long.high as f64) => {
            1.0 - long.estimate as f64 / short.estimate as f64
        }
        () if exceeds(share * long.low as f64, short.high as f64) => {
            1.0 - short.estimate as f64 / (share * long.estimate as f64)
        }
        () => 0.0,
    }
}
