//! The dense array. Read as one little-endian bit string, register i is bits 6i to 6i + 5.

use std::ops::Deref;

use super::kernels::{self, Histogram};
use crate::cells::Edit;

/// How many registers are unpacked at a time, to a byte each.
pub(super) const BLOCK: usize = 2048;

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

/// Raises a register to `rank`, and tells whether it was lower.
#[inline(always)]
pub(super) fn raise(packed: &mut impl Writable, (register, rank): (usize, u8)) -> bool {
    // The last register lies within the last byte, which has none after it.
    let at = (register * 6 / 8).min(packed.len() - 2);
    let shift = register * 6 - at * 8;
    let pair = u16::from_le_bytes([packed[at], packed[at + 1]]);
    let old = pair >> shift & 63;
    let rises = u16::from(rank) > old;
    if rises {
        packed.write(at, (pair ^ (old ^ u16::from(rank)) << shift).to_le_bytes());
    }
    rises
}

/// Offers the hash of each item, and tells whether any register rose.
#[inline(always)]
pub(super) fn insert_many<T>(
    packed: &mut impl Writable,
    precision: u8,
    items: &[T],
    hash: impl Fn(&T) -> u64,
) -> bool {
    crate::cpu::vectorized(
        #[inline(always)]
        || {
            let mut changed = false;
            for item in items {
                changed |= raise(packed, place(hash(item), precision));
            }
            changed
        },
    )
}

/// Writes `ranks`, a multiple of eight that are each below 64.
pub(super) fn pack(ranks: &[u8], packed: &mut [u8]) {
    for (ranks, packed) in ranks.as_chunks::<8>().0.iter().zip(packed.as_chunks_mut::<6>().0) {
        let x = u64::from_le_bytes(*ranks);
        let x = (x & 0x003F_003F_003F_003F) | (x & 0x3F00_3F00_3F00_3F00) >> 2;
        let x = (x & 0x0000_0FFF_0000_0FFF) | (x & 0x0FFF_0000_0FFF_0000) >> 4;
        let x = (x & 0x00FF_FFFF) | (x >> 32) << 24;
        packed.copy_from_slice(&x.to_le_bytes()[..6]);
    }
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

    /// Raises the registers of `packed`, which must be no longer, to these.
    pub(super) fn merge_into(self, packed: &mut [u8]) {
        let len = Registers(packed).len();
        let ranks = &mut [0; BLOCK][..len.min(BLOCK)];
        for (block, packed) in packed.chunks_mut(byte_len(BLOCK)).enumerate() {
            ranks.fill(0);
            kernels::max_unpacked(packed, ranks);
            self.fold_into(len, block * BLOCK, ranks);
            pack(ranks, packed);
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
