//! The library's errors as Python's.

use nigh::{ErrorDetail, ErrorKind, TimeFault};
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
        let advice = match error.detail() {
            Some(ErrorDetail::Time { fault: TimeFault::TooLate, .. }) => {
                ", or pass allow_late=True to have such rows only looked up"
            }
            Some(ErrorDetail::Time { .. }) => ", or pass max_gap",
            Some(ErrorDetail::UnknownValueType) => ", to nigh.from_datasketches",
            _ => "",
        };
        let text = format!("{error}{advice}");
        Self::from(match error.kind() {
            ErrorKind::OutOfMemory => PyMemoryError::new_err(text),
            ErrorKind::Mismatch => MismatchError::new_err(text),
            ErrorKind::Full | ErrorKind::Overflow => FullError::new_err(text),
            ErrorKind::Corrupt | ErrorKind::UnsupportedVersion => CorruptError::new_err(text),
            _ => PyValueError::new_err(text),
        })
    }
}

impl From<nigh_arrow::Error> for Error {
    #[cold]
    fn from(error: nigh_arrow::Error) -> Self {
        use nigh_arrow::ErrorKind::{NeedsUnit, NeedsZone, Type, Value};
        Self::from(match error.kind() {
            Type => PyTypeError::new_err(error.to_string()),
            Value => PyValueError::new_err(error.to_string()),
            NeedsUnit => PyTypeError::new_err(format!("{error}: pass unit, such as unit='s'")),
            NeedsZone => {
                PyTypeError::new_err(format!("{error}: pass timezone, such as timezone='UTC'"))
            }
        })
    }
}

impl From<arrow_schema::ArrowError> for Error {
    #[cold]
    fn from(error: arrow_schema::ArrowError) -> Self {
        PyValueError::new_err(format!("the Arrow data cannot be read: {error}")).into()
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
