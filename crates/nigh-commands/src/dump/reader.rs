use nigh::Result;
use nigh::host::{FieldSource, charge};

use super::{FIELD_DOUBLE, FIELD_STRING, FIELD_UNSIGNED, malformed};

/// LZF's longest back-reference gives 264 bytes for 3.
const LZF_MAX_RATIO: u64 = 88;

/// Reads RDB lengths and strings from untrusted bytes.
pub(super) struct Reader<'a> {
    rest: &'a [u8],
    /// The last string, if it was not stored as it is.
    decoded: Vec<u8>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, decoded: Vec::new() }
    }

    pub(super) fn is_at_end(&self) -> bool {
        self.rest.is_empty()
    }

    pub(super) fn take(&mut self, len: u64) -> Result<&'a [u8]> {
        self.rest.split_off(..usize::try_from(len).unwrap_or(usize::MAX)).ok_or_else(malformed)
    }

    pub(super) fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (array, rest) = self.rest.split_first_chunk().ok_or_else(malformed)?;
        self.rest = rest;
        Ok(*array)
    }

    /// A little-endian signed integer of 1 to 8 bytes.
    pub(super) fn signed(&mut self, len: usize) -> Result<i64> {
        let mut bytes = [0; 8];
        bytes[8 - len..].copy_from_slice(self.take(len as u64)?);
        Ok(i64::from_le_bytes(bytes) >> (64 - 8 * len))
    }

    pub(super) fn length(&mut self) -> Result<u64> {
        match self.array()? {
            [first @ 0..0x40] => Ok(first.into()),
            [first @ 0x40..0x80] => {
                Ok(u16::from_be_bytes([first & 0x3F, self.array::<1>()?[0]]).into())
            }
            [0x80] => Ok(u32::from_be_bytes(self.array()?).into()),
            [0x81] => Ok(u64::from_be_bytes(self.array()?)),
            _ => Err(malformed()),
        }
    }

    pub(super) fn plain_string(&mut self) -> Result<&[u8]> {
        let Some((&form @ 0xC0..=0xC3, rest)) = self.rest.split_first() else {
            let len = self.length()?;
            return self.take(len);
        };
        self.rest = rest;
        self.decoded = match form {
            0xC3 => self.decompress()?,
            _ => self.signed(1 << (form - 0xC0))?.to_string().into_bytes(),
        };
        Ok(&self.decoded)
    }

    fn decompress(&mut self) -> Result<Vec<u8>> {
        let (compressed_len, len) = (self.length()?, self.length()?);
        let compressed = self.take(compressed_len)?;
        if len > compressed_len * LZF_MAX_RATIO {
            return Err(malformed());
        }
        charge(len as usize)?;
        let bytes = lzf::decompress(compressed, len as usize).ok();
        bytes.filter(|bytes| bytes.len() as u64 == len).ok_or_else(malformed)
    }

    pub(super) fn expect_field(&mut self, tag: u64) -> Result<()> {
        if self.length()? == tag { Ok(()) } else { Err(malformed()) }
    }
}

impl FieldSource for Reader<'_> {
    fn unsigned(&mut self) -> Result<u64> {
        self.expect_field(FIELD_UNSIGNED)?;
        self.length()
    }

    fn double(&mut self) -> Result<f64> {
        self.expect_field(FIELD_DOUBLE)?;
        self.array().map(f64::from_le_bytes)
    }

    fn string(&mut self) -> Result<&[u8]> {
        self.expect_field(FIELD_STRING)?;
        self.plain_string()
    }
}
