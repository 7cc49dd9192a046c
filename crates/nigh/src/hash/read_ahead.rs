//! Fetches the items of the next run while this one is hashed. The CPU's own prefetcher stops at
//! each page, and loses track while a run is read in the order of its classes.

use super::{Group, RUN};
use crate::vector::{LANES, prefetch_later};

const LINE: usize = 64;
/// Runs that start further apart than this are not laid end to end, or their items are long enough
/// for the CPU to follow.
const MOST_DISTANCE: usize = RUN * 4 * LINE;

/// Where to fetch from, a share for each group that is hashed.
#[derive(Clone, Copy)]
pub struct ReadAhead {
    /// From an item's bytes to about those of the same place in the next run.
    distance: usize,
    /// The batch's own elements, two runs on.
    elements: *const u8,
}

impl ReadAhead {
    /// For the first run of `items`.
    #[inline(always)]
    pub(super) fn new<T>(items: &[T], bytes: impl Fn(&T) -> &[u8]) -> Self {
        let start = |index: usize| items.get(index).map_or(0, |item| bytes(item).as_ptr().addr());
        let distance = start(RUN).wrapping_sub(start(0));
        Self {
            distance: if distance <= MOST_DISTANCE { distance } else { 0 },
            elements: items.get(2 * RUN..).unwrap_or(items).as_ptr().cast(),
        }
    }

    /// `len` is about the most that an item of the group has, and best a constant.
    #[inline(always)]
    pub(super) fn step(&mut self, group: &Group<'_>, len: usize) {
        for item in group.iter().step_by((LINE / len.max(1)).clamp(1, LANES)) {
            for line in 0..len.div_ceil(LINE) {
                prefetch_later(item.as_ptr().wrapping_add(self.distance + line * LINE));
            }
        }
        for _ in 0..size_of::<Group<'_>>() / LINE {
            prefetch_later(self.elements);
            self.elements = self.elements.wrapping_add(LINE);
        }
    }
}
