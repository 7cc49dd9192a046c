//! A batch's answers as an Arrow array.

#![allow(unsafe_code)]

use std::ffi::CStr;

use pyo3::ffi;
use pyo3::prelude::*;

use super::arrow::{Array, Schema};

const NULLABLE: i64 = 2;

/// What an exported array points to. Words keep its buffers aligned.
struct Held {
    pointers: [*const u8; 2],
    _buffers: [Vec<u64>; 2],
}

fn bits(flags: &[u8]) -> Vec<u64> {
    flags
        .chunks(64)
        .map(|flags| flags.iter().rfold(0, |word, flag| word << 1 | u64::from(*flag != 0)))
        .collect()
}

unsafe extern "C" fn release_schema(schema: *mut Schema) {
    // SAFETY: the consumer passes the struct, whose strings are static.
    unsafe { (*schema).release = None }
}

unsafe extern "C" fn release_array(array: *mut Array) {
    // SAFETY: the consumer passes the struct once, and its private data is ours.
    unsafe {
        drop(Box::from_raw((*array).private.cast::<Held>()));
        (*array).release = None;
    }
}

fn capsule<'py, T>(py: Python<'py>, value: T, name: &'static CStr) -> PyResult<Bound<'py, PyAny>> {
    unsafe extern "C" fn destroy<T>(capsule: *mut ffi::PyObject) {
        // SAFETY: it is a capsule that was made below.
        drop(unsafe {
            Box::from_raw(
                ffi::PyCapsule_GetPointer(capsule, ffi::PyCapsule_GetName(capsule)).cast::<T>(),
            )
        });
    }
    let value = Box::into_raw(Box::new(value)).cast();
    // SAFETY: the capsule owns the value from now on, and the name outlives it.
    unsafe {
        Bound::from_owned_ptr_or_err(
            py,
            ffi::PyCapsule_New(value, name.as_ptr(), Some(destroy::<T>)),
        )
    }
}

/// `format` is that of the `struct` module: `?`, `Q` or `d`. `present` has a byte for each value.
#[pyfunction]
pub(crate) fn export_arrow<'py>(
    py: Python<'py>,
    format: &str,
    values: &[u8],
    present: Option<&[u8]>,
) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyAny>)> {
    let words = || values.as_chunks().0.iter().map(|word| u64::from_ne_bytes(*word)).collect();
    let (format, len, values) = match format {
        "?" => (c"b", values.len(), bits(values)),
        "Q" => (c"L", values.len() / 8, words()),
        _ => (c"g", values.len() / 8, words()),
    };
    let (mut schema, mut array) = (Schema::released(), Array::released());
    (schema.format, schema.name, schema.flags) = (format.as_ptr(), c"".as_ptr(), NULLABLE);
    schema.release = Some(release_schema);
    let present = present.filter(|flags| flags.len() == len);
    let buffers = [present.map(bits).unwrap_or_default(), values];
    let validity = present.map_or(std::ptr::null(), |_| buffers[0].as_ptr().cast());
    let held = Box::leak(Box::new(Held {
        pointers: [validity, buffers[1].as_ptr().cast()],
        _buffers: buffers,
    }));
    (array.len, array.buffer_count, array.buffers) = (len as i64, 2, held.pointers.as_ptr());
    array.null_count =
        present.map_or(0, |flags| flags.iter().filter(|flag| **flag == 0).count() as i64);
    array.private = std::ptr::from_mut(held).cast();
    array.release = Some(release_array);
    Ok((capsule(py, schema, Schema::CAPSULE)?, capsule(py, array, Array::CAPSULE)?))
}
