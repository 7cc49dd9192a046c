//! Groups sorted nodes into centroids.
//!
//! First the copies of each value are joined. If few enough nodes remain, that is all. Otherwise the
//! ranks are cut into cells, and the nodes whose middles share a cell become one centroid. Cell j of
//! n ends at the quantile 8(j/n)^4, mirrored above the median. That lies between the paper's scales
//! k1, which is too coarse at p99.9, and k2, which spends half its centroids beyond it.
//!
//! A repeated value stays apart if it fills its cell, or is on its way to: if it is frequent among
//! the new nodes.

use super::super::nodes::{Centroid, Sorted, real};

/// A frequent value's share of the new weight, times the number of cells: 1.5% by default.
const FREQUENT_SHARE: u64 = 5;
/// Fewer copies than this are no sign of more to come.
const FREQUENT_COPIES: u64 = 4;

/// Leaves room for some values that stay apart, each of which splits a cell.
fn cells_for(max_centroids: usize) -> usize {
    max_centroids - max_centroids.div_ceil(16)
}

/// The share of all ranks that the cell at the median holds, at most.
pub(super) fn widest_cell(max_centroids: usize) -> f64 {
    4.0 / cells_for(max_centroids) as f64
}

/// At most `most` centroids for nodes of the given total `weight`.
pub(super) fn sweep(sorted: &Sorted<'_>, weight: u64, most: usize) -> Vec<Centroid> {
    let nodes = joined(&sorted.nodes(), sorted.values);
    let exact = || !nodes.iter().any(|node| node.is_spread());
    let mut centroids = if nodes.len() <= most && exact() {
        nodes
    } else {
        let attempts = std::iter::successors(Some(cells_for(most)), |cells| Some(cells * 7 / 8));
        let mut results = attempts.map(|cells| {
            grouped(&nodes, &frequent(sorted, cells), Cells::new(cells, weight), most)
        });
        results.find(|centroids| centroids.len() <= most).expect("one cell gives one centroid")
    };
    centroids.shrink_to_fit();
    centroids
}

/// Interleaves `nodes` and `values`, with one node for all copies of a value.
fn joined(nodes: &[Centroid], values: &[f64]) -> Vec<Centroid> {
    let mut all: Vec<Centroid> = Vec::with_capacity(nodes.len() + values.len());
    let mut push = |node: Centroid| match all.last_mut() {
        Some(last) if last.mean == node.mean && !last.is_spread() && !node.is_spread() => {
            *last = Centroid::new(last.mean, last.weight() + node.weight());
        }
        _ => all.push(node),
    };
    let mut values = values.iter().copied().peekable();
    for &node in nodes {
        while let Some(value) = values.next_if(|value| *value < node.mean) {
            push(Centroid::new(value, 1));
        }
        push(node);
    }
    values.for_each(|value| push(Centroid::new(value, 1)));
    all
}

/// The values that are frequent among the buffered nodes, in order.
fn frequent(sorted: &Sorted<'_>, cells: usize) -> Vec<f64> {
    let Sorted { weighted, values, .. } = *sorted;
    let weight = values.len() as u64 + weighted.iter().map(|node| node.weight()).sum::<u64>();
    let least = (weight / cells as u64).saturating_mul(FREQUENT_SHARE).max(FREQUENT_COPIES);
    let least = least.max(weight.saturating_mul(FREQUENT_SHARE) / cells as u64);
    let later = values.get(least as usize - 1..).unwrap_or_default();
    let repeats = values.iter().zip(later).fold(false, |any, (a, b)| any | (a == b));
    if weighted.is_empty() && !repeats {
        return Vec::new();
    }
    let fresh = joined(weighted, values).into_iter();
    fresh.filter(|node| !node.is_spread() && node.weight() >= least).map(|node| node.mean).collect()
}

/// Walks up the cells.
struct Cells {
    count: f64,
    total: f64,
    /// 8 × total / count^4.
    scale: f64,
    /// The present cell's number from 1, and the ranks at which it starts and ends.
    number: f64,
    start: f64,
    end: f64,
}

impl Cells {
    fn new(count: usize, weight: u64) -> Self {
        let (count, total) = (count as f64, real(weight));
        let scale = 8.0 * total / (count * count * count * count);
        Self { count, total, scale, number: 0.0, start: 0.0, end: 0.0 }
    }

    /// Moves to the cell that holds `rank`, and tells whether that is another one.
    #[inline(always)]
    fn advance_to(&mut self, rank: f64) -> bool {
        let moves = rank >= self.end;
        while rank >= self.end {
            self.number += 1.0;
            let from_edge = self.number.min(self.count - self.number);
            let tail = self.scale * (from_edge * from_edge) * (from_edge * from_edge);
            self.start = self.end;
            self.end = match () {
                () if from_edge == self.number => tail,
                () if from_edge > 0.0 => self.total - tail,
                () => f64::INFINITY,
            };
        }
        moves
    }

    #[inline(always)]
    fn width(&self) -> f64 {
        self.end.min(self.total) - self.start
    }
}

fn grouped(nodes: &[Centroid], frequent: &[f64], mut cells: Cells, most: usize) -> Vec<Centroid> {
    let mut centroids = Vec::with_capacity(most);
    let mut frequent = frequent.iter().peekable();
    let (mut before, mut first, mut last_was_apart) = (0, 0, false);
    for (index, node) in nodes.iter().enumerate() {
        let weight = real(node.weight());
        let moved = cells.advance_to(real(before) + weight / 2.0);
        let apart = !node.is_spread()
            && (frequent.next_if_eq(&&node.mean).is_some() || weight >= cells.width());
        if (moved || apart || last_was_apart) && index > 0 {
            centroids.push(centroid_of(&nodes[first..index], cells.total));
            first = index;
        }
        (before, last_was_apart) = (before + node.weight(), apart);
    }
    centroids.push(centroid_of(&nodes[first..], cells.total));
    centroids
}

#[inline(always)]
fn centroid_of(nodes: &[Centroid], total: f64) -> Centroid {
    let (first, last) = (nodes[0], nodes[nodes.len() - 1]);
    let (mut weight, mut offset, unit) = (first.weight(), 0.0, 1.0 / total);
    // Offsets keep the precision of values far from 0. Halves and shares cannot overflow.
    for node in &nodes[1..] {
        weight += node.weight();
        offset += (node.mean * 0.5 - first.mean * 0.5) * (real(node.weight()) * unit);
    }
    let half = offset * (total / real(weight));
    let mean = (first.mean + half + half).min(last.mean);
    Centroid::new(mean, weight).spread_if(first.is_spread() || nodes.len() > 1)
}
