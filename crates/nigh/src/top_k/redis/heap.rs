//! The list of leading items: a binary min-heap of exactly k entries, which moves as Redis's does.
//!
//! Entries only ever sink, so a lowered count can leave it out of order. "The least" is always just
//! entry 0. A vacant entry has no item and a count of 0.

use crate::{Result, budget};

/// The fingerprints that are compared at once.
const STRIDE: usize = 32;
/// The room for items up to this length is charged to the budget when the heap is made. It is also
/// the most that a reused buffer may waste.
const SHORT_ITEM: usize = 64;
/// Hints for each entry, at least.
const HINTS: usize = 4;

#[derive(Clone)]
pub(super) struct Heap {
    /// Apart from the rest, so that a search reads nothing else.
    fingerprints: Vec<u32>,
    counts: Vec<u32>,
    items: Vec<Option<Vec<u8>>>,
    /// By the low bits of a fingerprint, where it was last found. Most searches end there.
    hints: Vec<u32>,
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
        budget::charge(k.saturating_mul(SHORT_ITEM))?;
        let hint_count = k.saturating_mul(HINTS).checked_next_power_of_two().unwrap_or(usize::MAX);
        let mut hints = budget::vec_with_capacity(hint_count)?;
        let heap = Self {
            items: budget::vec_with_capacity(k)?,
            fingerprints: budget::vec_with_capacity(k)?,
            counts: budget::vec_with_capacity(k)?,
            hints: Vec::new(),
            spare: Vec::new(),
            item_bytes: 0,
        };
        hints.resize(hint_count, 0);
        Ok(Self { hints, ..heap })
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

    /// Makes every entry vacant.
    pub(super) fn clear(&mut self) {
        self.fingerprints.fill(0);
        self.counts.fill(0);
        self.items.fill(None);
        self.item_bytes = 0;
    }

    pub(super) fn len(&self) -> usize {
        self.counts.len()
    }

    pub(super) fn heap_bytes(&self) -> usize {
        let entries = self.len() * size_of::<(u32, u32, Vec<u8>)>() + size_of_val(&self.hints[..]);
        entries + self.item_bytes + self.spare.capacity()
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

    #[inline(always)]
    fn hint(&self, fingerprint: u32) -> usize {
        fingerprint as usize & (self.hints.len() - 1)
    }

    #[inline(always)]
    pub(super) fn find(&self, item: &[u8], fingerprint: u32) -> Option<usize> {
        let hinted = self.hints[self.hint(fingerprint)] as usize;
        if self.holds(hinted, item, fingerprint) {
            Some(hinted)
        } else {
            self.search(item, fingerprint)
        }
    }

    #[inline(always)]
    fn holds(&self, at: usize, item: &[u8], fingerprint: u32) -> bool {
        self.fingerprints[at] == fingerprint && self.items[at].as_deref() == Some(item)
    }

    fn search(&self, item: &[u8], fingerprint: u32) -> Option<usize> {
        let mut strides = self.fingerprints.chunks(STRIDE).zip((0..).step_by(STRIDE));
        strides.find_map(|(stride, start)| {
            // No early exit, so that it runs in vectors.
            let has_it = stride.iter().fold(false, |any, other| any | (*other == fingerprint));
            let mut places = start..start + if has_it { stride.len() } else { 0 };
            places.find(|at| self.holds(*at, item, fingerprint))
        })
    }

    /// Lets an item of `len` bytes enter without an allocation that could fail half-way.
    #[inline(always)]
    pub(super) fn reserve(&mut self, len: usize) -> Result<()> {
        if len > SHORT_ITEM && self.spare.capacity() < len {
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
            let (hint, at) = (self.hint(fingerprint), self.sink(at));
            self.hints[hint] = at as u32;
            return None;
        }
        self.replace_least(item, fingerprint, count)
    }

    fn replace_least(&mut self, item: &[u8], fingerprint: u32, count: u32) -> Option<&[u8]> {
        let mut buffer = std::mem::take(&mut self.spare);
        buffer.clear();
        buffer.extend_from_slice(item);
        buffer.shrink_to(item.len() + SHORT_ITEM);
        self.item_bytes += item.len();
        (self.fingerprints[0], self.counts[0]) = (fingerprint, count);
        let expelled = self.items[0].replace(buffer);
        self.sink(0);
        self.spare = expelled?;
        self.item_bytes -= self.spare.len();
        Some(&self.spare)
    }

    /// Gives the place where the entry comes to rest.
    #[inline(always)]
    fn sink(&mut self, mut at: usize) -> usize {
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
        at
    }
}

impl PartialEq for Heap {
    fn eq(&self, other: &Self) -> bool {
        self.entries().eq(other.entries())
    }
}
