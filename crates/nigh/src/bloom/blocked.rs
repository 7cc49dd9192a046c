//! Probing for the blocked style.
//!
//! The array is a few equal slices of 512-bit blocks. An item picks one block in each slice, and
//! one bit in each of that block's eight words. Slices are independent filters whose rates
//! multiply, so each can run near the 1% at which blocking costs least: one in a million takes
//! three cache lines and 5% more memory than the classic style's twenty lines.

use super::group::{GROUP, Sieve};
use super::lanes::{Block, Lanes, Portable, with_lanes};
use crate::cells::Cells;
use crate::cpu;
use crate::hash::{GOLDEN, mix, mulhi};

/// How many items a block is fetched ahead of its use.
const AHEAD: usize = 32;

#[derive(Clone, Copy)]
pub(super) struct Blocked {
    pub(super) slices: usize,
    pub(super) slice_blocks: usize,
}

/// XXH3 has mixed the hash enough for the first slice.
#[inline(always)]
fn slice_hash(hash: u64, slice: usize) -> u64 {
    if slice == 0 { hash } else { mix(hash.wrapping_add(GOLDEN.wrapping_mul(slice as u64))) }
}

/// The block, and the pattern in it. The block fixes the hash's high bits, and the product fills
/// them from the low ones again.
#[inline(always)]
fn locate(hash: u64, blocks: usize) -> (usize, u64) {
    (mulhi(hash, blocks as u64) as usize, hash.wrapping_mul(GOLDEN))
}

/// Whether the pattern was absent.
#[inline(always)]
fn test_and_set(lanes: impl Lanes, block: &mut Block, pattern: u64) -> bool {
    let present = lanes.test(block, pattern);
    lanes.set(block, pattern);
    !present
}

/// Visits each item's block in order, having asked for it [`AHEAD`] items before.
#[inline(always)]
fn pipeline<B: AsRef<[Block]>, T>(
    mut blocks: B,
    items: &[T],
    hash_of: impl Fn(&T) -> u64,
    mut visit: impl FnMut(&mut B, usize, u64),
) {
    let mut ring = [(0, 0); AHEAD];
    let (head, rest) = items.split_at(items.len().min(AHEAD));
    for (slot, item) in ring.iter_mut().zip(head) {
        *slot = locate(hash_of(item), blocks.as_ref().len());
        cpu::prefetch(blocks.as_ref(), slot.0);
    }
    for (turn, item) in rest.iter().enumerate() {
        let next = locate(hash_of(item), blocks.as_ref().len());
        cpu::prefetch(blocks.as_ref(), next.0);
        let (block, pattern) = std::mem::replace(&mut ring[turn % AHEAD], next);
        visit(&mut blocks, block, pattern);
    }
    for turn in rest.len()..items.len() {
        let (block, pattern) = ring[turn % AHEAD];
        visit(&mut blocks, block, pattern);
    }
}

/// Tests items in one slice. Hashing in the same loop overlaps it with the waits for memory.
#[inline]
pub(super) fn test_slice<T>(
    slice: &[u8],
    items: &[T],
    hash_of: impl Fn(&T) -> u64,
    mut each: impl FnMut(bool),
) {
    with_lanes!(|lanes| pipeline(
        slice.as_chunks().0,
        items,
        hash_of,
        #[inline(always)]
        move |blocks, block, pattern| each(lanes.test(&blocks[block], pattern))
    ));
}

/// Sets items in one slice, and tells `each` which were absent from it.
#[inline]
pub(super) fn set_slice<T>(
    slice: &mut [u8],
    items: &[T],
    hash_of: impl Fn(&T) -> u64,
    mut each: impl FnMut(bool),
) {
    with_lanes!(|lanes| pipeline(
        slice.as_chunks_mut().0,
        items,
        hash_of,
        #[inline(always)]
        move |blocks, block, pattern| each(test_and_set(lanes, &mut blocks[block], pattern))
    ));
}

impl Blocked {
    fn slice_bytes(self) -> usize {
        self.slice_blocks * size_of::<Block>()
    }

    /// An item's blocks in the whole array, with their patterns.
    #[inline(always)]
    pub(super) fn patterns(self, hash: u64) -> impl Iterator<Item = (usize, u64)> {
        (0..self.slices).map(move |slice| {
            let (block, pattern) = locate(slice_hash(hash, slice), self.slice_blocks);
            (slice * self.slice_blocks + block, pattern)
        })
    }

    #[inline]
    pub(super) fn test(self, bytes: &[u8], hash: u64) -> bool {
        with_lanes!(|lanes| {
            for (block, pattern) in self.patterns(hash) {
                if !lanes.test(&bytes.as_chunks().0[block], pattern) {
                    return false;
                }
            }
            true
        })
    }

    /// Whether the item was absent.
    #[inline]
    pub(super) fn set(self, bytes: &mut Cells<u8>, hash: u64) -> bool {
        let mut edit = bytes.edit();
        let mut added = false;
        if let Some(bytes) = edit.unless_frozen() {
            return with_lanes!(|lanes| {
                for (block, pattern) in self.patterns(hash) {
                    added |= test_and_set(lanes, &mut bytes.as_chunks_mut().0[block], pattern);
                }
                added
            });
        }
        for (block, pattern) in self.patterns(hash) {
            if !Portable.test(&edit.as_chunks().0[block], pattern) {
                let line = edit.range(block * size_of::<Block>()..(block + 1) * size_of::<Block>());
                Portable.set(&mut line.as_chunks_mut().0[0], pattern);
                added = true;
            }
        }
        added
    }

    /// Each slice sees only the items that passed the ones before.
    pub(super) fn test_group(self, bytes: &[u8], hashes: &[u64], found: &mut [bool]) {
        let test = |slice: usize, hashes: &[u64], found: &mut [bool]| {
            let bytes = &bytes[slice * self.slice_bytes()..][..self.slice_bytes()];
            let mut found = found.iter_mut();
            let record = move |answer| found.next().into_iter().for_each(|flag| *flag = answer);
            test_slice(bytes, hashes, move |hash| slice_hash(*hash, slice), record);
        };
        if self.slices == 1 {
            return test(0, hashes, found);
        }
        let (mut sieve, mut passed) = (Sieve::new(hashes), [false; GROUP]);
        for slice in 0..self.slices {
            test(slice, sieve.keys(), &mut passed);
            sieve.retain(|index| passed[index]);
        }
        sieve.report(found, false, |_| true);
    }

    pub(super) fn set_group(self, bytes: &mut Cells<u8>, hashes: &[u64], added: &mut [bool]) {
        if let Some(bytes) = bytes.edit().unless_frozen() {
            added.fill(false);
            for (slice, bytes) in bytes.chunks_exact_mut(self.slice_bytes()).enumerate() {
                let mut added = added.iter_mut();
                let record =
                    move |answer| added.next().into_iter().for_each(|flag| *flag |= answer);
                set_slice(bytes, hashes, move |hash| slice_hash(*hash, slice), record);
            }
            return;
        }
        hashes.iter().zip(added).for_each(|(hash, added)| *added = self.set(bytes, *hash));
    }

    /// The chance that a random item finds all of its bits set.
    pub(super) fn present_rate(self, bytes: &[u8]) -> f64 {
        cpu::vectorized(
            #[inline(always)]
            || {
                let mut rate = 1.0;
                for slice in bytes.chunks_exact(self.slice_bytes()) {
                    // Of the 64^8 patterns of each block, those that it holds.
                    let mut held = 0u128;
                    for block in slice.as_chunks::<64>().0 {
                        let words =
                            block.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
                        held += u128::from(
                            words.map(|word| u64::from(word.count_ones())).product::<u64>(),
                        );
                    }
                    rate *= held as f64 / (self.slice_blocks as f64 * (1u64 << 48) as f64);
                }
                rate
            },
        )
    }
}
