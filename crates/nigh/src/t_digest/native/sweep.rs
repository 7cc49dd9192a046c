//! Takes a sorted buffer into the centroids.
//!
//! 1. Each new node joins the spread centroid whose mean is nearest, if that has room. Otherwise it
//!    becomes a centroid itself, or adds to one of exactly its value.
//! 2. Only if that leaves too many centroids, light neighbours are grouped.
//!
//! The paper regroups everything each time, so its centroids drift over each other and blur. Here a
//! steady stream soon stops at step 1, each centroid keeps its own range of values, and the errors of
//! the start fade.
//!
//! With u = q(1 − q), a centroid at quantile q may weigh in proportion to sqrt(u(u + ε)). That is the
//! paper's scale k2 out to p99.95, and beyond it k1: k2 would spend half of the centroids there.
//!
//! A value that is frequent among the new nodes joins no other, so it can grow too heavy to be grouped.
//! Nor does a value inside one of the [`chasms`] in the data, and no group reaches across one.

use super::super::nodes::{Centroid, Sorted, real};
use super::chasms;
use crate::vector;

const EPSILON: f64 = 1.0 / 2048.0;
/// With this coefficient over n, n full centroids cover all quantiles. It is about 2 ln(4 / ε).
const COVERING: f64 = 18.0;
/// Grouping aims this much higher, as it leaves centroids partly empty and must free some places.
const GROUPING: f64 = 1.5;
/// Centroids may then grow by this much more, so that chance does not keep founding new ones.
const SLACK: f64 = 1.5;
/// The most that [`parts`] gives.
pub(super) const PARTS: usize = 5;
/// A frequent value's share of the new weight, times the number of centroids: 1.4% by default.
const FREQUENT_SHARE: u128 = 5;
/// Fewer copies than this are no sign of more to come.
const FREQUENT_COPIES: u64 = 4;
/// The values that a centroid looks at together, and the centroids that are grown in one call.
const WINDOW: usize = 8;
const RUN: usize = 64;
/// The passes of grouping that respect every chasm. Data that is full of them must still be made to
/// fit, so later passes respect only the widest.
const CAREFUL_PASSES: usize = 4;

/// The share of all ranks that an answer may be off by: two of the heaviest centroids, which are at
/// the median. Where the density jumps within one, the lines to both of its neighbours mislead.
pub(super) fn worst_error(most: usize) -> f64 {
    (2.0 * COVERING / 4.0 * GROUPING * SLACK / most as f64).min(1.0)
}

/// At most `most` centroids, for nodes of the given total `weight`.
pub(super) fn sweep(sorted: &Sorted<'_>, weight: u64, most: usize) -> Vec<Centroid> {
    let mut looseness = GROUPING * COVERING / most as f64;
    let limit = Limit::new(weight, looseness * SLACK);
    let Sorted { centroids, weighted, values } = *sorted;
    let (mut centroids, frequent) = if weighted.is_empty() {
        let frequent = frequent_values(values, most);
        (absorb(centroids, values, &with_strays(&frequent, centroids, values), limit), frequent)
    } else {
        let mut fresh = Vec::with_capacity(weighted.len() + values.len());
        interleave(&mut fresh, weighted, values);
        let frequent = frequent_nodes(&fresh, most);
        (absorb(centroids, &fresh, &with_strays(&frequent, centroids, &fresh), limit), frequent)
    };
    let mut passes = 0;
    while centroids.len() > most {
        let respected = if passes < CAREFUL_PASSES { usize::MAX } else { most / 8 };
        let chasms = chasms::among_nodes(&centroids, respected);
        // Frequent values and the gaps between them take at most two fifths of the places, and chasms
        // an eighth, so this ends.
        group(&mut centroids, &frequent, &chasms, Limit::new(weight, looseness));
        (looseness, passes) = (looseness * 1.125, passes + 1);
    }
    centroids.shrink_to_fit();
    centroids
}

/// The most that a centroid may weigh.
#[derive(Clone, Copy)]
struct Limit {
    total: u64,
    /// The rest scale both sides of the squared test from shares to weights.
    offset: f64,
    factor: f64,
}

impl Limit {
    fn new(total: u64, coefficient: f64) -> Self {
        let offset = EPSILON * square(real(total));
        Self { total, offset, factor: square(coefficient / real(total)) }
    }

    #[inline(always)]
    fn allows(self, before: u64, weight: u64) -> bool {
        let to_edge = before.min(self.total - before - weight);
        let u = real(to_edge) * real(self.total - to_edge);
        square(real(weight)) <= self.factor * u * (u + self.offset)
    }
}

#[inline(always)]
fn square(x: f64) -> f64 {
    x * x
}

/// A bare value or a weighted node.
trait Fresh: Copy {
    fn node(self) -> Centroid;

    /// All of `fresh` if it is bare values, and otherwise none.
    fn bare(_fresh: &[Self]) -> &[f64] {
        &[]
    }
}

impl Fresh for f64 {
    #[inline(always)]
    fn node(self) -> Centroid {
        Centroid::new(self, 1)
    }

    fn bare(fresh: &[Self]) -> &[f64] {
        fresh
    }
}

impl Fresh for Centroid {
    #[inline(always)]
    fn node(self) -> Centroid {
        self
    }
}

/// Appends `nodes` and `fresh` in order, with one node for all copies of a value.
fn interleave(out: &mut Vec<Centroid>, nodes: &[Centroid], fresh: &[impl Fresh]) {
    let mut push = |node: Centroid| match out.last_mut() {
        Some(last) if last.mean == node.mean && !last.is_spread() && !node.is_spread() => {
            *last = Centroid::new(last.mean, last.weight() + node.weight());
        }
        _ => out.push(node),
    };
    let mut fresh = fresh.iter().map(|fresh| fresh.node()).peekable();
    for &node in nodes {
        while let Some(earlier) = fresh.next_if(|fresh| fresh.mean < node.mean) {
            push(earlier);
        }
        push(node);
    }
    fresh.for_each(push);
}

fn frequent_weight(fresh_weight: u64, most: usize) -> u64 {
    let share = (u128::from(fresh_weight) * FREQUENT_SHARE).div_ceil(most as u128);
    (share as u64).max(FREQUENT_COPIES)
}

fn frequent_values(values: &[f64], most: usize) -> Vec<f64> {
    let least = frequent_weight(values.len() as u64, most) as usize;
    let later = values.get(least - 1..).unwrap_or_default();
    // No early exit, so that the usual case runs in vectors.
    if !values.iter().zip(later).fold(false, |any, (a, b)| any | (a == b)) {
        return Vec::new();
    }
    values.chunk_by(|a, b| a == b).filter(|run| run.len() >= least).map(|run| run[0]).collect()
}

fn frequent_nodes(fresh: &[Centroid], most: usize) -> Vec<f64> {
    let least = frequent_weight(fresh.iter().map(|node| node.weight()).sum(), most);
    let frequent = fresh.iter().filter(|node| !node.is_spread() && node.weight() >= least);
    frequent.map(|node| node.mean).collect()
}

/// The values that join no centroid, in order: the `frequent` ones, and those inside a chasm.
fn with_strays(frequent: &[f64], centroids: &[Centroid], fresh: &[impl Fresh]) -> Vec<f64> {
    let mut apart = frequent.to_vec();
    for interior in chasms::interiors(centroids) {
        let later = &fresh[fresh.partition_point(|fresh| fresh.node().mean <= interior.start)..];
        let means = later.iter().map(|fresh| fresh.node().mean);
        apart.extend(means.take_while(|mean| *mean < interior.end));
    }
    apart.sort_unstable_by(f64::total_cmp);
    apart
}

/// Step 1. A centroid that is nearest to one of the values `apart` takes no new node.
fn absorb<T: Fresh>(
    centroids: &[Centroid],
    mut fresh: &[T],
    mut apart: &[f64],
    limit: Limit,
) -> Vec<Centroid> {
    let mut out = Vec::with_capacity(centroids.len() + fresh.len().min(32));
    let (mut before, unit, mut rest) = (0, 1.0 / real(limit.total), centroids);
    let mut run = [Centroid::new(0.0, 0); RUN];
    while let Some(first) = fresh.first().map(|fresh| fresh.node().mean) {
        if let [centroid, next, ..] = rest
            && centroid.is_spread()
            && next.is_spread()
            && T::bare(fresh).len() >= WINDOW
        {
            let bounds = (lowest(&out), apart.first().copied().unwrap_or(f64::MAX));
            let (grown, taken);
            (grown, taken, before) = vector::vectorized(
                #[inline(always)]
                || absorb_steadily(rest, T::bare(fresh), bounds, limit, before, &mut run),
            );
            out.extend_from_slice(&run[..grown]);
            (rest, fresh) = (&rest[grown..], &fresh[taken..]);
            if grown > 0 {
                continue;
            }
        }
        // Near the ends, most centroids get nothing.
        while let [centroid, next, ..] = rest
            && next.mean < first
        {
            out.push(*centroid);
            (before, rest) = (before + centroid.weight(), &rest[1..]);
        }
        let Some(&centroid) = rest.split_off_first() else { break };
        // A repeated value claims only itself, and leaves the gaps beside it to its neighbours.
        let halves_gap = |next: &Centroid| match (centroid.is_spread(), next.is_spread()) {
            (true, true) => true,
            (false, false) => false,
            _ => chasms::is_between_clusters(centroids, centroids.len() - rest.len()),
        };
        let end = match rest.first() {
            Some(next) if halves_gap(next) => halfway(centroid, *next),
            _ if !centroid.is_spread() => centroid.mean.next_up(),
            Some(next) => next.mean,
            None => f64::MAX,
        };
        let (mut sum, mut count) = (Sum::of(centroid, unit), 0);
        while let Some(node) =
            fresh.get(count).map(|fresh| fresh.node()).filter(|node| node.mean < end)
        {
            sum.add(node);
            count += 1;
        }
        let nearest;
        (nearest, fresh) = fresh.split_at(count);
        let is_barred = apart.first().is_some_and(|value| *value < end);
        if centroid.is_spread() && !is_barred && limit.allows(before, sum.weight) {
            out.push(sum.centroid(limit.total, lowest(&out), end));
        } else {
            apart = &apart[apart.partition_point(|value| *value < end)..];
            interleave(&mut out, &[centroid], nearest);
        }
        before += sum.weight;
    }
    interleave(&mut out, rest, fresh);
    out
}

/// What the next centroid's mean may not fall below.
fn lowest(centroids: &[Centroid]) -> f64 {
    centroids.last().map_or(f64::MIN, |last| last.mean)
}

#[inline(always)]
fn halfway(low: Centroid, high: Centroid) -> f64 {
    held(low.mean * 0.5 + high.mean * 0.5, low.mean, high.mean)
}

/// The usual case of step 1, to the same bits: bare values join spread centroids that have room. It
/// stops at the first centroid that needs more thought, and gives the numbers of centroids and
/// values that it used, and the weight up to there.
///
/// How many values a centroid gets cannot be predicted, so each looks at a whole window of them.
#[inline(always)]
fn absorb_steadily(
    centroids: &[Centroid],
    values: &[f64],
    (mut lowest, apart): (f64, f64),
    limit: Limit,
    mut before: u64,
    out: &mut [Centroid; RUN],
) -> (usize, usize, u64) {
    let (unit, mut grown, mut taken) = (1.0 / real(limit.total), 0, 0);
    'centroids: for (pair, out) in centroids.windows(2).zip(out) {
        let (end, mut sum, mut next) = (halfway(pair[0], pair[1]), Sum::of(pair[0], unit), taken);
        loop {
            let Some(window) = values[next..].first_chunk() else { break 'centroids };
            let count = sum.add_below(window, end);
            next += count;
            if count < WINDOW {
                break;
            }
        }
        if !pair[1].is_spread() || apart < end || !limit.allows(before, sum.weight) {
            break;
        }
        *out = sum.centroid(limit.total, lowest, end);
        (lowest, before, grown, taken) = (out.mean, before + sum.weight, grown + 1, next);
    }
    (grown, taken, before)
}

/// Step 2.
fn group(centroids: &mut Vec<Centroid>, frequent: &[f64], mut chasms: &[usize], limit: Limit) {
    let stays_apart = |node: Centroid| {
        !node.is_spread() && frequent.binary_search_by(|value| value.total_cmp(&node.mean)).is_ok()
    };
    let (mut kept, mut next, mut before, unit) = (0, 0, 0, 1.0 / real(limit.total));
    while let Some(&first) = centroids.get(next) {
        let (mut sum, start) = (Sum::of(first, unit), next);
        chasms = chasms.strip_prefix(&[start]).unwrap_or(chasms);
        next += 1;
        while let Some(&node) = centroids.get(next)
            && chasms.first() != Some(&next)
            && limit.allows(before, sum.weight + node.weight())
            && !stays_apart(first)
            && !stays_apart(node)
        {
            sum.add(node);
            next += 1;
        }
        centroids[kept] = match next - start {
            1 => first,
            _ => sum.centroid(limit.total, first.mean, centroids[next - 1].mean),
        };
        (kept, before) = (kept + 1, before + sum.weight);
    }
    centroids.truncate(kept);
}

/// Cuts a spread centroid into parts with the same mean, as if its values lay evenly between its
/// neighbours. When digests of like weight merge, whole centroids would each land in one place, and
/// shift ranks by up to half their weight.
pub(super) fn parts(centroids: &[Centroid], index: usize) -> impl Iterator<Item = Centroid> {
    let whole = centroids[index];
    let reach = |neighbour: Option<&Centroid>| {
        neighbour.map_or(0.0, |other| {
            let rival = if other.is_spread() { other.weight() } else { 0 };
            let half_gap = (other.mean * 0.5 - whole.mean * 0.5).abs();
            half_gap * (real(whole.weight()) / real(whole.weight() + rival))
        })
    };
    // The nearer side decides, so that no part falls into a gap in the data.
    let half_reach = reach(centroids[..index].last()).min(reach(centroids.get(index + 1)));
    let is_alone = || chasms::precedes(centroids, index) && chasms::precedes(centroids, index + 1);
    let each = if whole.is_spread() && !is_alone() { whole.weight() / PARTS as u64 } else { 0 };
    let outer = [-1.6, -0.8, 0.8, 1.6].into_iter().filter(move |_| each > 0);
    let outer = outer.map(move |step| Centroid::spread(whole.mean + step * half_reach, each));
    outer.chain([whole.less(each * (PARTS as u64 - 1))])
}

/// A weighted mean in the making. Offsets keep the precision of values far from 0, and halves and
/// shares of the total cannot overflow.
struct Sum {
    origin: f64,
    half_offsets: f64,
    weight: u64,
    /// The share of a weight of 1.
    unit: f64,
}

impl Sum {
    #[inline(always)]
    fn of(first: Centroid, unit: f64) -> Self {
        Self { origin: first.mean, half_offsets: 0.0, weight: first.weight(), unit }
    }

    #[inline(always)]
    fn add(&mut self, node: Centroid) {
        self.half_offsets +=
            (node.mean * 0.5 - self.origin * 0.5) * (real(node.weight()) * self.unit);
        self.weight += node.weight();
    }

    /// [`add`](Self::add)s the values that are below `end` without a branch, and tells how many.
    #[inline(always)]
    fn add_below(&mut self, values: &[f64; WINDOW], end: f64) -> usize {
        let (mut terms, mut below) = ([0.0; WINDOW], 0u32);
        for (term, value) in terms.iter_mut().zip(values) {
            let offset = (value * 0.5 - self.origin * 0.5) * self.unit;
            *term = f64::from_bits(offset.to_bits() & u64::from(*value < end).wrapping_neg());
            below += u32::from(*value < end);
        }
        for term in terms {
            self.half_offsets += term;
        }
        self.weight += u64::from(below);
        below as usize
    }

    /// Rounding must not take the mean out of order, so it is held from `lowest` to `highest`.
    #[inline(always)]
    fn centroid(&self, total: u64, lowest: f64, highest: f64) -> Centroid {
        let half = self.half_offsets * (real(total) / real(self.weight));
        Centroid::spread(held(self.origin + half + half, lowest, highest), self.weight)
    }
}

/// `clamp` without its check, and so in two instructions.
#[inline(always)]
fn held(value: f64, lowest: f64, highest: f64) -> f64 {
    let value = if value < lowest { lowest } else { value };
    if value > highest { highest } else { value }
}
