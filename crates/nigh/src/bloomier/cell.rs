//! What a cell holds: a fingerprint, and above it a value.

use crate::bit_field::{BitField, padded_bytes};
use crate::vector::Lanes64;

pub(super) const MAX_FINGERPRINT_BITS: u32 = 32;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct CellFormat {
    pub(super) fingerprint_bits: u32,
    pub(super) value_bits: u32,
}

impl CellFormat {
    #[inline(always)]
    pub(super) fn bits(self) -> u32 {
        self.fingerprint_bits + self.value_bits
    }

    /// Whether a `u64` holds a cell at any offset within a byte.
    #[inline(always)]
    pub(super) fn is_narrow(self) -> bool {
        self.bits() + 7 <= u64::BITS
    }

    pub(super) fn table_bytes(self, cells: u64) -> u64 {
        padded_bytes(self.offset(cells))
    }

    /// The bit at which `cell` starts.
    #[inline(always)]
    pub(super) fn offset(self, cell: u64) -> u64 {
        cell * u64::from(self.bits())
    }

    /// The XOR of three cells and the item's fingerprint. For a stored item that leaves its value,
    /// above a fingerprint of zero.
    #[inline(always)]
    pub(super) fn residue<W: BitField>(self, windows: [W; 3], scrambled: u64) -> W {
        let fingerprint = fingerprint_of(scrambled) & u64::ones(self.fingerprint_bits);
        (windows[0] ^ windows[1] ^ windows[2] ^ fingerprint.into()) & W::ones(self.bits())
    }

    /// Whether the fingerprint matched, and the value that goes with it.
    #[inline(always)]
    pub(super) fn split<W: BitField>(self, residue: W) -> (bool, u64) {
        let matches = residue.low_u64() & u64::ones(self.fingerprint_bits) == 0;
        (matches, (residue >> self.fingerprint_bits).low_u64())
    }
}

#[inline(always)]
pub(super) fn windows<W: BitField>(table: &[u8], offsets: [u64; 3]) -> [W; 3] {
    [W::load(table, offsets[0]), W::load(table, offsets[1]), W::load(table, offsets[2])]
}

/// A cell keeps as many of its low bits as it has room for.
#[inline(always)]
pub(super) fn fingerprint_of<L: Lanes64>(scrambled: L) -> L {
    scrambled.xor_shifted64(32)
}
