//! The part of a summary that each kind works out for itself.

use std::fmt;

pub(crate) struct State {
    pub(crate) items: Option<u64>,
    pub(crate) fill: Option<f64>,
    pub(crate) error: Option<f64>,
    pub(crate) parameters: Vec<(&'static str, Parameter)>,
}

/// The value of one of [`Summary::parameters`](crate::Summary::parameters).
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Parameter {
    /// A count, size or seed.
    Integer(u64),
    /// A rate or a measurement.
    Real(f64),
    /// One of a few choices.
    Word(&'static str),
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(value) => value.fmt(f),
            Self::Real(value) => value.fmt(f),
            Self::Word(word) => word.fmt(f),
        }
    }
}
