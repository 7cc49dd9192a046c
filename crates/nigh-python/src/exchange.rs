//! The images of Apache DataSketches.

use nigh::{Import, Sketch, require_free_memory};
use pyo3::prelude::*;

use crate::cubes::{ArrowColumn, Cells};
use crate::error::Result;
use crate::sketch::Core;

fn import(items: Option<&str>, values: Option<&str>) -> nigh::Result<Import> {
    let (items, values) = (items.map(str::parse).transpose()?, values.map(str::parse).transpose()?);
    Ok(Import::default().items(items).values(values))
}

#[pyfunction]
pub(crate) fn from_datasketches(
    py: Python<'_>,
    image: &[u8],
    items: Option<&str>,
    values: Option<&str>,
) -> Result<Core> {
    let import = import(items, values)?;
    // A conversion sorts and copies what the image holds.
    require_free_memory(image.len().saturating_mul(16))?;
    Ok(py.detach(|| Sketch::from_datasketches(image, import))?.into())
}

#[pyfunction]
pub(crate) fn import_column(
    images: &Bound<'_, PyAny>,
    items: Option<&str>,
    values: Option<&str>,
) -> Result<ArrowColumn> {
    let import = import(items, values)?;
    Cells::of(images)?.make(images.py(), |cells, workers| {
        cells.map(workers, |image| Sketch::from_datasketches(image, import).map(|it| it.to_bytes()))
    })
}

#[pyfunction]
pub(crate) fn export_column(files: &Bound<'_, PyAny>) -> Result<ArrowColumn> {
    Cells::of(files)?.make(files.py(), |cells, workers| {
        cells.map(workers, |file| Sketch::from_bytes(file)?.to_datasketches())
    })
}
