//! Keeps the k highest counts marked, at no cost to an insert that does not change which they are.
//!
//! A min-heap holds each marked counter with a count that it once had. Counts only rise, so the root
//! is brought up to date only when an unmarked counter exceeds it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::counter::Counter;
use crate::{Error, Result, budget};

/// A count and a position. Among equal counts the newest counter is the least.
type Standing = Reverse<(u64, Reverse<usize>)>;

#[derive(Clone)]
pub(super) struct Leaders {
    k: usize,
    heap: BinaryHeap<Standing>,
    /// At most the least marked count, and 0 while fewer than k are marked.
    bar: u64,
}

fn standing(counters: &[Counter], position: usize) -> Standing {
    Reverse((counters[position].count(), Reverse(position)))
}

impl Leaders {
    pub(super) const BYTES_EACH: usize = size_of::<Standing>();

    pub(super) fn new(k: usize) -> Self {
        Self { k, heap: BinaryHeap::new(), bar: 0 }
    }

    #[inline(always)]
    pub(super) fn bar(&self) -> u64 {
        self.bar
    }

    pub(super) fn k(&self) -> usize {
        self.k
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.heap.capacity() * Self::BYTES_EACH
    }

    pub(super) fn positions(&self) -> impl ExactSizeIterator<Item = usize> {
        self.heap.iter().map(|&Reverse((_, Reverse(position)))| position)
    }

    /// Makes room for the leaders among `counters` counters.
    pub(super) fn reserve(&mut self, counters: usize) -> Result<()> {
        let additional = counters.min(self.k).saturating_sub(self.heap.len());
        let bytes = additional * Self::BYTES_EACH;
        budget::charge(bytes)?;
        self.heap.try_reserve_exact(additional).map_err(|_| Error::out_of_memory(bytes))
    }

    /// Finds the marked counters again after they have moved.
    pub(super) fn rebuild(&mut self, counters: &[Counter]) {
        let marked = (0..counters.len()).filter(|position| counters[*position].leads());
        self.heap.clear();
        self.heap.extend(marked.map(|position| standing(counters, position)));
    }

    /// Call after the count at `position` rose. Gives the position that it displaced.
    #[inline(always)]
    pub(super) fn raised(&mut self, counters: &mut [Counter], position: usize) -> Option<usize> {
        if counters[position].follows_above(self.bar) {
            self.admit(counters, position)
        } else {
            None
        }
    }

    #[inline(never)]
    fn admit(&mut self, counters: &mut [Counter], position: usize) -> Option<usize> {
        if self.heap.len() < self.k {
            counters[position].set_leads(true);
            self.heap.push(standing(counters, position));
            return None;
        }
        loop {
            let mut root = self.heap.peek_mut()?;
            let Reverse((recorded, Reverse(least))) = *root;
            if recorded != counters[least].count() {
                *root = standing(counters, least);
                continue;
            }
            self.bar = recorded;
            if counters[position].count() <= recorded {
                return None;
            }
            counters[least].set_leads(false);
            counters[position].set_leads(true);
            *root = standing(counters, position);
            return Some(least);
        }
    }
}
