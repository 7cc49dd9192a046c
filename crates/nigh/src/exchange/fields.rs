use super::{Family, ValueType};
use crate::{Error, ErrorDetail, ErrorKind, Result};

/// The unread part of an image. Numbers are little-endian.
pub(crate) struct Fields<'a> {
    family: Family,
    rest: &'a [u8],
}

impl<'a> Fields<'a> {
    pub(crate) fn new(family: Family, image: &'a [u8]) -> Self {
        Self { family, rest: image }
    }

    pub(crate) fn remaining(&self) -> u64 {
        self.rest.len() as u64
    }

    pub(crate) fn take(&mut self, bytes: u64) -> Result<&'a [u8]> {
        let taken = usize::try_from(bytes).ok().and_then(|bytes| self.rest.split_off(..bytes));
        taken.ok_or_else(|| self.fault("is cut off"))
    }

    pub(crate) fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.take(N as u64).map(|bytes| std::array::from_fn(|at| bytes[at]))
    }

    pub(crate) fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_le_bytes)
    }

    pub(crate) fn u64(&mut self) -> Result<u64> {
        self.array().map(u64::from_le_bytes)
    }

    /// A value as a t-digest holds it.
    pub(crate) fn number(&mut self, of: ValueType) -> Result<f64> {
        match of {
            ValueType::Float => self.array().map(|it| f32::from_le_bytes(it).into()),
            ValueType::Double => self.array().map(f64::from_le_bytes),
            ValueType::Int => self.array().map(|it| i32::from_le_bytes(it).into()),
            ValueType::Long => self.array().map(|it| i64::from_le_bytes(it) as f64),
            ValueType::String => Err(Error::invalid("a t-digest takes numbers, and no strings")),
        }
    }

    /// Refuses an image unless just so many bytes remain.
    pub(crate) fn require_remaining(&self, bytes: u64) -> Result<()> {
        if self.remaining() == bytes { Ok(()) } else { Err(self.wrong_length()) }
    }

    pub(crate) fn require(&self, holds: bool) -> Result<()> {
        if holds { Ok(()) } else { Err(self.damaged()) }
    }

    pub(crate) fn require_version(&self, version: u8, newest: u8) -> Result<()> {
        if version <= newest {
            return Ok(());
        }
        let family = self.family;
        let message =
            format!("the {family} has serial version {version}, which nigh does not read");
        Err(Error::new(ErrorKind::UnsupportedVersion, message).with(ErrorDetail::Version(version)))
    }

    pub(crate) fn wrong_length(&self) -> Error {
        self.fault("is cut off, or has bytes after it")
    }

    pub(crate) fn damaged(&self) -> Error {
        self.fault("is damaged")
    }

    pub(crate) fn fault(&self, complaint: &str) -> Error {
        Error::corrupt(format!("the {} {complaint}", self.family))
    }
}
