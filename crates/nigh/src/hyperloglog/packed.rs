//! The dense array. Read as one little-endian bit string, register i is bits 6i to 6i + 5.

use std::ops::Deref;

use super::kernels::{self, Histogram};
use super::lanes::Hasher;
use crate::cells::Edit;
use crate::cpu;

/// How many registers are unpacked at a time, to a byte each.
pub(super) const BLOCK: usize = 2048;
/// How many items are hashed at a time.
const GROUP: usize = 256;

pub(super) const fn byte_len(registers: usize) -> usize {
    registers / 4 * 3
}

/// The register and rank of a hash.
#[inline(always)]
pub(super) fn place(hash: u64, precision: u8) -> (usize, u8) {
    let rest = (hash >> precision) | 1 << (64 - precision);
    (hash as usize & ((1 << precision) - 1), rest.trailing_zeros() as u8 + 1)
}

/// Packed registers that can be written.
pub(super) trait Writable: Deref<Target = [u8]> {
    fn write(&mut self, at: usize, pair: [u8; 2]);
}

impl Writable for &mut [u8] {
    #[inline(always)]
    fn write(&mut self, at: usize, pair: [u8; 2]) {
        self[at..at + 2].copy_from_slice(&pair);
    }
}

impl Writable for Edit<'_, u8> {
    #[inline(always)]
    fn write(&mut self, at: usize, pair: [u8; 2]) {
        self.range(at..at + 2).copy_from_slice(&pair);
    }
}

/// The offset of two bytes that hold a register, their value, and the register's shift in it.
#[inline(always)]
fn locate(packed: &[u8], register: usize) -> (usize, u16, usize) {
    // The last register lies within the last byte, which has none after it.
    let at = (register * 6 / 8).min(packed.len() - 2);
    let pair = packed[at..].first_chunk().expect("there are two bytes");
    (at, u16::from_le_bytes(*pair), register * 6 - at * 8)
}

#[inline(always)]
pub(super) fn would_raise(packed: &[u8], (register, rank): (usize, u8)) -> bool {
    let (_, pair, shift) = locate(packed, register);
    u16::from(rank) > pair >> shift & 63
}

/// Raises a register to `rank`, and tells whether it was lower.
#[inline(always)]
pub(super) fn raise(packed: &mut impl Writable, (register, rank): (usize, u8)) -> bool {
    let rises = would_raise(packed, (register, rank));
    if rises {
        let (at, pair, shift) = locate(packed, register);
        packed.write(at, (pair & !(63 << shift) | u16::from(rank) << shift).to_le_bytes());
    }
    rises
}

/// Offers each item, and tells whether any register rose.
#[inline(always)]
pub(super) fn insert_items<T: AsRef<[u8]>>(
    packed: &mut impl Writable,
    precision: u8,
    items: &[T],
    hasher: Hasher,
) -> bool {
    let (mut changed, mut hashes) = (false, [0; GROUP]);
    for items in items.chunks(GROUP) {
        let hashes = &mut hashes[..items.len()];
        hasher.all(items, T::as_ref, hashes);
        changed |= insert_group(packed, precision, hashes);
    }
    changed
}

pub(super) fn insert_hashes(packed: &mut impl Writable, precision: u8, hashes: &[u64]) -> bool {
    let (mut changed, mut group) = (false, [0; GROUP]);
    for hashes in hashes.chunks(GROUP) {
        group[..hashes.len()].copy_from_slice(hashes);
        changed |= insert_group(packed, precision, &mut group[..hashes.len()]);
    }
    changed
}

/// Which hashes raise a register cannot be predicted, so they are first picked out without a branch.
fn insert_group(packed: &mut impl Writable, precision: u8, hashes: &mut [u64]) -> bool {
    let rising = kernels::keep_rising(packed, precision, hashes);
    cpu::vectorized(
        #[inline(always)]
        || {
            for hash in &hashes[..rising] {
                raise(packed, place(*hash, precision));
            }
        },
    );
    rising > 0
}

/// The registers of a whole array.
#[derive(Clone, Copy)]
pub(super) struct Registers<'a>(pub(super) &'a [u8]);

impl Registers<'_> {
    pub(super) fn len(self) -> usize {
        self.0.len() / 3 * 4
    }

    /// Raises `ranks` to the registers from `start` on. Both must be multiples of 64.
    pub(super) fn max_into(self, start: usize, ranks: &mut [u8]) {
        kernels::max_unpacked(&self.0[byte_len(start)..byte_len(start + ranks.len())], ranks);
    }

    /// As `max_into`, with the registers that the same items give in an array of only `len`. The
    /// bits that no longer pick the register become the first that the rank counts.
    pub(super) fn fold_into(self, len: usize, start: usize, ranks: &mut [u8]) {
        let stripes = self.len() / len;
        if stripes == 1 {
            return self.max_into(start, ranks);
        }
        let stripe_ranks = &mut [0; BLOCK][..ranks.len()];
        for stripe in 0..stripes {
            stripe_ranks.fill(0);
            self.max_into(stripe * len + start, stripe_ranks);
            let zeros = (stripe | stripes).trailing_zeros() as u8;
            for (rank, &old) in ranks.iter_mut().zip(&*stripe_ranks) {
                let folded = zeros + if stripe == 0 { old } else { 1 };
                *rank = (*rank).max(if old == 0 { 0 } else { folded });
            }
        }
    }

    pub(super) fn histogram(self) -> Histogram {
        let mut histogram = [0; 64];
        let ranks = &mut [0; BLOCK][..self.len().min(BLOCK)];
        for start in (0..self.len()).step_by(BLOCK) {
            ranks.fill(0);
            self.max_into(start, ranks);
            kernels::tally(ranks, &mut histogram);
        }
        histogram
    }
}

/// Raises the registers of `packed` to those of `sources`, none of which may be shorter.
pub(super) fn merge<'a>(packed: &mut [u8], sources: impl Iterator<Item = Registers<'a>> + Clone) {
    let len = Registers(packed).len();
    let ranks = &mut [0; BLOCK][..len.min(BLOCK)];
    for (block, packed) in packed.chunks_mut(byte_len(BLOCK)).enumerate() {
        ranks.fill(0);
        kernels::max_unpacked(packed, ranks);
        sources.clone().for_each(|source| source.fold_into(len, block * BLOCK, ranks));
        kernels::pack(ranks, packed);
    }
}
