//! Goes through columns side by side, without the interpreter's lock.

use std::io::Write;
use std::time::{Duration, Instant};

use nigh::{Feed, Rows, require_free_memory};
use nigh_arrow::{Batch, Bump, Unit, Zone};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyByteArray, PyBytes};

use crate::columns::{Column, Role};
use crate::error::{Result, wrong_value};
use crate::run::{Roles, Run};
use crate::shared::Shared;

/// Between two runs, a call looks for Ctrl-C.
const RUN_ROWS: usize = 1 << 20;
/// A run joins the pieces of streams until it holds so many bytes, or has waited so long for them.
const RUN_BYTES: usize = 64 << 20;
const RUN_WAIT: Duration = Duration::from_millis(1);
/// Getting the interpreter's lock back may take longer than so many rows do.
const FEW_ROWS: usize = 1024;
/// The rows of a call that takes fewer milliseconds all have one time.
const TICK: u64 = 100;

/// Milliseconds since 1970, and whether they are the clock's.
pub(crate) type Moment = (u64, bool);

/// What `_times.Timing` has.
#[derive(Default, FromPyObject)]
pub(crate) struct Timing<'py> {
    /// The time of all rows.
    moment: Option<Moment>,
    column: Option<Bound<'py, PyAny>>,
    unit: Option<PyBackedStr>,
    zone: Option<PyBackedStr>,
    max_gap: Option<u64>,
    allow_late: bool,
    clock: Option<u64>,
}

impl Timing<'_> {
    pub(crate) fn unit(&self) -> Result<Option<Unit>> {
        Ok(self.unit.as_deref().map(str::parse).transpose()?)
    }

    pub(crate) fn feed(&self) -> Feed {
        Feed::new()
            .max_gap(self.max_gap.map(Duration::from_millis))
            .allow_late(self.allow_late)
            .clock(self.clock)
    }

    /// Gives rows the time that they all have, if there is one. Call it with the sketch's lock: a reading
    /// of the clock that has waited, or that a long column has outlasted, would look like a step back.
    pub(crate) fn stamp(&self) -> impl Fn(Rows<'_>) -> Rows<'_> + Send + Sync + use<> {
        let (moment, start) = (self.moment, self.moment.is_some().then(Instant::now));
        let waited =
            move || start.map_or(0, |start| start.elapsed().as_millis() as u64 / TICK * TICK);
        move |rows| match moment {
            Some((time, true)) => rows.now(time + waited()),
            Some((time, false)) => rows.at(time),
            None => rows,
        }
    }
}

/// The columns of a call.
pub(crate) struct Table<'a, 'py> {
    pub(crate) values: &'a Bound<'py, PyAny>,
    pub(crate) are_numbers: bool,
    pub(crate) weights: Option<&'a Bound<'py, PyAny>>,
    pub(crate) timing: Option<&'a Timing<'py>>,
    pub(crate) keys: &'a [Bound<'py, PyAny>],
}

impl<'a, 'py> Table<'a, 'py> {
    pub(crate) fn of_items(values: &'a Bound<'py, PyAny>) -> Self {
        Self { values, are_numbers: false, weights: None, timing: None, keys: &[] }
    }

    /// `take` gets the runs in order, with the interpreter if that is still attached. What it appends
    /// to its vector is given back.
    pub(crate) fn read(
        self,
        take: impl FnMut(Option<Python<'_>>, &Run<'_>, &mut Vec<u8>) -> Result<()> + Send,
    ) -> Result<Bound<'py, PyByteArray>> {
        let all = PyByteArray::new(self.values.py(), &[]);
        self.read_into(&all, take).map(|()| all)
    }

    /// As [`read`](Self::read). After an error, `all` has the answers up to it.
    pub(crate) fn read_into(
        self,
        all: &Bound<'py, PyByteArray>,
        mut take: impl FnMut(Option<Python<'_>>, &Run<'_>, &mut Vec<u8>) -> Result<()> + Send,
    ) -> Result<()> {
        let (py, none) = (self.values.py(), Timing::default());
        let timing = self.timing.unwrap_or(&none);
        let (unit, zone) =
            (timing.unit()?, timing.zone.as_deref().map(str::parse::<Zone>).transpose()?);
        let (are_numbers, has_weights, has_times) =
            (self.are_numbers, self.weights.is_some(), timing.column.is_some());
        let given = [(self.values, if are_numbers { Role::Numbers(unit) } else { Role::Items })]
            .into_iter();
        let given = (given.chain(self.weights.map(|it| (it, Role::Weights))))
            .chain(timing.column.iter().chain(self.keys).map(|it| (it, Role::Keys)));
        let mut columns =
            given.map(|(it, role)| Column::new(it, role)).collect::<Result<Vec<_>>>()?;
        let roles = Roles { are_numbers, has_weights, has_times, unit, zone };
        // A row that counts by the clock must not wait for later ones.
        let joins =
            columns.iter().all(Column::is_stream) && !matches!(timing.moment, Some((_, true)));
        let mut answers = Vec::new();
        loop {
            let mut run = Run::new(&roles);
            // The rows before a failure go in first.
            let has_more = gather(&mut columns, joins, &mut run);
            let taken = match run.rows() {
                0 => Ok(()),
                1..=FEW_ROWS => take(Some(py), &run, &mut answers),
                _ => {
                    require_free_memory(run.working_bytes())?;
                    py.detach(|| take(None, &run, &mut answers))
                }
            };
            if !answers.is_empty() {
                let part =
                    PyBytes::new_with(py, answers.len(), |mut to| Ok(to.write_all(&answers)?))?;
                all.call_method1("extend", (part,))?;
                answers.clear();
            }
            if !taken.and(has_more)? {
                return Ok(());
            }
            py.check_signals()?;
        }
    }
}

/// Fills `run` with the next rows, and tells whether there may be more.
fn gather(columns: &mut [Column<'_>], joins: bool, run: &mut Run<'_>) -> Result<bool> {
    let (start, mut bytes) = (joins.then(Instant::now), 0);
    loop {
        let ready = columns.iter_mut().map(Column::ready).collect::<Result<Vec<_>>>()?;
        let len = ready.iter().copied().fold(RUN_ROWS - run.rows(), usize::min);
        if len == 0 {
            return match ready.iter().all(|rows| *rows == 0) {
                true => Ok(false),
                false => wrong_value("the columns have different lengths"),
            };
        }
        let pieces = Vec::from_iter(columns.iter_mut().map(|column| column.take(len)));
        bytes += pieces.iter().map(|(_, array)| array.get_buffer_memory_size()).sum::<usize>();
        run.push(pieces);
        let is_full = run.rows() == RUN_ROWS || bytes >= RUN_BYTES;
        if is_full || start.is_none_or(|start| start.elapsed() >= RUN_WAIT) {
            return Ok(true);
        }
    }
}

/// The bytes of what `ask` answers for each item, about a value that threads share.
pub(crate) fn answers<'py, S: Send + Sync, T: Default + Send, const N: usize>(
    asked: &Shared<S>,
    items: &Bound<'py, PyAny>,
    ask: impl Fn(&S, &Batch<'_>) -> Result<Vec<T>> + Sync,
    bytes: impl Fn(T) -> [u8; N] + Sync,
) -> Result<Bound<'py, PyByteArray>> {
    Table::of_items(items).read(|py, run, all| {
        asked.with(py, |asked| {
            let of_batch = |batch: &Batch<'_>| {
                let (answers, mut own) = (ask(asked, batch)?, Vec::new());
                answer(batch.skipped()?, answers, &bytes, &mut own);
                Ok(own)
            };
            run.ask(of_batch, all)
        })
    })
}

/// Appends the bytes of an answer for each row of the columns. That of a null is the default. If the
/// answers end early, so do the rows.
pub(crate) fn answer<T: Default, const N: usize>(
    skipped: &[bool],
    answers: Vec<T>,
    bytes: impl Fn(T) -> [u8; N],
    all: &mut Vec<u8>,
) {
    let mut answers = answers.into_iter();
    match skipped {
        [] => all.extend(answers.flat_map(bytes)),
        skipped => {
            let next = |is_null: &bool| if *is_null { Some(T::default()) } else { answers.next() };
            all.extend(skipped.iter().map_while(next).flat_map(bytes));
        }
    }
}

/// The milliseconds since 1970 of a column that has one time, or `None` for a null.
#[pyfunction]
pub(crate) fn moment(
    column: &Bound<'_, PyAny>,
    unit: Option<&str>,
    zone: Option<&str>,
) -> Result<Option<u64>> {
    let (unit, zone) = (unit.map(str::parse).transpose()?, zone.map(str::parse).transpose()?);
    let (mut column, arena) = (Column::new(column, Role::Keys)?, Bump::new());
    let rows = column.ready()?;
    let (field, array) = column.take(rows);
    let times = nigh_arrow::Column::new(&field, &array).times(unit, zone.as_ref(), &arena)?;
    Ok(times.values.first().copied().filter(|_| !times.is_null(0)))
}
