//! Tables and columns of sketches.

mod array;

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::Schema;
use nigh::Sketch;
use nigh_arrow::{Aggregation, Cause, Failure, Measure, SketchColumn, Workers};
use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::PyBytes;

pub(crate) use self::array::ArrowColumn;
use crate::columns::{Column, Piece, Role};
use crate::error::{Error, Result, wrong_value};
use crate::sketch::Core;
use crate::threads;

/// The pieces of a stream are held until they have so many rows or bytes.
const RUN_ROWS: usize = 1 << 19;
const RUN_BYTES: usize = 64 << 20;
/// So many bytes of sketches are as much work as a row of events.
const BYTES_A_ROW: usize = 16;

/// Runs `work` without the interpreter's lock, on the threads that so many rows are worth, until Ctrl-C.
pub(crate) fn with_workers<T: Send>(
    py: Python<'_>,
    rows: usize,
    work: impl FnOnce(&mut Workers<'_>) -> std::result::Result<T, Failure> + Send,
) -> Result<T> {
    let mut signal = None;
    let outcome = py.detach(|| {
        work(&mut Workers::new(threads::worth_starting(rows, RUN_BYTES)).until(|| {
            signal = Python::attach(|py| py.check_signals()).err();
            signal.is_some()
        }))
    });
    signal.map_or(Ok(()), Err)?;
    outcome.map_err(|failure| raised(py, &failure))
}

fn raised(py: Python<'_>, failure: &Failure) -> Error {
    let error = PyErr::from(match failure.cause().clone() {
        Cause::Column(error) => Error::from(error),
        Cause::Sketch(error) => Error::from(error),
        Cause::OutOfMemory | Cause::Interrupted => {
            return PyMemoryError::new_err(failure.to_string()).into();
        }
    });
    PyErr::from_type(error.get_type(py), format!("{}{}", failure.place(), error.value(py))).into()
}

/// The next rows of columns that are side by side.
fn next_batch(columns: &mut [Column<'_>], names: &[String]) -> Result<Option<RecordBatch>> {
    let ready = columns.iter_mut().map(Column::ready).collect::<Result<Vec<_>>>()?;
    let rows = match (ready.iter().min(), ready.iter().max()) {
        (Some(&rows), _) if rows > 0 => rows,
        (_, None | Some(0)) => return Ok(None),
        _ => return wrong_value("the columns have different lengths"),
    };
    let pieces = columns.iter_mut().map(|column| column.take(rows)).zip(names);
    let (fields, arrays): (Vec<_>, _) = pieces
        .map(|((field, array), name)| ((*field).clone().with_name(name).with_nullable(true), array))
        .unzip();
    Ok(Some(RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays)?))
}

fn columns_of<'py>(frame: &Bound<'py, PyAny>, roles: &[Role]) -> Result<Vec<Column<'py>>> {
    frame.try_iter()?.zip(roles).map(|(column, role)| Column::new(&column?, *role)).collect()
}

/// A name, the number of its columns, the sketch to make unless it merges, whether it has weights, and the
/// unit of durations.
type Wanted = (String, usize, Option<Py<Core>>, bool, Option<PyBackedStr>);

/// Each of `frames` has the columns of `names`: the keys, and then each measure's with its weights. It gives
/// the keys and the measures, and each group's first row as eight bytes.
#[pyfunction]
pub(crate) fn aggregate<'py>(
    frames: &Bound<'py, PyAny>,
    names: Vec<String>,
    keys: usize,
    wanted: Vec<Wanted>,
) -> Result<(Vec<ArrowColumn>, Bound<'py, PyBytes>)> {
    let (py, mut roles, mut measures) = (frames.py(), vec![Role::Keys; keys], Vec::new());
    for (name, width, template, has_weights, unit) in wanted {
        let (place, unit) = (roles.len(), unit.as_deref().map(str::parse).transpose()?);
        let template = template.map(|it| it.get().at_length(py, |it| Ok(it.empty_like()?)));
        let template = template.transpose()?;
        let are_numbers = template.as_ref().is_some_and(Sketch::takes_numbers);
        roles.resize(place + width, if are_numbers { Role::Numbers(unit) } else { Role::Items });
        roles.extend(has_weights.then_some(Role::Weights));
        let measure = match &template {
            Some(it) => Measure::of_values(&name, place, it).map_err(|it| raised(py, &it))?,
            None => Measure::of_sketches(&name, place),
        };
        let measure = measure.joined_with(place + 1..place + width).unit(unit);
        measures.push(measure.weights(has_weights.then_some(place + width)));
    }
    let (mut aggregation, mut held) = (Aggregation::new(0..keys, measures), Vec::new());
    let (mut rows, mut bytes, mut work) = (0, 0, 0);
    for frame in frames.try_iter()? {
        let mut columns = columns_of(&frame?, &roles)?;
        while let Some(batch) = next_batch(&mut columns, &names)? {
            (rows, bytes) = (rows + batch.num_rows(), bytes + batch.get_array_memory_size());
            held.push(batch);
            if rows >= RUN_ROWS || bytes >= RUN_BYTES {
                work = rows.max(bytes / BYTES_A_ROW).max(work);
                with_workers(py, work, |workers| aggregation.add(&held, workers))?;
                (held, rows, bytes) = Default::default();
            }
            py.check_signals()?;
        }
    }
    let cube = with_workers(py, rows.max(bytes / BYTES_A_ROW).max(work), |workers| {
        aggregation.add(&held, workers).and_then(|()| aggregation.finish(workers))
    })?;
    let first_rows = PyBytes::new_with(py, size_of_val(&cube.first_rows[..]), |bytes| {
        let places = bytes.as_chunks_mut().0.iter_mut().zip(&cube.first_rows);
        places.for_each(|(place, row)| *place = row.to_ne_bytes());
        Ok(())
    })?;
    Ok((ArrowColumn::all_of(&cube.table), first_rows))
}

/// All of a column of sketches.
pub(crate) struct Cells(Vec<Piece>);

impl Cells {
    pub(crate) fn of(column: &Bound<'_, PyAny>) -> Result<Self> {
        let (mut column, mut pieces) = (Column::new(column, Role::Items)?, Vec::new());
        while let rows @ 1.. = column.ready()? {
            nigh::require_free_memory(0)?;
            pieces.push(column.take(rows));
        }
        Ok(Self(pieces))
    }

    fn column(&self) -> std::result::Result<SketchColumn<'_>, Failure> {
        SketchColumn::new(self.0.iter().map(|(field, it)| nigh_arrow::Column::new(field, it)))
    }

    /// The array that `work` makes of them.
    pub(crate) fn make(
        &self,
        py: Python<'_>,
        work: impl FnOnce(SketchColumn<'_>, &mut Workers<'_>) -> Made + Send,
    ) -> Result<ArrowColumn> {
        let bytes = self.0.iter().map(|(_, it)| it.get_buffer_memory_size()).sum::<usize>();
        with_workers(py, bytes / BYTES_A_ROW, |workers| work(self.column()?, workers))
            .map(ArrowColumn::from)
    }
}

type Made = std::result::Result<arrow_array::ArrayRef, Failure>;

/// `shares` are those of a question about quantiles.
#[pyfunction]
pub(crate) fn ask_column(
    column: &Bound<'_, PyAny>,
    question: &str,
    shares: Vec<f64>,
    now: u64,
) -> Result<ArrowColumn> {
    Cells::of(column)?.make(column.py(), |cells, workers| match (question, &shares[..]) {
        ("estimates", _) => cells.estimates(now, workers),
        ("bounds", _) => cells.bounds(now, workers),
        ("tops", _) => cells.tops(now, workers),
        ("quantile", &[share]) => cells.quantile(share, now, workers),
        _ => cells.quantiles(&shares, now, workers),
    })
}

/// Either side may be one sketch, which stands for every row.
#[pyfunction]
pub(crate) fn combine_columns(
    left: &Bound<'_, PyAny>,
    right: &Bound<'_, PyAny>,
    operator: char,
) -> Result<ArrowColumn> {
    let combine = match operator {
        '|' => Sketch::unite,
        '&' => Sketch::intersect,
        _ => Sketch::subtract,
    };
    let py = left.py();
    let one = |side: &Bound<'_, PyAny>| {
        let core = side.cast::<Core>().ok();
        core.map(|it| it.get().at_length(py, |it| Ok(it.try_clone()?))).transpose()
    };
    let file =
        |mut ours: Sketch, theirs: &Sketch| combine(&mut ours, theirs).map(|()| ours.to_bytes());
    match (one(left)?, one(right)?) {
        (Some(ours), _) => Cells::of(right)?.make(py, |cells, workers| {
            cells.map(workers, |cell| file(ours.try_clone()?, &Sketch::from_bytes(cell)?))
        }),
        (_, Some(theirs)) => Cells::of(left)?.make(py, |cells, workers| {
            cells.map(workers, |cell| file(Sketch::from_bytes(cell)?, &theirs))
        }),
        (None, None) => {
            let others = Cells::of(right)?;
            Cells::of(left)?.make(py, |it, workers| it.combine(&others.column()?, workers, combine))
        }
    }
}

/// The columns of the keys, and then that of the sketches.
#[pyfunction]
pub(crate) fn groups_to_table(py: Python<'_>, all: &Core, name: &str) -> Result<Vec<ArrowColumn>> {
    let groups = all.of_groups(py, |groups| groups.try_clone())?;
    let table = |workers: &mut Workers<'_>| nigh_arrow::groups_to_table(&groups, name, workers);
    Ok(ArrowColumn::all_of(&with_workers(py, groups.memory_bytes() / BYTES_A_ROW, table)?))
}

/// Each of `frames` has the columns of `names`: the keys, and then the sketches.
#[pyfunction]
pub(crate) fn table_to_groups(frames: &Bound<'_, PyAny>, names: Vec<String>) -> Result<Core> {
    const ROWS: usize = 1 << 12;
    let (py, mut groups, mut roles) = (frames.py(), None, vec![Role::Keys; names.len() - 1]);
    roles.push(Role::Items);
    for frame in frames.try_iter()? {
        let mut columns = columns_of(&frame?, &roles)?;
        while let Some(batch) = next_batch(&mut columns, &names)? {
            for start in (0..batch.num_rows()).step_by(ROWS) {
                let part = batch.slice(start, ROWS.min(batch.num_rows() - start));
                with_workers(py, 0, |_| {
                    let all = (0..names.len()).map(|at| nigh_arrow::Column::of(&part, at));
                    let all = all.collect::<nigh_arrow::Result<Vec<_>>>()?;
                    let (keys, sketches) = all.split_at(all.len() - 1);
                    nigh_arrow::add_table_to_groups(&mut groups, keys, sketches[0])
                })?;
                py.check_signals()?;
            }
        }
    }
    groups.map_or_else(
        || wrong_value("the table has no sketch to tell the groups' kind"),
        |it| Ok(it.into()),
    )
}

#[pyfunction]
pub(crate) fn roll_up_groups(py: Python<'_>, all: &Core, by: Vec<String>) -> Result<Core> {
    all.of_groups(py, |groups| groups.roll_up(&by)).map(Core::from)
}
