//! Finds a counter's position from its item's hash, by linear probing.
//!
//! At most a quarter of the slots are in use, so the first nearly always settles a search. Nothing is
//! removed: the index is rebuilt when counters are dropped.

use crate::{Result, budget};

/// Above every position.
const EMPTY: u32 = u32::MAX;

#[derive(Clone, Default)]
pub(super) struct Index(Vec<u32>);

/// An index that is being written, with its slice at hand for a whole run of inserts.
pub(super) struct Slots<'a>(&'a mut [u32]);

fn slots_for(counters: usize) -> usize {
    counters.saturating_mul(4).checked_next_power_of_two().unwrap_or(usize::MAX)
}

#[inline(always)]
fn slot(slots: &[u32], probe: u64) -> usize {
    probe as usize & slots.len().wrapping_sub(1)
}

impl Index {
    pub(super) fn bytes_for(counters: usize) -> usize {
        slots_for(counters).saturating_mul(size_of::<u32>())
    }

    pub(super) fn for_counters(counters: usize) -> Result<Self> {
        let mut slots = budget::vec_with_capacity(slots_for(counters))?;
        slots.resize(slots_for(counters), EMPTY);
        Ok(Self(slots))
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.0.capacity() * size_of::<u32>()
    }

    pub(super) fn clear(&mut self) {
        self.0.fill(EMPTY);
    }

    #[inline(always)]
    pub(super) fn slots(&mut self) -> Slots<'_> {
        Slots(&mut self.0)
    }

    /// The position at which a search starts. It may be past the last.
    #[inline(always)]
    pub(super) fn first(&self, hash: u64) -> usize {
        self.0.get(slot(&self.0, hash)).map_or(usize::MAX, |position| *position as usize)
    }

    #[inline(always)]
    pub(super) fn find(&self, mut probe: u64, is_it: impl Fn(usize) -> bool) -> Option<usize> {
        loop {
            match *self.0.get(slot(&self.0, probe))? {
                EMPTY => return None,
                position if is_it(position as usize) => return Some(position as usize),
                _ => probe = probe.wrapping_add(1),
            }
        }
    }
}

impl Slots<'_> {
    /// Gives the first position for which `is_it` holds, or else records `next` and gives that.
    /// `is_it(next)` must hold. Then no branch tells the two cases apart, and none is mispredicted.
    #[inline(always)]
    pub(super) fn find_or_add(
        &mut self,
        mut probe: u64,
        next: usize,
        is_it: impl Fn(usize) -> bool,
    ) -> usize {
        loop {
            let slot = &mut self.0[slot(self.0, probe)];
            let position = next.min(*slot as usize);
            if is_it(position) {
                *slot = position as u32;
                return position;
            }
            probe = probe.wrapping_add(1);
        }
    }

    /// Records a position above all others.
    #[inline(always)]
    pub(super) fn add(&mut self, hash: u64, position: usize) {
        self.find_or_add(hash, position, |other| other == position);
    }
}
