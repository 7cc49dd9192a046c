//! Converts a batch one row at a time, as times, joined keys, arrays, nulls and faults need.

use bumpalo::Bump;

use super::batch::{Batch, Values};
use super::conversion::{self, Conversion, Trace, key_cell};
use crate::columns::{Column, Form, Selection};
use crate::records::Fault;
use crate::time::{self, Period, Refusal, Times};

/// A cell beside an array is read again for each element. That may come to so many bytes, or to so many
/// times those of the row's cells.
const MAX_REPEATED_BYTES: usize = 1 << 20;
const MAX_EXPANSION: usize = 256;
/// The end of the year 9999.
const LAST_TIME: u64 = 253_402_300_799_999;

pub(super) fn convert<'a>(of: &'a Conversion<'a>, batch: &mut Batch<'a>) -> Result<(), Fault> {
    let request = of.request;
    if request.grouping.is_none() || request.timed {
        batch.groups.push(Values::new(b"", batch.cells.arena, request, batch.cells.len));
    }
    let columns = &std::mem::take(&mut batch.cells.columns);
    let (parts, joined, bucket, group, trace) = Default::default();
    let mut rows = Rows { of, columns, times: of.times(), parts, joined, bucket, group, trace };
    let outcome = rows.take_all(batch);
    batch.trace = rows.trace.map(|trace| Trace { end: rows.times.context, ..trace });
    outcome
}

struct Rows<'a, 'c> {
    of: &'a Conversion<'a>,
    columns: &'c [Column<'a>],
    times: Times<'a>,
    parts: Vec<&'a [u8]>,
    joined: Vec<u8>,
    /// The start and the label of the last row's.
    bucket: Option<(i64, &'a [u8])>,
    /// The place of the last row's, where the rows are sorted into groups.
    group: usize,
    trace: Option<Trace<'a>>,
}

impl<'a> Rows<'a, '_> {
    fn take_all(&mut self, batch: &mut Batch<'a>) -> Result<(), Fault> {
        let (columns, has_arrays) = (self.columns, self.columns.iter().any(Column::has_arrays));
        for row in 0..batch.cells.len {
            let taken = match has_arrays {
                false => self.take(batch, row, false, |at| columns[at].cells[row]).map(drop),
                true => self.take_elements(batch, row),
            };
            if let Err(Refusal { cause, is_of_column }) = taken {
                let offset = batch.cells.offset_of_row(row);
                if is_of_column {
                    return Err(Fault { offset, cause });
                }
                batch.cells.reject(offset, cause)?;
            }
        }
        Ok(())
    }

    /// A row with arrays counts once for each element, and several arrays are read side by side.
    #[inline(never)]
    fn take_elements(&mut self, batch: &mut Batch<'a>, row: usize) -> Result<(), Refusal> {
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
        let Conversion { request, selection, input, .. } = self.of;
        let is_single = |at: &usize| spans[*at].len() == 1;
        let times = input.time.as_ref().map(|_| spans.len() - 1);
        let mut of_group = (0..spans.len()).filter(|at| selection.is_of_group(*at)).chain(times);
        let has_one_group =
            request.grouping.is_some() && !request.timed && of_group.all(|at| is_single(&at));
        let is_repeated =
            |at: &usize| is_single(at) && !(has_one_group && selection.is_of_group(*at));
        let repeated: usize =
            (0..spans.len()).filter(is_repeated).map(|at| spans[at][0].len() * (len - 1)).sum();
        let own = || spans.iter().copied().flatten().map(|cell| cell.len() + 1).sum::<usize>();
        if repeated > MAX_REPEATED_BYTES && repeated > MAX_EXPANSION * own() {
            return Err(format!(
                "the cells beside its array would be repeated {len} times, and the limit is \
                 {MAX_EXPANSION} times the size of all its cells"
            )
            .into());
        }
        let mut has_group = false;
        for at in 0..len {
            let cell = |column: usize| spans[column][at % spans[column].len()];
            has_group |= self.take(batch, row, has_group, cell)? && has_one_group;
        }
        Ok(())
    }

    /// Tells whether the row had its values. If it `keeps_group`, that is the last row's.
    #[inline(always)]
    fn take(
        &mut self,
        batch: &mut Batch<'a>,
        row: usize,
        keeps_group: bool,
        cell: impl Fn(usize) -> &'a [u8],
    ) -> Result<bool, Refusal> {
        let (of, columns, arena) = (self.of, self.columns, batch.cells.arena);
        let (request, Selection { item_width, group_width, .. }) = (of.request, of.selection);
        let is_missing =
            |at| !of.selection.is_of_group(at) && of.is_missing(cell(at), columns[at].form);
        if (0..columns.len()).any(is_missing) {
            self.take_keyless(batch, row);
            return Ok(false);
        }
        let after_keys = item_width + group_width;
        let number = request.numeric.then(|| of.number(cell(0), columns[0].form)).transpose()?;
        let amount = request
            .amount
            .map(|_| of.amount(cell(after_keys), columns[after_keys].form))
            .transpose()?;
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
        if request.needs_integers {
            nigh::ItemRule::Integers.check(item).map_err(|error| error.to_string())?;
        }
        let key_cell = |at: usize| key_cell(cell(at), columns[at].form);
        let group = match request.grouping.map(|grouping| grouping.bucket.zip(time)) {
            None => None,
            Some(_) if keeps_group => Some(&b""[..]),
            Some(None) if *group_width == 1 => Some(key_cell(*item_width)),
            Some(bucket) => {
                let label =
                    bucket.map(|(period, time)| self.label(time, period, arena)).transpose()?;
                Some(self.key(label, (*item_width..after_keys).map(key_cell), arena))
            }
        };
        let time = time.filter(|_| request.timed).map(u64::try_from).transpose();
        let time = time.map_err(|_| "a window takes no time before 1970")?;
        if time.is_some_and(|time| time > LAST_TIME) {
            return Err("the time is beyond the year 9999".into());
        }
        let values = match group.filter(|_| !request.timed) {
            Some(group) => {
                if !keeps_group {
                    self.group = batch.place_of_group(group, request);
                }
                &mut batch.groups[self.group]
            }
            None => &mut batch.groups[0],
        };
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
        Ok(true)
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

    #[inline(never)]
    fn time(&mut self, cell: &'a [u8], form: Form) -> Result<i64, Refusal> {
        let time = conversion::time(&mut self.times, (cell, form));
        self.trace.get_or_insert_with(|| {
            let (time, end) = (time.as_ref().ok().copied(), self.times.context);
            Trace { first_cell: (cell, form), first: (time, end), end }
        });
        time
    }

    #[inline(never)]
    fn label(&mut self, time: i64, period: Period, arena: &'a Bump) -> Result<&'a [u8], Refusal> {
        let zone = &self.of.input.timezone;
        let start = period.start(time, zone)?;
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
