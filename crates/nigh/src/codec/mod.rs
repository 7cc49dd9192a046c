//! Sketches as bytes. `docs/sketch-files.md` describes the results.

pub(crate) mod bits;
pub(crate) mod chunks;
pub(crate) mod fields;
pub(crate) mod file;
pub(crate) mod image;
mod reader;
mod rice;
mod writer;

pub(crate) use self::reader::{FREE_EXPANSION, Reader};
pub(crate) use self::writer::Writer;
use crate::state::State;
use crate::{Error, ErrorKind, Result};

/// How an array is stored: as it is, or as the gaps between its set bits, or its clear bits.
const ARRAY_RAW: u8 = 0;
const ARRAY_SET_BITS: u8 = 1;
const ARRAY_CLEAR_BITS: u8 = 2;

/// What a type supplies to be stored and summarized.
pub(crate) trait Body: Sized {
    /// Writes everything that later behaviour depends on, so that a copy continues identically.
    fn write_body(&self, out: &mut Writer<'_>);
    /// Must refuse whatever would make a later call panic, hang or allocate without bound.
    fn read_body(input: &mut Reader<'_>) -> Result<Self>;
    /// Hosts call this around every write, so it must not walk the contents.
    fn heap_bytes(&self) -> usize;
    fn state(&self) -> State;

    /// Whether it has fields that its kind first lacked. They follow the others, and the file's tag
    /// says so. A sketch that needs none thus keeps a file that every release reads.
    fn is_extended(&self) -> bool {
        false
    }

    fn write_extension(&self, _out: &mut Writer<'_>) {}

    fn read_extension(&mut self, _input: &mut Reader<'_>) -> Result<()> {
        let message = "the sketch has fields that this release does not know";
        Err(Error::new(ErrorKind::UnsupportedVersion, message))
    }

    /// Refuses a body that only an extension would make valid.
    fn check_unextended(&self) -> Result<()> {
        Ok(())
    }
}
