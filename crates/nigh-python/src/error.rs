//! The library's errors as Python's.

use nigh::ErrorKind;
use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::{PyErr, import_exception};

import_exception!(nigh._errors, CorruptError);
import_exception!(nigh._errors, FullError);
import_exception!(nigh._errors, MismatchError);

pub(crate) type Result<T> = std::result::Result<T, Error>;

pub(crate) struct Error(PyErr);

impl From<nigh::Error> for Error {
    fn from(error: nigh::Error) -> Self {
        let text = error.to_string();
        Self(match error.kind() {
            ErrorKind::OutOfMemory => PyMemoryError::new_err(text),
            ErrorKind::Mismatch => MismatchError::new_err(text),
            ErrorKind::Full | ErrorKind::Overflow => FullError::new_err(text),
            ErrorKind::Corrupt | ErrorKind::UnsupportedVersion => CorruptError::new_err(text),
            _ => PyValueError::new_err(text),
        })
    }
}

impl From<PyErr> for Error {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        error.0
    }
}

pub(crate) fn wrong_type<T>(text: impl Into<String>) -> Result<T> {
    Err(Error(pyo3::exceptions::PyTypeError::new_err(text.into())))
}

pub(crate) fn wrong_value<T>(text: impl Into<String>) -> Result<T> {
    Err(Error(PyValueError::new_err(text.into())))
}
