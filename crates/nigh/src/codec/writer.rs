use bytemuck::Pod;

use super::image::{Image, Piece};
use super::{ARRAY_CLEAR_BITS, ARRAY_RAW, ARRAY_SET_BITS, rice};
use crate::cells::Cells;

/// The fields that a Rice-coded array has beyond its stream: count, shift and stream length.
const PACKED_OVERHEAD: usize = 8 + 1 + 8;

/// Collects a sketch's fields, little-endian.
pub(crate) struct Writer {
    /// Everything before `bytes`. Stays empty while compressing.
    pieces: Vec<Piece>,
    bytes: Vec<u8>,
    compress: bool,
}

impl Writer {
    /// For files, where size counts.
    pub(super) fn compressing(header: &[u8]) -> Self {
        Self { pieces: Vec::new(), bytes: header.to_vec(), compress: true }
    }

    /// For images, where time counts: large arrays are frozen, not copied.
    pub(super) fn freezing(header: &[u8]) -> Self {
        Self { compress: false, ..Self::compressing(header) }
    }

    /// Whether to spend time on making the result small.
    pub(crate) fn compresses(&self) -> bool {
        self.compress
    }

    pub(crate) fn u8(&mut self, value: u8) {
        self.bytes.push(value);
    }

    pub(crate) fn u32(&mut self, value: u32) {
        self.bytes.extend_from_slice(&value.to_le_bytes());
    }

    pub(crate) fn u64(&mut self, value: u64) {
        self.bytes.extend_from_slice(&value.to_le_bytes());
    }

    pub(crate) fn f64(&mut self, value: f64) {
        self.u64(value.to_bits());
    }

    /// A u64 length, then the bytes.
    pub(crate) fn bytes(&mut self, bytes: &[u8]) {
        self.u64(bytes.len() as u64);
        self.bytes.extend_from_slice(bytes);
    }

    /// An array, without its length, which the reader must know from earlier fields.
    pub(crate) fn cells<T: Pod>(&mut self, cells: &Cells<T>) {
        let raw = cells.as_bytes();
        if self.compress
            && let Some(packed) = rice::pack(raw)
            && packed.stream.len() + PACKED_OVERHEAD < raw.len()
        {
            self.u8(if packed.inverted { ARRAY_CLEAR_BITS } else { ARRAY_SET_BITS });
            self.u64(packed.count);
            self.u8(packed.shift);
            return self.bytes(&packed.stream);
        }
        self.u8(ARRAY_RAW);
        match if self.compress { None } else { cells.freeze() } {
            Some(frozen) => {
                let before = std::mem::take(&mut self.bytes);
                self.pieces.extend([Piece::Bytes(before), Piece::Frozen(frozen)]);
            }
            None => self.bytes.extend_from_slice(raw),
        }
    }

    pub(super) fn into_bytes(self) -> Vec<u8> {
        debug_assert!(self.pieces.is_empty());
        self.bytes
    }

    pub(super) fn into_image(mut self) -> Image {
        self.pieces.push(Piece::Bytes(self.bytes));
        Image::new(self.pieces)
    }
}
