//! Arrow's C data and stream interfaces, and their capsules. The producer vouches for the layout.
//!
//! A few flat types are all that is needed, which spares each installation from building Arrow.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::{mem, slice};

use pyo3::ffi;
use pyo3::prelude::*;

use super::chunk::{Chunk, Scalar, Values};
use crate::error::{Result, wrong_type, wrong_value};

#[repr(C)]
pub(super) struct Schema {
    pub(super) format: *const c_char,
    pub(super) name: *const c_char,
    metadata: *const c_char,
    pub(super) flags: i64,
    child_count: i64,
    children: *mut *mut Self,
    dictionary: *mut Self,
    pub(super) release: Option<unsafe extern "C" fn(*mut Self)>,
    private: *mut c_void,
}

#[repr(C)]
pub(super) struct Array {
    pub(super) len: i64,
    pub(super) null_count: i64,
    offset: i64,
    pub(super) buffer_count: i64,
    child_count: i64,
    pub(super) buffers: *const *const u8,
    children: *mut *mut Self,
    dictionary: *mut Self,
    pub(super) release: Option<unsafe extern "C" fn(*mut Self)>,
    pub(super) private: *mut c_void,
}

#[repr(C)]
struct RawStream {
    get_schema: Option<unsafe extern "C" fn(*mut Self, *mut Schema) -> c_int>,
    get_next: Option<unsafe extern "C" fn(*mut Self, *mut Array) -> c_int>,
    get_last_error: Option<unsafe extern "C" fn(*mut Self) -> *const c_char>,
    release: Option<unsafe extern "C" fn(*mut Self)>,
    private: *mut c_void,
}

macro_rules! released_on_drop {
    ($($type:ident $name:literal,)+) => {$(
        impl $type {
            pub(super) const CAPSULE: &CStr = $name;

            pub(super) fn released() -> Self {
                // SAFETY: it has only numbers, pointers and optional functions.
                unsafe { mem::zeroed() }
            }

            /// Moves it out of its capsule, which then has nothing to release.
            fn take(capsule: &Bound<'_, PyAny>) -> Result<Self> {
                // SAFETY: the call checks the object's type, and a capsule of this name holds this struct.
                let held = unsafe { ffi::PyCapsule_GetPointer(capsule.as_ptr(), Self::CAPSULE.as_ptr()).cast::<Self>().as_mut() };
                let taken = mem::replace(held.ok_or_else(|| PyErr::fetch(capsule.py()))?, Self::released());
                if taken.release.is_some() { Ok(taken) } else { wrong_value("the Arrow data has been read already") }
            }
        }

        impl Drop for $type {
            fn drop(&mut self) {
                if let Some(release) = self.release {
                    // SAFETY: it is the producer's own callback, and marks the struct as released.
                    unsafe { release(self) }
                }
            }
        }
    )+};
}

released_on_drop! {
    Schema c"arrow_schema",
    Array c"arrow_array",
    RawStream c"arrow_array_stream",
}

pub(super) fn array(object: &Bound<'_, PyAny>) -> Result<Chunk> {
    let capsules = object.call_method0("__arrow_c_array__")?;
    owning(&Schema::take(&capsules.get_item(0)?)?, Array::take(&capsules.get_item(1)?)?)
}

pub(super) struct Stream {
    raw: RawStream,
    schema: Schema,
}

impl Stream {
    pub(super) fn of(object: &Bound<'_, PyAny>) -> Result<Self> {
        let raw = RawStream::take(&object.call_method0("__arrow_c_stream__")?)?;
        let mut stream = Self { raw, schema: Schema::released() };
        // SAFETY: the stream is not released.
        let status =
            stream.raw.get_schema.map(|get| unsafe { get(&mut stream.raw, &mut stream.schema) });
        stream.require(status).map(|()| stream)
    }

    pub(super) fn next(&mut self) -> Result<Option<Chunk>> {
        let mut array = Array::released();
        // SAFETY: the stream is not released.
        let status = self.raw.get_next.map(|get| unsafe { get(&mut self.raw, &mut array) });
        self.require(status)?;
        array.release.is_some().then(|| owning(&self.schema, array)).transpose()
    }

    fn require(&mut self, status: Option<c_int>) -> Result<()> {
        if status == Some(0) {
            return Ok(());
        }
        // SAFETY: the last call has failed, and this gives null or a C string.
        let cause = unsafe {
            let text = self
                .raw
                .get_last_error
                .map(|get| get(&mut self.raw))
                .filter(|text| !text.is_null());
            text.map(|text| CStr::from_ptr(text).to_string_lossy().into_owned())
        };
        wrong_value(format!("the Arrow stream has failed: {}", cause.unwrap_or_default()))
    }
}

fn owning(schema: &Schema, array: Array) -> Result<Chunk> {
    view(schema, &array).map(|chunk| Chunk { _owner: Box::new(array), ..chunk })
}

/// A chunk that is valid for as long as `array` is not released.
fn view(schema: &Schema, array: &Array) -> Result<Chunk> {
    // SAFETY: these are the fields of structs that are not released.
    let (format, buffers, dictionary) = unsafe {
        let buffers = match array.buffer_count {
            ..=0 => &[],
            count => slice::from_raw_parts(array.buffers, count as usize),
        };
        (
            CStr::from_ptr(schema.format).to_string_lossy(),
            buffers,
            schema.dictionary.as_ref().zip(array.dictionary.as_ref()),
        )
    };
    let buffer = |place: usize| buffers.get(place).copied().unwrap_or_default();
    let integer =
        |letters: &str| letters.find(&*format).filter(|_| format.len() == 1).map(|at| 1 << at);
    let scalar = (integer("csil").map(|bytes| (Scalar::Signed(bytes), bytes)))
        .or(integer("CSIL").map(|bytes| (Scalar::Unsigned(bytes), bytes)));
    let (values, stride) = match (scalar, dictionary, format.split(':').next().unwrap_or_default())
    {
        (Some((scalar, bytes)), Some((schema, array)), _) => {
            (Values::Coded(scalar, Box::new(view(schema, array)?)), bytes)
        }
        (Some((scalar, bytes)), None, _) => (Values::Scalars(scalar), bytes),
        (.., "f") => (Values::Scalars(Scalar::Float(4)), 4),
        (.., "g") => (Values::Scalars(Scalar::Float(8)), 8),
        (.., "u" | "z") => (Values::Offsets(4, buffer(2)), 4),
        (.., "U" | "Z") => (Values::Offsets(8, buffer(2)), 8),
        (.., "vu" | "vz") => (Values::Views(buffers.iter().skip(2).copied().collect()), 16),
        (.., "w") => match format[2..].parse().unwrap_or(0) {
            16 => (Values::Uuids, 16),
            width => (Values::Fixed { width, is_padded: false }, width),
        },
        (.., "n") => (Values::Nulls, 0),
        (.., "tdD") => (Values::Times(4, (86_400_000, 1)), 4),
        (.., "tss") => (Values::Times(8, (1000, 1)), 8),
        (.., "tsm" | "tdm") => (Values::Times(8, (1, 1)), 8),
        (.., "tsu") => (Values::Times(8, (1, 1000)), 8),
        (.., "tsn") => (Values::Times(8, (1, 1_000_000)), 8),
        (.., "+s") => return wrong_type("this is a table or a struct: pick one of its columns"),
        _ => {
            return wrong_type(format!(
                "a column of the Arrow format {format:?} has no items or numbers: cast it"
            ));
        }
    };
    let (len, offset) = (array.len as usize, array.offset as usize);
    let start = Some(buffer(1)).filter(|start| !start.is_null()).unwrap_or(std::ptr::dangling());
    let validity =
        Some((buffer(0), offset)).filter(|(bits, _)| !bits.is_null() && array.null_count != 0);
    Ok(Chunk {
        len,
        values,
        start: start.wrapping_add(offset * stride),
        stride: stride as isize,
        validity,
        _owner: Box::new(()),
    })
}
