//! The rows of CSV and TSV.

use std::borrow::Cow;

use bumpalo::Bump;
use simd_csv::{ZeroCopyByteRecord, ZeroCopyReaderBuilder};

use super::Roles;
use super::batch::{Batch, Fault, offset_in};
use super::quotes::{Dialect, without_strays};
use super::totals::{self, Totals};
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
        // In a single column, the header's word may as well be a value.
        let header = self.header.as_deref().filter(|_| self.named_width > 1);
        let header = header.map_or(&b"\n"[..], <[u8]>::trim_ascii_end);
        if self.totals.is_none() {
            batch.last_row = totals::last_row(batch.text, self.dialect, self.columns);
        }
        let (arena, skips_totals) = (batch.arena, self.totals == Some(Totals::Skip));
        each_row(batch.text, self.dialect, |row| {
            if skips_totals && totals::label(&row, arena).is_some() {
                batch.skipped.totals += 1;
                return Ok(());
            }
            if row.width() != self.widths[0] && !self.fits(&row, arena) {
                return batch.reject(row.text, self.misfit(&row));
            }
            // Joined files repeat the header, and each may have had a byte-order mark.
            if row.text.last() == header.last() && is_header(row.text, header) {
                batch.skipped.headers += 1;
                return Ok(());
            }
            let cell = |role: usize| self.columns[role].map_or(&b""[..], |at| row.cell(at, arena));
            batch.push(row.text, [cell(0), cell(1), cell(2)])
        })
    }

    #[cold]
    fn misfit(&self, row: &Row<'_, '_>) -> String {
        format!(
            "the table has {} columns, and the row {} has {}: check the separator (-d) and \
             lines above the header (--skip), or accept it with --ragged",
            self.widths[0],
            quoted(row.text),
            row.width()
        )
    }

    #[inline(never)]
    fn fits(&self, row: &Row<'_, '_>, arena: &Bump) -> bool {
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

pub(super) struct Row<'a, 'r> {
    /// Without its line ending.
    pub(super) text: &'a [u8],
    /// The reader's copy, which tells where the cells are.
    record: ZeroCopyByteRecord<'r>,
    quoting: bool,
}

impl<'a> Row<'a, '_> {
    #[inline(always)]
    pub(super) fn width(&self) -> usize {
        self.record.len()
    }

    /// Without padding or quotes, and empty past the end of the row.
    #[inline(always)]
    pub(super) fn cell(&self, position: usize, arena: &'a Bump) -> &'a [u8] {
        let Some(copy) = self.record.get(position) else { return b"" };
        match &self.text[offset_in(self.record.as_slice(), copy)..][..copy.len()] {
            cell @ &[first, .., last] if first > b'"' && last > b' ' => cell,
            cell => self.unwrapped(cell, arena),
        }
    }

    fn unwrapped(&self, cell: &'a [u8], arena: &'a Bump) -> &'a [u8] {
        match cell.trim_ascii() {
            [b'"', inner @ .., b'"'] if self.quoting => match simd_csv::unescape(inner, b'"') {
                Cow::Borrowed(inner) => inner,
                Cow::Owned(unescaped) => arena.alloc_slice_copy(&unescaped),
            },
            cell => cell,
        }
    }
}

/// Visits the rows of `text`, which ends in a line feed. Empty lines are no rows.
#[inline(always)]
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
    while let Some(record) = reader.read_byte_record().expect("a flexible reader of memory") {
        while matches!(text[start], b'\n' | b'\r') {
            start += 1;
        }
        let end = start + record.as_slice().len();
        if end > sound_end {
            break;
        }
        visit(Row { text: &text[start..end], record, quoting: dialect.quoting })?;
        start = end + 1;
    }
    unclosed.map_or(Ok(()), Err)
}
