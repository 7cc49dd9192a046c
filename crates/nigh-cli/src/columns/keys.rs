//! Keys that a table spells otherwise than their items. That matters once a sketch outlives its run,
//! since it then meets the same values from other files.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use nigh::items;

use super::cells::{Cells, Spelling};
use super::selection::{Role, Selection};
use crate::message::quoted;
use crate::options::{Input, Keys};
use crate::records::Fault;

/// The items of `1.0` and `True`, as pandas, R and spreadsheets write those values.
fn typed(cell: &[u8]) -> Option<&[u8]> {
    match cell {
        b"True" | b"TRUE" => Some(items::boolean(true)),
        b"False" | b"FALSE" => Some(items::boolean(false)),
        b"-0.0" => Some(b"0"),
        [whole @ .., b'.', b'0'] => {
            let digits = whole.strip_prefix(b"-").unwrap_or(whole);
            let is_plain = matches!(digits, [b'0'] | [b'1'..=b'9', ..]);
            (is_plain && digits.iter().all(u8::is_ascii_digit)).then_some(whole)
        }
        _ => None,
    }
}

/// Whether it is written as pandas, R or a spreadsheet writes an id that it has taken for a float:
/// `9007199254740992.0`, `1e+16` or `1.23457E+18`. A hexadecimal id has no point and no plus.
#[inline]
fn is_rounded(cell: &[u8]) -> bool {
    let are_digits = |text: &[u8]| text.iter().all(u8::is_ascii_digit);
    match cell.strip_prefix(b"-").unwrap_or(cell) {
        [b'1'..=b'9', b'e' | b'E', b'+', exponent @ ..] => {
            exponent.len() == 2 && are_digits(exponent)
        }
        [b'1'..=b'9', b'.' | b',', rest @ ..] => {
            let fraction = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
            let [b'e' | b'E', exponent @ ..] = &rest[fraction..] else { return false };
            let exponent = exponent.strip_prefix(b"+").unwrap_or(exponent);
            matches!(exponent.len(), 1 | 2) && are_digits(exponent)
        }
        [whole @ .., b'.', b'0'] if whole.len() > 15 && are_digits(whole) => {
            fast_float2::parse::<f64, _>(whole).is_ok_and(nigh::WideIntegers::may_be_rounded)
        }
        _ => false,
    }
}

/// Refuses such a key in any row of the first `width` columns, since only the long ids of a column
/// may be written so.
pub(super) fn require_unrounded(cells: &Cells<'_>, width: usize) -> Result<(), Fault> {
    let mut keys = cells.columns[..width].iter().flat_map(|column| &column.cells);
    let Some(cell) = keys.find(|cell| is_rounded(cell)) else { return Ok(()) };
    let cause = format!(
        "the key {} is a float, which may stand for several ids and matches none: export the column \
         as integers or text, or pass --keys text to keep it as it is",
        quoted(cell)
    );
    Err(Fault { offset: cells.offset_of(cell), cause })
}

pub(super) struct Spellings {
    /// The place of the first column that it judges.
    first: usize,
    /// For each of those, whether a committed row has shown it to be text.
    are_plain: Vec<AtomicBool>,
}

impl Spellings {
    /// It judges the columns at these places.
    pub(super) fn new(places: Range<usize>) -> Self {
        Self { first: places.start, are_plain: places.map(|_| false.into()).collect() }
    }

    pub(super) fn judge(&self, cells: &Cells<'_>, input: &Input) -> Vec<Spelling> {
        let is_null = |cell: &[u8]| {
            let mut nulls = ["", "na", "nan", "null"].into_iter();
            nulls.any(|it| cell.eq_ignore_ascii_case(it.as_bytes()))
                || input.null.iter().any(|it| it.as_bytes() == cell)
        };
        let judge = |place: usize| {
            let mut filled =
                cells.columns[place].cells.iter().filter(|cell| !is_null(cell)).peekable();
            let Some(&first) = filled.peek() else { return Spelling::Empty };
            let Some(item) = typed(first).filter(|_| filled.all(|it| typed(it).is_some())) else {
                return Spelling::Plain;
            };
            let (cell, item) = (quoted(first), quoted(item));
            let cause = format!(
                "every key is written like {cell}, as pandas writes the value that is {item} elsewhere: \
                 pass --keys typed to read it as {item}, or --keys text to keep it as it is"
            );
            Spelling::Typed(Fault { offset: cells.offset_of(first), cause })
        };
        (self.first..).take(self.are_plain.len()).map(judge).collect()
    }

    /// Sees the batches in their order. The first that has keys decides.
    pub(super) fn settle(&self, judged: Vec<Spelling>) -> Result<(), Fault> {
        for (spelling, is_plain) in judged.into_iter().zip(&self.are_plain) {
            match spelling {
                Spelling::Typed(fault) if !is_plain.load(Relaxed) => return Err(fault),
                Spelling::Plain => is_plain.store(true, Relaxed),
                _ => {}
            }
        }
        Ok(())
    }
}

/// Under `--keys typed`, gives each cell of a key the item of its value.
pub(super) fn respell(cells: &mut Cells<'_>, selection: &Selection, keys: Option<Keys>) {
    let is_key =
        |place: &usize| keys == Some(Keys::Typed) && selection.columns[*place].role == Role::Key;
    for place in (0..selection.columns.len()).filter(is_key) {
        for cell in &mut cells.columns[place].cells {
            *cell = typed(cell).filter(|_| !is_rounded(cell)).unwrap_or(cell);
        }
    }
}

/// The cells of the item that have lost spaces around them.
pub(super) fn count_trimmed(cells: &Cells<'_>, width: usize, separator: u8) -> u64 {
    let Some(text) = cells.text else { return 0 };
    let is_space =
        |at: usize| text.get(at).is_some_and(|it| matches!(it, b' ' | b'\t') && *it != separator);
    // An unescaped cell lies outside the text, and was in quotation marks.
    let is_trimmed = |cell: &&&[u8]| {
        let start = cell.as_ptr().addr().wrapping_sub(text.as_ptr().addr());
        start < text.len()
            && !cell.is_empty()
            && (is_space(start.wrapping_sub(1)) || is_space(start + cell.len()))
    };
    cells.columns[..width]
        .iter()
        .map(|column| column.cells.iter().filter(is_trimmed).count() as u64)
        .sum()
}
