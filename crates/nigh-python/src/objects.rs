//! One Python object as an item, a number or a count.

use nigh::items::{Decimal, join};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyByteArray, PyBytes, PyFloat, PyInt, PyMemoryView, PyString, PyTuple};

use crate::error::{Result, wrong_type, wrong_value};

pub(crate) const FLOATS: &str = "a float is no item, since its text is not one agreed thing: cast it, \
    as with int(x) or str(x), or a column with .astype('Int64') or .cast(str)";

/// Gives `take` the item's bytes, or gives `None` for a null.
#[inline(always)]
pub(crate) fn with_item<T>(
    object: &Bound<'_, PyAny>,
    take: impl FnOnce(&[u8]) -> T,
) -> Result<Option<T>> {
    let (decimal, unusual);
    let item = if let Ok(text) = object.cast_exact::<PyString>() {
        text.to_str()?.as_bytes()
    } else if let Ok(bytes) = object.cast_exact::<PyBytes>() {
        bytes.as_bytes()
    } else if let Some(Ok(number)) = object.cast_exact::<PyInt>().ok().map(|it| it.extract::<i64>())
    {
        decimal = Decimal::from(number);
        decimal.as_ref()
    } else {
        unusual = unusual_item(object, true)?;
        let Some(item) = &unusual else { return Ok(None) };
        item
    };
    Ok(Some(take(item)))
}

#[cold]
fn unusual_item(object: &Bound<'_, PyAny>, takes_tuple: bool) -> Result<Option<Vec<u8>>> {
    if is_null(object) {
        return Ok(None);
    }
    if let Ok(text) = object.cast::<PyString>() {
        return Ok(Some(text.to_str()?.into()));
    }
    if object.is_instance_of::<PyBytes>()
        || object.is_instance_of::<PyByteArray>()
        || object.is_instance_of::<PyMemoryView>()
    {
        return Ok(Some(PyByteArray::from(object)?.to_vec()));
    }
    if let Some(cells) =
        object.cast::<PyTuple>().ok().filter(|cells| takes_tuple && !cells.is_empty())
    {
        let cells = cells
            .iter()
            .map(|cell| unusual_item(&cell, false))
            .collect::<Result<Option<Vec<_>>>>()?;
        let mut item = Vec::new();
        return Ok(cells.map(|cells| join(&cells, &mut item)).map(|()| item));
    }
    let name = object.get_type().name()?;
    if object.is_instance_of::<PyFloat>() || name.to_str()?.starts_with("float") {
        return wrong_type(FLOATS);
    }
    // A subclass of int, such as an enum, may print as something else.
    match object.call_method0("__index__").ok().filter(|_| !object.is_instance_of::<PyBool>()) {
        Some(integer) => Ok(Some(integer.str()?.to_str()?.into())),
        None => wrong_type(format!(
            "an item is a str, bytes, an int or a tuple of those, and not {name}: cast it, as with str(x)"
        )),
    }
}

/// `None`, or one of pandas' two.
fn is_null(object: &Bound<'_, PyAny>) -> bool {
    object.is_none()
        || object.get_type().name().is_ok_and(|name| name == "NAType" || name == "NaTType")
}

#[inline]
pub(crate) fn number(object: &Bound<'_, PyAny>) -> Result<Option<f64>> {
    match object.extract::<f64>() {
        Ok(number) => Ok(Some(number)),
        Err(_) if is_null(object) => Ok(None),
        Err(_) if object.is_instance_of::<PyInt>() => {
            wrong_value("the number is too large for a float")
        }
        Err(error) => Err(error.into()),
    }
}

#[inline]
pub(crate) fn whole(object: &Bound<'_, PyAny>) -> Result<Option<u64>> {
    match object.extract::<u64>() {
        Ok(number) => Ok(Some(number)),
        Err(_) if object.is_instance_of::<PyInt>() => not_whole(object),
        Err(_) => number(object)?.map(exactly).transpose(),
    }
}

/// A float that is a whole number, as pandas makes of integers beside a null.
pub(crate) fn exactly(number: f64) -> Result<u64> {
    let is_whole =
        number.fract() == 0.0 && (0.0..(1u64 << f64::MANTISSA_DIGITS) as f64).contains(&number);
    if is_whole { Ok(number as u64) } else { not_whole(number) }
}

pub(crate) fn not_whole<T>(number: impl std::fmt::Display) -> Result<T> {
    wrong_value(format!("{number} is not a whole number from 0 to 2^64 - 1"))
}
