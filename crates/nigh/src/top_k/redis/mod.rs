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
mod error;
mod group;
mod heap;
mod lockout;
mod stored;

use std::fmt;

use bytemuck::{Pod, Zeroable};

use self::decay::{Decay, Draws};
use self::group::GROUP;
use self::heap::Heap;
use super::Ranking;
use crate::cells::Cells;
use crate::hash::mulhi;
use crate::hash::murmur::{murmur2, murmur2_lanes};
use crate::{Error, Result, budget};

const FINGERPRINT_SEED: u32 = 1919;
/// The rows that are hashed in one vector with the fingerprint. It is also the default depth.
const FIRST_ROWS: usize = 7;
/// Fewer items are counted one at a time.
const SHORTEST_GROUP: usize = 4;

/// Which items are the most frequent? Redis's answer, for data that moves to or from it.
///
/// **Guarantee.** Counts are never too high unless two 32-bit fingerprints collide, but they can be
/// far too low, with no bound, and two sketches cannot be merged: prefer [`crate::TopK`].
///
/// **Cost.** It takes 8 × width × depth bytes besides the k items, and an insert touches `depth`
/// buckets.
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
    width: u32,
    depth: u32,
    /// 2^64 / width, rounded up.
    reciprocal: u64,
}

/// An item's hashes for the first rows, and then its fingerprint.
type Hashes = [u32; FIRST_ROWS + 1];

#[inline(always)]
fn hashes_of(item: &[u8]) -> Hashes {
    murmur2_lanes(item, [0, 1, 2, 3, 4, 5, 6, FINGERPRINT_SEED])
}

impl TopK {
    /// The largest weight of one insert.
    pub const MAX_WEIGHT: u64 = 100_000;

    /// Lists `k` items, with Redis's defaults: width 8, depth 7 and decay 0.9. They suit only
    /// streams of very few distinct items.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a parameter outside its range,
    /// and [`OutOfMemory`](crate::ErrorKind::OutOfMemory) if the memory is refused.
    pub fn with_k(k: u32) -> Result<Self> {
        Self::with_dimensions(k, 8, 7, 0.9)
    }

    /// Lists `k` items, in a table that is sized to find them: 640 bytes for each, and 20 KB at least.
    /// Unlike in Redis, a table of these dimensions lets in a frequent item however late it comes.
    ///
    /// # Errors
    ///
    /// As [`with_k`](Self::with_k).
    pub fn sized_for(k: u32) -> Result<Self> {
        Self::with_dimensions(k, lockout::width_for(k), lockout::DEPTH, lockout::DECAY)
    }

    /// For a file, whose size matters less than a key's.
    pub(crate) fn as_accurate_as_native(k: u32) -> Result<Self> {
        Self::with_dimensions(k, crate::TopK::with_k(k)?.counters() / 2, 5, 0.9)
    }

    /// Lists `k` items. A colliding insert lowers a count c with probability `decay`^c.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a parameter outside its range,
    /// and [`OutOfMemory`](crate::ErrorKind::OutOfMemory) if the memory is refused.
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
        self.shape.width
    }

    /// The number of rows.
    pub fn depth(&self) -> u32 {
        self.shape.depth
    }

    /// See [`with_dimensions`](Self::with_dimensions).
    pub fn decay(&self) -> f64 {
        self.decay.base()
    }

    /// Whether nothing has been counted.
    pub fn is_empty(&self) -> bool {
        self.heap.entries().all(|entry| entry.item.is_none())
    }

    /// Forgets every item.
    pub fn clear(&mut self) {
        self.table.edit().all().fill(Bucket::zeroed());
        self.heap.clear();
        self.generator = 0;
    }

    /// Counts `item` once, and gives the item that this pushed off the list.
    ///
    /// # Errors
    ///
    /// As [`insert_weighted`](Self::insert_weighted).
    pub fn insert(&mut self, item: impl AsRef<[u8]>) -> Result<Option<&[u8]>> {
        self.insert_weighted(item, 1)
    }

    /// Counts `item` `weight` times, up to [`MAX_WEIGHT`](Self::MAX_WEIGHT). Counts stop at 2^32 - 1.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a larger weight, and
    /// [`OutOfMemory`](crate::ErrorKind::OutOfMemory) if the memory is refused.
    pub fn insert_weighted(
        &mut self,
        item: impl AsRef<[u8]>,
        weight: u64,
    ) -> Result<Option<&[u8]>> {
        self.add(item.as_ref(), weight)
    }

    fn add(&mut self, item: &[u8], weight: u64) -> Result<Option<&[u8]>> {
        if weight > Self::MAX_WEIGHT {
            return Err(Error::invalid("a weight must be at most 100,000"));
        }
        self.heap.reserve(item.len())?;
        let prevents_lockout = self.prevents_lockout();
        let Self { shape, table, decay, generator, heap } = self;
        let (mut draws, mut table, mut highest) = (Draws::next_of(generator), table.edit(), 0);
        let mut least = (u32::MAX, usize::MAX);
        let fingerprint = shape.for_each_bucket(item, |index, fingerprint| {
            let bucket = table.at(index);
            let obstacle = if bucket.fingerprint == fingerprint { 0 } else { bucket.count };
            least = least.min((obstacle, index));
            highest = highest.max(decay.add(bucket, fingerprint, weight as u32, &mut draws));
        });
        if let (count @ lockout::HIGH.., index) = least
            && prevents_lockout
        {
            highest =
                highest.max(lockout::wear(table.at(index), count, fingerprint, weight as u32));
        }
        Ok(heap.offer(item, fingerprint, highest))
    }

    /// Whether `item` is on the list, even with a count of 0.
    pub fn contains(&self, item: impl AsRef<[u8]>) -> bool {
        let item = item.as_ref();
        self.heap.find(item, murmur2(item, FINGERPRINT_SEED)).is_some()
    }

    /// The table's estimate for `item`, which can differ from its count in [`top`](Self::top).
    pub fn count(&self, item: impl AsRef<[u8]>) -> u64 {
        let (item, mut highest) = (item.as_ref(), 0);
        let fingerprint = self.shape.for_each_bucket(item, |index, fingerprint| {
            let bucket = self.table[index];
            highest = highest.max(if bucket.fingerprint == fingerprint { bucket.count } else { 0 });
        });
        // Redis disbelieves the buckets of a listed item once they are below the least listed count.
        let worn = highest < self.heap.least() && self.heap.find(item, fingerprint).is_some();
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

impl Ranking for TopK {
    fn insert_all<T>(
        &mut self,
        items: &[T],
        parts: impl Fn(&T) -> (&[u8], u64),
        mut expelled: impl FnMut(Option<&[u8]>),
    ) -> Result<()> {
        let chances = (items.len() >= SHORTEST_GROUP).then(|| self.decay.chances());
        for group in items.chunks(GROUP) {
            let (mut members, mut bytes, mut unweighted) = ([&[][..]; GROUP], 0, true);
            for (member, (item, weight)) in members.iter_mut().zip(group.iter().map(&parts)) {
                (*member, bytes, unweighted) =
                    (item, bytes + item.len(), unweighted & (weight == 1));
            }
            // An item may be refused memory, which must be known before it touches the table.
            if let Some(chances) = &chances
                && group.len() >= SHORTEST_GROUP
                && unweighted
                && budget::has_room(bytes)
                && let Some([fingerprints, counts]) =
                    self.add_group((&members, group.len()), chances)
            {
                for (at, item) in members[..group.len()].iter().enumerate() {
                    self.heap.reserve(item.len()).expect("the budget has room");
                    expelled(self.heap.offer(item, fingerprints[at], counts[at]));
                }
                continue;
            }
            for (item, weight) in group.iter().map(&parts) {
                expelled(self.insert_weighted(item, weight)?);
            }
        }
        Ok(())
    }

    fn is_listed(&self, item: &[u8]) -> bool {
        self.contains(item)
    }

    fn estimate(&self, item: &[u8]) -> u64 {
        self.count(item)
    }
}

super::batch_methods!(TopK);

impl Shape {
    fn new(k: u32, width: u32, depth: u32) -> Result<Self> {
        if k == 0 || width == 0 || depth == 0 {
            return Err(Error::invalid("k, the width and the depth must be at least 1"));
        }
        Ok(Self { width, depth, reciprocal: (u64::MAX / u64::from(width)).wrapping_add(1) })
    }

    fn buckets(self) -> u64 {
        u64::from(self.width) * u64::from(self.depth)
    }

    /// The remainder by the width, from the fraction of the quotient (Lemire, Kaser and Kurz, 2019).
    /// For 32 bits that takes half the instructions of a `Divisor`.
    #[inline(always)]
    fn column(self, hash: u32) -> usize {
        mulhi(self.reciprocal.wrapping_mul(hash.into()), self.width.into()) as usize
    }

    /// Calls `visit` with the index of each of the item's buckets and its fingerprint, and gives that.
    #[inline(always)]
    fn for_each_bucket(self, item: &[u8], mut visit: impl FnMut(usize, u32)) -> u32 {
        let mut hashes = hashes_of(item);
        let (fingerprint, mut lane) = (hashes[FIRST_ROWS], 0);
        for row in 0..self.depth {
            if lane == FIRST_ROWS {
                let seeds = std::array::from_fn(|lane| row.wrapping_add(lane as u32));
                (hashes, lane) = (murmur2_lanes(item, seeds), 0);
            }
            visit(row as usize * self.width as usize + self.column(hashes[lane]), fingerprint);
            lane += 1;
        }
        fingerprint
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
