use std::collections::VecDeque;
use std::io::{self, BufReader, Read};

use bytemuck::Pod;

use super::rice::{self, Coding, Indexed};
use super::{ARRAY_CLEAR_BITS, ARRAY_RAW, ARRAY_SET_BITS};
use crate::cells::{self, Cells};
use crate::error::require_valid;
use crate::{Error, ErrorDetail, ErrorKind, Result, budget};

/// Unless the caller sets a budget, a file's arrays may take this much memory, or the next figure
/// times its length. A filter with a two-thousandth of its capacity in it is within that.
pub(crate) const FREE_EXPANSION: u64 = 256 << 20;
const MOST_EXPANSION_RATIO: u64 = 256;
/// An allocation of this size is made on the word of a stream's header.
const TRUSTED_BYTES: u64 = 64 << 10;

/// Takes the fields that a [`Writer`](super::Writer) wrote, from untrusted bytes.
pub(crate) struct Reader<'a> {
    input: Input<'a>,
    len: u64,
    remaining: u64,
    /// The memory of the arrays so far, and apart from that, of those that a view has deferred.
    expanded: u64,
    deferred: u64,
}

enum Input<'a> {
    Bytes(&'a [u8]),
    /// Its length is only a claim, so some is read ahead before much memory is allocated for it.
    Stream {
        ahead: VecDeque<u8>,
        rest: &'a mut dyn Read,
    },
    /// Large arrays stay where they are. The bytes outlive the sketch, as `SketchView` sees to.
    Viewed(&'static [u8]),
}

impl Read for Input<'_> {
    #[inline]
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Bytes(bytes) => bytes.read(buffer),
            Self::Viewed(bytes) => bytes.read(buffer),
            Self::Stream { ahead, rest } if ahead.is_empty() => rest.read(buffer),
            Self::Stream { ahead, .. } => ahead.read(buffer),
        }
    }
}

impl<'a> Reader<'a> {
    pub(crate) fn of_bytes(bytes: &'a [u8]) -> Self {
        Self::new(Input::Bytes(bytes), bytes.len() as u64)
    }

    pub(super) fn of_stream(rest: &'a mut dyn Read, len: u64) -> Self {
        Self::new(Input::Stream { ahead: VecDeque::new(), rest }, len)
    }

    pub(crate) fn viewing(bytes: &'static [u8]) -> Self {
        Self::new(Input::Viewed(bytes), bytes.len() as u64)
    }

    fn new(input: Input<'a>, len: u64) -> Self {
        Self { input, len, remaining: len, expanded: 0, deferred: 0 }
    }

    /// The size of the arrays that are left to be expanded on demand.
    pub(crate) fn deferred_bytes(&self) -> u64 {
        self.deferred
    }

    pub(crate) fn finish(&self) -> Result<()> {
        require_valid(self.remaining == 0, "there are bytes after the sketch")
    }

    /// Refuses a count of records that the rest of the input does not hold.
    pub(crate) fn bounded(&mut self, count: u64, least_bytes_each: u64) -> Result<usize> {
        self.require_present(count.saturating_mul(least_bytes_each))?;
        usize::try_from(count).map_err(|_| Error::out_of_memory(usize::MAX))
    }

    fn require_present(&mut self, bytes: u64) -> Result<()> {
        if bytes > self.remaining {
            return Err(Error::cut_off());
        }
        if let Input::Stream { ahead, rest } = &mut self.input
            && bytes > TRUSTED_BYTES.max(ahead.len() as u64)
        {
            let lacking = bytes - ahead.len() as u64;
            if io::copy(&mut rest.take(lacking), ahead).map_err(Error::of_reading)? < lacking {
                return Err(Error::cut_off());
            }
        }
        Ok(())
    }

    /// Counts `bytes` as read.
    fn consume(&mut self, bytes: u64) -> Result<()> {
        self.remaining = self.remaining.checked_sub(bytes).ok_or_else(Error::cut_off)?;
        Ok(())
    }

    fn fill(&mut self, bytes: &mut [u8]) -> Result<()> {
        self.consume(bytes.len() as u64)?;
        self.input.read_exact(bytes).map_err(Error::of_reading)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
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

    /// An array of `len` elements, in memory.
    pub(crate) fn cells<T: Pod>(&mut self, len: u64) -> Result<Cells<T>> {
        let (coding, stored_bytes) = self.array_header::<T>(len)?;
        self.expand(len, coding, stored_bytes)
    }

    /// As [`cells`](Self::cells), for an array that a view may leave in its file. Until the sketch
    /// is queried, it may be read only by [`Cells::scan`], and not at all if `T` is wider than a byte.
    pub(crate) fn large_cells<T: Pod>(&mut self, len: u64) -> Result<Cells<T>> {
        let (coding, stored_bytes) = self.array_header::<T>(len)?;
        let bytes = len.saturating_mul(size_of::<T>() as u64);
        let is_large = bytes >= cells::LARGE as u64;
        let Input::Viewed(rest) = &mut self.input else {
            return self.expand(len, coding, stored_bytes);
        };
        if !is_large {
            return self.expand(len, coding, stored_bytes);
        }
        let stored = rest.split_off(..stored_bytes as usize).ok_or_else(Error::cut_off)?;
        self.consume(stored_bytes)?;
        match coding {
            None if size_of::<T>() == 1 => Ok(Cells::borrowed(bytemuck::cast_slice(stored))),
            None => Cells::deferred(len, Box::new(stored)),
            Some(coding) => {
                self.deferred = self.deferred.saturating_add(bytes);
                Cells::deferred(len, Box::new(Indexed::new(coding, stored, bytes)?))
            }
        }
    }

    /// How an array is compressed, if at all, and how many of the remaining bytes it has.
    fn array_header<T>(&mut self, len: u64) -> Result<(Option<Coding>, u64)> {
        let (coding, stored_bytes) = match self.u8()? {
            ARRAY_RAW => (None, len.saturating_mul(size_of::<T>() as u64)),
            form @ (ARRAY_SET_BITS | ARRAY_CLEAR_BITS) => {
                (Some(Coding::new(form == ARRAY_CLEAR_BITS, self.u64()?, self.u8()?)?), self.u64()?)
            }
            _ => return Err(Error::corrupt("an array has an unknown encoding")),
        };
        if stored_bytes > self.remaining {
            Err(Error::cut_off())
        } else {
            Ok((coding, stored_bytes))
        }
    }

    fn expand<T: Pod>(
        &mut self,
        len: u64,
        coding: Option<Coding>,
        stored_bytes: u64,
    ) -> Result<Cells<T>> {
        self.admit(len.saturating_mul(size_of::<T>() as u64))?;
        let mut cells = Cells::<T>::zeroed(len)?;
        let mut edit = cells.edit();
        let bytes = bytemuck::cast_slice_mut(edit.all());
        match coding {
            Some(coding) => self.unpack(coding, stored_bytes, bytes)?,
            None => self.fill(bytes)?,
        }
        drop(edit);
        Ok(cells)
    }

    /// Applies the limit on decoding to one more array.
    pub(crate) fn admit(&mut self, bytes: u64) -> Result<()> {
        self.expanded = self.expanded.saturating_add(bytes);
        if self.expanded <= FREE_EXPANSION || budget::is_set() {
            return Ok(());
        }
        let (bytes, limit) = (self.expanded, self.len.saturating_mul(MOST_EXPANSION_RATIO));
        if bytes > limit {
            let limit = limit.max(FREE_EXPANSION);
            let message = format!(
                "the sketch expands to {bytes} bytes or more, and the limit for so small a file is {limit}"
            );
            let detail = ErrorDetail::Expansion { bytes, limit };
            return Err(Error::new(ErrorKind::OutOfMemory, message).with(detail));
        }
        self.require_present(
            (bytes / MOST_EXPANSION_RATIO).saturating_sub(self.len - self.remaining),
        )
    }

    fn unpack(&mut self, coding: Coding, stored_bytes: u64, bytes: &mut [u8]) -> Result<()> {
        self.consume(stored_bytes)?;
        if let Input::Bytes(rest) = &mut self.input {
            let stream = rest.split_off(..stored_bytes as usize).ok_or_else(Error::cut_off)?;
            return rice::unpack(coding, stream.iter().copied(), bytes);
        }
        let mut stream = BufReader::new(self.input.by_ref().take(stored_bytes)).bytes();
        let mut failure = None;
        let mut next = || stream.next()?.map_err(|error| failure = Some(error)).ok();
        let unpacked = rice::unpack(coding, std::iter::from_fn(&mut next), bytes);
        while unpacked.is_ok() && next().is_some() {}
        failure.map_or(unpacked, |error| Err(Error::of_reading(error)))
    }
}
