//! Probing for the blocked style.
//!
//! The array is a few equal slices of 512-bit blocks. An item picks one block in each slice, and
//! one bit in each of that block's eight words. Slices are independent filters whose rates
//! multiply, so each can stay above the 0.1% where blocking starts to cost: one in a million takes
//! two cache lines, and 9% more memory than the classic style with its twenty.

use super::block::{self, Block, locate};
use super::sieve::Sieve;
use crate::cells::Cells;
use crate::hash::{GOLDEN, RUN, mix};
use crate::vector::{self, Portable, with_simd};

/// An item's hash for one slice. The first takes it as it is, since XXH3 has mixed it enough.
#[inline(always)]
fn for_slice(hash: u64, slice: usize) -> u64 {
    if slice == 0 { hash } else { mix(hash.wrapping_add(GOLDEN.wrapping_mul(slice as u64))) }
}

/// Hands `work` the hashes of a run for one slice.
#[inline(always)]
fn with_hashes_for(slice: usize, hashes: &[u64], work: impl FnOnce(&[u64])) {
    if slice == 0 {
        return work(hashes);
    }
    let own = &mut [0; RUN][..hashes.len()];
    own.iter_mut().zip(hashes).for_each(|(own, hash)| *own = for_slice(*hash, slice));
    work(own);
}

#[derive(Clone, Copy)]
pub(super) struct Blocked {
    pub(super) slices: usize,
    pub(super) slice_blocks: usize,
}

impl Blocked {
    fn slice_bytes(self) -> usize {
        self.slice_blocks * size_of::<Block>()
    }

    /// An item's blocks in the whole array, with their patterns.
    #[inline(always)]
    pub(super) fn patterns(self, hash: u64) -> impl Iterator<Item = (usize, u64)> {
        (0..self.slices).map(move |slice| {
            let (block, pattern) = locate(for_slice(hash, slice), self.slice_blocks);
            (slice * self.slice_blocks + block, pattern)
        })
    }

    /// One slice gets a path without loop or branch: the shorter the calls, the more of their cache
    /// misses the CPU overlaps.
    #[inline(always)]
    pub(super) fn test(self, bytes: &[u8], hash: u64) -> bool {
        if self.slices > 1 {
            return self.test_slices(bytes, hash);
        }
        let (block, pattern) = locate(hash, self.slice_blocks);
        let block = &bytes.as_chunks().0[block];
        with_simd!(briefly | simd | block::holds(simd, block, pattern))
    }

    fn test_slices(self, bytes: &[u8], hash: u64) -> bool {
        with_simd!(
            briefly | simd | {
                for (block, pattern) in self.patterns(hash) {
                    if !block::holds(simd, &bytes.as_chunks().0[block], pattern) {
                        return false;
                    }
                }
                true
            }
        )
    }

    /// Whether the item was absent.
    #[inline(always)]
    pub(super) fn set(self, bytes: &mut Cells<u8>, hash: u64) -> bool {
        if self.slices == 1
            && let Some(bytes) = bytes.edit().unless_frozen()
        {
            let (block, pattern) = locate(hash, self.slice_blocks);
            let block = &mut bytes.as_chunks_mut().0[block];
            return with_simd!(briefly | simd | block::set(simd, block, pattern));
        }
        self.set_slices(bytes, hash)
    }

    fn set_slices(self, bytes: &mut Cells<u8>, hash: u64) -> bool {
        let mut edit = bytes.edit();
        let mut added = false;
        if let Some(bytes) = edit.unless_frozen() {
            return with_simd!(
                briefly | simd | {
                    for (block, pattern) in self.patterns(hash) {
                        added |= block::set(simd, &mut bytes.as_chunks_mut().0[block], pattern);
                    }
                    added
                }
            );
        }
        for (block, pattern) in self.patterns(hash) {
            if !block::holds(Portable, &edit.as_chunks().0[block], pattern) {
                let line = edit.range(block * size_of::<Block>()..(block + 1) * size_of::<Block>());
                block::set(Portable, &mut line.as_chunks_mut().0[0], pattern);
                added = true;
            }
        }
        added
    }

    pub(super) fn bytes_read(self, hash: u64) -> impl Iterator<Item = usize> {
        self.patterns(hash).map(|(block, _)| block * size_of::<Block>())
    }

    /// Each slice sees only the items that passed the ones before.
    pub(super) fn test_run(self, bytes: &[u8], hashes: &[u64], found: &mut [bool]) {
        let blocks = bytes.as_chunks().0;
        if self.slices == 1 {
            return block::test_run(blocks, hashes, found);
        }
        let (mut sieve, mut passed) = (Sieve::new(hashes), [false; RUN]);
        for (slice, blocks) in blocks.chunks_exact(self.slice_blocks).enumerate() {
            with_hashes_for(slice, sieve.keys(), |own| block::test_run(blocks, own, &mut passed));
            sieve.retain(|index| passed[index]);
        }
        sieve.report(found, false, |_| true);
    }

    /// It is faster without flags for which were absent.
    pub(super) fn set_run(
        self,
        bytes: &mut Cells<u8>,
        hashes: &[u64],
        mut added: Option<&mut [bool]>,
    ) {
        if let Some(bytes) = bytes.edit().unless_frozen() {
            added.iter_mut().for_each(|added| added.fill(false));
            let slices = bytes.as_chunks_mut().0.chunks_exact_mut(self.slice_blocks);
            for (slice, blocks) in slices.enumerate() {
                with_hashes_for(slice, hashes, |own| match &mut added {
                    Some(added) => block::set_run(blocks, own, added),
                    None => block::fill_run(blocks, own),
                });
            }
            return;
        }
        for (index, hash) in hashes.iter().enumerate() {
            let was_absent = self.set(bytes, *hash);
            added.iter_mut().for_each(|added| added[index] = was_absent);
        }
    }

    /// The chance that a random item finds all of its bits set.
    pub(super) fn present_rate(self, bytes: &Cells<u8>) -> f64 {
        let starts = (0..self.slices).map(|slice| slice * self.slice_bytes());
        let held = starts.map(|start| bytes.scan(start..start + self.slice_bytes(), patterns_held));
        held.map(|held| held as f64 / (self.slice_blocks as f64 * (1u64 << 48) as f64)).product()
    }
}

/// Of the 64^8 patterns of each block, those that it holds.
fn patterns_held(blocks: &[u8]) -> u128 {
    vector::vectorized(
        #[inline(always)]
        || {
            let mut held = 0;
            for block in blocks.as_chunks::<64>().0 {
                let words = block.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
                held += u128::from(words.map(|word| u64::from(word.count_ones())).product::<u64>());
            }
            held
        },
    )
}
