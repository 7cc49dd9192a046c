//! Goes through columns side by side, without the interpreter's lock, and leaves out the nulls.

use std::ops::Range;

use nigh::host::Rows;
use nigh::items::join;
use pyo3::prelude::*;
use pyo3::types::PyInt;

use crate::columns::{Column, Role, Run, Written};
use crate::error::{Result, wrong_value};
use crate::objects;

/// These stay in the cache from being read to being hashed. Hashing reads ahead only within a batch.
const BATCH_ROWS: usize = 1 << 14;
/// Getting the interpreter's lock back may take longer than so many rows do.
const FEW_ROWS: usize = 1024;

pub(crate) struct Feed<'py> {
    py: Python<'py>,
    /// The items or numbers, then any weights and times, and then the cells of the groups' keys.
    columns: Vec<Column<'py>>,
    shape: Shape,
}

#[derive(Clone, Copy)]
struct Shape {
    is_numeric: bool,
    has_weights: bool,
    /// `None` if there is a column of times.
    time: Option<u64>,
}

/// Some rows, none of which has a null.
pub(crate) struct Batch<'a> {
    pub(crate) rows: Rows<'a>,
    times: &'a [u64],
    time: u64,
    pub(crate) keys: &'a [&'a [u8]],
    /// Which rows of the columns were left out. It is empty if none can have been.
    pub(crate) nulls: &'a [bool],
}

impl<'py> Feed<'py> {
    pub(crate) fn new(values: &Bound<'py, PyAny>, is_numeric: bool) -> Result<Self> {
        let columns =
            vec![Column::new(values, if is_numeric { Role::Numbers } else { Role::Items })?];
        Ok(Self {
            py: values.py(),
            columns,
            shape: Shape { is_numeric, has_weights: false, time: Some(0) },
        })
    }

    /// `time` is one for all rows, or a column.
    pub(crate) fn with(
        mut self,
        weights: Option<&Bound<'py, PyAny>>,
        time: Option<&Bound<'py, PyAny>>,
        keys: &[Bound<'py, PyAny>],
    ) -> Result<Self> {
        let times = time.filter(|time| !time.is_instance_of::<PyInt>());
        self.shape.has_weights = weights.is_some();
        self.shape.time = match time.filter(|_| times.is_none()) {
            Some(time) => objects::whole(time)?,
            None => times.is_none().then_some(0),
        };
        let others = weights
            .map(|it| (it, Role::Counts))
            .into_iter()
            .chain(times.map(|it| (it, Role::Times)));
        for (object, role) in others.chain(keys.iter().map(|it| (it, Role::Items))) {
            self.columns.push(Column::new(object, role)?);
        }
        Ok(self)
    }

    /// `take` gets the batches in order, and so each may lock a sketch without holding up other threads.
    pub(crate) fn run(
        mut self,
        mut take: impl FnMut(&Batch<'_>) -> Result<()> + Send,
    ) -> Result<()> {
        let (most, shape) =
            (self.columns.iter().map(Column::run_len).min().unwrap_or(1), self.shape);
        loop {
            let runs = self
                .columns
                .iter_mut()
                .map(|column| column.next_run(most))
                .collect::<Result<Vec<_>>>()?;
            let len = runs[0].len;
            if runs.iter().any(|run| run.len != len) {
                return wrong_value("the columns have different lengths");
            }
            let mut texts = vec![Written::default(); runs.len()];
            let mut work = || {
                let mut starts = (0..len).step_by(BATCH_ROWS);
                starts.try_for_each(|start| {
                    shape.read(&runs, start..len.min(start + BATCH_ROWS), &mut texts, &mut take)
                })
            };
            if len > FEW_ROWS { self.py.detach(work) } else { work() }?;
            self.py.check_signals()?;
            if len < most {
                return Ok(());
            }
        }
    }
}

impl Shape {
    fn read(
        self,
        runs: &[Run],
        rows: Range<usize>,
        texts: &mut [Written],
        take: &mut dyn FnMut(&Batch<'_>) -> Result<()>,
    ) -> Result<()> {
        fn present<T>(mut values: Vec<T>, nulls: &[bool]) -> Vec<T> {
            if !nulls.is_empty() {
                let mut nulls = nulls.iter();
                values.retain(|_| nulls.next() == Some(&false));
            }
            values
        }
        let mut nulls = Vec::new();
        runs.iter().for_each(|run| run.mark_nulls(rows.clone(), &mut nulls));
        let mut columns = runs.iter().zip(texts);
        let (values, text) = columns.next().expect("there is a first column");
        let (items, numbers) = match self.is_numeric {
            true => (Vec::new(), present(values.numbers(rows.clone()), &nulls)),
            false => (present(values.items(rows.clone(), text)?, &nulls), Vec::new()),
        };
        let mut counts = |is_there: bool| match is_there.then(|| columns.next()).flatten() {
            Some((run, _)) => run.counts(rows.clone()).map(|counts| present(counts, &nulls)),
            None => Ok(Vec::new()),
        };
        let (weights, times) = (counts(self.has_weights)?, counts(self.time.is_none())?);
        let cells = columns.map(|(run, text)| Ok(present(run.items(rows.clone(), text)?, &nulls)));
        let (mut cells, mut joined) = (cells.collect::<Result<Vec<_>>>()?, Vec::new());
        for row in 0..cells.get(1).map_or(0, Vec::len) {
            joined.push(Vec::new());
            join(&Vec::from_iter(cells.iter().map(|column| column[row])), &mut joined[row]);
        }
        let keys = if cells.len() == 1 {
            cells.remove(0)
        } else {
            joined.iter().map(Vec::as_slice).collect()
        };
        let rows = Rows { items: &items, numbers: &numbers, weights: &weights };
        take(&Batch {
            rows,
            times: &times,
            time: self.time.unwrap_or(0),
            keys: &keys,
            nulls: &nulls,
        })
    }
}

impl Batch<'_> {
    /// The stretches of rows that have one time and one key, with those.
    pub(crate) fn stretches(&self) -> impl Iterator<Item = (u64, &[u8], Rows<'_>)> {
        let of = |row: usize| {
            (
                self.times.get(row).copied().unwrap_or(self.time),
                self.keys.get(row).copied().unwrap_or_default(),
            )
        };
        let (len, mut start) = (self.rows.count(), 0);
        std::iter::from_fn(move || {
            let (time, key) = (start < len).then(|| of(start))?;
            let varies = !self.times.is_empty() || !self.keys.is_empty();
            let end = varies
                .then(|| (start + 1..len).find(|row| of(*row) != (time, key)))
                .flatten()
                .unwrap_or(len);
            Some((time, key, self.rows.slice(std::mem::replace(&mut start, end)..end)))
        })
    }

    /// Adds an answer for each row of the columns, which for a null is the default.
    pub(crate) fn answer<T: Copy + Default>(&self, answers: Vec<T>, all: &mut Vec<T>) {
        if self.nulls.is_empty() {
            return all.extend(answers);
        }
        let mut answers = answers.into_iter();
        all.extend(
            self.nulls
                .iter()
                .map(|null| if *null { None } else { answers.next() }.unwrap_or_default()),
        );
    }
}
