//! Redis's interpolation between centroids.
//!
//! A centroid's mean stands at the middle of its weight. One of weight 1 is a known value, so the
//! half unit on each side of it is not interpolated. Where Redis's formula gives no number, by
//! dividing by zero or overflowing, the same point is found another way.

use super::super::nodes::{Centroid, between, real, share_of};
use super::TDigest;

impl TDigest {
    /// The value below which the share `q` of the values lies. `None` if there are no values or `q`
    /// is not from 0 to 1.
    pub fn quantile(&self, q: f64) -> Option<f64> {
        (0.0..=1.0).contains(&q).then(|| self.ask(|curve| curve.value_at(q * curve.total)))?
    }

    /// The share of the values that are below `value`, counting half of those equal to it. `None` if
    /// there are no values or `value` is NaN.
    pub fn cdf(&self, value: f64) -> Option<f64> {
        (!value.is_nan()).then(|| self.ask(|curve| curve.cdf(value)))?
    }

    /// The value with `rank` values below it. `None` unless `rank` is below [`len`](Self::len).
    pub fn value_at_rank(&self, rank: u64) -> Option<f64> {
        if rank >= self.len() {
            return None;
        }
        self.ask(|curve| {
            // Redis goes through the quantile, and the product can come out just below 1.
            let position = real(rank) / curve.total * curve.total;
            if position < 1.0 { curve.min } else { curve.value_at(position) }
        })
    }

    /// The mean of the values between the quantiles `low` and `high`. `None` if there are no values,
    /// or unless 0 ≤ `low` < `high` ≤ 1.
    pub fn trimmed_mean(&self, low: f64, high: f64) -> Option<f64> {
        let digest = self.for_queries();
        super::super::trimmed_mean(&digest.nodes.centroids, self.len(), low, high)
    }

    fn ask(&self, question: impl FnOnce(&Curve<'_>) -> f64) -> Option<f64> {
        let digest = self.for_queries();
        let (centroids, (min, max)) = (&digest.nodes.centroids[..], digest.nodes.range());
        let (&first, &last) = (centroids.first()?, centroids.last()?);
        Some(question(&Curve { centroids, first, last, min, max, total: real(self.len()) }))
    }
}

struct Curve<'a> {
    centroids: &'a [Centroid],
    first: Centroid,
    last: Centroid,
    min: f64,
    max: f64,
    total: f64,
}

fn half(centroid: Centroid) -> f64 {
    real(centroid.weight()) / 2.0
}

/// The weight on each side of the mean that is known to lie at it.
fn known(centroid: Centroid) -> f64 {
    if centroid.weight() == 1 { 0.5 } else { 0.0 }
}

impl Curve<'_> {
    /// Each two neighbours, with the weight before the first of them.
    fn neighbours(&self) -> impl Iterator<Item = (f64, Centroid, Centroid)> {
        self.centroids.windows(2).scan(0.0, |before, pair| {
            let start = *before;
            *before += real(pair[0].weight());
            Some((start, pair[0], pair[1]))
        })
    }

    fn value_at(&self, x: f64) -> f64 {
        let Self { first, last, min, max, total, .. } = *self;
        if self.centroids.len() == 1 {
            return first.mean;
        }
        if first.weight() > 1 && x < half(first) {
            return tail(min, first, x);
        }
        if x > total - 1.0 {
            return max;
        }
        if last.weight() > 1 && total - x <= half(last) {
            return tail(max, last, total - x);
        }
        for (before, left, right) in self.neighbours() {
            let (from, to) = (before + half(left), before + 2.0 * half(left) + half(right));
            if to <= x {
                continue;
            }
            if left.weight() == 1 && x - from < 0.5 {
                return left.mean;
            }
            if right.weight() == 1 && to - x <= 0.5 {
                return right.mean;
            }
            let (a, b) = (to - x - known(right), x - from - known(left));
            let value = (left.mean * a + right.mean * b) / (a + b);
            if value.is_finite() {
                return value.max(left.mean).min(right.mean);
            }
            return between(left.mean, right.mean, b / (a + b));
        }
        max
    }

    fn cdf(&self, value: f64) -> f64 {
        let Self { first, last, min, max, total, .. } = *self;
        if value < min || value > max {
            return if value < min { 0.0 } else { 1.0 };
        }
        if self.centroids.len() == 1 {
            return 0.5;
        }
        if value < first.mean {
            let share = share_of(min, first.mean, value);
            return if value == min { 0.5 } else { 1.0 + share * (half(first) - 1.0) } / total;
        }
        if value > last.mean {
            let share = share_of(-max, -last.mean, -value);
            return 1.0 - if value == max { 0.5 } else { 1.0 + share * (half(last) - 1.0) } / total;
        }
        for (index, (before, left, right)) in self.neighbours().enumerate() {
            if value == left.mean {
                let equal = self.centroids[index..].iter().take_while(|next| next.mean == value);
                return (before + equal.map(|next| half(*next)).sum::<f64>()) / total;
            }
            if value < right.mean {
                let start = before + half(left) + known(left);
                let span = half(left) + half(right) - known(left) - known(right);
                let rise = span * (value - left.mean) / (right.mean - left.mean);
                if rise.is_finite() && (right.mean - left.mean).is_finite() {
                    return (start + rise) / total;
                }
                return (start + span * share_of(left.mean, right.mean, value)) / total;
            }
        }
        1.0 - 0.5 / total
    }
}

/// The value at `depth` from the `extreme`, within the outer half of the `outer` centroid.
fn tail(extreme: f64, outer: Centroid, depth: f64) -> f64 {
    // Below a depth of 1 Redis extrapolates to beyond the extreme.
    if depth <= 1.0 {
        return extreme;
    }
    between(extreme, outer.mean, (depth - 1.0) / (half(outer) - 1.0))
}
