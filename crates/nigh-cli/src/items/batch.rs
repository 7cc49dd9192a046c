//! The items of one chunk, borrowed from its text.

use bumpalo::Bump;
use bumpalo::collections::Vec as ArenaVec;
use foldhash::HashMap;

use crate::columns::{Request, Sink, Skipped};
use crate::number;
use crate::options::Input;
use crate::records::{Chunk, Fault, offset_in, with_ending};

/// The rows of one group. What the request did not ask for is empty.
pub(crate) struct Values<'a> {
    pub(crate) group: &'a [u8],
    pub(crate) items: ArenaVec<'a, &'a [u8]>,
    pub(crate) numbers: ArenaVec<'a, f64>,
    pub(crate) amounts: ArenaVec<'a, u64>,
    /// Each row's text, without its line ending.
    pub(crate) rows: ArenaVec<'a, &'a [u8]>,
}

impl<'a> Values<'a> {
    pub(crate) fn hashes(&self, seed: u64) -> Vec<u64> {
        nigh::hash_many(&self.items, seed)
    }

    fn new(group: &'a [u8], arena: &'a Bump, request: Request<'_>, rows: usize) -> Self {
        let room = |wanted: bool| if wanted { rows } else { 0 };
        Self {
            group,
            items: ArenaVec::with_capacity_in(rows, arena),
            numbers: ArenaVec::with_capacity_in(room(request.numeric), arena),
            amounts: ArenaVec::with_capacity_in(room(request.amount.is_some()), arena),
            rows: ArenaVec::with_capacity_in(room(request.streaming), arena),
        }
    }
}

pub(crate) struct Batch<'a> {
    text: &'a [u8],
    arena: &'a Bump,
    pub(super) skipped: Skipped,
    input: &'a Input,
    request: Request<'a>,
    /// Rows have only an item, which needs no conversion.
    plain: bool,
    /// Without grouping, this has all rows.
    ungrouped: Values<'a>,
    groups: Vec<Values<'a>>,
    positions: HashMap<&'a [u8], usize>,
}

impl<'a> Batch<'a> {
    pub(super) fn new(chunk: Chunk<'a>, input: &'a Input, request: Request<'a>) -> Self {
        let Chunk { text, arena, line_count: lines } = chunk;
        let Request { numeric, group, amount, streaming } = request;
        Self {
            text,
            arena,
            skipped: Skipped::default(),
            input,
            request,
            plain: !numeric && group.is_none() && amount.is_none() && !streaming,
            ungrouped: Values::new(b"", arena, request, if group.is_some() { 0 } else { lines }),
            groups: Vec::new(),
            positions: HashMap::default(),
        }
    }

    /// The rows of a request that has no groups.
    pub(crate) fn values(&self) -> &Values<'a> {
        &self.ungrouped
    }

    /// In order of first appearance. Without grouping there is one, with an empty name.
    pub(crate) fn groups(&self) -> &[Values<'a>] {
        match self.request.group {
            Some(_) => &self.groups,
            None => std::slice::from_ref(&self.ungrouped),
        }
    }

    /// One of [`Values::rows`], with the line ending that it had.
    #[inline]
    pub(crate) fn with_ending(&self, row: &[u8]) -> &'a [u8] {
        with_ending(self.text, row)
    }

    #[inline(always)]
    fn convert(
        &mut self,
        row: &'a [u8],
        [item, group, amount]: [&'a [u8]; 3],
    ) -> Result<(), String> {
        let (request, decimal) = (self.request, self.input.decimal);
        if is_blank(item)
            || (request.group.is_some() && is_blank(group))
            || (request.amount.is_some() && is_blank(amount))
        {
            self.skipped.empty += 1;
            return Ok(());
        }
        let number = request.numeric.then(|| number::real(item, decimal)).transpose()?;
        let amount = request.amount.map(|_| number::whole(amount, decimal)).transpose()?;
        let values = if request.group.is_some() { self.group(group) } else { &mut self.ungrouped };
        values.items.push(item);
        if let Some(number) = number {
            values.numbers.push(number);
        }
        if let Some(amount) = amount {
            values.amounts.push(amount);
        }
        if request.streaming {
            values.rows.push(row);
        }
        Ok(())
    }

    fn group(&mut self, name: &'a [u8]) -> &mut Values<'a> {
        let position = *self.positions.entry(name).or_insert_with(|| {
            self.groups.push(Values::new(name, self.arena, self.request, 0));
            self.groups.len() - 1
        });
        &mut self.groups[position]
    }
}

impl<'a> Sink<'a> for Batch<'a> {
    #[inline(always)]
    fn push(&mut self, row: &'a [u8], cells: [&'a [u8]; 3]) -> Result<(), Fault> {
        if self.plain && !is_blank(cells[0]) {
            self.ungrouped.items.push(cells[0]);
            return Ok(());
        }
        self.convert(row, cells).or_else(|cause| self.reject(row, cause))
    }

    #[cold]
    fn reject(&mut self, row: &[u8], cause: String) -> Result<(), Fault> {
        if self.input.skip_invalid {
            self.skipped.invalid += 1;
            return Ok(());
        }
        let cause = format!("{cause}; --skip-invalid skips such rows");
        Err(Fault { offset: offset_in(self.text, row), cause })
    }

    fn skipped(&mut self) -> &mut Skipped {
        &mut self.skipped
    }
}

#[inline(always)]
fn is_blank(cell: &[u8]) -> bool {
    cell.first().is_none_or(|first| *first <= b' ' && cell.trim_ascii_start().is_empty())
}
