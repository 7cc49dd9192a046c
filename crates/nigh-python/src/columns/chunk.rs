//! Values that lie together in memory, which another library may own.

#![allow(unsafe_code)]

use std::any::Any;
use std::ops::Range;
use std::slice;

use nigh::items::Decimal;

use super::Role;
use crate::error::{Result, wrong_type, wrong_value};
use crate::objects::{FLOATS, exactly, not_whole};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scalar {
    /// Of so many bytes.
    Signed(usize),
    Unsigned(usize),
    Float(usize),
}

pub(super) enum Values {
    Scalars(Scalar),
    /// Signed integers of so many bytes, and the milliseconds in one as a fraction.
    Times(usize, (i64, i64)),
    /// Offsets of so many bytes into this data.
    Offsets(usize, *const u8),
    /// Arrow's views of 16 bytes, and the buffers that they point into.
    Views(Vec<*const u8>),
    /// So many bytes each. numpy pads its byte strings with zeros.
    Fixed {
        width: usize,
        is_padded: bool,
    },
    Uuids,
    /// So many UTF-32 characters each, padded likewise.
    Characters(usize),
    /// Places in a dictionary.
    Coded(Scalar, Box<Chunk>),
    Nulls,
}

/// Its fields are private to this folder, whose readers promise that they describe `len` values, and
/// that these last as long as `_owner`.
pub(super) struct Chunk {
    pub(super) len: usize,
    pub(super) values: Values,
    /// The first value, and the bytes from each to the next.
    pub(super) start: *const u8,
    pub(super) stride: isize,
    /// A bit for each value that is not null, and the place of the first.
    pub(super) validity: Option<(*const u8, usize)>,
    pub(super) _owner: Box<dyn Any>,
}

// SAFETY: it is only read, and its owner is touched only when it is dropped, by the thread that made it.
unsafe impl Send for Chunk {}
// SAFETY: as above.
unsafe impl Sync for Chunk {}

impl Chunk {
    /// `words` are the values, or for items their offsets in `bytes`.
    pub(super) fn owned(
        len: usize,
        role: Role,
        words: Vec<u64>,
        bytes: Vec<u8>,
        nulls: &[usize],
    ) -> Self {
        let mut bits = vec![u8::MAX; if nulls.is_empty() { 0 } else { len.div_ceil(8) }];
        nulls.iter().for_each(|row| bits[row / 8] ^= 1 << (row % 8));
        let values = match role {
            Role::Items => Values::Offsets(8, bytes.as_ptr()),
            Role::Numbers => Values::Scalars(Scalar::Float(8)),
            Role::Counts | Role::Times => Values::Scalars(Scalar::Unsigned(8)),
        };
        let (start, validity) =
            (words.as_ptr().cast(), (!bits.is_empty()).then_some((bits.as_ptr(), 0)));
        Self { len, values, start, stride: 8, validity, _owner: Box::new((words, bytes, bits)) }
    }

    pub(super) fn require(&self, role: Role) -> Result<()> {
        match (&self.values, role) {
            (Values::Coded(_, dictionary), _) => dictionary.require(role),
            (Values::Scalars(Scalar::Float(_)), Role::Items) => wrong_type(FLOATS),
            (Values::Nulls, _) | (Values::Times(..), Role::Times) => Ok(()),
            (Values::Times(..), _) => {
                wrong_type("a date or time is no item or number: cast it, as to strings")
            }
            (Values::Scalars(_), _) | (_, Role::Items) => Ok(()),
            (_, Role::Times) => wrong_type("the column has text, where times are needed"),
            _ => wrong_type("the column has text, where numbers are needed"),
        }
    }

    /// The `len` bytes at the place of `row`.
    #[inline(always)]
    fn bytes(&self, row: usize, len: usize) -> &[u8] {
        debug_assert!(row <= self.len);
        // SAFETY: every caller gives a row of this chunk, and the length of its type of value.
        unsafe { slice::from_raw_parts(self.start.offset(row as isize * self.stride), len) }
    }

    #[inline(always)]
    fn word<const N: usize>(&self, row: usize) -> [u8; N] {
        *self.bytes(row, N).first_chunk().expect("it has that length")
    }

    #[inline(always)]
    fn unsigned(&self, row: usize, bytes: usize) -> u64 {
        match bytes {
            1 => u8::from_ne_bytes(self.word(row)).into(),
            2 => u16::from_ne_bytes(self.word(row)).into(),
            4 => u32::from_ne_bytes(self.word(row)).into(),
            _ => u64::from_ne_bytes(self.word(row)),
        }
    }

    #[inline(always)]
    fn signed(&self, row: usize, bytes: usize) -> i64 {
        (self.unsigned(row, bytes) << (64 - 8 * bytes)).cast_signed() >> (64 - 8 * bytes)
    }

    /// The row of the dictionary that has this one's value.
    #[inline(always)]
    fn code(&self, row: usize, scalar: Scalar, dictionary: &Self) -> Option<usize> {
        let (Scalar::Signed(bytes) | Scalar::Unsigned(bytes) | Scalar::Float(bytes)) = scalar;
        Some(self.unsigned(row, bytes) as usize)
            .filter(|code| *code < dictionary.len && self.has_bit(row))
    }

    #[inline(always)]
    fn has_bit(&self, row: usize) -> bool {
        // SAFETY: there is a bit for each row.
        self.validity.is_none_or(
            |(bits, first)| unsafe { *bits.add((first + row) / 8) } >> ((first + row) % 8) & 1 == 1,
        )
    }

    pub(super) fn may_have_nulls(&self) -> bool {
        self.validity.is_some() || matches!(self.values, Values::Nulls | Values::Coded(..))
    }

    #[inline]
    pub(super) fn is_null(&self, row: usize) -> bool {
        match &self.values {
            Values::Nulls => true,
            Values::Coded(scalar, values) => {
                self.code(row, *scalar, values).is_none_or(|code| values.is_null(code))
            }
            _ => !self.has_bit(row),
        }
    }

    #[inline(always)]
    fn at_offsets(&self, row: usize, bytes: usize, data: *const u8) -> &[u8] {
        let (start, end) =
            (self.unsigned(row, bytes) as usize, self.unsigned(row + 1, bytes) as usize);
        if start < end {
            // SAFETY: there is one offset more than there are rows, and all are within the data.
            unsafe { slice::from_raw_parts(data.add(start), end - start) }
        } else {
            &[]
        }
    }

    /// The row must not be null, since the view of one may be anything.
    #[inline(always)]
    fn in_view(&self, row: usize, buffers: &[*const u8]) -> &[u8] {
        const MOST_INLINE: usize = 12;
        let view = self.bytes(row, 16);
        let field = |at: usize| {
            u32::from_ne_bytes(*view[at..].first_chunk().expect("it has four")) as usize
        };
        match field(0) {
            len @ ..=MOST_INLINE => &view[4..4 + len],
            // SAFETY: a view lies within its buffer.
            len => unsafe { slice::from_raw_parts(buffers[field(8)].add(field(12)), len) },
        }
    }

    fn is_lent(&self) -> bool {
        match &self.values {
            Values::Coded(_, values) => values.is_lent(),
            values => !matches!(values, Values::Scalars(_) | Values::Characters(_) | Values::Uuids),
        }
    }

    #[inline]
    fn lent_item(&self, row: usize) -> &[u8] {
        match &self.values {
            Values::Offsets(bytes, data) => self.at_offsets(row, *bytes, *data),
            Values::Views(buffers) if self.has_bit(row) => self.in_view(row, buffers),
            Values::Fixed { width, is_padded } => {
                let bytes = self.bytes(row, *width);
                &bytes[..bytes
                    .iter()
                    .rposition(|byte| *byte != 0 || !is_padded)
                    .map_or(0, |last| last + 1)]
            }
            Values::Coded(scalar, values) => {
                self.code(row, *scalar, values).map_or(&[], |code| values.lent_item(code))
            }
            _ => &[],
        }
    }

    /// Adds the items and gives true, if they are already bytes.
    pub(super) fn lend_items<'a>(&'a self, rows: Range<usize>, items: &mut Vec<&'a [u8]>) -> bool {
        match &self.values {
            Values::Offsets(4, data) => {
                items.extend(rows.map(|row| self.at_offsets(row, 4, *data)))
            }
            Values::Offsets(_, data) => {
                items.extend(rows.map(|row| self.at_offsets(row, 8, *data)))
            }
            Values::Views(buffers) if self.validity.is_none() => {
                items.extend(rows.map(|row| self.in_view(row, buffers)))
            }
            _ if self.is_lent() => items.extend(rows.map(|row| self.lent_item(row))),
            _ => return false,
        }
        true
    }

    /// Adds the items and gives true, if they are integers.
    pub(super) fn write_decimals(&self, rows: Range<usize>, decimals: &mut Vec<Decimal>) -> bool {
        match self.values {
            Values::Scalars(Scalar::Signed(bytes)) => {
                decimals.extend(rows.map(|row| Decimal::from(self.signed(row, bytes))))
            }
            Values::Scalars(Scalar::Unsigned(bytes)) => {
                decimals.extend(rows.map(|row| Decimal::from(self.unsigned(row, bytes))))
            }
            _ => return false,
        }
        true
    }

    #[inline]
    pub(super) fn write_item(&self, row: usize, text: &mut Vec<u8>) -> Result<()> {
        match &self.values {
            Values::Scalars(Scalar::Signed(bytes)) => {
                text.extend_from_slice(Decimal::from(self.signed(row, *bytes)).as_ref())
            }
            Values::Scalars(Scalar::Unsigned(bytes)) => {
                text.extend_from_slice(Decimal::from(self.unsigned(row, *bytes)).as_ref())
            }
            Values::Uuids => text.extend(nigh::items::uuid(&self.word(row))),
            Values::Characters(width) => {
                let codes = self.bytes(row, 4 * width).as_chunks().0;
                for code in &codes
                    [..codes.iter().rposition(|code| *code != [0; 4]).map_or(0, |last| last + 1)]
                {
                    match char::from_u32(u32::from_ne_bytes(*code)) {
                        Some(c) if c.is_ascii() => text.push(c as u8),
                        Some(c) => text.extend(c.encode_utf8(&mut [0; 4]).bytes()),
                        None => return wrong_value("a string has a surrogate, which has no UTF-8"),
                    }
                }
            }
            Values::Coded(scalar, values) => {
                return self
                    .code(row, *scalar, values)
                    .map_or(Ok(()), |code| values.write_item(code, text));
            }
            _ => text.extend_from_slice(self.lent_item(row)),
        }
        Ok(())
    }

    #[inline]
    fn number(&self, row: usize) -> f64 {
        match &self.values {
            Values::Scalars(Scalar::Float(4)) => f32::from_ne_bytes(self.word(row)).into(),
            Values::Scalars(Scalar::Float(_)) => f64::from_ne_bytes(self.word(row)),
            Values::Scalars(Scalar::Signed(bytes)) => self.signed(row, *bytes) as f64,
            Values::Scalars(Scalar::Unsigned(bytes)) => self.unsigned(row, *bytes) as f64,
            Values::Coded(scalar, values) => {
                self.code(row, *scalar, values).map_or(0.0, |code| values.number(code))
            }
            _ => 0.0,
        }
    }

    pub(super) fn numbers(&self, rows: Range<usize>, numbers: &mut Vec<f64>) {
        match self.values {
            Values::Scalars(Scalar::Float(8)) => {
                numbers.extend(rows.map(|row| f64::from_ne_bytes(self.word(row))))
            }
            _ => numbers.extend(rows.map(|row| self.number(row))),
        }
    }

    pub(super) fn count(&self, row: usize) -> Result<u64> {
        let whole = |number: i64| number.try_into().or_else(|_| not_whole(number));
        match &self.values {
            _ if self.is_null(row) => Ok(0),
            Values::Scalars(Scalar::Unsigned(bytes)) => Ok(self.unsigned(row, *bytes)),
            Values::Scalars(Scalar::Signed(bytes)) => whole(self.signed(row, *bytes)),
            Values::Times(bytes, (times, over)) => {
                whole(self.signed(row, *bytes).saturating_mul(*times).div_euclid(*over))
            }
            Values::Coded(scalar, values) => {
                self.code(row, *scalar, values).map_or(Ok(0), |code| values.count(code))
            }
            _ => exactly(self.number(row)),
        }
    }
}
