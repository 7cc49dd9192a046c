//! From a batch's cells to its items, groups, numbers and times.

use bumpalo::Bump;
use bumpalo::collections::Vec as ArenaVec;

use super::batch::{Batch, Place, Values};
use crate::columns::{Cells, Column, Form, Request, Selection};
use crate::message::quoted;
use crate::options::Input;
use crate::records::Fault;
use crate::time::{self, Times};
use crate::{number, unit};

/// Hashing a longer item takes more than finding that it lies where an earlier one did.
const LEAST_SHARED_BYTES: usize = 128;

/// What all batches of one file are converted by.
pub(super) struct Conversion<'a> {
    pub(super) input: &'a Input,
    pub(super) request: Request<'a>,
    pub(super) selection: &'a Selection,
    /// For a profile: the names of the columns, if all rows have the same, and the file's partitions.
    pub(super) names: Vec<Vec<u8>>,
    pub(super) partitions: &'a [(String, Vec<u8>)],
}

impl<'a> Conversion<'a> {
    /// Rows have only an item, which needs no conversion.
    fn is_plain(&self) -> bool {
        let Request { numeric, grouping, timed, filters, .. } = self.request;
        self.selection.columns.len() == 1 && !numeric && grouping.is_none() && !timed && !filters
    }

    /// With room for so many rows.
    pub(super) fn cells(&self, text: Option<&'a [u8]>, rows: usize, arena: &'a Bump) -> Cells<'a> {
        let mut cells = Cells::new(text, arena, self.input.skip_invalid);
        let keeps_rows = text.is_some() && !self.is_plain() && !self.request.profiles;
        cells.reserve(self.selection.columns.len().max(self.names.len()), rows, keeps_rows);
        for name in &self.names {
            cells.named(name).expect("the columns have been counted");
        }
        cells
    }

    /// The fault is that of the first row which has one.
    pub(super) fn batch(
        &'a self,
        mut cells: Cells<'a>,
        place: Place<'a>,
    ) -> (Batch<'a>, Result<(), Fault>) {
        self.fill_in(&mut cells);
        let mut batch = Batch { cells, place, groups: Vec::new(), positions: Default::default() };
        let (request, arena, rows) = (self.request, batch.cells.arena, batch.cells.len);
        let mut outcome = Ok(());
        if request.profiles {
            batch.cells.tally.values += rows as u64;
        } else if self.is_plain() {
            self.take_column(&mut batch);
        } else {
            if request.grouping.is_none() || request.timed {
                batch.groups.push(Values::new(b"", arena, request, rows));
            }
            let columns = std::mem::take(&mut batch.cells.columns);
            let times = Times::new(self.input.time_format.as_deref(), &self.input.timezone);
            let mut rows = Rows {
                of: self,
                columns: &columns,
                times,
                parts: Vec::new(),
                joined: Vec::new(),
                bucket: None,
            };
            outcome = rows.take_all(&mut batch);
            batch.cells.tally.doubtful_times += rows.times.doubtful;
        }
        (batch, outcome)
    }

    /// Makes every null an empty cell, and puts in the values of partitions.
    fn fill_in(&'a self, cells: &mut Cells<'a>) {
        let (rows, wanted) = (cells.len, &self.selection.columns);
        let mut constants = Vec::from_iter(wanted.iter().map(|it| it.partition.as_deref()));
        for (name, value) in self.partitions.iter().filter(|_| self.selection.is_everything) {
            if cells.named(name.as_bytes()).is_ok() {
                constants.resize(cells.names.len(), None);
                let place = cells.names.iter().position(|known| *known == name.as_bytes());
                constants[place.expect("it was just named")] = Some(value);
            }
        }
        for (place, column) in cells.columns.iter_mut().enumerate() {
            let constant = constants.get(place).copied().flatten();
            if constant.is_some() || !self.selection.is_everything {
                column.pad(rows);
            }
            if let Some(constant) = constant.filter(|_| column.form == Form::Text) {
                column
                    .cells
                    .iter_mut()
                    .filter(|cell| cell.is_empty())
                    .for_each(|cell| *cell = constant);
            }
            let is_null = |cell: &[u8]| self.input.null.iter().any(|null| null.as_bytes() == cell);
            if column.form == Form::Text && (!self.input.null.is_empty() || self.request.profiles) {
                let is_missing = |cell: &&mut &[u8]| is_null(cell) || self.is_blank(cell);
                column.cells.iter_mut().filter(is_missing).for_each(|cell| *cell = b"");
            }
        }
    }

    #[inline(always)]
    fn is_blank(&self, cell: &[u8]) -> bool {
        cell.first().is_none_or(|first| {
            *first <= b' ' && !self.input.keep_spaces && cell.trim_ascii_start().is_empty()
        })
    }

    fn take_column(&self, batch: &mut Batch<'a>) {
        let Cells { arena, columns, tally, text, .. } = &mut batch.cells;
        let mut values = Values::new(b"", arena, self.request, 0);
        std::mem::swap(&mut values.items, &mut columns[0].cells);
        let len = values.items.len();
        if values.items.iter().any(|item| self.is_blank(item)) {
            values.items.retain(|item| !self.is_blank(item));
        }
        tally.values += values.items.len() as u64;
        tally.empty += (len - values.items.len()) as u64;
        if text.is_none() && self.request.is_set {
            drop_shared(&mut values.items);
        }
        batch.groups.push(values);
    }
}

/// The rows that have one value of a dictionary all point to it, and a set needs only the first.
fn drop_shared(items: &mut ArenaVec<'_, &[u8]>) {
    if items.iter().any(|item| item.len() >= LEAST_SHARED_BYTES) {
        let mut seen = foldhash::HashSet::default();
        items.retain(|item| {
            item.len() < LEAST_SHARED_BYTES || seen.insert((item.as_ptr(), item.len()))
        });
    }
}

/// Converts row by row.
struct Rows<'a, 'c> {
    of: &'a Conversion<'a>,
    columns: &'c [Column<'a>],
    times: Times<'a>,
    parts: Vec<&'a [u8]>,
    joined: Vec<u8>,
    /// The start and the label of the last row's.
    bucket: Option<(i64, &'a [u8])>,
}

impl<'a> Rows<'a, '_> {
    fn take_all(&mut self, batch: &mut Batch<'a>) -> Result<(), Fault> {
        let (columns, has_arrays) = (self.columns, self.columns.iter().any(Column::has_arrays));
        for row in 0..batch.cells.len {
            let taken = match has_arrays {
                false => self.take(batch, row, |at| columns[at].cells[row]),
                true => self.take_elements(batch, row),
            };
            if let Err(cause) = taken {
                batch.cells.reject(batch.cells.offset_of_row(row), cause)?;
            }
        }
        Ok(())
    }

    /// A row with arrays counts once for each element, and several arrays are read side by side.
    #[inline(never)]
    fn take_elements(&mut self, batch: &mut Batch<'a>, row: usize) -> Result<(), String> {
        let spans = Vec::from_iter(self.columns.iter().map(|it| &it.cells[it.span(row..row + 1)]));
        let len = spans.iter().map(|cells| cells.len()).max().unwrap_or(1);
        if len > 1 && self.of.request.filters {
            return Err(
                "an array has several items, so they cannot decide whether to print its row".into(),
            );
        }
        if spans.iter().any(|cells| cells.len() != 1 && cells.len() != len) {
            return Err(
                "its arrays have different lengths, so their elements do not pair up".into()
            );
        }
        (0..len).try_for_each(|at| {
            self.take(batch, row, |column| spans[column][at % spans[column].len()])
        })
    }

    #[inline(always)]
    fn take(
        &mut self,
        batch: &mut Batch<'a>,
        row: usize,
        cell: impl Fn(usize) -> &'a [u8],
    ) -> Result<(), String> {
        let (of, columns, arena) = (self.of, self.columns, batch.cells.arena);
        let (request, Selection { item_width, group_width, .. }) = (of.request, of.selection);
        let is_missing = |at: usize| {
            cell(at).is_empty() || (of.is_blank(cell(at)) && columns[at].form == Form::Text)
        };
        if (0..columns.len()).any(is_missing) {
            self.take_keyless(batch, row);
            return Ok(());
        }
        let after_keys = item_width + group_width;
        let number = request.numeric.then(|| self.number(cell(0))).transpose()?;
        let amount = request.amount.map(|_| self.amount(cell(after_keys))).transpose()?;
        let last = columns.len() - 1;
        let time = of
            .input
            .time
            .as_ref()
            .map(|_| self.time(cell(last), columns[last].form))
            .transpose()?;
        let item = if *item_width == 1 {
            cell(0)
        } else {
            self.key(None, (0..*item_width).map(&cell), arena)
        };
        let group = match request.grouping.map(|grouping| grouping.bucket.zip(time)) {
            None => None,
            Some(None) if *group_width == 1 => Some(cell(*item_width)),
            Some(bucket) => {
                let label = bucket.map(|(span, time)| self.label(time, span, arena)).transpose()?;
                Some(self.key(label, (*item_width..after_keys).map(&cell), arena))
            }
        };
        let time = time.filter(|_| request.timed).map(u64::try_from).transpose();
        let time = time.map_err(|_| "a window takes no time before 1970")?;
        let place = group.filter(|_| !request.timed).map_or(0, |group| {
            *batch.positions.entry(group).or_insert_with(|| {
                batch.groups.push(Values::new(group, arena, request, 0));
                batch.groups.len() - 1
            })
        });
        let values = &mut batch.groups[place];
        values.items.push(item);
        if let Some(number) = number {
            values.numbers.push(number);
        }
        if let Some(amount) = amount {
            values.amounts.push(amount);
        }
        if request.timed || request.filters {
            values.rows.push(row);
            time.into_iter().for_each(|time| values.times.push(time));
            group.into_iter().for_each(|group| values.groups.push(group));
        }
        batch.cells.tally.values += 1;
        Ok(())
    }

    /// A filter loses no row, unless it has nothing at all in it.
    #[cold]
    fn take_keyless(&self, batch: &mut Batch<'a>, row: usize) {
        let has_content =
            |text: &[u8]| text.iter().any(|byte| *byte > b' ' && !b",;|\"".contains(byte));
        let text = batch.cells.rows.as_ref().map(|rows| rows[row]);
        if !self.of.request.filters || !text.is_some_and(has_content) {
            batch.cells.tally.empty += 1;
            return;
        }
        batch.cells.tally.keyless += 1;
        let values = &mut batch.groups[0];
        values.items.push(b"");
        values.rows.push(row);
        values.times.extend(self.of.input.time.as_ref().map(|_| 0));
    }

    #[inline(always)]
    fn number(&self, cell: &[u8]) -> Result<f64, String> {
        if self.columns[0].form == Form::Text {
            return self.real(cell, self.of.input.unit);
        }
        let number = f64::from_ne_bytes(cell.try_into().expect("a number has eight bytes"));
        if number.is_finite() {
            Ok(number)
        } else {
            Err(format!("{number} is not a finite number"))
        }
    }

    #[inline(always)]
    fn real(&self, text: &[u8], unit: Option<unit::Unit>) -> Result<f64, String> {
        match unit {
            Some(unit) => unit.read(text, self.of.input.decimal),
            None => number::real(text, self.of.input.decimal)
                .map_err(|cause| cause + unit::advice(text)),
        }
    }

    #[inline(always)]
    fn amount(&self, text: &[u8]) -> Result<u64, String> {
        let input = self.of.input;
        let scale = u64::from(input.weight_scale.unwrap_or(1));
        if let Some(amount) =
            number::whole(text, input.decimal).and_then(|it| it.checked_mul(scale))
        {
            return Ok(amount);
        }
        let real = self.real(text, input.unit.filter(|_| !self.of.request.numeric))?;
        number::as_whole(real * scale as f64).ok_or_else(|| {
            let mut scales = (1..=9).map(|digits| 10u64.pow(digits));
            let advice = scales.find(|scale| number::as_whole(real * *scale as f64).is_some()).map(
                |scale| {
                    let scale = scale.max(100);
                    format!(": --weight-scale {scale} multiplies each by {scale}")
                },
            );
            format!(
                "{} is not a whole number from 0 to 2^64 - 1{}",
                quoted(text),
                advice.unwrap_or_default()
            )
        })
    }

    #[inline(never)]
    fn time(&mut self, cell: &'a [u8], form: Form) -> Result<i64, String> {
        let stored = || i64::from_ne_bytes(cell.try_into().expect("a time has eight bytes"));
        match form {
            Form::Time => time::instant(stored()).map(|_| stored()),
            Form::LocalTime => self.times.of_local(stored()),
            Form::Text | Form::Number => self.times.read(cell),
        }
    }

    #[inline(never)]
    fn label(
        &mut self,
        time: i64,
        span: std::time::Duration,
        arena: &'a Bump,
    ) -> Result<&'a [u8], String> {
        let zone = &self.of.input.timezone;
        let start = time::bucket(time, span, zone)?;
        let kept = self.bucket.filter(|(last, _)| *last == start);
        let new = || (start, &*arena.alloc_slice_copy(time::label(start, zone).as_bytes()));
        Ok(self.bucket.insert(kept.unwrap_or_else(new)).1)
    }

    #[inline(never)]
    fn key(
        &mut self,
        first: Option<&'a [u8]>,
        rest: impl Iterator<Item = &'a [u8]>,
        arena: &'a Bump,
    ) -> &'a [u8] {
        self.parts.clear();
        self.parts.extend(first.into_iter().chain(rest));
        self.joined.clear();
        nigh::items::join(&self.parts, &mut self.joined);
        arena.alloc_slice_copy(&self.joined)
    }
}
