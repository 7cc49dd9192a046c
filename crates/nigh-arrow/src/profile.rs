//! What a column's cells are to a [`Profile`](nigh::Profile). Their text decides, so that a table has the
//! same profile as its CSV export.

use bumpalo::Bump;
use jiff::fmt::strtime;
use jiff::fmt::temporal::Pieces;
use nigh::{CellValue, ColumnChunk};

use crate::quantities::amount;
use crate::spellings::{SYSLOG, WITH_YEAR, duration, split_zone};
use crate::{Cells, Column, Result, Unit};

/// Reads the cells of one column.
#[derive(Debug, Default)]
pub struct CellReader {
    /// Nearly all times of a column are spelled like the last.
    spelling: usize,
    /// Then booleans and times are text too.
    has_text: bool,
}

impl CellReader {
    /// What the cell is, if numbers are written as programs write them.
    #[inline]
    pub fn read(&mut self, cell: &[u8]) -> CellValue {
        self.read_with(cell, |cell| fast_float2::parse(cell).ok().or_else(|| Self::seconds(cell)))
    }

    /// A duration as pandas writes it. Without its days, it could be a time of day.
    pub fn seconds(cell: &[u8]) -> Option<f64> {
        let has_days = cell.windows(4).take(12).any(|part| part == b" day");
        has_days.then(|| duration(cell)).flatten().map(|it| Unit::SECOND.count(it))
    }

    /// As [`read`](Self::read), with the caller's way to read a number. Digits after a leading zero are a code, such as
    /// 007, and no number.
    #[inline]
    pub fn read_with(
        &mut self,
        cell: &[u8],
        number: impl FnOnce(&[u8]) -> Option<f64>,
    ) -> CellValue {
        let digits = cell.strip_prefix(b"-").unwrap_or(cell);
        let is_code = matches!(digits, [b'0', b'0'..=b'9', ..]);
        let text = || {
            (!is_code).then(|| amount(cell)).flatten().map_or(CellValue::Text, CellValue::Quantity)
        };
        match if is_code { None } else { number(cell) } {
            Some(number) if digits.iter().all(u8::is_ascii_digit) => CellValue::Integer(number),
            Some(number) => CellValue::Number(number),
            None if self.has_text => text(),
            None if [&b"true"[..], b"false"].iter().any(|it| it.eq_ignore_ascii_case(cell)) => {
                CellValue::Boolean
            }
            None if self.is_time(cell) => CellValue::Time,
            None => {
                self.has_text = true;
                text()
            }
        }
    }

    fn is_time(&mut self, cell: &[u8]) -> bool {
        let text = cell.trim_ascii();
        let text = text.strip_prefix(b"[").map_or(text, |it| it.strip_suffix(b"]").unwrap_or(it));
        let text = &*split_zone(text).0;
        let has_year = text.windows(4).any(|part| part.iter().all(u8::is_ascii_digit));
        let last = self.spelling;
        let is_spelled = |spelling: usize| {
            self.spelling = spelling;
            strtime::parse(&WITH_YEAR[spelling], text).is_ok_and(|it| it.to_datetime().is_ok())
        };
        let is_known = has_year
            && !text.iter().all(u8::is_ascii_digit)
            && (Pieces::parse(text).is_ok()
                || [last].into_iter().chain(0..WITH_YEAR.len()).any(is_spelled));
        is_known || has_year && has_day_or_month_first(text) || strtime::parse(SYSLOG, text).is_ok()
    }
}

/// Such as `01/02/2026`, which is a time by either reading.
fn has_day_or_month_first(text: &[u8]) -> bool {
    let mut dates = ["%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y"].into_iter();
    let times = ["", " %H:%M:%S%.f", " %H:%M", " %I:%M:%S %p", " %I:%M %p"];
    let fits = |pattern: String| {
        strtime::parse(pattern, text).and_then(|it| it.to_date()).is_ok_and(|it| it.year() >= 1000)
    };
    text.iter().take(3).any(|byte| b"/-".contains(byte))
        && dates.any(|date| times.iter().any(|time| fits([date, time].concat())))
}

impl<'a> Column<'a> {
    /// Its [`texts`](Self::texts), or for durations those of their numbers in `unit`.
    pub fn described(self, unit: Unit, arena: &'a Bump) -> Result<Cells<'a, &'a [u8]>> {
        self.texts(arena).or_else(|refusal| {
            let numbers = self.numbers(Some(unit), arena).map_err(|_| refusal)?;
            numbers
                .try_map(|it| Ok(Some(arena.alloc_str(ryu::Buffer::new().format(*it)).as_bytes())))
        })
    }

    /// Its cells, for a profile. A text of spaces alone is a null, and a duration is in seconds.
    ///
    /// The outer error is for a type that has no [`texts`](Self::texts), and the inner one for memory.
    pub fn profiled(self, arena: &'a Bump) -> Result<nigh::Result<ColumnChunk>> {
        let (texts, mut reader) = (self.described(Unit::SECOND, arena)?, CellReader::default());
        texts
            .values
            .iter_mut()
            .filter(|it| it.trim_ascii_start().is_empty())
            .for_each(|it| *it = b"");
        Ok(ColumnChunk::new(texts.values, texts.rows(), |cell| reader.read(cell)))
    }
}
