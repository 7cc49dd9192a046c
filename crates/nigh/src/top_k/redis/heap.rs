//! The list of leading items: a binary min-heap of exactly k entries, which moves as Redis's does.
//!
//! Entries only ever sink, so a lowered count can leave it out of order. "The least" is always just
//! entry 0. A vacant entry has no item and a count of 0.

use crate::{Result, budget};

/// The fingerprints that are compared at once.
const STRIDE: usize = 32;
/// Buffers are reused for other items unless that would waste more than this.
const WASTE: usize = 64;

#[derive(Clone)]
pub(super) struct Heap {
    /// Apart from the rest, so that a search reads nothing else.
    fingerprints: Vec<u32>,
    counts: Vec<u32>,
    items: Vec<Option<Vec<u8>>>,
    /// The buffer for the next item to enter. It holds the last one expelled.
    spare: Vec<u8>,
    /// The lengths of all items.
    item_bytes: usize,
}

#[derive(PartialEq)]
pub(super) struct Entry<'a> {
    pub(super) fingerprint: u32,
    pub(super) count: u32,
    pub(super) item: Option<&'a [u8]>,
}

impl Heap {
    /// A heap that [`push`](Self::push) must still fill.
    pub(super) fn with_capacity(k: usize) -> Result<Self> {
        Ok(Self {
            items: budget::vec_with_capacity(k)?,
            fingerprints: budget::vec_with_capacity(k)?,
            counts: budget::vec_with_capacity(k)?,
            spare: Vec::new(),
            item_bytes: 0,
        })
    }

    pub(super) fn vacant(k: usize) -> Result<Self> {
        let mut heap = Self::with_capacity(k)?;
        (0..k).for_each(|_| heap.push(0, 0, None));
        Ok(heap)
    }

    pub(super) fn push(&mut self, fingerprint: u32, count: u32, item: Option<Vec<u8>>) {
        self.item_bytes += item.as_ref().map_or(0, Vec::len);
        self.fingerprints.push(fingerprint);
        self.counts.push(count);
        self.items.push(item);
    }

    pub(super) fn len(&self) -> usize {
        self.counts.len()
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.len() * size_of::<(u32, u32, Vec<u8>)>() + self.item_bytes + self.spare.capacity()
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        (0..self.len()).map(|at| Entry {
            fingerprint: self.fingerprints[at],
            count: self.counts[at],
            item: self.items[at].as_deref(),
        })
    }

    #[inline(always)]
    pub(super) fn least(&self) -> u32 {
        self.counts[0]
    }

    pub(super) fn expelled(&self) -> &[u8] {
        &self.spare
    }

    #[inline(always)]
    pub(super) fn find(&self, item: &[u8], fingerprint: u32) -> Option<usize> {
        let matches_in = |stride: &[u32]| {
            let bits = stride.iter().enumerate();
            bits.fold(0u32, |bits, (at, other)| bits | u32::from(*other == fingerprint) << at)
        };
        let (strides, rest) = self.fingerprints.as_chunks::<STRIDE>();
        for index in 0..strides.len() + 1 {
            let mut matches = match strides.get(index) {
                Some(stride) => matches_in(stride),
                None => matches_in(rest),
            };
            while matches != 0 {
                let at = index * STRIDE + matches.trailing_zeros() as usize;
                if self.items[at].as_deref() == Some(item) {
                    return Some(at);
                }
                matches &= matches - 1;
            }
        }
        None
    }

    /// Lets an item of `len` bytes enter without an allocation that could fail half-way.
    #[inline(always)]
    pub(super) fn reserve(&mut self, len: usize) -> Result<()> {
        if self.spare.capacity().wrapping_sub(len) > WASTE {
            self.spare = budget::vec_with_capacity(len)?;
        }
        Ok(())
    }

    /// Lists `item` with `count` unless that is below the least, and gives the item that it expels.
    #[inline(always)]
    pub(super) fn offer(&mut self, item: &[u8], fingerprint: u32, count: u32) -> Option<&[u8]> {
        if count < self.least() {
            return None;
        }
        if let Some(at) = self.find(item, fingerprint) {
            self.counts[at] = count;
            self.sink(at);
            return None;
        }
        self.replace_least(item, fingerprint, count)
    }

    fn replace_least(&mut self, item: &[u8], fingerprint: u32, count: u32) -> Option<&[u8]> {
        let mut buffer = std::mem::take(&mut self.spare);
        buffer.clear();
        buffer.extend_from_slice(item);
        self.item_bytes += item.len();
        (self.fingerprints[0], self.counts[0]) = (fingerprint, count);
        let expelled = self.items[0].replace(buffer);
        self.sink(0);
        self.spare = expelled?;
        self.item_bytes -= self.spare.len();
        Some(&self.spare)
    }

    #[inline(always)]
    fn sink(&mut self, mut at: usize) {
        let count = u64::from(self.counts[at]);
        // Redis makes the first exchange on a tie too, and later ones only for a lesser child.
        let mut below = count + 1;
        while let Some(&left) = self.counts.get(2 * at + 1) {
            let right = self.counts.get(2 * at + 2).copied().unwrap_or(u32::MAX);
            if u64::from(left.min(right)) >= below {
                break;
            }
            let child = 2 * at + 1 + usize::from(right < left);
            self.fingerprints.swap(at, child);
            self.counts.swap(at, child);
            self.items.swap(at, child);
            (at, below) = (child, count);
        }
    }
}

impl PartialEq for Heap {
    fn eq(&self, other: &Self) -> bool {
        self.entries().eq(other.entries())
    }
}
