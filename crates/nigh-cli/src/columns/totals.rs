//! The row of totals that a spreadsheet adds under a table, which would count as one huge value.

use bumpalo::Bump;
use memchr::{memmem, memrchr};

use super::Roles;
use crate::message::quoted;
use crate::records::{Dialect, Fault, Row, each_row, offset_in};

const LABELS: [&str; 9] =
    ["total", "totals", "grand total", "subtotal", "sum", "summe", "gesamt", "totale", "totaal"];

/// What a chunk's last row with something in it is.
pub(crate) enum LastRow {
    None,
    Data,
    /// A fault, unless data follows.
    Totals(Fault),
}

/// The label of a row that has one such as "Total", and after it no words.
pub(super) fn label<'a>(row: Row<'a, '_>, arena: &'a Bump) -> Option<&'a [u8]> {
    let mut cells = (0..row.width()).map(|at| row.cell(at, arena));
    let label = cells.find(|cell| !cell.is_empty())?;
    let word = label.strip_suffix(b":").unwrap_or(label);
    let is_label = LABELS.iter().any(|known| word.eq_ignore_ascii_case(known.as_bytes()));
    let is_word = |cell: &[u8]| cell.first().is_some_and(u8::is_ascii_alphabetic);
    (is_label && row.width() > 1 && !cells.any(is_word)).then_some(label)
}

pub(super) fn last_row(text: &[u8], dialect: Dialect, columns: Roles<usize>) -> LastRow {
    let is_blank = |byte: u8| byte == dialect.separator || byte == b'"' || byte <= b' ';
    let Some(last) = text.iter().rposition(|byte| !is_blank(*byte)) else { return LastRow::None };
    let offset = memrchr(b'\n', &text[..last]).map_or(0, |at| at + 1);
    let (above, arena, mut found) = (&text[..offset], Bump::new(), LastRow::Data);
    // This fails only for the last line of a quoted cell, which is data.
    let _ = each_row(&text[offset..], dialect, |row| {
        let is_read = columns.iter().flatten().all(|at| !row.cell(*at, &arena).is_empty());
        let Some(label) = label(row, &arena).filter(|_| is_read) else { return Ok(()) };
        // A label that starts other rows too is a value like any other.
        let start = &text[offset..=offset_in(text, label) + label.len()];
        let starts_row = |at: usize| at == 0 || above[at - 1] == b'\n';
        if !memmem::find_iter(above, start).any(starts_row) {
            let cause = format!(
                "the last row, {}, may hold totals: pass --totals skip if it does, \
                 or --totals keep if it is data",
                quoted(row.text)
            );
            found = LastRow::Totals(Fault { offset, cause });
        }
        Ok(())
    });
    found
}
