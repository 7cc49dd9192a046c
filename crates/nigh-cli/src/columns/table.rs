//! The rows of CSV and TSV.

use std::borrow::Cow;

use bumpalo::Bump;
use simd_csv::{ZeroCopyByteRecord, ZeroCopyReaderBuilder};

use super::batch::{Batch, Fault, offset_in, with_ending};
use super::quotes::{Dialect, without_strays};
use super::totals::{self, Totals};
use super::{Roles, grid};
use crate::output::quoted;

const BYTE_ORDER_MARK: &[u8] = "\u{FEFF}".as_bytes();
/// The reader copies this much at a time, which stays in the first-level cache.
const WINDOW_BYTES: usize = 16 << 10;

pub(super) struct Table {
    pub(super) dialect: Dialect,
    /// Counted from 0.
    pub(super) columns: Roles<usize>,
    /// With its line ending.
    pub(super) header: Option<Vec<u8>>,
    /// The cells of the header, less empty ones at its end.
    pub(super) named_width: usize,
    /// The cells of the header, and of the first row if it adds only empty ones.
    pub(super) widths: [usize; 2],
    pub(super) ragged: bool,
    /// Without a choice, a last row that looks like totals is refused.
    pub(super) totals: Option<Totals>,
}

impl Table {
    pub(super) fn parse(&self, batch: &mut Batch<'_>) -> Result<(), Fault> {
        let (text, width, quoting) = (batch.text, self.widths[0], self.dialect.quoting);
        // In a single column, the header's word may as well be a value.
        let header = self.header.as_deref().filter(|_| self.named_width > 1);
        let header = header.map_or(&b"\n"[..], <[u8]>::trim_ascii_end);
        if self.totals.is_none() {
            batch.last_row = totals::last_row(text, self.dialect, self.columns);
        }
        let ends = grid::cell_ends(batch, self.dialect, width);
        let Some(ends) = ends else {
            return each_row(text, self.dialect, |row| self.take(row, header, batch));
        };
        let mut start = 0;
        for ends in ends.chunks_exact(width) {
            let (end, cells) = (ends[width - 1], Cells::Ends { ends, start });
            self.take(Row { text: grid::line(text, start, end), cells, quoting }, header, batch)?;
            start = end as usize + 1;
        }
        Ok(())
    }

    #[inline(always)]
    fn take<'a>(
        &self,
        row: Row<'a, '_>,
        header: &[u8],
        batch: &mut Batch<'a>,
    ) -> Result<(), Fault> {
        let arena = batch.arena;
        if self.totals == Some(Totals::Skip) && totals::label(row, arena).is_some() {
            batch.skipped.totals += 1;
            return Ok(());
        }
        if row.width() != self.widths[0] {
            if row.text.is_empty() {
                return Ok(());
            }
            if !self.fits(row, arena) {
                return batch.reject(row.text, self.misfit(row));
            }
        }
        // Joined files repeat the header, and each may have had a byte-order mark.
        if row.text.last() == header.last() && is_header(row.text, header) {
            batch.skipped.headers += 1;
            return Ok(());
        }
        // Written out, since the compiler does not unroll a loop here.
        let [item, group, amount] = self.columns;
        batch.push(
            row.text,
            [row.chosen(item, arena), row.chosen(group, arena), row.chosen(amount, arena)],
        )
    }

    #[cold]
    fn misfit(&self, row: Row<'_, '_>) -> String {
        format!(
            "the table has {} columns, and the row {} has {}: check the separator (-d) and \
             lines above the header (--skip), or accept it with --ragged",
            self.widths[0],
            quoted(row.text),
            row.width()
        )
    }

    #[inline(never)]
    fn fits(&self, row: Row<'_, '_>, arena: &Bump) -> bool {
        let empty_from = |first| (first..row.width()).all(|at| row.cell(at, arena).is_empty());
        self.ragged
            || (self.named_width..=self.widths[0]).contains(&row.width())
            || (row.width() == self.widths[1] && empty_from(self.widths[0]))
            || empty_from(0)
    }
}

fn is_header(row: &[u8], header: &[u8]) -> bool {
    row.strip_prefix(BYTE_ORDER_MARK).unwrap_or(row) == header
}

#[derive(Clone, Copy)]
pub(super) struct Row<'a, 'r> {
    /// Without its line ending.
    pub(super) text: &'a [u8],
    cells: Cells<'r>,
    quoting: bool,
}

/// What tells where a row's cells are.
#[derive(Clone, Copy)]
enum Cells<'r> {
    /// Offsets in the chunk, from [`grid`].
    Ends { ends: &'r [u32], start: usize },
    /// The CSV reader's copy of the row.
    Record(&'r ZeroCopyByteRecord<'r>),
}

impl<'a> Row<'a, '_> {
    #[inline(always)]
    pub(super) fn width(&self) -> usize {
        match self.cells {
            Cells::Ends { ends, .. } => ends.len(),
            Cells::Record(record) => record.len(),
        }
    }

    /// Without padding or quotes, and empty past the end of the row.
    #[inline(always)]
    pub(super) fn cell(&self, position: usize, arena: &'a Bump) -> &'a [u8] {
        match self.written(position).unwrap_or_default() {
            cell @ &[first, .., last] if first > b'"' && last > b' ' => cell,
            cell => unwrapped(cell, self.quoting, arena),
        }
    }

    #[inline(always)]
    fn chosen(&self, position: Option<usize>, arena: &'a Bump) -> &'a [u8] {
        match position {
            Some(position) => self.cell(position, arena),
            None => b"",
        }
    }

    #[inline(always)]
    fn written(&self, position: usize) -> Option<&'a [u8]> {
        match self.cells {
            Cells::Ends { ends, start } => {
                let end = (*ends.get(position)? as usize - start).min(self.text.len());
                let from = if position == 0 { 0 } else { ends[position - 1] as usize + 1 - start };
                self.text.get(from..end)
            }
            Cells::Record(record) => {
                let copy = record.get(position)?;
                Some(&self.text[offset_in(record.as_slice(), copy)..][..copy.len()])
            }
        }
    }
}

#[inline(never)]
fn unwrapped<'a>(cell: &'a [u8], quoting: bool, arena: &'a Bump) -> &'a [u8] {
    match cell.trim_ascii() {
        [b'"', inner @ .., b'"'] if quoting => match simd_csv::unescape(inner, b'"') {
            Cow::Borrowed(inner) => inner,
            Cow::Owned(unescaped) => arena.alloc_slice_copy(&unescaped),
        },
        cell => cell,
    }
}

/// Visits the rows of any `text` that ends in a line feed. An empty line is one empty cell.
pub(super) fn each_row<'a>(
    text: &'a [u8],
    dialect: Dialect,
    mut visit: impl FnMut(Row<'a, '_>) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let (masked, unclosed) = without_strays(text, dialect);
    let sound_end = unclosed.as_ref().map_or(text.len(), |fault| fault.offset);
    let mut reader = ZeroCopyReaderBuilder::with_capacity(WINDOW_BYTES)
        .delimiter(dialect.separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(&masked[..]);
    let mut start = if text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
    let quoting = dialect.quoting;
    loop {
        // The reader passes over these without a word.
        while let Some(&byte @ (b'\n' | b'\r')) = text.get(start) {
            if byte == b'\n' {
                let cells = Cells::Ends { ends: &[0], start: 0 };
                visit(Row { text: &text[start..start], cells, quoting })?;
            }
            start += 1;
        }
        let record = reader.read_byte_record().expect("a flexible reader of memory");
        let Some(record) = record.filter(|record| start + record.as_slice().len() <= sound_end)
        else {
            return unclosed.map_or(Ok(()), Err);
        };
        let row = &text[start..start + record.as_slice().len()];
        visit(Row { text: row, cells: Cells::Record(&record), quoting })?;
        start += with_ending(text, row).len();
    }
}
