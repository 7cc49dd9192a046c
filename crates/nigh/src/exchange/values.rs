use std::fmt;
use std::str::FromStr;

use crate::{Error, Result};

/// The type of what a KLL or frequent-items sketch of DataSketches was given. Its image does not say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ValueType {
    /// Floats of four bytes.
    Float,
    /// Floats of eight bytes.
    Double,
    /// Signed integers of four bytes.
    Int,
    /// Signed integers of eight bytes.
    Long,
    /// UTF-8 text, after its length in four bytes.
    String,
}

impl ValueType {
    /// Every type.
    pub const ALL: &'static [Self] =
        &[Self::Float, Self::Double, Self::Int, Self::Long, Self::String];

    /// `float`, `double`, `int`, `long` or `string`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Float => "float",
            Self::Double => "double",
            Self::Int => "int",
            Self::Long => "long",
            Self::String => "string",
        }
    }

    /// The bytes of each value, unless they vary.
    pub(crate) fn width(self) -> Option<u64> {
        match self {
            Self::Float | Self::Int => Some(4),
            Self::Double | Self::Long => Some(8),
            Self::String => None,
        }
    }
}

impl fmt::Display for ValueType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// From its [`name`](ValueType::name), in any letter case.
impl FromStr for ValueType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.iter().copied().find(|it| it.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
            let names = Vec::from_iter(Self::ALL.iter().map(|it| it.name())).join(", ");
            Error::invalid(format!("there is no type of values {name:?}: choose from {names}"))
        })
    }
}
