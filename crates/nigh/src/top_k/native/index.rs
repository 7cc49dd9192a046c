//! Finds a counter's position from its item's hash.
//!
//! Each group has eight slots, filled from the first, and a word of their one-byte tags. A full
//! group spills into the next. Nothing is removed: the index is rebuilt when counters are dropped.

use crate::hash::mulhi;
use crate::{Result, budget};

/// Counters for each group of eight slots, at most. About one group in a hundred then fills.
const LOAD: usize = 3;
const ONES: u64 = u64::from_le_bytes([1; 8]);
/// Set in the tag of every slot in use.
const USED: u64 = ONES << 7;

#[derive(Clone, Default)]
pub(super) struct Index(Vec<Group>);

#[derive(Clone, Copy, Default)]
struct Group {
    tags: u64,
    positions: [u32; 8],
}

#[inline(always)]
fn tag(hash: u64) -> u64 {
    (hash >> 24 & 0x7F) | 0x80
}

impl Index {
    pub(super) fn bytes_for(counters: usize) -> usize {
        counters.div_ceil(LOAD).saturating_mul(size_of::<Group>())
    }

    pub(super) fn for_counters(counters: usize) -> Result<Self> {
        let mut groups = budget::vec_with_capacity(counters.div_ceil(LOAD))?;
        groups.resize(counters.div_ceil(LOAD), Group::default());
        Ok(Self(groups))
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.0.capacity() * size_of::<Group>()
    }

    pub(super) fn clear(&mut self) {
        self.0.iter_mut().for_each(|group| group.tags = 0);
    }

    #[inline(always)]
    fn home(&self, hash: u64) -> usize {
        mulhi(hash, self.0.len() as u64) as usize
    }

    #[inline(always)]
    fn after(&self, group: usize) -> usize {
        if group + 1 == self.0.len() { 0 } else { group + 1 }
    }

    #[inline(always)]
    pub(super) fn find(&self, hash: u64, is_it: impl Fn(usize) -> bool) -> Option<usize> {
        let mut at = self.home(hash);
        loop {
            let group = self.0.get(at)?;
            // Marks each zero byte, and at times the one above it, which `is_it` then refuses.
            let differences = group.tags ^ (tag(hash) * ONES);
            let mut matches = differences.wrapping_sub(ONES) & !differences & USED;
            while matches != 0 {
                let position = group.positions[matches.trailing_zeros() as usize / 8] as usize;
                if is_it(position) {
                    return Some(position);
                }
                matches &= matches - 1;
            }
            if group.tags >> 63 == 0 {
                return None;
            }
            at = self.after(at);
        }
    }

    /// There must be no more counters than the index was made for.
    #[inline(always)]
    pub(super) fn add(&mut self, hash: u64, position: usize) {
        let mut at = self.home(hash);
        loop {
            let group = &mut self.0[at];
            let free = !group.tags & USED;
            if free != 0 {
                let slot = free.trailing_zeros() as usize / 8;
                group.tags |= tag(hash) << (8 * slot);
                group.positions[slot] = position as u32;
                return;
            }
            at = self.after(at);
        }
    }
}
