//! Probing for the blocked style.
//!
//! The array is a few equal slices of 512-bit blocks. An item picks one block in each slice, and
//! one bit in each of that block's eight words. Slices are independent filters whose rates
//! multiply, so each can stay above the 0.1% where blocking starts to cost: one in a million takes
//! two cache lines, and 9% more memory than the classic style with its twenty.

use super::group::{GROUP, Sieve, recorder};
use super::lanes::{Block, Lanes, Portable, locate, with_lanes};
use super::pipeline::{set_slice, test_slice};
use crate::batch::Source;
use crate::cells::Cells;
use crate::cpu;
use crate::hash::{GOLDEN, mix};

/// Derives an item's hash for one slice. The first takes it as it is, since XXH3 has mixed it enough.
#[derive(Clone, Copy)]
struct ForSlice(usize);

impl Source<u64> for ForSlice {
    #[inline(always)]
    fn one(self, hash: &u64) -> u64 {
        if self.0 == 0 { *hash } else { mix(hash.wrapping_add(GOLDEN.wrapping_mul(self.0 as u64))) }
    }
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
            let (block, pattern) = locate(ForSlice(slice).one(&hash), self.slice_blocks);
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
        with_lanes!(|lanes| lanes.missing(block, pattern) == 0)
    }

    fn test_slices(self, bytes: &[u8], hash: u64) -> bool {
        with_lanes!(|lanes| {
            for (block, pattern) in self.patterns(hash) {
                if lanes.missing(&bytes.as_chunks().0[block], pattern) != 0 {
                    return false;
                }
            }
            true
        })
    }

    /// Whether the item was absent.
    #[inline(always)]
    pub(super) fn set(self, bytes: &mut Cells<u8>, hash: u64) -> bool {
        if self.slices == 1
            && let Some(bytes) = bytes.edit().unless_frozen()
        {
            let (block, pattern) = locate(hash, self.slice_blocks);
            let block = &mut bytes.as_chunks_mut().0[block];
            return with_lanes!(|lanes| lanes.set(block, pattern) != 0);
        }
        self.set_slices(bytes, hash)
    }

    fn set_slices(self, bytes: &mut Cells<u8>, hash: u64) -> bool {
        let mut edit = bytes.edit();
        let mut added = false;
        if let Some(bytes) = edit.unless_frozen() {
            return with_lanes!(|lanes| {
                for (block, pattern) in self.patterns(hash) {
                    added |= lanes.set(&mut bytes.as_chunks_mut().0[block], pattern) != 0;
                }
                added
            });
        }
        for (block, pattern) in self.patterns(hash) {
            if Portable.missing(&edit.as_chunks().0[block], pattern) != 0 {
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
            found.fill(false);
            test_slice(bytes, hashes, ForSlice(slice), recorder(found));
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
                set_slice(bytes, hashes, ForSlice(slice), recorder(added));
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
