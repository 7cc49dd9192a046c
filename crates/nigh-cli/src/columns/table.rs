//! The chosen cells of a table's rows.

use bumpalo::Bump;

use super::totals::{self, LastRow};
use super::{Roles, Sink};
use crate::message::quoted;
use crate::options::Totals;
use crate::records::{BYTE_ORDER_MARK, Cells, Chunk, Dialect, Fault, Row, each_row, grid};

pub(crate) struct Table {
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
    pub(super) fn parse<'a>(
        &self,
        chunk: Chunk<'a>,
        sink: &mut impl Sink<'a>,
    ) -> Result<LastRow, Fault> {
        let (text, width, quoting) = (chunk.text, self.widths[0], self.dialect.quoting);
        // In a single column, the header's word may as well be a value.
        let header = self.header.as_deref().filter(|_| self.named_width > 1);
        let header = header.map_or(&b"\n"[..], <[u8]>::trim_ascii_end);
        let last_row = match self.totals {
            None => totals::last_row(text, self.dialect, self.columns),
            Some(_) => LastRow::None,
        };
        let ends = grid::cell_ends(chunk, self.dialect, width);
        let Some(ends) = ends else {
            return each_row(text, self.dialect, |row| self.take(row, header, chunk.arena, sink))
                .map(|()| last_row);
        };
        let mut start = 0;
        for ends in ends.chunks_exact(width) {
            let (end, cells) = (ends[width - 1], Cells::Ends { ends, start });
            self.take(
                Row { text: grid::line(text, start, end), cells, quoting },
                header,
                chunk.arena,
                sink,
            )?;
            start = end as usize + 1;
        }
        Ok(last_row)
    }

    #[inline(always)]
    fn take<'a>(
        &self,
        row: Row<'a, '_>,
        header: &[u8],
        arena: &'a Bump,
        sink: &mut impl Sink<'a>,
    ) -> Result<(), Fault> {
        if self.totals == Some(Totals::Skip) && totals::label(row, arena).is_some() {
            sink.skipped().totals += 1;
            return Ok(());
        }
        if row.width() != self.widths[0] {
            if row.text.is_empty() {
                return Ok(());
            }
            if !self.fits(row, arena) {
                return sink.reject(row.text, self.misfit(row));
            }
        }
        // Joined files repeat the header, and each may have had a byte-order mark.
        if row.text.last() == header.last() && is_header(row.text, header) {
            sink.skipped().headers += 1;
            return Ok(());
        }
        // Written out, since the compiler does not unroll a loop here.
        let [item, group, amount] = self.columns;
        sink.push(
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
