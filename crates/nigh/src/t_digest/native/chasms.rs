//! Wide empty ranges in the data, such as the one between usual latencies and a timeout.
//!
//! A centroid that reached across one would have a mean that stands for none of its values, and a
//! line across one would give answers where there is no value. Distances here are halved, so that
//! they cannot overflow.

use std::ops::Range;

use super::super::nodes::Centroid;
use crate::vector;

/// A chasm is this many times as wide as the four gaps around it, which chance makes one gap in 625
/// between single values. Or it is so much wider than the nodes on one of its sides.
const WIDER: f64 = 4.0;
/// The least gaps that show how densely values lie on one side.
const SIDE: usize = 3;
/// And the least values. Chance makes one gap in 200,000 dwarf so many single ones.
const SIDE_WEIGHT: u64 = 8;

#[inline(always)]
fn distance(a: Centroid, b: Centroid) -> f64 {
    (a.mean * 0.5 - b.mean * 0.5).abs()
}

/// Whether the gap before `index` dwarfs those on both of its sides.
pub(super) fn is_between_clusters(nodes: &[Centroid], index: usize) -> bool {
    let Some(around) = nodes.get(index.wrapping_sub(3)..index + 3) else { return false };
    let span = |from: usize, to: usize| distance(around[from], around[to]);
    span(2, 3) / WIDER > span(0, 2) + span(3, 5)
}

/// The weight that needs room. All copies of a value take that of one.
fn extent(node: Centroid) -> u64 {
    if node.is_spread() { node.weight() } else { 1 }
}

/// Whether the gap before `index` dwarfs those on one of its sides.
pub(super) fn precedes(nodes: &[Centroid], index: usize) -> bool {
    let (below, above) = nodes.split_at(index);
    let (Some(&low), Some(&high)) = (below.last(), above.first()) else { return false };
    let (most, needed) = (distance(low, high) / WIDER, extent(low).max(extent(high)));
    // The side must weigh enough to hold either centroid at the gap, which a huddle of light nodes
    // does not.
    let is_dense = |edge: Centroid, further: &mut dyn Iterator<Item = &Centroid>| {
        let mut weight = 0;
        (1..).zip(further.take_while(|node| distance(edge, **node) < most)).any(|(gaps, node)| {
            weight += extent(*node);
            gaps >= SIDE && weight >= needed.max(SIDE_WEIGHT)
        })
    };
    is_dense(low, &mut below.iter().rev().skip(1)) || is_dense(high, &mut above.iter().skip(1))
}

/// The indexes of the nodes that may not be grouped with the one before: the `most` widest gaps.
pub(super) fn among_nodes(nodes: &[Centroid], most: usize) -> Vec<usize> {
    let mut found = Vec::from_iter((1..nodes.len()).filter(|&index| {
        is_between_clusters(nodes, index)
            || (may_dwarf_a_side(nodes, index) && precedes(nodes, index))
    }));
    if found.len() > most {
        let width = |index: &usize| distance(nodes[index - 1], nodes[*index]);
        found.sort_by(|a, b| width(b).total_cmp(&width(a)));
        found.truncate(most);
        found.sort_unstable();
    }
    found
}

/// A quick test that every chasm passes.
#[inline(always)]
fn may_dwarf_a_side(nodes: &[Centroid], index: usize) -> bool {
    let (low, high) = (nodes[index - 1], nodes[index]);
    let most = distance(low, high) / WIDER;
    let is_near = |edge, far: Option<&Centroid>| far.is_some_and(|far| distance(edge, *far) < most);
    is_near(low, nodes.get(index.wrapping_sub(1 + SIDE))) | is_near(high, nodes.get(index + SIDE))
}

/// The values that lie well inside each chasm, in order. A centroid at its edge must not take them.
pub(super) fn interiors(centroids: &[Centroid]) -> Vec<Range<f64>> {
    /// Smooth data has no chasm in most runs of this many centroids, and one vector pass shows it.
    const RUN: usize = 32;
    let mut interiors = Vec::new();
    for start in (0..centroids.len()).step_by(RUN) {
        let around = centroids.get(start.wrapping_sub(1 + SIDE)..start + RUN + SIDE);
        if around.is_some_and(|around| vector::vectorized(|| is_even(around))) {
            continue;
        }
        for index in start.max(1)..centroids.len().min(start + RUN) {
            let (low, high) = (centroids[index - 1], centroids[index]);
            if (low.is_spread() || high.is_spread())
                && may_dwarf_a_side(centroids, index)
                && precedes(centroids, index)
            {
                let margin = |edge: Centroid, far: usize| {
                    let span = distance(edge, centroids[far.min(centroids.len() - 1)]);
                    if edge.is_spread() { 2.0 * span.min(distance(low, high) / 8.0) } else { 0.0 }
                };
                let from = low.mean + margin(low, index.saturating_sub(1 + SIDE));
                interiors.push(from..high.mean - margin(high, index + SIDE));
            }
        }
    }
    interiors
}

/// Whether no gap [`may_dwarf_a_side`], of those that have both sides in `nodes`.
#[inline(always)]
fn is_even(nodes: &[Centroid]) -> bool {
    // A difference that overflows only makes it look closer.
    nodes.windows(2 * SIDE + 2).fold(true, |even, around| {
        let span = |from: usize, to: usize| around[to].mean - around[from].mean;
        let most = span(SIDE, SIDE + 1) / WIDER;
        even & (most <= span(0, SIDE)) & (most <= span(SIDE + 1, 2 * SIDE + 1))
    })
}
