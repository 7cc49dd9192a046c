//! The chosen cells of a table's rows.

use bumpalo::Bump;
use memchr::memchr;

use super::cells::Cells;
use super::totals;
use crate::message::quoted;
use crate::options::Totals;
use crate::records::{self, BYTE_ORDER_MARK, Chunk, Dialect, Fault, Row, each_row, grid};

pub(crate) struct Table {
    pub(super) dialect: Dialect,
    /// Counted from 0, or `None` where a partition stands in.
    pub(super) columns: Vec<Option<usize>>,
    /// The header's cells, or without one the columns' numbers.
    pub(super) names: Vec<Vec<u8>>,
    /// With its line ending.
    pub(super) header: Option<Vec<u8>>,
    /// Whether a row that equals it is skipped.
    pub(super) skips_headers: bool,
    /// The cells of the header, less empty ones at its end.
    pub(super) named_width: usize,
    /// The cells of the header, and of the first row if it adds only empty ones.
    pub(super) widths: [usize; 2],
    pub(super) ragged: bool,
    /// A row counts although some of its cells are empty.
    pub(super) profiles: bool,
    /// The places among `columns` of the group's cells.
    pub(super) group: std::ops::Range<usize>,
    /// Without a choice, a last row of totals is refused.
    pub(super) totals: Option<Totals>,
}

impl Table {
    /// A row that may hold totals waits for the next chunk, until it is known to be the last or not.
    pub(super) fn last_row_end(&self, text: &[u8]) -> Option<usize> {
        let end = records::last_row_end(text, self.dialect)?;
        match self.labelled_end(&text[..end]) {
            Some(start) => records::last_row_end(&text[..start], self.dialect),
            None => Some(end),
        }
    }

    fn labelled_end(&self, text: &[u8]) -> Option<usize> {
        (self.totals != Some(Totals::Keep)).then(|| totals::labelled_end(text, self.dialect))?
    }

    pub(super) fn parse<'a>(
        &self,
        mut chunk: Chunk<'a>,
        cells: &mut Cells<'a>,
    ) -> Result<(), Fault> {
        if let Some(start) = self.labelled_end(chunk.text).filter(|_| chunk.is_last)
            && totals::is_totals(
                (self.dialect, self.totals),
                (&self.columns, &self.group, self.profiles),
                chunk,
                start,
            )?
        {
            cells.tally.totals += 1;
            chunk = Chunk::new(&chunk.text[..start], chunk.terminator, chunk.arena);
        }
        let (text, width, dialect) = (chunk.text, self.widths[0], &self.dialect);
        let header = self.header.as_deref().filter(|_| self.skips_headers);
        let header = header.map_or(&b"\n"[..], <[u8]>::trim_ascii_end);
        let Some(ends) = grid::cell_ends(chunk, self.dialect, width) else {
            return self.parse_irregular(chunk, header, cells);
        };
        let rows = || {
            let mut next = 0;
            ends.chunks_exact(width).map(move |ends| {
                let (end, start) = (ends[width - 1], next);
                next = end as usize + 1;
                let cells = records::Spans::Ends { ends, start };
                Row { text: grid::line(text, start, end), cells, dialect }
            })
        };
        // A profile's many columns are quicker by rows.
        let is_by_rows = self.profiles || self.totals == Some(Totals::Skip);
        if is_by_rows || rows().any(|row| is_header(row.text, header)) {
            return rows().try_for_each(
                #[inline(always)]
                |row| self.take(row, header, chunk.arena, cells),
            );
        }
        for (place, column) in self.columns.iter().zip(&mut cells.columns) {
            let place = place.unwrap_or(usize::MAX);
            column.cells.extend(rows().map(|row| row.cell(place, chunk.arena)));
        }
        cells.end_rows(rows().map(|row| row.text));
        Ok(())
    }

    #[inline(never)]
    fn parse_irregular<'a>(
        &self,
        chunk: Chunk<'a>,
        header: &[u8],
        cells: &mut Cells<'a>,
    ) -> Result<(), Fault> {
        let mut rest = chunk.text;
        loop {
            let mut is_of_row = false;
            let outcome = each_row(rest, self.dialect, |row| {
                self.take(row, header, chunk.arena, cells).inspect_err(|_| is_of_row = true)
            });
            match outcome {
                // Only the line of a quotation mark is skipped, so that it cannot swallow rows.
                Err(Fault { offset, cause }) if !is_of_row => {
                    rest = &rest[offset..];
                    cells.reject_row(rest, cause)?;
                    rest = &rest[memchr(b'\n', rest).map_or(rest.len(), |at| at + 1)..];
                }
                outcome => return outcome,
            }
        }
    }

    #[inline(always)]
    fn take<'a>(
        &self,
        row: Row<'a, '_>,
        header: &[u8],
        arena: &'a Bump,
        cells: &mut Cells<'a>,
    ) -> Result<(), Fault> {
        if self.totals == Some(Totals::Skip) && totals::skips_midway(row, arena, &mut cells.tally) {
            return Ok(());
        }
        if row.width() != self.widths[0] {
            if row.text.is_empty() {
                return Ok(());
            }
            if !self.fits(row, arena) {
                return cells.reject_row(row.text, self.misfit(row));
            }
        }
        if is_header(row.text, header) {
            cells.tally.headers += 1;
            return Ok(());
        }
        // Elsewhere a row with nothing in it has no item, and so is skipped too.
        if self.profiles && self.is_blank(row.text) {
            cells.tally.blank += 1;
            return Ok(());
        }
        for (place, column) in self.columns.iter().zip(&mut cells.columns) {
            column.cells.push(row.cell(place.unwrap_or(usize::MAX), arena));
        }
        cells.end_row(row.text);
        Ok(())
    }

    fn is_blank(&self, row: &[u8]) -> bool {
        row.iter().all(|byte| *byte == self.dialect.separator || *byte == b'"' || *byte <= b' ')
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
        let is_empty = |at| row.cell(at, arena).trim_ascii().is_empty();
        let empty_from = |first| (first..row.width()).all(is_empty);
        self.ragged
            || (self.named_width..=self.widths[0]).contains(&row.width())
            || (row.width() == self.widths[1] && empty_from(self.widths[0]))
            || empty_from(0)
    }
}

/// Joined files repeat the header, and each may have had a byte-order mark.
#[inline(always)]
fn is_header(row: &[u8], header: &[u8]) -> bool {
    row.last() == header.last() && row.strip_prefix(BYTE_ORDER_MARK).unwrap_or(row) == header
}
