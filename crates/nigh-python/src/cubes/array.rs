//! A column that a call has made.

use std::io::Write;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::{DataType as Type, Field, FieldRef};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyCapsule, PyDict, PyList, PyString};

use crate::columns::arrow::capsules;
use crate::error::{Result, wrong_type};

/// Other libraries read it through Arrow's C interface.
#[pyclass(frozen, module = "nigh._native")]
pub(crate) struct ArrowColumn(FieldRef, ArrayRef);

impl From<ArrayRef> for ArrowColumn {
    fn from(array: ArrayRef) -> Self {
        Self(Arc::new(Field::new("", array.data_type().clone(), true)), array)
    }
}

impl ArrowColumn {
    pub(super) fn all_of(table: &RecordBatch) -> Vec<Self> {
        let columns = table.schema_ref().fields().iter().zip(table.columns());
        columns.map(|(field, array)| Self(field.clone(), array.clone())).collect()
    }
}

#[pymethods]
impl ArrowColumn {
    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_array__<'py>(
        &self,
        py: Python<'py>,
        #[allow(unused_variables)] requested_schema: Option<Bound<'py, PyAny>>,
    ) -> Result<(Bound<'py, PyCapsule>, Bound<'py, PyCapsule>)> {
        capsules(py, &self.0, &self.1)
    }

    fn __len__(&self) -> usize {
        self.1.len()
    }

    /// It knows the types of sketches and of their answers, and not those of all keys.
    fn to_list<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyList>> {
        list(py, &self.1)
    }
}

fn list<'py>(py: Python<'py>, array: &dyn Array) -> Result<Bound<'py, PyList>> {
    let all = PyList::empty(py);
    for row in 0..array.len() {
        if row % 1024 == 1023 {
            // PyO3 panics if a small object is refused.
            nigh::require_free_memory(0)?;
            py.check_signals()?;
        }
        all.append(object(py, array, row)?)?;
    }
    Ok(all)
}

fn object<'py>(py: Python<'py>, array: &dyn Array, row: usize) -> Result<Bound<'py, PyAny>> {
    Ok(match array.data_type() {
        _ if array.is_null(row) => py.None().into_bound(py),
        Type::Int64 => array.as_primitive::<Int64Type>().value(row).into_bound_py_any(py)?,
        Type::Float64 => array.as_primitive::<Float64Type>().value(row).into_bound_py_any(py)?,
        Type::LargeUtf8 => PyString::new(py, array.as_string::<i64>().value(row)).into_any(),
        Type::LargeBinary => {
            let cell = array.as_binary::<i64>().value(row);
            PyBytes::new_with(py, cell.len(), |mut to| Ok(to.write_all(cell)?))?.into_any()
        }
        Type::LargeList(_) => list(py, &array.as_list::<i64>().value(row))?.into_any(),
        Type::Struct(fields) => {
            let all = PyDict::new(py);
            for (field, column) in fields.iter().zip(array.as_struct().columns()) {
                all.set_item(PyString::intern(py, field.name()), object(py, column, row)?)?;
            }
            all.into_any()
        }
        other => return wrong_type(format!("a column of {other} has no list")),
    })
}
