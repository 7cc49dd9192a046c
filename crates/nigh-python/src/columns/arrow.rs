//! The capsules of Arrow's C data and stream interfaces. The producer vouches for the layout.

#![allow(unsafe_code)]

use std::ffi::CStr;
use std::sync::Arc;

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type};
use arrow_array::ffi_stream::{ArrayStreamReader, FFI_ArrowArrayStream};
use arrow_array::{Array, make_array};
use arrow_schema::extension::EXTENSION_TYPE_NAME_KEY;
use arrow_schema::{Field, FieldRef};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use super::{Piece, raw};
use crate::error::{Result, wrong_type, wrong_value};

const SCHEMA: &CStr = c"arrow_schema";
const ARRAY: &CStr = c"arrow_array";

/// Moves a struct out of its capsule, which then has nothing to release.
///
/// # Safety
///
/// A capsule of this name must hold a `T`.
unsafe fn take<T>(capsule: &Bound<'_, PyAny>, name: &CStr, released: T) -> Result<T> {
    let held = capsule.cast::<PyCapsule>().map_err(PyErr::from)?.pointer_checked(Some(name))?;
    // SAFETY: the caller vouches for the type.
    Ok(unsafe { held.cast().replace(released) })
}

fn field_of(schema: &FFI_ArrowSchema) -> Result<FieldRef> {
    /// arrow-rs keeps only the storage type of a dictionary's values.
    fn extension_of_values(schema: &FFI_ArrowSchema) -> Option<String> {
        let own =
            schema.dictionary().and_then(|it| it.metadata().ok()?.remove(EXTENSION_TYPE_NAME_KEY));
        own.or_else(|| schema.children().chain(schema.dictionary()).find_map(extension_of_values))
    }
    if schema.release().is_none() {
        return wrong_value("the Arrow data has been read already");
    }
    let unknown =
        |error| wrong_type(format!("the column's type is unknown to nigh: cast it ({error})"));
    let field = Field::try_from(schema).or_else(unknown)?;
    Ok(Arc::new(match extension_of_values(schema) {
        Some(name) => field.with_metadata([(EXTENSION_TYPE_NAME_KEY.to_owned(), name)]),
        None => field,
    }))
}

pub(super) fn array(object: &Bound<'_, PyAny>) -> Result<Piece> {
    let capsules = object.call_method0("__arrow_c_array__")?;
    // SAFETY: the protocol gives these names to these structs.
    let (schema, array) = unsafe {
        let schema = take(&capsules.get_item(0)?, SCHEMA, FFI_ArrowSchema::empty())?;
        (schema, take(&capsules.get_item(1)?, ARRAY, FFI_ArrowArray::empty())?)
    };
    let field = field_of(&schema)?;
    if array.is_released() {
        return wrong_value("the Arrow data has been read already");
    }
    // SAFETY: the array is not released, and has the type of its schema.
    let data = unsafe { from_ffi_and_data_type(array, field.data_type().clone()) }?;
    Ok((field, make_array(data)))
}

pub(super) fn stream(object: &Bound<'_, PyAny>) -> Result<(FieldRef, ArrayStreamReader)> {
    let (capsule, mut schema) =
        (object.call_method0("__arrow_c_stream__")?, FFI_ArrowSchema::empty());
    // SAFETY: the protocol gives this name to this struct.
    let mut stream =
        unsafe { take(&capsule, c"arrow_array_stream", FFI_ArrowArrayStream::empty()) }?;
    let get_schema = stream.get_schema().filter(|_| stream.release().is_some());
    // SAFETY: the stream is not released.
    let status = get_schema.map(|get| unsafe { get(&mut stream, &mut schema) });
    // Otherwise the reader finds the failure again, and has the producer's words for it.
    let field = (status == Some(0)).then(|| field_of(&schema)).transpose()?;
    let arrays = ArrayStreamReader::try_new(stream)?;
    field.map_or_else(|| wrong_value("the Arrow stream has no schema"), |field| Ok((field, arrays)))
}

/// The capsules of an array, given as a piece of `_columns.Raw` is.
#[pyfunction]
pub(crate) fn export_arrow<'py>(
    piece: &Bound<'py, PyAny>,
) -> Result<(Bound<'py, PyCapsule>, Bound<'py, PyCapsule>)> {
    let (field, array) = raw::piece(piece)?;
    capsules(piece.py(), &field, &array)
}

pub(crate) fn capsules<'py>(
    py: Python<'py>,
    field: &Field,
    array: &dyn Array,
) -> Result<(Bound<'py, PyCapsule>, Bound<'py, PyCapsule>)> {
    Ok((
        PyCapsule::new_with_value(py, FFI_ArrowSchema::try_from(field)?, SCHEMA)?,
        PyCapsule::new_with_value(py, FFI_ArrowArray::new(&array.to_data()), ARRAY)?,
    ))
}
