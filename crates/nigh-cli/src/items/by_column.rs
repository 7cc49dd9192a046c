//! From a batch's cells to its items, groups and numbers, a column at a time where it can.

use bumpalo::Bump;
use bumpalo::collections::Vec as ArenaVec;
use nigh::ItemRule;
use nigh::items::Integers;

use super::batch::{Batch, Place, Values};
use super::by_row;
use super::conversion::{Conversion, key_cell};
use crate::columns::{Cells, Column, EMPTY_TEXT, Form, Request, Selection};
use crate::records::Fault;

/// Hashing a longer item takes more than finding that it lies where an earlier one did.
const LEAST_SHARED_BYTES: usize = 128;

impl<'a> Conversion<'a> {
    /// Rows have only an item, which needs no conversion.
    fn is_plain(&self) -> bool {
        let Request { numeric, grouping, timed, filters, .. } = self.request;
        self.selection.columns.len() == 1 && !numeric && grouping.is_none() && !timed && !filters
    }

    /// Whether a column of integers can go in as it is.
    pub(super) fn takes_integers(&self) -> bool {
        self.request.takes_integers
            && self.is_plain()
            && self.input.null.is_empty()
            && self.selection.columns[0].partition.is_none()
    }

    pub(super) fn batch_of_integers(
        &self,
        (integers, nulls): (Integers<'a>, usize),
        mut cells: Cells<'a>,
        place: Place<'a>,
    ) -> Batch<'a> {
        cells.tally.values += integers.len() as u64;
        cells.tally.empty += nulls as u64;
        let values = Values::new(b"", cells.arena, self.request, 0);
        let groups = vec![Values { integers: Some(integers), ..values }];
        Batch { cells, place, groups, positions: Default::default(), trace: None }
    }

    /// With room for so many rows.
    pub(super) fn cells(&self, text: Option<&'a [u8]>, rows: usize, arena: &'a Bump) -> Cells<'a> {
        let mut cells = Cells::new(text, arena, self.input.skip_invalid);
        let may_fault = !self.is_plain() || self.request.needs_integers;
        let keeps_rows = text.is_some() && may_fault && !self.request.profiles;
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
        let mut batch =
            Batch { cells, place, groups: Vec::new(), positions: Default::default(), trace: None };
        let mut outcome = Ok(());
        if self.request.profiles {
            batch.cells.tally.values += batch.cells.len as u64;
        } else if self.request.needs_integers && !self.are_integers(&batch.cells.columns[0]) {
            outcome = by_row::convert(self, &mut batch);
        } else if self.is_plain() {
            self.take_column(&mut batch);
        } else if self.take_columns(&mut batch).is_none() {
            outcome = by_row::convert(self, &mut batch);
        }
        (batch, outcome)
    }

    fn are_integers(&self, Column { cells, form, .. }: &Column<'_>) -> bool {
        cells.iter().all(|it| self.is_missing(it, *form) || ItemRule::Integers.check(it).is_ok())
    }

    /// Marks what `--null` names as null, and puts in the values of partitions.
    fn fill_in(&'a self, cells: &mut Cells<'a>) {
        let (rows, wanted) = (cells.len, &self.selection.columns);
        let mut constants = Vec::from_iter(wanted.iter().map(|it| it.partition.as_deref()));
        for (name, value) in self.partitions.iter().filter(|_| self.selection.is_everything) {
            let is_own = self.names.iter().any(|own| own == name.as_bytes());
            if !is_own && cells.named(name.as_bytes()).is_ok() {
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
            let null = match column.form {
                Form::Text => &b""[..],
                Form::Item => nigh::items::NULL,
                Form::Number | Form::Time | Form::LocalTime => continue,
            };
            if let Some(constant) = constant.filter(|it| *it != nigh::items::NULL) {
                let constant = if constant.is_empty() { EMPTY_TEXT } else { constant };
                column
                    .cells
                    .iter_mut()
                    .filter(|cell| **cell == null)
                    .for_each(|cell| *cell = constant);
            }
            if !self.input.null.is_empty() || self.request.profiles {
                let is_missing = |cell: &&mut &[u8]| {
                    self.input.null.iter().any(|null| null.as_bytes() == **cell)
                        || self.request.profiles && self.is_blank(cell)
                };
                column.cells.iter_mut().filter(is_missing).for_each(|cell| *cell = null);
            }
        }
    }

    fn take_column(&self, batch: &mut Batch<'a>) {
        let Cells { arena, columns, tally, text, .. } = &mut batch.cells;
        let mut values = Values::new(b"", arena, self.request, 0);
        std::mem::swap(&mut values.items, &mut columns[0].cells);
        let (len, form) = (values.items.len(), columns[0].form);
        if values.items.iter().any(|item| self.is_missing(item, form)) {
            values.items.retain(|item| !self.is_missing(item, form));
        }
        tally.values += values.items.len() as u64;
        tally.empty += (len - values.items.len()) as u64;
        if text.is_none() && self.request.is_set {
            drop_shared(&mut values.items);
        }
        batch.groups.push(values);
    }

    /// Converts the usual batch a column at a time, or else changes nothing. Its keys have one cell,
    /// it has no times, and no other cell is missing or wrong.
    #[inline(never)]
    fn take_columns(&self, batch: &mut Batch<'a>) -> Option<()> {
        let (request, Selection { item_width, group_width, .. }) = (self.request, self.selection);
        let Cells { arena, columns, len, .. } = &batch.cells;
        let is_whole = |(at, column): (usize, &Column<'_>)| {
            let has_nulls = || column.cells.iter().any(|it| self.is_missing(it, column.form));
            !column.has_arrays() && (self.selection.is_of_group(at) || !has_nulls())
        };
        let has_times = request.timed || self.input.time.is_some();
        let widths = (1, usize::from(request.grouping.is_some()));
        if has_times
            || (*item_width, *group_width) != widths
            || !columns.iter().enumerate().all(is_whole)
        {
            return None;
        }
        let mut all = Values::new(b"", arena, request, *len);
        for cell in columns[0].cells.iter().take_while(|_| request.numeric) {
            all.numbers.push(self.number(cell, columns[0].form).ok()?);
        }
        if let Some(Column { cells, form, .. }) = request.amount.map(|_| &columns[1 + group_width])
        {
            for cell in cells {
                all.amounts.push(self.amount(cell, *form).ok()?);
            }
        }
        all.rows.extend(0..if request.filters { *len } else { 0 });
        let mut columns = std::mem::take(&mut batch.cells.columns).into_iter();
        all.items = columns.next().expect("the items come first").cells;
        batch.cells.tally.values += all.items.len() as u64;
        match columns.next().filter(|_| request.grouping.is_some()) {
            Some(keys) => {
                let cells = keys.cells.iter().map(|cell| key_cell(cell, keys.form));
                batch.sort_into_groups(&all, cells, request);
            }
            None => batch.groups.push(all),
        }
        Some(())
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
