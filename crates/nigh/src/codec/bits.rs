//! Streams of bits, least significant first within each byte.

use std::iter::Copied;
use std::slice;

use crate::{Error, Result};

#[derive(Default)]
pub(crate) struct BitWriter {
    bytes: Vec<u8>,
    pending: u64,
    pending_len: u32,
}

impl BitWriter {
    /// Appends the low `len` bits of `value`, at most 32. The higher bits must be clear.
    #[inline]
    pub(crate) fn put(&mut self, value: u64, len: u32) {
        self.pending |= value << self.pending_len;
        self.pending_len += len;
        if self.pending_len >= 32 {
            self.bytes.extend_from_slice(&(self.pending as u32).to_le_bytes());
            self.pending >>= 32;
            self.pending_len -= 32;
        }
    }

    /// Appends `count` clear bits and a set one.
    #[inline]
    pub(crate) fn put_unary(&mut self, count: u64) {
        (0..count / 32).for_each(|_| self.put(0, 32));
        self.put(1 << (count % 32), (count % 32) as u32 + 1);
    }

    /// Hands `sink` the whole bytes so far, and forgets them.
    pub(crate) fn drain(&mut self, sink: impl FnOnce(&[u8])) {
        sink(&self.bytes);
        self.bytes.clear();
    }

    pub(crate) fn finish(mut self) -> Vec<u8> {
        let rest = self.pending_len.div_ceil(8) as usize;
        self.bytes.extend_from_slice(&self.pending.to_le_bytes()[..rest]);
        self.bytes
    }
}

#[derive(Clone)]
pub(crate) struct BitReader<I> {
    bytes: I,
    pending: u64,
    pending_len: u32,
}

impl<'a> BitReader<Copied<slice::Iter<'a, u8>>> {
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        Self::over(bytes.iter().copied())
    }
}

impl<I: Iterator<Item = u8>> BitReader<I> {
    pub(crate) fn over(bytes: I) -> Self {
        Self { bytes, pending: 0, pending_len: 0 }
    }

    /// Takes `len` bits, at most 32.
    #[inline]
    pub(crate) fn take(&mut self, len: u32) -> Result<u64> {
        while self.pending_len < len {
            self.refill()?;
        }
        let value = self.pending & ((1 << len) - 1);
        self.pending >>= len;
        self.pending_len -= len;
        Ok(value)
    }

    /// Counts the clear bits before the next set one, and takes them all.
    #[inline]
    pub(crate) fn take_unary(&mut self) -> Result<u64> {
        let mut count = 0;
        while self.pending == 0 {
            count += u64::from(std::mem::take(&mut self.pending_len));
            self.refill()?;
        }
        let zeros = self.pending.trailing_zeros();
        self.pending >>= zeros + 1;
        self.pending_len -= zeros + 1;
        Ok(count + u64::from(zeros))
    }

    #[inline]
    fn refill(&mut self) -> Result<()> {
        let byte = self.bytes.next().ok_or_else(|| Error::corrupt("a bit stream is cut off"))?;
        self.pending |= u64::from(byte) << self.pending_len;
        self.pending_len += 8;
        Ok(())
    }
}
