//! What digests of both layouts hold: sorted centroids, and a buffer of what came since.
//!
//! ```text
//! centroids  (mean, weight) …                     in order of mean
//! buffer     (mean, weight) …  value value …      weighted nodes, then bare values, in any order
//! ```
//!
//! Nearly all inserts are bare values, which take half the room and can be sorted in vectors.

use std::borrow::Cow;

use bytemuck::{Pod, Zeroable};

use super::sort::sort;
use crate::codec::{Reader, Writer};
use crate::error::require_valid;
use crate::{Error, Result, budget};

/// The extremes of no values.
const NO_RANGE: (f64, f64) = (f64::MAX, f64::MIN);
/// The most that a digest can weigh, as in Redis. It leaves a weight's top bit free.
pub(super) const MAX_WEIGHT: u64 = i64::MAX as u64;
const SPREAD: u64 = 1 << 63;

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Centroid {
    pub(super) mean: f64,
    /// The weight, and in the native layout [`SPREAD`] unless all of it lies exactly at the mean.
    word: u64,
}

impl Centroid {
    #[inline(always)]
    pub(super) fn new(mean: f64, weight: u64) -> Self {
        Self { mean, word: weight }
    }

    #[inline(always)]
    pub(super) fn spread(mean: f64, weight: u64) -> Self {
        Self { mean, word: weight | SPREAD }
    }

    #[inline(always)]
    pub(super) fn weight(self) -> u64 {
        self.word & MAX_WEIGHT
    }

    pub(super) fn less(self, weight: u64) -> Self {
        Self { word: self.word - weight, ..self }
    }

    #[inline(always)]
    pub(super) fn is_spread(self) -> bool {
        self.word & SPREAD != 0
    }
}

/// A weight as an f64. The signed conversion is one instruction, and the unsigned one is not.
#[inline(always)]
pub(super) fn real(weight: u64) -> f64 {
    weight as i64 as f64
}

/// The point at `share` of the way from `low` to `high`, even if their distance overflows.
pub(super) fn between(low: f64, high: f64, share: f64) -> f64 {
    let distance = high - low;
    let point = if distance.is_finite() {
        low + distance * share
    } else {
        low * (1.0 - share) + high * share
    };
    point.max(low.min(high)).min(high.max(low))
}

/// The inverse of [`between`], for `low` below `high`.
pub(super) fn share_of(low: f64, high: f64, point: f64) -> f64 {
    let scale = if (high - low).is_finite() { 1.0 } else { 0.5 };
    (point * scale - low * scale) / (high * scale - low * scale)
}

#[derive(Clone, PartialEq)]
pub(super) struct Nodes {
    pub(super) centroids: Box<[Centroid]>,
    buffer: Vec<u64>,
    /// The number of weighted nodes in the buffer.
    weighted: usize,
    /// The weight of all nodes. Each has at least 1.
    weight: u64,
    /// The extremes, which the buffer may yet widen.
    range: (f64, f64),
}

impl Nodes {
    pub(super) fn empty() -> Self {
        Self {
            centroids: Box::default(),
            buffer: Vec::new(),
            weighted: 0,
            weight: 0,
            range: NO_RANGE,
        }
    }

    pub(super) fn try_clone(&self) -> Result<Self> {
        let (centroids, buffer) =
            (budget::copy_of(&self.centroids)?.into(), budget::copy_of(&self.buffer)?);
        Ok(Self { centroids, buffer, ..*self })
    }

    /// Checks nodes that came from outside.
    pub(super) fn of_centroids(centroids: Vec<Centroid>, range: (f64, f64)) -> Result<Self> {
        Self { centroids: centroids.into(), range, ..Self::empty() }.checked()
    }

    fn checked(mut self) -> Result<Self> {
        let mut weight = 0u64;
        for node in self.centroids.iter().copied().chain(self.buffered()) {
            require_valid(node.mean.is_finite() && node.weight() > 0, "a t-digest has a bad node")?;
            weight = weight.saturating_add(node.weight());
        }
        require_valid(weight <= MAX_WEIGHT, "a t-digest weighs too much")?;
        let (min, max) = self.range;
        let in_order = self.centroids.is_sorted_by_key(|centroid| centroid.mean);
        require_valid(in_order, "a t-digest's centroids are out of order")?;
        let covered = match (self.centroids.first(), self.centroids.last()) {
            (Some(first), Some(last)) => min <= first.mean && last.mean <= max,
            _ => self.range == NO_RANGE || (weight > 0 && min <= max),
        };
        require_valid(
            covered && min.is_finite() && max.is_finite(),
            "a t-digest's range is wrong",
        )?;
        self.weight = weight;
        Ok(self)
    }

    #[inline(always)]
    pub(super) fn weight(&self) -> u64 {
        self.weight
    }

    /// Refuses `more` weight if the sum would be too much.
    #[inline(always)]
    pub(super) fn admit(&self, more: u64) -> Result<()> {
        if more > MAX_WEIGHT - self.weight {
            return Err(Error::overflow("the total weight would pass 2^63 - 1"));
        }
        Ok(())
    }

    /// The least and the greatest value, or (MAX, MIN) if there is none.
    pub(super) fn range(&self) -> (f64, f64) {
        self.buffered().fold(self.range, |range, node| widened(range, (node.mean, node.mean)))
    }

    pub(super) fn min(&self) -> Option<f64> {
        (self.weight > 0).then(|| self.range().0)
    }

    pub(super) fn max(&self) -> Option<f64> {
        (self.weight > 0).then(|| self.range().1)
    }

    /// The buffer's length in words: one for a value and two for a weighted node.
    #[inline(always)]
    pub(super) fn buffered_words(&self) -> usize {
        self.buffer.len()
    }

    #[inline(always)]
    pub(super) fn buffered_nodes(&self) -> usize {
        self.buffer.len() - self.weighted
    }

    pub(super) fn buffered(&self) -> impl Iterator<Item = Centroid> {
        let (weighted, values) = self.buffer.split_at(2 * self.weighted);
        let values = values.iter().map(|bits| Centroid::new(f64::from_bits(*bits), 1));
        bytemuck::cast_slice(weighted).iter().copied().chain(values)
    }

    /// Makes room for `more` words, or for as many as keep the buffer within `limit`.
    #[inline(always)]
    pub(super) fn reserve(&mut self, more: usize, limit: usize) -> Result<()> {
        let needed = self.buffer.len().saturating_add(more).min(limit);
        if needed <= self.buffer.capacity() {
            return Ok(());
        }
        let capacity = needed.max(2 * self.buffer.capacity()).max(4).min(limit);
        let additional = capacity - self.buffer.len();
        budget::reserve(&mut self.buffer, additional)
    }

    /// The caller has had the weight admitted and the room reserved, here and in `push`.
    #[inline(always)]
    pub(super) fn push_values(&mut self, values: impl ExactSizeIterator<Item = f64>) {
        self.weight += values.len() as u64;
        self.buffer.extend(values.map(f64::to_bits));
    }

    #[inline(always)]
    pub(super) fn push(&mut self, node: Centroid) {
        self.weight += node.weight();
        let (first_value, end) = (2 * self.weighted, self.buffer.len());
        self.buffer.push(node.mean.to_bits());
        if node.word != 1 {
            self.buffer.push(node.word);
            self.buffer.swap(first_value, end);
            self.buffer.swap(first_value + 1, end + 1);
            self.weighted += 1;
        }
    }

    /// Buffers every node of `other`, with these in place of its centroids, and takes its extremes.
    pub(super) fn push_all(&mut self, other: &Self, centroids: impl Iterator<Item = Centroid>) {
        self.range = widened(self.range, other.range);
        centroids.chain(other.buffered()).for_each(|node| self.push(node));
    }

    pub(super) fn shrink_buffer(&mut self, limit: usize) {
        self.buffer.shrink_to(limit);
    }

    /// Empties the buffer. `sweep` gives the new centroids.
    pub(super) fn condense(&mut self, sweep: impl FnOnce(Sorted<'_>) -> Vec<Centroid>) {
        let (weighted, values) = self.buffer.split_at_mut(2 * self.weighted);
        let (weighted, values): (&mut [Centroid], &mut [f64]) =
            (bytemuck::cast_slice_mut(weighted), bytemuck::cast_slice_mut(values));
        sort(values);
        sort_by_mean(weighted);
        let ends = weighted.first().into_iter().chain(weighted.last()).map(|node| &node.mean);
        for &end in ends.chain(values.first()).chain(values.last()) {
            self.range = widened(self.range, (end, end));
        }
        self.centroids = sweep(Sorted { centroids: &self.centroids, weighted, values }).into();
        self.buffer.clear();
        self.weighted = 0;
    }

    pub(super) fn heap_bytes(&self) -> usize {
        size_of_val(&*self.centroids) + self.buffer.capacity() * 8
    }

    pub(super) fn write(&self, out: &mut Writer<'_>) {
        out.f64(self.range.0);
        out.f64(self.range.1);
        out.u64(self.centroids.len() as u64);
        out.u64(self.weighted as u64);
        out.u64((self.buffer.len() - 2 * self.weighted) as u64);
        for &word in bytemuck::cast_slice(&self.centroids).iter().chain(&self.buffer) {
            out.u64(word);
        }
    }

    pub(super) fn read(input: &mut Reader<'_>) -> Result<Self> {
        let range = (input.f64()?, input.f64()?);
        let (centroids, weighted, values) = (input.u64()?, input.u64()?, input.u64()?);
        let (centroids, weighted) = (input.bounded(centroids, 16)?, input.bounded(weighted, 16)?);
        let words = 2 * weighted + input.bounded(values, 8)?;
        let mut sorted = budget::vec_with_capacity(centroids)?;
        for _ in 0..centroids {
            sorted.push(Centroid { mean: input.f64()?, word: input.u64()? });
        }
        let mut nodes = Self { centroids: sorted.into(), weighted, range, ..Self::empty() };
        budget::reserve(&mut nodes.buffer, words)?;
        for _ in 0..words {
            nodes.buffer.push(input.u64()?);
        }
        nodes.checked()
    }
}

/// The centroids and the two parts of the buffer, each in order.
pub(super) struct Sorted<'a> {
    pub(super) centroids: &'a [Centroid],
    pub(super) weighted: &'a [Centroid],
    pub(super) values: &'a [f64],
}

impl Sorted<'_> {
    /// All but the bare values, in order.
    pub(super) fn nodes(&self) -> Cow<'_, [Centroid]> {
        if self.weighted.is_empty() {
            return Cow::Borrowed(self.centroids);
        }
        let mut nodes = [self.centroids, self.weighted].concat();
        sort_by_mean(&mut nodes);
        Cow::Owned(nodes)
    }
}

/// Stable, so that equal means keep one order on every platform. Among those the spread nodes come
/// first, which leaves all copies of a value side by side.
pub(super) fn sort_by_mean(nodes: &mut [Centroid]) {
    nodes.sort_by(|a, b| a.mean.total_cmp(&b.mean).then(b.is_spread().cmp(&a.is_spread())));
}

/// Unlike `f64::min` and `max`, this settles a tie of the two zeros alike on every platform.
fn widened((min, max): (f64, f64), (low, high): (f64, f64)) -> (f64, f64) {
    (if low < min { low } else { min }, if high > max { high } else { max })
}

/// Refuses a value that is not finite.
#[inline(always)]
pub(super) fn require_finite(values: &[f64]) -> Result<()> {
    // No early exit, so that the check runs in vectors.
    if values.iter().fold(true, |all, value| all & (value.abs() <= f64::MAX)) {
        return Ok(());
    }
    Err(Error::invalid("a t-digest takes only finite values"))
}
