//! A counter for each slot of a table: the further copies that the slot stands for.
//!
//! Those of a bucket are one `u16`, in the order of its slots.

use std::ops::Range;

use crate::Result;
use crate::cells::Cells;
use crate::cuckoo::native::buckets::{Follower, Place};
use crate::cuckoo::native::shape::Shape;

pub(super) const COUNTER_BITS: u32 = 4;
const MAX: u16 = (1 << COUNTER_BITS) - 1;

#[derive(Clone, PartialEq)]
pub(super) struct Counters {
    pub(super) cells: Cells<u8>,
    pub(super) total: u64,
}

fn shift(slot: usize) -> u32 {
    slot as u32 * COUNTER_BITS
}

impl Counters {
    pub(super) fn new(shape: Shape) -> Result<Self> {
        Ok(Self { cells: Cells::zeroed(Self::bytes_for(shape))?, total: 0 })
    }

    pub(super) fn over(cells: Cells<u8>) -> Self {
        let sum = |byte: &u8| u64::from((byte >> COUNTER_BITS) + (byte & MAX as u8));
        Self { total: cells.scan(0..cells.len(), |part| part.iter().map(sum).sum()), cells }
    }

    pub(super) fn bytes_for(shape: Shape) -> u64 {
        shape.buckets() * size_of::<u16>() as u64
    }

    pub(super) fn memory_bytes(&self) -> usize {
        size_of::<Self>() + self.cells.len()
    }

    /// The byte at which those of `bucket` start.
    pub(super) fn start(bucket: u64) -> usize {
        bucket as usize * size_of::<u16>()
    }

    /// Those of each bucket, even while they lie in a view's file.
    pub(super) fn part(&self, buckets: Range<u64>) -> Vec<u16> {
        let bytes = Self::start(buckets.start)..Self::start(buckets.end);
        bytemuck::pod_collect_to_vec(self.cells.part(bytes, &mut Vec::new()))
    }

    fn word(&self, bucket: u64) -> u16 {
        bytemuck::pod_read_unaligned(&self.cells[Self::start(bucket)..Self::start(bucket + 1)])
    }

    fn update(&mut self, bucket: u64, change: impl FnOnce(u16) -> u16) {
        let bytes = change(self.word(bucket)).to_le_bytes();
        self.cells
            .edit()
            .range(Self::start(bucket)..Self::start(bucket + 1))
            .copy_from_slice(&bytes);
    }

    pub(super) fn get(&self, (bucket, slot): Place) -> u16 {
        self.word(bucket) >> shift(slot) & MAX
    }

    /// Adds a copy, unless the counter is at its highest.
    pub(super) fn raise(&mut self, place @ (bucket, slot): Place) -> bool {
        let has_room = self.get(place) < MAX;
        if has_room {
            self.update(bucket, |word| word + (1 << shift(slot)));
            self.total += 1;
        }
        has_room
    }

    /// Takes a copy, if the counter has one.
    pub(super) fn lower(&mut self, place @ (bucket, slot): Place) -> bool {
        let has_copy = self.get(place) > 0;
        if has_copy {
            self.update(bucket, |word| word - (1 << shift(slot)));
            self.total -= 1;
        }
        has_copy
    }

    /// Follows the removal of a slot.
    pub(super) fn close_gap(&mut self, (bucket, slot): Place) {
        let from_slot = u16::MAX << shift(slot);
        self.update(bucket, |word| (word & !from_slot) | (word >> COUNTER_BITS & from_slot));
    }
}

impl Follower for Counters {
    fn pushed(&mut self, bucket: u64, from: Option<Place>) {
        let count = from.map_or(0, |from| self.get(from));
        self.update(bucket, |word| word << COUNTER_BITS | count);
    }

    fn overwritten(&mut self, (bucket, slot): Place, from: Option<Place>) {
        let count = from.map_or(0, |from| self.get(from));
        self.update(bucket, |word| word & !(MAX << shift(slot)) | count << shift(slot));
    }
}
