use std::io::Read;

use bytemuck::Pod;

use super::{ARRAY_CLEAR_BITS, ARRAY_RAW, ARRAY_SET_BITS, rice};
use crate::cells::Cells;
use crate::error::require_sound;
use crate::{Error, Result, budget};

const CUT_OFF: &str = "the sketch is cut off";

/// Takes the fields that a [`Writer`](super::Writer) wrote, from untrusted bytes.
pub(crate) struct Reader<'a> {
    input: &'a mut dyn Read,
    remaining: u64,
}

impl<'a> Reader<'a> {
    /// `input` must be known to hold `len` bytes, since that bounds what is allocated.
    pub(super) fn new(input: &'a mut dyn Read, len: u64) -> Self {
        Self { input, remaining: len }
    }

    pub(super) fn finish(self) -> Result<()> {
        require_sound(self.remaining == 0, "there are bytes after the sketch")
    }

    /// Refuses a count of records that the rest of the input could not hold.
    pub(crate) fn bounded(&self, count: u64, least_bytes_each: u64) -> Result<usize> {
        require_sound(count.saturating_mul(least_bytes_each) <= self.remaining, CUT_OFF)?;
        usize::try_from(count).map_err(|_| Error::out_of_memory(usize::MAX))
    }

    fn fill(&mut self, bytes: &mut [u8]) -> Result<()> {
        self.remaining -= self.bounded(bytes.len() as u64, 1)? as u64;
        self.input.read_exact(bytes).map_err(|error| Error::corrupt(format!("{CUT_OFF}: {error}")))
    }

    pub(super) fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.fill(&mut bytes)?;
        Ok(bytes)
    }

    pub(crate) fn u8(&mut self) -> Result<u8> {
        self.array().map(u8::from_le_bytes)
    }

    pub(crate) fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_le_bytes)
    }

    pub(crate) fn u64(&mut self) -> Result<u64> {
        self.array().map(u64::from_le_bytes)
    }

    pub(crate) fn f64(&mut self) -> Result<f64> {
        self.array().map(f64::from_le_bytes)
    }

    pub(crate) fn bytes(&mut self) -> Result<Vec<u8>> {
        let len = self.u64()?;
        let len = self.bounded(len, 1)?;
        let mut bytes = budget::vec_with_capacity(len)?;
        bytes.resize(len, 0);
        self.fill(&mut bytes)?;
        Ok(bytes)
    }

    /// An array of `len` elements.
    pub(crate) fn cells<T: Pod>(&mut self, len: u64) -> Result<Cells<T>> {
        let packed = match self.u8()? {
            ARRAY_RAW => {
                self.bounded(len, size_of::<T>() as u64)?;
                None
            }
            form @ (ARRAY_SET_BITS | ARRAY_CLEAR_BITS) => Some(rice::Packed {
                inverted: form == ARRAY_CLEAR_BITS,
                count: self.u64()?,
                shift: self.u8()?,
                stream: self.bytes()?,
            }),
            _ => return Err(Error::corrupt("an array has an unknown encoding")),
        };
        let mut cells = Cells::<T>::zeroed(len)?;
        let mut edit = cells.edit();
        let bytes = bytemuck::cast_slice_mut(edit.all());
        match packed {
            Some(packed) => rice::unpack(&packed, bytes)?,
            None => self.fill(bytes)?,
        }
        drop(edit);
        Ok(cells)
    }
}
