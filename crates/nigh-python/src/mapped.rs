//! A filter that is asked where its file lies.

#![allow(unsafe_code)]

use std::fs::File;
use std::path::PathBuf;

use memmap2::Mmap;
use nigh::{Kind, SketchView};
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyDict};

use crate::error::{Result, wrong_type};
use crate::feed::answers;
use crate::objects::with_item;
use crate::shared::Shared;
use crate::sketch::{info_of, pair_of};

#[pyclass(frozen, module = "nigh._native")]
pub(crate) struct Mapped {
    /// It borrows from the map, and so comes first, to be dropped first.
    view: Shared<SketchView<'static>>,
    _map: Mmap,
}

#[pymethods]
impl Mapped {
    #[new]
    fn new(py: Python<'_>, path: PathBuf) -> Result<Self> {
        // SAFETY: nigh replaces a sketch file by a rename, and never writes into one. `MappedFilter` says
        // what happens if another program does.
        let map = File::open(path).and_then(|it| unsafe { Mmap::map(&it) }).map_err(PyErr::from)?;
        // SAFETY: the bytes do not move with the map, and the view is dropped before it.
        let bytes = unsafe { std::slice::from_raw_parts(map.as_ptr(), map.len()) };
        let view = py.detach(|| SketchView::new(bytes))?;
        // A recent filter must move with the clock.
        if !view.is_filter() || view.kind() == Kind::RecentFilter {
            return wrong_type(format!("a {} cannot be mapped: load it without mmap", view.kind()));
        }
        Ok(Self { view: Shared::new(view), _map: map })
    }

    fn info<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyDict>> {
        info_of(py, self.view.detached(py, |view| view.summary()))
    }

    fn kind(&self, py: Python<'_>) -> &'static str {
        self.view.briefly(py, |view| view.kind().name())
    }

    fn contains(&self, item: &Bound<'_, PyAny>) -> Result<bool> {
        let ask = |bytes: &[u8]| self.view.briefly(item.py(), |view| view.contains(bytes));
        Ok(with_item(item, ask)?.unwrap_or(Ok(false))?)
    }

    fn contains_many<'py>(&self, items: &Bound<'py, PyAny>) -> Result<Bound<'py, PyByteArray>> {
        answers(
            &self.view,
            items,
            |view, batch| Ok(view.contains_many(batch.items())?),
            |it| [it.into()],
        )
    }

    fn count_many<'py>(&self, items: &Bound<'py, PyAny>) -> Result<Bound<'py, PyByteArray>> {
        answers(
            &self.view,
            items,
            |view, batch| Ok(view.count_many(batch.items())?),
            u64::to_ne_bytes,
        )
    }

    fn get_many<'py>(&self, items: &Bound<'py, PyAny>) -> Result<Bound<'py, PyByteArray>> {
        answers(&self.view, items, |view, batch| Ok(view.get_many(batch.items())?), pair_of)
    }
}
