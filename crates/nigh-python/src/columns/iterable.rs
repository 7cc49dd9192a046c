//! Copies the values of Python objects into a chunk.

#![allow(unsafe_code)]

use std::ops::Range;

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};

use super::Role;
use super::chunk::Chunk;
use crate::error::Result;
use crate::objects;

const USUAL_ITEM_BYTES: usize = 40;

pub(super) fn of_iterator<'py>(
    objects: impl Iterator<Item = PyResult<Bound<'py, PyAny>>>,
    role: Role,
) -> Result<Chunk> {
    let mut copies = Copies::new(role, objects.size_hint().0);
    for object in objects {
        copies.push(&object?)?;
    }
    Ok(copies.into_chunk())
}

/// Counting references takes a quarter of the time of a list of strings, so those are only borrowed.
pub(super) fn of_list(list: &Bound<'_, PyList>, rows: Range<usize>) -> Result<Chunk> {
    let rows = rows.start..rows.end.min(list.len());
    let mut copies = Copies::new(Role::Items, rows.len());
    for row in rows {
        // SAFETY: the call checks the row. The list keeps the object until Python code runs, and
        // under the interpreter's lock none does while a plain string is read.
        let object = unsafe {
            Borrowed::from_ptr_or_err(list.py(), ffi::PyList_GetItem(list.as_ptr(), row as _))
        }?;
        match object.cast_exact::<PyString>() {
            Ok(text) => copies.push_item(text.to_str()?.as_bytes()),
            Err(_) => copies.push(&object.to_owned())?,
        }
    }
    Ok(copies.into_chunk())
}

struct Copies {
    role: Role,
    /// The values, or for items their offsets in `bytes`, from a first one of 0.
    words: Vec<u64>,
    bytes: Vec<u8>,
    nulls: Vec<usize>,
}

impl Copies {
    fn new(role: Role, rows: usize) -> Self {
        let (mut words, mut bytes) = (Vec::with_capacity(rows + 1), Vec::new());
        if role == Role::Items {
            words.push(0);
            bytes.reserve(rows * USUAL_ITEM_BYTES);
        }
        Self { role, words, bytes, nulls: Vec::new() }
    }

    fn len(&self) -> usize {
        self.words.len() - usize::from(self.role == Role::Items)
    }

    #[inline(always)]
    fn push_item(&mut self, item: &[u8]) {
        self.bytes.extend_from_slice(item);
        self.words.push(self.bytes.len() as u64);
    }

    #[inline(always)]
    fn push(&mut self, object: &Bound<'_, PyAny>) -> Result<()> {
        let pushed = match self.role {
            Role::Items => objects::with_item(object, |item| self.push_item(item))?,
            Role::Numbers => objects::number(object)?.map(|it| self.words.push(it.to_bits())),
            Role::Counts | Role::Times => objects::whole(object)?.map(|it| self.words.push(it)),
        };
        if pushed.is_none() {
            self.nulls.push(self.len());
            self.words.push(self.bytes.len() as u64);
        }
        Ok(())
    }

    fn into_chunk(self) -> Chunk {
        Chunk::owned(self.len(), self.role, self.words, self.bytes, &self.nulls)
    }
}
