//! The buffer protocol, by which numpy and `array` lend their values.

#![allow(unsafe_code)]

use std::ffi::CStr;

use pyo3::ffi;
use pyo3::prelude::*;

use super::chunk::{Chunk, Scalar, Values};
use crate::error::{Result, wrong_type};

/// It must stay where it is until it is released.
struct Lent(ffi::Py_buffer);

impl Drop for Lent {
    fn drop(&mut self) {
        // SAFETY: it was filled by `PyObject_GetBuffer`, or is empty.
        Python::attach(|_| unsafe { ffi::PyBuffer_Release(&mut self.0) });
    }
}

/// `None` for an object that has no buffer, or one whose values are better read as objects.
pub(super) fn chunk(object: &Bound<'_, PyAny>) -> Result<Option<Chunk>> {
    let mut lent = Box::new(Lent(ffi::Py_buffer::new()));
    // SAFETY: the object is alive, and the interpreter attached.
    if unsafe { ffi::PyObject_GetBuffer(object.as_ptr(), &mut lent.0, ffi::PyBUF_RECORDS_RO) } != 0
    {
        drop(PyErr::take(object.py()));
        return Ok(None);
    }
    let view = &lent.0;
    if view.ndim != 1 {
        return wrong_type(format!("a column has one dimension, and this has {}", view.ndim));
    }
    let width = view.itemsize as usize;
    // SAFETY: these flags have it fill in the shape, and the format unless that is `B`. A missing
    // stride is that of values which lie side by side.
    let (format, len, stride) = unsafe {
        let format = if view.format.is_null() { c"B" } else { CStr::from_ptr(view.format) };
        (
            format.to_bytes(),
            *view.shape as usize,
            view.strides.as_ref().map_or(view.itemsize, |it| *it),
        )
    };
    let values = match format.strip_prefix(b"<").or(format.strip_prefix(b"=")).unwrap_or(format) {
        [b'b' | b'h' | b'i' | b'l' | b'q'] => Values::Scalars(Scalar::Signed(width)),
        [b'B' | b'H' | b'I' | b'L' | b'Q'] => Values::Scalars(Scalar::Unsigned(width)),
        [b'f' | b'd'] => Values::Scalars(Scalar::Float(width)),
        [b'0'..=b'9', .., b's'] => Values::Fixed { width, is_padded: true },
        [b'0'..=b'9', .., b'w'] => Values::Characters(width / 4),
        _ => return Ok(None),
    };
    Ok(Some(Chunk { len, values, start: view.buf.cast(), stride, validity: None, _owner: lent }))
}
