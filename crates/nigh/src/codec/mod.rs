//! Sketches as bytes. `docs/sketch-files.md` describes the results.

pub(crate) mod bits;
pub(crate) mod chunks;
pub(crate) mod fields;
pub(crate) mod file;
pub(crate) mod image;
mod reader;
mod rice;
mod writer;

pub(crate) use self::reader::Reader;
pub(crate) use self::writer::Writer;

/// How an array is stored: as it is, or as the gaps between its set bits, or its clear bits.
const ARRAY_RAW: u8 = 0;
const ARRAY_SET_BITS: u8 = 1;
const ARRAY_CLEAR_BITS: u8 = 2;
