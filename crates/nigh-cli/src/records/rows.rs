//! The rows of CSV and TSV.

use std::borrow::Cow;

use bumpalo::Bump;
use simd_csv::{ZeroCopyByteRecord, ZeroCopyReaderBuilder};

use super::quotes::{Dialect, without_strays};
use super::{Fault, offset_in, with_ending};

pub(crate) const BYTE_ORDER_MARK: &[u8] = "\u{FEFF}".as_bytes();
/// The reader copies this much at a time, which stays in the first-level cache.
const WINDOW_BYTES: usize = 16 << 10;

#[derive(Clone, Copy)]
pub(crate) struct Row<'a, 'r> {
    /// Without its line ending.
    pub(crate) text: &'a [u8],
    pub(crate) cells: Spans<'r>,
    pub(crate) dialect: &'r Dialect,
}

/// What tells where a row's cells are.
#[derive(Clone, Copy)]
pub(crate) enum Spans<'r> {
    /// Offsets in the chunk, from [`grid`](super::grid).
    Ends { ends: &'r [u32], start: usize },
    /// The CSV reader's copy of the row.
    Record(&'r ZeroCopyByteRecord<'r>),
}

impl<'a> Row<'a, '_> {
    #[inline(always)]
    pub(crate) fn width(&self) -> usize {
        match self.cells {
            Spans::Ends { ends, .. } => ends.len(),
            Spans::Record(record) => record.len(),
        }
    }

    /// Without padding or quotes, and empty past the end of the row.
    #[inline(always)]
    pub(crate) fn cell(&self, position: usize, arena: &'a Bump) -> &'a [u8] {
        match self.written(position).unwrap_or_default() {
            cell @ &[first, .., last] if first > b'"' && last > b' ' => cell,
            cell => unwrapped(cell, self.dialect, arena),
        }
    }

    #[inline(always)]
    fn written(&self, position: usize) -> Option<&'a [u8]> {
        match self.cells {
            Spans::Ends { ends, start } => {
                let end = (*ends.get(position)? as usize - start).min(self.text.len());
                let from = if position == 0 { 0 } else { ends[position - 1] as usize + 1 - start };
                self.text.get(from..end)
            }
            Spans::Record(record) => {
                let copy = record.get(position)?;
                Some(&self.text[offset_in(record.as_slice(), copy)..][..copy.len()])
            }
        }
    }
}

#[inline(never)]
fn unwrapped<'a>(cell: &'a [u8], dialect: &Dialect, arena: &'a Bump) -> &'a [u8] {
    match cell.trim_ascii() {
        [b'"', inner @ .., b'"'] if dialect.quoting => match simd_csv::unescape(inner, b'"') {
            Cow::Borrowed(inner) => inner,
            Cow::Owned(unescaped) => arena.alloc_slice_copy(&unescaped),
        },
        _ if dialect.keeps_spaces => cell,
        trimmed => trimmed,
    }
}

/// Visits the rows of any `text` that ends in a line feed. An empty line is one empty cell.
pub(crate) fn each_row<'a>(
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
    let dialect = &dialect;
    loop {
        // The reader passes over these without a word.
        while let Some(&byte @ (b'\n' | b'\r')) = text.get(start) {
            if byte == b'\n' {
                let cells = Spans::Ends { ends: &[0], start: 0 };
                visit(Row { text: &text[start..start], cells, dialect })?;
            }
            start += 1;
        }
        let record = reader.read_byte_record().expect("a flexible reader of memory");
        let Some(record) = record.filter(|record| start + record.as_slice().len() <= sound_end)
        else {
            return unclosed.map_or(Ok(()), Err);
        };
        let row = &text[start..start + record.as_slice().len()];
        visit(Row { text: row, cells: Spans::Record(&record), dialect })?;
        start += with_ending(text, row).len();
    }
}
