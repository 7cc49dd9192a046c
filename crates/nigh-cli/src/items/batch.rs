//! The items of one chunk, borrowed from its text.

use std::ops::AddAssign;

use bumpalo::Bump;
use bumpalo::collections::Vec as ArenaVec;
use foldhash::HashMap;
use memchr::memchr_iter;

use super::totals::LastRow;
use super::{Input, Request, number};

/// What is wrong at a place in a chunk.
pub(super) struct Fault {
    pub(super) offset: usize,
    pub(super) cause: String,
}

impl Fault {
    pub(super) fn at(self, name: &str, first_line: u64, text: &[u8]) -> anyhow::Error {
        let line = first_line + memchr_iter(b'\n', &text[..self.offset]).count() as u64;
        anyhow::anyhow!("{name}, line {line}: {}", self.cause)
    }
}

/// Where `part` starts in `whole`, of which it is a slice.
#[inline(always)]
pub(super) fn offset_in(whole: &[u8], part: &[u8]) -> usize {
    part.as_ptr().addr() - whole.as_ptr().addr()
}

/// Rows that gave no item.
#[derive(Clone, Copy, Default)]
pub(super) struct Skipped {
    pub(super) empty: u64,
    pub(super) invalid: u64,
    pub(super) headers: u64,
    pub(super) totals: u64,
}

impl AddAssign for Skipped {
    fn add_assign(&mut self, other: Self) {
        self.empty += other.empty;
        self.invalid += other.invalid;
        self.headers += other.headers;
        self.totals += other.totals;
    }
}

impl Skipped {
    pub(super) fn notes(self) -> impl Iterator<Item = String> {
        let counts = [
            (self.empty, "empty value"),
            (self.invalid, "invalid row"),
            (self.headers, "repeated header"),
            (self.totals, "totals row"),
        ];
        counts.into_iter().filter(|(count, _)| *count > 0).map(|(count, what)| {
            format!("skipped {count} {what}{}", if count == 1 { "" } else { "s" })
        })
    }
}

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
    /// Whole rows, so it ends in a line feed.
    pub(super) text: &'a [u8],
    /// For cells that had to be unescaped.
    pub(super) arena: &'a Bump,
    pub(super) skipped: Skipped,
    pub(super) last_row: LastRow,
    input: &'a Input,
    request: Request<'a>,
    lines: usize,
    /// Rows have only an item, which needs no conversion.
    plain: bool,
    /// Without grouping, this has all rows.
    ungrouped: Values<'a>,
    groups: Vec<Values<'a>>,
    positions: HashMap<&'a [u8], usize>,
}

impl<'a> Batch<'a> {
    pub(super) fn new(
        text: &'a [u8],
        arena: &'a Bump,
        input: &'a Input,
        request: Request<'a>,
    ) -> Self {
        let lines = memchr_iter(b'\n', text).count();
        let Request { numeric, group, amount, streaming } = request;
        Self {
            text,
            arena,
            skipped: Skipped::default(),
            last_row: LastRow::None,
            input,
            request,
            lines,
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

    pub(super) fn lines(&self) -> usize {
        self.lines
    }

    /// Takes a row's item, group and amount. Those that were not asked for are ignored.
    #[inline(always)]
    pub(super) fn push(&mut self, row: &'a [u8], cells: [&'a [u8]; 3]) -> Result<(), Fault> {
        if self.plain && !is_blank(cells[0]) {
            self.ungrouped.items.push(cells[0]);
            return Ok(());
        }
        self.convert(row, cells).or_else(|cause| self.reject(row, cause))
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

    /// Stops at a row that cannot be read, or counts it under `--skip-invalid`.
    #[cold]
    pub(super) fn reject(&mut self, row: &[u8], cause: String) -> Result<(), Fault> {
        if self.input.skip_invalid {
            self.skipped.invalid += 1;
            return Ok(());
        }
        let cause = format!("{cause}; --skip-invalid skips such rows");
        Err(Fault { offset: offset_in(self.text, row), cause })
    }
}

#[inline(always)]
fn is_blank(cell: &[u8]) -> bool {
    cell.first().is_none_or(|first| *first <= b' ' && cell.trim_ascii_start().is_empty())
}

/// A row of `text`, with the line ending that follows it.
#[inline]
pub(super) fn with_ending<'a>(text: &'a [u8], row: &[u8]) -> &'a [u8] {
    let start = offset_in(text, row);
    let end = start + row.len();
    &text[start..end + 1 + usize::from(text[end] == b'\r')]
}
