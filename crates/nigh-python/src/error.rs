//! The library's errors as Python's.

use nigh::ErrorKind;
use pyo3::exceptions::{PyMemoryError, PyTypeError, PyValueError};
use pyo3::{PyErr, import_exception};

import_exception!(nigh._errors, CorruptError);
import_exception!(nigh._errors, FullError);
import_exception!(nigh._errors, MismatchError);

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Boxed, since copying a result as large as a `PyErr` stalls a call for one item.
pub(crate) struct Error(Box<PyErr>);

impl From<nigh::Error> for Error {
    #[cold]
    fn from(error: nigh::Error) -> Self {
        let text = error.to_string();
        Self::from(match error.kind() {
            ErrorKind::OutOfMemory => PyMemoryError::new_err(text),
            ErrorKind::Mismatch => MismatchError::new_err(text),
            ErrorKind::Full | ErrorKind::Overflow => FullError::new_err(text),
            ErrorKind::Corrupt | ErrorKind::UnsupportedVersion => CorruptError::new_err(text),
            _ => PyValueError::new_err(text),
        })
    }
}

impl From<PyErr> for Error {
    #[cold]
    fn from(error: PyErr) -> Self {
        Self(Box::new(error))
    }
}

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        *error.0
    }
}

pub(crate) fn wrong_type<T>(text: impl Into<String>) -> Result<T> {
    Err(PyTypeError::new_err(text.into()).into())
}

pub(crate) fn wrong_value<T>(text: impl Into<String>) -> Result<T> {
    Err(PyValueError::new_err(text.into()).into())
}
