//! What comes out: a trait for each question that is not in [`traits`](crate::traits), whatever the kind
//! and layout. A [`Sketch`](crate::Sketch) lends each, as [`as_quantiles`](crate::Sketch::as_quantiles) does.

use crate::items::{Integers, with_decimals};
use crate::traits::sealed::Sealed;
use crate::{
    Bloomier, Cardinality, CountingBloom, Cuckoo, HyperLogLog, TDigest, Theta, TopK, datasketches,
    redis,
};

/// A sketch that answers "how many distinct items?": HyperLogLog and Theta.
///
/// ```
/// use nigh::{Kind, Rows, Spec};
///
/// for kind in [Kind::HyperLogLog, Kind::Theta] {
///     let mut sketch = Spec::new(kind).build()?;
///     sketch.add_rows(Rows::items(&[b"ada", b"ben", b"ada"]))?;
///     assert_eq!(sketch.as_distinct_count().unwrap().cardinality().estimate, 2);
/// }
/// # Ok::<(), nigh::Error>(())
/// ```
pub trait DistinctCount: Sealed {
    /// Their number, with its interval.
    fn cardinality(&self) -> Cardinality;
}

/// A sketch that answers "which items are the heaviest?": Top-K.
pub trait RankedItems: Sealed {
    /// The listed items, heaviest first.
    fn ranked(&self) -> Vec<Ranked<'_>>;

    /// Whether the item is one of those.
    fn lists(&self, item: &[u8]) -> bool;

    /// The most that any other item's count can be, where the layout knows.
    fn unlisted_bound(&self) -> Option<u64>;

    /// The most that an item outside the first `shown` can have, if that could outrank one of them.
    fn rival_bound(&self, shown: usize) -> Option<u64> {
        let bounds = Vec::from_iter(self.ranked().iter().filter_map(|row| row.bounds));
        let (listed, hidden) = bounds.split_at(shown.min(bounds.len()));
        let bound = hidden.iter().map(|(_, high)| *high).fold(self.unlisted_bound()?, u64::max);
        (bound > listed.last()?.0).then_some(bound)
    }
}

/// A row of [`RankedItems::ranked`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Ranked<'a> {
    /// The item.
    pub item: &'a [u8],
    /// The best estimate of its count.
    pub count: u64,
    /// The least and the most that its true count can be, where the layout knows.
    pub bounds: Option<(u64, u64)>,
}

/// A sketch that answers "what is p99?": the t-digest. Each answer is `None` if there are no values, or
/// if the argument is outside its range.
pub trait Quantiles: Sealed {
    /// The number of values, with their weights.
    fn count(&self) -> u64;

    /// The value that has this share of the values, from 0 to 1, at or below it.
    fn quantile(&self, share: f64) -> Option<f64>;

    /// The share of the values below this one, with half of those that equal it.
    fn cdf(&self, value: f64) -> Option<f64>;

    /// The value with `rank` others before it.
    fn value_at_rank(&self, rank: u64) -> Option<f64>;

    /// The mean of the values between two quantiles.
    fn trimmed_mean(&self, low: f64, high: f64) -> Option<f64>;

    /// The number of values below `edge`. Unlike a rank, it leaves out all that are equal, and not half.
    fn count_below(&self, edge: f64) -> u64 {
        let (mut below, mut not_below) = (0, self.count());
        while below < not_below {
            let middle = below.midpoint(not_below);
            match self.value_at_rank(middle).is_some_and(|value| value < edge) {
                true => below = middle + 1,
                false => not_below = middle,
            }
        }
        below
    }

    /// The ends and the count of each of so many equal ranges from the minimum to the maximum.
    /// Each range holds its lower end, and the last one its upper end too.
    fn histogram(&self, bins: u32) -> Vec<(f64, f64, u64)> {
        let ends = self.value_at_rank(0).zip(self.value_at_rank(self.count().saturating_sub(1)));
        let Some((min, max)) = ends else { return Vec::new() };
        let bins = if min == max { 1 } else { bins };
        let (edge, mut from, mut before) = (decimal_steps(min, max, bins), min, 0);
        let bin = |number: u32| {
            let to = if number == bins { max } else { edge(number).clamp(min, max) };
            let up_to =
                if number == bins { self.count() } else { self.count_below(to).max(before) };
            let bin = (from, to, up_to - before);
            (from, before) = (to, up_to);
            bin
        };
        (1..=bins).map(bin).collect()
    }
}

/// The number that is so many of `steps` from `min` to `max`, reckoned in the decimals that they are
/// written with. In floats, three tenths of 1 is more than the 0.3 of a file, which would miss its range.
fn decimal_steps(min: f64, max: f64, steps: u32) -> impl Fn(u32) -> f64 {
    /// So many digits, times a `u32`, fit an `i128`.
    const DIGITS: i32 = 28;
    let [min, max] = [min, max].map(|number| {
        let written = format!("{number:e}");
        let (digits, exponent) = written.split_once('e').unwrap_or(("0", "0"));
        let places = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i32);
        let exponent: i32 = if number == 0.0 { -400 } else { exponent.parse().unwrap_or(0) };
        (digits.replace('.', "").parse::<i128>().unwrap_or(0), exponent - places, exponent)
    });
    let unit = min.2.max(max.2) + 1 - DIGITS;
    let [min, max] = [min, max].map(|(digits, last_place, _)| {
        let factor = 10i128.checked_pow(last_place.abs_diff(unit));
        factor.map_or(0, |factor| if last_place < unit { digits / factor } else { digits * factor })
    });
    move |step| {
        let units = (min * i128::from(steps - step) + max * i128::from(step)) / i128::from(steps);
        format!("{units}e{unit}").parse().expect("it is a number")
    }
}

/// A sketch that answers "what number belongs to this item?": the Bloomier filter.
pub trait Lookup: Sealed {
    /// The value of each item, or `None` if it is certainly not in the map.
    fn get_items(&self, items: &[&[u8]]) -> Vec<Option<u64>>;

    /// The same, for integers.
    fn get_integers(&self, integers: Integers<'_>) -> Vec<Option<u64>>;
}

/// A filter from which an item can be taken out: the cuckoo filter and the counting Bloom filter.
pub trait Remove: Sealed {
    /// Removes one copy, and tells whether it found one. Remove only what was inserted.
    fn remove_item(&mut self, item: &[u8]) -> bool;
}

/// Implements a trait for types whose own methods do the work.
macro_rules! forward {
    ($trait:ident for $($type:ty),+ => $methods:tt) => {$(
        impl $trait for $type $methods
    )+};
}

forward!(DistinctCount for HyperLogLog, redis::HyperLogLog, datasketches::HyperLogLog, Theta => {
    fn cardinality(&self) -> Cardinality {
        self.cardinality()
    }
});

forward!(Quantiles for TDigest, redis::TDigest => {
    fn count(&self) -> u64 {
        self.len()
    }

    fn quantile(&self, share: f64) -> Option<f64> {
        self.quantile(share)
    }

    fn cdf(&self, value: f64) -> Option<f64> {
        self.cdf(value)
    }

    fn value_at_rank(&self, rank: u64) -> Option<f64> {
        self.value_at_rank(rank)
    }

    fn trimmed_mean(&self, low: f64, high: f64) -> Option<f64> {
        self.trimmed_mean(low, high)
    }
});

forward!(Remove for CountingBloom, Cuckoo, redis::Cuckoo => {
    fn remove_item(&mut self, item: &[u8]) -> bool {
        self.remove(item)
    }
});

impl Lookup for Bloomier {
    fn get_items(&self, items: &[&[u8]]) -> Vec<Option<u64>> {
        self.get_many(items)
    }

    fn get_integers(&self, integers: Integers<'_>) -> Vec<Option<u64>> {
        with_decimals!(integers, |all| self.get_iter(all))
    }
}

impl RankedItems for TopK {
    fn ranked(&self) -> Vec<Ranked<'_>> {
        let rows = self.top().into_iter();
        rows.map(|it| Ranked { item: it.item, count: it.count, bounds: Some((it.low, it.high)) })
            .collect()
    }

    fn lists(&self, item: &[u8]) -> bool {
        self.contains(item)
    }

    fn unlisted_bound(&self) -> Option<u64> {
        Some(self.unlisted_bound())
    }
}

impl RankedItems for redis::TopK {
    fn ranked(&self) -> Vec<Ranked<'_>> {
        self.top().into_iter().map(|(item, count)| Ranked { item, count, bounds: None }).collect()
    }

    fn lists(&self, item: &[u8]) -> bool {
        self.contains(item)
    }

    fn unlisted_bound(&self) -> Option<u64> {
        None
    }
}
