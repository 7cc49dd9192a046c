//! What some rows have of one column. Their distinct cells are counted first, so that a repeated one is
//! read only once.

use super::extremes::WideIntegers;
use crate::{DEFAULT_SEED, Error, Result, TDigest};

/// Where a chunk has more distinct cells, those that it has only once are no candidates for the
/// commonest. Each count is then too low by at most one for each such chunk.
const MANY: usize = 2048;
/// Once a chunk has had so many more distinct texts than numbers, it looks for no more numbers.
const TEXT_LEAD: i64 = 100;
const DIGEST_ERROR: f64 = 0.01;

/// What a cell's text stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum CellValue {
    /// A number that is written with digits alone.
    Integer(f64),
    /// Any other, which may be infinite or NaN.
    Number(f64),
    /// Text that tells an amount, such as `$1.50` or `12%`. Only a comparison uses that.
    Quantity(f64),
    /// True or false.
    Boolean,
    /// A date or a time.
    Time,
    /// Anything else.
    Text,
}

/// The narrowest type that holds all cells of a column. Cells of different families make it text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum ColumnType {
    /// It has only nulls.
    #[default]
    Empty,
    /// See [`CellValue::Integer`].
    Integer,
    /// See [`CellValue::Number`].
    Number,
    /// True or false.
    Boolean,
    /// Dates or times.
    Time,
    /// Anything else.
    Text,
}

impl ColumnType {
    /// A file has a type's place here.
    pub(super) const ALL: [Self; 6] =
        [Self::Empty, Self::Integer, Self::Number, Self::Boolean, Self::Time, Self::Text];

    /// Its name, in lower case.
    pub fn name(self) -> &'static str {
        ["empty", "integer", "number", "boolean", "time", "text"][self as usize]
    }

    pub(super) fn and(self, other: Self) -> Self {
        match (self.min(other), self.max(other)) {
            (Self::Empty, wider) | (Self::Integer, wider @ Self::Number) => wider,
            (narrower, wider) if narrower == wider => wider,
            _ => Self::Text,
        }
    }

    /// Whether no cell has been anything but a number.
    pub(super) fn is_numeric(self) -> bool {
        self <= Self::Number
    }
}

/// What a digest cannot tell of a column's numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Oddities {
    pub(super) nans: u64,
    /// The counts of minus infinity and of infinity.
    pub(super) infinities: [u64; 2],
    pub(super) has_fractions: bool,
    pub(super) wide: WideIntegers,
}

/// Some cells of a column, ready for [`Profile::add_cells`](crate::Profile::add_cells). Making it is
/// most of the work, so threads can each make their own.
#[derive(Debug, Default)]
pub struct ColumnChunk {
    pub(super) column_type: ColumnType,
    pub(super) rows: u64,
    pub(super) empty: u64,
    pub(super) values: u64,
    pub(super) hashes: Vec<u64>,
    /// The text of the candidates, and the length and count of each.
    texts: Vec<u8>,
    candidates: Vec<(usize, u64)>,
    pub(super) omits_singles: bool,
    pub(super) few_numbers: Vec<(f64, u64)>,
    pub(super) many_numbers: Option<TDigest>,
    pub(super) oddities: Oddities,
}

impl ColumnChunk {
    /// A null is an empty cell. There are more cells than `rows` if some rows have lists. `read` is
    /// asked about each distinct cell, until the column is known to be mostly text.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for 2^32 cells or more, and
    /// [`OutOfMemory`](crate::ErrorKind::OutOfMemory) if the memory is refused.
    pub fn new<'a>(
        cells: &[&'a [u8]],
        rows: usize,
        read: impl FnMut(&'a [u8]) -> CellValue,
    ) -> Result<Self> {
        u32::try_from(cells.len()).map_err(|_| Error::invalid("a chunk has too many cells"))?;
        let (hashes, mut distinct) = count_distinct(cells);
        let is_null = |(at, _): &(u32, u32)| cells[*at as usize].is_empty();
        let empty = distinct.iter().find(|it| is_null(it)).map_or(0, |it| it.1.into());
        distinct.retain(|it| !is_null(it));
        let mut chunk = Self {
            rows: rows as u64,
            empty,
            values: cells.len() as u64 - empty,
            hashes: distinct.iter().map(|(at, _)| hashes[*at as usize]).collect(),
            omits_singles: distinct.len() > MANY,
            ..Self::default()
        };
        let counted = distinct.iter().map(|&(at, count)| (cells[at as usize], u64::from(count)));
        chunk.read_values(counted.clone(), read)?;
        for (cell, count) in counted.filter(|(_, count)| *count > 1 || !chunk.omits_singles) {
            crate::budget::grow(&mut chunk.texts, cell.len())?;
            chunk.texts.extend_from_slice(cell);
            chunk.candidates.push((cell.len(), count));
        }
        Ok(chunk)
    }

    fn read_values<'a>(
        &mut self,
        counted: impl Iterator<Item = (&'a [u8], u64)>,
        mut read: impl FnMut(&'a [u8]) -> CellValue,
    ) -> Result<()> {
        let mut text_lead = 0;
        for (cell, count) in counted {
            let value = read(cell);
            text_lead += if value == CellValue::Text { 1 } else { -1 };
            self.column_type = self.column_type.and(match value {
                CellValue::Integer(number) => {
                    self.oddities.wide.note(number, cell);
                    self.add_number(number, count);
                    ColumnType::Integer
                }
                CellValue::Number(number) => {
                    self.oddities.has_fractions =
                        self.oddities.has_fractions || number.fract().abs() > 0.0;
                    self.add_number(number, count);
                    ColumnType::Number
                }
                CellValue::Quantity(number) => {
                    self.add_number(number, count);
                    ColumnType::Text
                }
                CellValue::Boolean => ColumnType::Boolean,
                CellValue::Time => ColumnType::Time,
                CellValue::Text => ColumnType::Text,
            });
            if text_lead == TEXT_LEAD {
                break;
            }
        }
        if self.few_numbers.len() > MANY {
            let repeated = |(number, count)| std::iter::repeat_n(number, count as usize);
            let all = Vec::from_iter(
                std::mem::take(&mut self.few_numbers).into_iter().flat_map(repeated),
            );
            self.many_numbers.insert(digest()?).insert_many(&all)?;
        }
        Ok(())
    }

    #[inline]
    fn add_number(&mut self, number: f64, count: u64) {
        match number {
            _ if number.is_finite() => self.few_numbers.push((number, count)),
            _ if number.is_nan() => self.oddities.nans += count,
            _ => self.oddities.infinities[usize::from(number > 0.0)] += count,
        }
    }

    pub(super) fn candidates(&self) -> Vec<(&[u8], u64)> {
        let mut rest = &self.texts[..];
        let mut next = |len| rest.split_off(..len).expect("each has its text");
        self.candidates.iter().map(|&(len, count)| (next(len), count)).collect()
    }
}

pub(super) fn digest() -> Result<TDigest> {
    TDigest::new(DIGEST_ERROR)
}

/// Gives each cell's hash, and the place and count of the first cell with each.
fn count_distinct(cells: &[&[u8]]) -> (Vec<u64>, Vec<(u32, u32)>) {
    let hashes = crate::hash_many(cells, DEFAULT_SEED);
    let mask = (4 * cells.len()).next_power_of_two() - 1;
    // Each slot has one more than a place in `distinct`.
    let (mut slots, mut distinct) =
        (vec![0u32; mask + 1], Vec::<(u32, u32)>::with_capacity(cells.len()));
    for (at, hash) in hashes.iter().enumerate() {
        let mut slot = *hash as usize & mask;
        loop {
            let Some(known) = slots[slot].checked_sub(1) else {
                distinct.push((at as u32, 1));
                slots[slot] = distinct.len() as u32;
                break;
            };
            let (first, count) = &mut distinct[known as usize];
            if hashes[*first as usize] == *hash {
                *count += 1;
                break;
            }
            slot = (slot + 1) & mask;
        }
    }
    (hashes, distinct)
}
