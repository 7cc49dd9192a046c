//! The fields in which RedisBloom saves a value, whether to a DUMP payload or through a host's API.

use bytemuck::Pod;

use crate::cells::Cells;
use crate::error::require_valid;
use crate::{Error, Result};

/// Where fields go.
pub trait FieldSink {
    /// Signed integers go here too, as two's complement.
    fn unsigned(&mut self, value: u64);
    /// An f64.
    fn double(&mut self, value: f64);
    /// A string of any bytes.
    fn string(&mut self, bytes: &[u8]);
}

/// Where fields come from. Nothing that it gives can be trusted.
pub trait FieldSource {
    /// See [`FieldSink::unsigned`].
    ///
    /// # Errors
    ///
    /// If the next field is missing, or of another type.
    fn unsigned(&mut self) -> Result<u64>;
    /// See [`FieldSink::double`].
    ///
    /// # Errors
    ///
    /// If the next field is missing, or of another type.
    fn double(&mut self) -> Result<f64>;
    /// See [`FieldSink::string`].
    ///
    /// # Errors
    ///
    /// If the next field is missing, or of another type.
    fn string(&mut self) -> Result<&[u8]>;

    /// Hands the next string to `take` in one or more parts, each with the whole length. A source
    /// may free each part afterwards, so that a large array is not in memory twice.
    ///
    /// # Errors
    ///
    /// As [`string`](Self::string), or the first error of `take`.
    fn string_in_parts(&mut self, take: &mut dyn FnMut(&[u8], usize) -> Result<()>) -> Result<()> {
        self.string().and_then(|string| take(string, string.len()))
    }
}

/// The next string, as a little-endian array.
pub(crate) fn cells<T: Pod>(input: &mut dyn FieldSource) -> Result<Cells<T>> {
    let (mut cells, mut filled) = (Cells::zeroed(0)?, 0);
    input.string_in_parts(&mut |part, len| {
        if filled == 0 {
            require_valid(len.is_multiple_of(size_of::<T>()), "an array ends within an element")?;
            cells = Cells::zeroed((len / size_of::<T>()) as u64)?;
        }
        let mut edit = cells.edit();
        bytemuck::cast_slice_mut::<T, u8>(edit.all())[filled..][..part.len()].copy_from_slice(part);
        filled += part.len();
        Ok(())
    })?;
    Ok(cells)
}

/// What loading needs besides the fields.
#[derive(Clone, Copy, Debug)]
pub struct Loading {
    /// The encoding version, at most the type's own.
    pub version: u16,
    /// Cuckoo filters before version 4 take this and the next two from the host's settings.
    pub cuckoo_bucket_size: u8,
    /// See `cuckoo_bucket_size`.
    pub cuckoo_max_iterations: u16,
    /// See `cuckoo_bucket_size`.
    pub cuckoo_expansion: u16,
}

/// A sketch that Redis stores as a module type.
pub trait RedisFields: Sized {
    /// Writes the fields of the newest encoding version.
    fn save_fields(&self, out: &mut dyn FieldSink);
    /// Reads and checks them.
    ///
    /// # Errors
    ///
    /// If they are missing or describe no valid sketch, or if memory is refused.
    fn load_fields(input: &mut dyn FieldSource, loading: &Loading) -> Result<Self>;
}

/// Refuses a field that its parameter's type cannot hold.
pub(crate) fn narrow<T: TryFrom<u64>>(field: u64) -> Result<T> {
    field.try_into().map_err(|_| Error::corrupt("a filter's parameter is out of range"))
}
