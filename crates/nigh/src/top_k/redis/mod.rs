//! HeavyKeeper (Gong et al., USENIX ATC 2018) beside a min-heap, as Redis lays them out.
//!
//! ```text
//! table  depth rows of width buckets, each (fingerprint u32, count u32)
//! heap   exactly k entries, each (fingerprint, count, item or none)
//! ```
//!
//! An item's fingerprint is MurmurHash2 with seed 1919, and its column in row r is MurmurHash2 with
//! seed r, modulo the width. Unlike in the paper, the table's update never looks at the heap.

mod decay;
mod heap;
mod stored;

use std::fmt;

use bytemuck::{Pod, Zeroable};

use self::decay::{Decay, Draws};
use self::heap::Heap;
use crate::cells::{Cells, Edit};
use crate::divisor::Divisor;
use crate::hash::murmur::murmur2_lanes;
use crate::{Error, Result, cpu};

const FINGERPRINT_SEED: u32 = 1919;
/// The rows that are hashed in one vector with the fingerprint. It is also the default depth.
const FIRST_ROWS: usize = 7;
/// The items that are hashed and prefetched before any of them is counted.
const GROUP: usize = 8;

/// Which items are the most frequent? Redis's answer, for data that moves to or from it.
///
/// Counts are never too high unless two 32-bit fingerprints collide, but they can be far too low,
/// with no bound, and two sketches cannot be merged: prefer [`crate::TopK`]. It takes
/// 8 × width × depth bytes besides the k items, and an insert touches `depth` buckets.
///
/// ```
/// let mut top = nigh::redis::TopK::with_dimensions(1, 1000, 4, 0.9)?;
/// top.insert_weighted("pear", 5)?;
/// assert_eq!(top.insert_weighted("plum", 8)?, Some(&b"pear"[..]));
/// assert_eq!(top.top(), [(&b"plum"[..], 8)]);
/// # Ok::<(), nigh::Error>(())
/// ```
#[derive(Clone, PartialEq)]
pub struct TopK {
    shape: Shape,
    table: Cells<Bucket>,
    decay: Decay,
    /// The state of the generator that decides decay, kept here so that replays agree.
    generator: u64,
    heap: Heap,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Bucket {
    fingerprint: u32,
    count: u32,
}

#[derive(Clone, Copy, PartialEq)]
struct Shape {
    width: Divisor,
    depth: u32,
}

/// An item's fingerprint, and the indices of its buckets in the first rows.
#[derive(Clone, Copy, Default)]
struct Probe {
    fingerprint: u32,
    buckets: [usize; FIRST_ROWS],
}

impl TopK {
    /// The largest weight of one insert.
    pub const MAX_WEIGHT: u64 = 100_000;

    /// Lists `k` items, with Redis's defaults: width 8, depth 7 and decay 0.9. They suit only
    /// streams of very few distinct items.
    pub fn with_k(k: u32) -> Result<Self> {
        Self::with_dimensions(k, 8, 7, 0.9)
    }

    /// Lists `k` items. A colliding insert lowers a count c with probability `decay`^c.
    pub fn with_dimensions(k: u32, width: u32, depth: u32, decay: f64) -> Result<Self> {
        let (shape, decay) = (Shape::new(k, width, depth)?, Decay::new(decay)?);
        let table = Cells::zeroed(shape.buckets())?;
        Ok(Self { shape, table, decay, generator: 0, heap: Heap::vacant(k as usize)? })
    }

    /// The number of items that it lists.
    pub fn k(&self) -> u32 {
        self.heap.len() as u32
    }

    /// The buckets in each row.
    pub fn width(&self) -> u32 {
        self.shape.width.get() as u32
    }

    /// The number of rows.
    pub fn depth(&self) -> u32 {
        self.shape.depth
    }

    /// See [`with_dimensions`](Self::with_dimensions).
    pub fn decay(&self) -> f64 {
        self.decay.base()
    }

    /// Counts `item` once, and gives the item that this pushed off the list.
    pub fn insert(&mut self, item: impl AsRef<[u8]>) -> Result<Option<&[u8]>> {
        self.insert_weighted(item, 1)
    }

    /// Counts `item` `weight` times, up to [`MAX_WEIGHT`](Self::MAX_WEIGHT). Counts stop at 2^32 - 1.
    pub fn insert_weighted(
        &mut self,
        item: impl AsRef<[u8]>,
        weight: u64,
    ) -> Result<Option<&[u8]>> {
        let mut expelled = false;
        self.insert_weighted_each(&[(item, weight)], |item| expelled = item.is_some())?;
        Ok(expelled.then(|| self.heap.expelled()))
    }

    /// Counts each item once. On an error, the items before it stay counted.
    pub fn insert_many<T: AsRef<[u8]>>(&mut self, items: &[T]) -> Result<()> {
        self.insert_each(items, |_| {})
    }

    /// As [`insert_many`](Self::insert_many), with weights.
    pub fn insert_weighted_many<T: AsRef<[u8]>>(&mut self, items: &[(T, u64)]) -> Result<()> {
        self.insert_weighted_each(items, |_| {})
    }

    /// As [`insert_many`](Self::insert_many), and tells `expelled` what each item pushed off the list.
    pub fn insert_each<T: AsRef<[u8]>>(
        &mut self,
        items: &[T],
        expelled: impl FnMut(Option<&[u8]>),
    ) -> Result<()> {
        self.insert_all(items, |item| (item.as_ref(), 1), expelled)
    }

    /// As [`insert_each`](Self::insert_each), with weights.
    pub fn insert_weighted_each<T: AsRef<[u8]>>(
        &mut self,
        items: &[(T, u64)],
        expelled: impl FnMut(Option<&[u8]>),
    ) -> Result<()> {
        self.insert_all(items, |(item, weight)| (item.as_ref(), *weight), expelled)
    }

    fn insert_all<T>(
        &mut self,
        items: &[T],
        parts: impl Fn(&T) -> (&[u8], u64),
        mut expelled: impl FnMut(Option<&[u8]>),
    ) -> Result<()> {
        let Self { shape, table, decay, generator, heap } = self;
        let (shape, mut table) = (*shape, table.edit());
        cpu::vectorized(
            #[inline(always)]
            || {
                let mut probes = [Probe::default(); GROUP];
                for group in items.chunks(GROUP) {
                    for (item, probe) in group.iter().zip(&mut probes) {
                        shape.locate(parts(item).0, probe, &table);
                    }
                    for (item, probe) in group.iter().zip(&probes) {
                        let (item, weight) = parts(item);
                        let weight = checked_weight(weight)?;
                        heap.reserve(item.len())?;
                        let draws = Draws::next_of(generator);
                        let count = shape.add(&mut table, item, probe, weight, decay, draws);
                        expelled(heap.offer(item, probe.fingerprint, count));
                    }
                }
                Ok(())
            },
        )
    }

    /// Whether `item` is on the list, even with a count of 0.
    pub fn contains(&self, item: impl AsRef<[u8]>) -> bool {
        let item = item.as_ref();
        self.heap.find(item, murmur2_lanes(item, [FINGERPRINT_SEED])[0]).is_some()
    }

    /// The table's estimate for `item`, which can differ from its count in [`top`](Self::top).
    pub fn count(&self, item: impl AsRef<[u8]>) -> u64 {
        let (item, mut probe, mut highest) = (item.as_ref(), Probe::default(), 0);
        self.shape.locate(item, &mut probe, &self.table);
        self.shape.for_each_bucket(item, &probe, |index| {
            let Bucket { fingerprint, count } = self.table[index];
            highest = highest.max(if fingerprint == probe.fingerprint { count } else { 0 });
        });
        // Redis disbelieves the buckets of a listed item once they are below the least listed count.
        let worn = highest < self.heap.least() && self.heap.find(item, probe.fingerprint).is_some();
        if worn { 0 } else { highest.into() }
    }

    /// The listed items with their counts, highest first.
    pub fn top(&self) -> Vec<(&[u8], u64)> {
        let counted = self.heap.entries().filter(|entry| entry.count > 0);
        let mut top: Vec<_> =
            counted.map(|entry| (entry.item.unwrap_or_default(), entry.count.into())).collect();
        // Stable, since clients rely on ties coming in heap order.
        top.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        top
    }
}

#[inline(always)]
fn checked_weight(weight: u64) -> Result<u32> {
    if weight > TopK::MAX_WEIGHT {
        return Err(Error::invalid("a weight must be at most 100,000"));
    }
    Ok(weight as u32)
}

impl Shape {
    fn new(k: u32, width: u32, depth: u32) -> Result<Self> {
        if k == 0 || width == 0 || depth == 0 {
            return Err(Error::invalid("k, the width and the depth must be at least 1"));
        }
        Ok(Self { width: Divisor::new(width.into()), depth })
    }

    fn buckets(self) -> u64 {
        self.width.get() * u64::from(self.depth)
    }

    #[inline(always)]
    fn index(self, row: u32, hash: u32) -> usize {
        (u64::from(row) * self.width.get() + self.width.remainder(hash.into())) as usize
    }

    #[inline(always)]
    fn locate(self, item: &[u8], probe: &mut Probe, table: &[Bucket]) {
        let hashes = murmur2_lanes(item, [0, 1, 2, 3, 4, 5, 6, FINGERPRINT_SEED]);
        probe.fingerprint = hashes[FIRST_ROWS];
        for (row, index) in (0..self.depth).zip(&mut probe.buckets) {
            *index = self.index(row, hashes[row as usize]);
            cpu::prefetch(table, *index);
        }
    }

    #[inline(always)]
    fn for_each_bucket(self, item: &[u8], probe: &Probe, mut visit: impl FnMut(usize)) {
        for &index in probe.buckets.iter().take(self.depth as usize) {
            visit(index);
        }
        for first in (FIRST_ROWS as u32..self.depth).step_by(8) {
            let seeds: [u32; 8] = std::array::from_fn(|lane| first.wrapping_add(lane as u32));
            for (row, hash) in (first..self.depth).zip(murmur2_lanes(item, seeds)) {
                visit(self.index(row, hash));
            }
        }
    }

    /// Updates the item's buckets, and gives the highest count among those that are now its own.
    #[inline(always)]
    fn add(
        self,
        table: &mut Edit<'_, Bucket>,
        item: &[u8],
        probe: &Probe,
        weight: u32,
        decay: &Decay,
        mut draws: Draws,
    ) -> u32 {
        let mut highest = 0;
        self.for_each_bucket(
            item,
            probe,
            #[inline(always)]
            |index| {
                let bucket = table.at(index);
                let own = match weight {
                    1 => decay.add_one(bucket, probe.fingerprint, &mut draws),
                    _ => decay.add(bucket, probe.fingerprint, weight, &mut draws),
                };
                highest = highest.max(own);
            },
        );
        highest
    }
}

impl fmt::Debug for TopK {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TopK")
            .field("k", &self.k())
            .field("width", &self.width())
            .field("depth", &self.depth())
            .field("decay", &self.decay())
            .finish_non_exhaustive()
    }
}
