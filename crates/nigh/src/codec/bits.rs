//! Streams of bits, least significant first within each byte.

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

/// Reads bits that are in memory, a word at a time, and so with no branch that cannot be predicted.
pub(crate) struct BitReader<'a> {
    bytes: &'a [u8],
    taken: usize,
}

impl<'a> BitReader<'a> {
    /// The bits that [`peek`](Self::peek) always has.
    const PEEKED: usize = 56;

    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, taken: 0 }
    }

    /// The next bits, with clear ones after the end.
    #[inline(always)]
    fn peek(&self) -> u64 {
        let rest = &self.bytes[self.taken / 8..];
        let last = || rest.iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte));
        rest.first_chunk().map_or_else(last, |word| u64::from_le_bytes(*word)) >> (self.taken % 8)
    }

    #[inline(always)]
    fn skip(&mut self, len: usize) -> Result<()> {
        if self.taken + len > 8 * self.bytes.len() {
            return Err(cut_off());
        }
        self.taken += len;
        Ok(())
    }

    /// Takes `len` bits, at most 32.
    #[inline(always)]
    pub(crate) fn take(&mut self, len: u32) -> Result<u64> {
        let value = self.peek() & ((1 << len) - 1);
        self.skip(len as usize).map(|()| value)
    }

    /// Counts the clear bits before the next set one, and takes them all.
    #[inline(always)]
    pub(crate) fn take_unary(&mut self) -> Result<u64> {
        let start = self.taken;
        while self.peek() == 0 {
            self.skip(Self::PEEKED)?;
        }
        self.taken += self.peek().trailing_zeros() as usize + 1;
        Ok((self.taken - start - 1) as u64)
    }
}

#[cold]
fn cut_off() -> Error {
    Error::corrupt("a bit stream is cut off")
}

/// As [`BitReader`], for bytes that come one by one.
#[derive(Clone)]
pub(crate) struct BitStream<I> {
    bytes: I,
    pending: u64,
    pending_len: u32,
}

impl<I: Iterator<Item = u8>> BitStream<I> {
    pub(crate) fn new(bytes: I) -> Self {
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
        let byte = self.bytes.next().ok_or_else(cut_off)?;
        self.pending |= u64::from(byte) << self.pending_len;
        self.pending_len += 8;
        Ok(())
    }
}
