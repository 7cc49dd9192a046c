//! The items of one chunk, borrowed from its text.

use bumpalo::Bump;
use bumpalo::collections::Vec as ArenaVec;
use foldhash::HashMap;
use memchr::memchr_iter;
use nigh::host::Rows;

use crate::columns::{Cells, Column, Request};
use crate::records::{Fault, with_ending};

/// The rows of one group. What the request did not ask for is empty.
pub(crate) struct Values<'a> {
    pub(crate) group: &'a [u8],
    /// For a filter, that of a row without one is empty.
    pub(crate) items: ArenaVec<'a, &'a [u8]>,
    pub(crate) numbers: ArenaVec<'a, f64>,
    pub(crate) amounts: ArenaVec<'a, u64>,
    pub(crate) times: ArenaVec<'a, u64>,
    /// The group of each row, where they stay in their order.
    pub(crate) groups: ArenaVec<'a, &'a [u8]>,
    /// Each row's number in the batch.
    pub(crate) rows: ArenaVec<'a, usize>,
}

impl<'a> Values<'a> {
    pub(crate) fn hashes(&self, seed: u64) -> Vec<u64> {
        nigh::hash_many(&self.items, seed)
    }

    pub(crate) fn all(&self) -> Rows<'_> {
        Rows { items: &self.items, numbers: &self.numbers, weights: &self.amounts }
    }

    pub(super) fn new(group: &'a [u8], arena: &'a Bump, request: Request<'_>, rows: usize) -> Self {
        let room = |wanted: bool| if wanted { rows } else { 0 };
        Self {
            group,
            items: ArenaVec::with_capacity_in(rows, arena),
            numbers: ArenaVec::with_capacity_in(room(request.numeric), arena),
            amounts: ArenaVec::with_capacity_in(room(request.amount.is_some()), arena),
            times: ArenaVec::with_capacity_in(room(request.timed), arena),
            groups: ArenaVec::new_in(arena),
            rows: ArenaVec::with_capacity_in(room(request.timed || request.filters), arena),
        }
    }
}

/// Where a batch is in its file.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub(super) name: &'a str,
    /// Its first line, or in a file without lines its first row.
    pub(super) first: u64,
    pub(super) terminator: u8,
    pub(super) has_endings: bool,
}

pub(crate) struct Batch<'a> {
    pub(super) cells: Cells<'a>,
    pub(super) place: Place<'a>,
    /// Unless the rows are sorted into groups, the first has all.
    pub(super) groups: Vec<Values<'a>>,
    pub(super) positions: HashMap<&'a [u8], usize>,
}

impl<'a> Batch<'a> {
    /// The rows of a request that has no groups, or is timed.
    pub(crate) fn values(&self) -> &Values<'a> {
        &self.groups[0]
    }

    /// In order of first appearance. Without grouping there is one, with an empty name.
    pub(crate) fn groups(&self) -> &[Values<'a>] {
        &self.groups
    }

    /// For a profile: the number of rows, and the columns by name.
    pub(crate) fn columns(&self) -> (usize, impl Iterator<Item = (&'a [u8], &Column<'a>)>) {
        (self.cells.len, self.cells.names.iter().copied().zip(&self.cells.columns))
    }

    /// The text of one of [`Values::rows`], and what must follow it for it to end as it did.
    #[inline]
    pub(crate) fn text_of(&self, row: usize) -> (&'a [u8], Option<u8>) {
        let (text, rows) =
            self.cells.text.zip(self.cells.rows.as_ref()).expect("a filter reads text");
        match self.place.has_endings {
            true => (with_ending(text, rows[row]), None),
            false => (rows[row], Some(b'\n')),
        }
    }

    /// The file and line of one of [`Values::rows`]. It is known only once the batch is committed.
    pub(crate) fn place_of(&self, row: usize) -> String {
        self.place_at(self.cells.offset_of_row(row))
    }

    fn place_at(&self, offset: usize) -> String {
        let Place { name, first, terminator, .. } = self.place;
        match self.cells.text {
            Some(text) => format!(
                "{name}, line {}",
                first + memchr_iter(terminator, &text[..offset]).count() as u64
            ),
            None => format!("{name}, row {}", first + offset as u64),
        }
    }

    pub(super) fn locate(&self, fault: Fault) -> anyhow::Error {
        anyhow::anyhow!("{}: {}", self.place_at(fault.offset), fault.cause)
    }
}
