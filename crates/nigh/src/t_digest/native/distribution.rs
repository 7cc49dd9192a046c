//! A digest's answer to every question: a rising line through (rank, value) knots.
//!
//! A repeated value is a level stretch over all of its ranks. A spread centroid is one knot, at the
//! middle of its ranks. At a chasm the line jumps, so that no rank lies inside it.

use std::fmt;

use super::super::nodes::{Centroid, Nodes, between, real, share_of};
use super::chasms;

/// A centroid this many times lighter than a spread neighbour gets no knot. It lies among that
/// neighbour's values, so its rank is less certain than the line that passes it by.
const OVERSHADOWED: u64 = 4;

/// The values of a [`TDigest`](super::TDigest) at one moment. Each question takes a binary search.
///
/// Every method gives `None` if there are no values, or for an argument outside its range.
///
/// ```
/// let mut digest = nigh::TDigest::default();
/// digest.insert_many(&Vec::from_iter((1..=100).map(f64::from)))?;
/// let values = digest.distribution();
/// assert_eq!([0.5, 0.99].map(|q| values.quantile(q)), [Some(50.0), Some(99.0)]);
/// # Ok::<(), nigh::Error>(())
/// ```
#[derive(Clone)]
pub struct Distribution {
    pub(super) centroids: Vec<Centroid>,
    /// Rising in both rank and value, from (0, minimum) to (weight, maximum).
    knots: Vec<Knot>,
    weight: u64,
    has_inherited_error: bool,
}

#[derive(Clone, Copy)]
struct Knot {
    rank: f64,
    value: f64,
}

impl Distribution {
    /// `nodes` must have an empty buffer.
    pub(super) fn of(nodes: Nodes, has_inherited_error: bool) -> Self {
        let (weight, (min, max), centroids) = (nodes.weight(), nodes.range(), nodes.centroids);
        let (mut knots, mut before) = (vec![Knot { rank: 0.0, value: min }], 0);
        let is_start = |index: &usize| chasms::precedes(&centroids, *index);
        let mut start = 0;
        for end in (1..centroids.len()).filter(is_start).chain([centroids.len()]) {
            let (first, start_rank) = (knots.len(), before);
            before = push_knots(&mut knots, &centroids[start..end], before);
            // A cluster reaches at most a quarter of the way to the next.
            let limit = |edge: usize, across: usize| {
                between(centroids[edge].mean, centroids[across].mean, 0.25)
            };
            let own = &knots[first..];
            let low = (start > 0).then(|| {
                edge(own.iter(), start_rank, centroids[start].mean, limit(start, start - 1))
            });
            let high = (end < centroids.len()).then(|| {
                edge(own.iter().rev(), before, centroids[end - 1].mean, limit(end - 1, end))
            });
            knots.splice(first..first, low);
            knots.extend(high);
            start = end;
        }
        knots.push(Knot { rank: real(weight), value: max });
        Self { centroids: centroids.into(), knots, weight, has_inherited_error }
    }

    pub(in crate::t_digest) fn centroids(&self) -> &[Centroid] {
        &self.centroids
    }

    /// Whether every answer is exact: no two different values have been grouped, and none came from an
    /// imported sketch that was not exact.
    pub fn is_exact(&self) -> bool {
        !self.is_grouped() && !self.has_inherited_error
    }

    pub(super) fn is_grouped(&self) -> bool {
        self.centroids.iter().any(|centroid| centroid.is_spread())
    }

    /// The least value that the share `q`, from 0 to 1, of the values do not exceed.
    pub fn quantile(&self, q: f64) -> Option<f64> {
        self.value_at_rank(rank_of_share(q, self.weight)?)
    }

    /// The value with `rank` others before it: the minimum at 0.
    pub fn value_at_rank(&self, rank: u64) -> Option<f64> {
        let last = self.knots.len() - 1;
        match self.weight.checked_sub(rank)? {
            0 => return None,
            _ if rank == 0 => return Some(self.knots[0].value),
            1 => return Some(self.knots[last].value),
            _ => {}
        }
        let position = real(rank) + 0.5;
        let next = self.knots.partition_point(|knot| knot.rank < position).min(last);
        let (low, high) = (self.knots[next - 1], self.knots[next]);
        Some(between(low.value, high.value, share_of(low.rank, high.rank, position)))
    }

    /// The share of the values that are below `value`, counting half of those equal to it.
    pub fn cdf(&self, value: f64) -> Option<f64> {
        Some(self.middle_rank(value)? / real(self.weight))
    }

    /// [`cdf`](Self::cdf) before the division, which would blur a half that must be rounded.
    #[doc(hidden)]
    pub fn middle_rank(&self, value: f64) -> Option<f64> {
        self.ranks_of(value).map(|(below, through)| below.midpoint(through))
    }

    /// The number of values that are below `value`.
    pub fn rank(&self, value: f64) -> Option<u64> {
        self.ranks_of(value).map(|(below, _)| (below.round() as u64).min(self.weight))
    }

    /// The mean of the values between the quantiles `low` and `high`, for 0 ≤ `low` < `high` ≤ 1.
    pub fn trimmed_mean(&self, low: f64, high: f64) -> Option<f64> {
        super::super::trimmed_mean(&self.centroids, self.weight, low, high)
    }

    pub(super) fn knot_values(&self) -> impl Iterator<Item = f64> {
        self.knots.iter().map(|knot| knot.value)
    }

    /// The weight below `value`, and that up to and including it.
    pub(super) fn ranks_of(&self, value: f64) -> Option<(f64, f64)> {
        if self.weight == 0 || value.is_nan() {
            return None;
        }
        let start = self.knots.partition_point(|knot| knot.value < value);
        let end = self.knots.partition_point(|knot| knot.value <= value);
        if start < end {
            return Some((self.knots[start].rank, self.knots[end - 1].rank));
        }
        let rank = match (self.knots[..start].last(), self.knots.get(start)) {
            (Some(low), Some(high)) => {
                between(low.rank, high.rank, share_of(low.value, high.value, value))
            }
            (Some(highest), None) => highest.rank,
            (None, _) => 0.0,
        };
        Some((rank, rank))
    }
}

/// The rank of the least value that the share `q` of the `weight` does not exceed.
pub(crate) fn rank_of_share(q: f64, weight: u64) -> Option<u64> {
    // 0.07 × 100 is just above 7, which must not round up to 8.
    let count = (q * real(weight) * (1.0 - 2.0 * f64::EPSILON)).ceil() as u64;
    let count = if q == 1.0 { weight } else { count.min(weight) };
    (0.0..=1.0).contains(&q).then(|| count.saturating_sub(1))
}

/// Adds the knots of a cluster that has the weight `before` below it, and gives that up to its end.
fn push_knots(knots: &mut Vec<Knot>, cluster: &[Centroid], mut before: u64) -> u64 {
    for (index, centroid) in cluster.iter().enumerate() {
        let (value, after) = (centroid.mean, before + centroid.weight());
        let mut nearby = cluster[index.saturating_sub(1)..].iter().take(2 + index.min(1));
        let overshadows = |other: &Centroid| {
            other.is_spread() && other.weight() / OVERSHADOWED > centroid.weight()
        };
        if !nearby.any(overshadows) {
            let (start, end) = (real(before), real(after));
            match centroid.is_spread() {
                true => knots.push(Knot { rank: start.midpoint(end), value }),
                false => knots.extend([start, end].map(|rank| Knot { rank, value })),
            }
        }
        before = after;
    }
    before
}

/// Where a cluster ends at a chasm: its line carried on to `rank`, and held between the mean of its
/// `outermost` centroid and `limit`. Its knots lead `inward` from there.
fn edge<'a>(
    mut inward: impl Iterator<Item = &'a Knot>,
    rank: u64,
    outermost: f64,
    limit: f64,
) -> Knot {
    let (rank, last) = (real(rank), inward.next().expect("the heaviest centroid has a knot"));
    let carried = inward.find(|knot| knot.rank != last.rank).map_or(last.value, |inner| {
        let half_rise = last.value * 0.5 - inner.value * 0.5;
        last.value + 2.0 * (half_rise * ((rank - last.rank) / (last.rank - inner.rank)))
    });
    Knot { rank, value: carried.clamp(outermost.min(limit), outermost.max(limit)) }
}

impl fmt::Debug for Distribution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Distribution").field("len", &self.weight).finish_non_exhaustive()
    }
}
