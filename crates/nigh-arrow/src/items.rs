//! Values as items.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{ByteArrayType, ByteViewType, Float32Type, Float64Type, Int8Type};
use arrow_array::{
    Array, ArrayRef, GenericByteArray, GenericByteViewArray, LargeBinaryArray, LargeStringArray,
    downcast_integer_array,
};
use arrow_schema::DataType as Type;
use bumpalo::Bump;
use nigh::Sketch;
use nigh::items::{self, Decimal};

use crate::nesting::Flat;
use crate::numbers::with_decimals;
use crate::times::DAY;
use crate::zone::shown_at_nanosecond;
use crate::{Cells, Column, Error, ErrorKind, Result};

type Items<'a> = Cells<'a, &'a [u8]>;

impl<'a> Column<'a> {
    /// The item of each value. Text stays where it lies.
    pub fn items(self, arena: &'a Bump) -> Result<Items<'a>> {
        let flat = self.flat()?;
        let is_binary = flat.array.data_type().is_binary();
        let cells = flat.items(arena)?;
        if let Some(first) = cells.values.iter().take_while(|_| is_binary).find(|it| !it.is_empty())
        {
            require_no_sketch(first)?;
        }
        Ok(cells)
    }

    /// As [`items`](Self::items), but floats and timestamps have a text too. It is for describing a
    /// column, since other programs write them differently.
    pub fn texts(self, arena: &'a Bump) -> Result<Items<'a>> {
        let (flat, copied) = (self.flat()?, |text: &str| arena.alloc_str(text).as_bytes());
        let array = flat.array;
        macro_rules! floats {
            ($type:ty) => {{
                let floats = array.as_primitive::<$type>();
                Ok(flat.each(arena, |at| copied(ryu::Buffer::new().format(floats.value(at)))))
            }};
        }
        match array.data_type() {
            Type::Float16 => flat
                .numbers(None, arena)?
                .try_map(|it| Ok(Some(copied(ryu::Buffer::new().format(*it))))),
            Type::Float32 => floats!(Float32Type),
            Type::Float64 => floats!(Float64Type),
            Type::Timestamp(_, zone) => flat.nanoseconds(arena)?.try_map(|time| {
                Ok(Some(copied(&match (shown_at_nanosecond(*time), zone) {
                    (Some(shown), Some(_)) => format!("{shown}Z"),
                    (Some(shown), None) => shown.to_string(),
                    (None, _) => format!("{time} ns from 1970"),
                })))
            }),
            _ => flat.items(arena),
        }
    }

    /// Whether its values are text, which a caller may have its own way to read as numbers or times.
    pub fn is_text(self) -> bool {
        let is_text =
            |it: &Type| it.is_string() || it.is_binary() && !matches!(it, Type::FixedSizeBinary(_));
        self.flat().is_ok_and(|flat| is_text(flat.array.data_type()))
    }

    /// Whether its values are integers, floats or decimals.
    pub fn is_number(self) -> bool {
        self.flat()
            .is_ok_and(|flat| flat.array.data_type().is_numeric() && flat.extension.is_none())
    }

    /// Whether its values are integers.
    pub fn is_integer(self) -> bool {
        self.flat()
            .is_ok_and(|flat| flat.array.data_type().is_integer() && flat.extension.is_none())
    }
}

/// Items that a sketch has kept, as a column: text, or binary if any is not UTF-8.
pub(crate) fn text_or_binary(items: LargeBinaryArray) -> ArrayRef {
    match LargeStringArray::try_from_binary(items.clone()) {
        Ok(texts) => Arc::new(texts),
        Err(_) => Arc::new(items),
    }
}

/// Refuses bytes that are a sketch file. To count a cube's cells as items gives a plausible number that means
/// nothing, so the first value of each binary column is held to this.
pub fn require_no_sketch(value: &[u8]) -> Result<()> {
    let message = "its values are sketches, and no items: roll them up, or merge them";
    match value.starts_with(b"NIGH") && Sketch::from_bytes(value).is_ok() {
        true => Err(Error::new(ErrorKind::Type, message)),
        false => Ok(()),
    }
}

impl<'a> Flat<'a> {
    pub(crate) fn items(self, arena: &'a Bump) -> Result<Items<'a>> {
        let (array, copied) = (self.array, |bytes: &[u8]| &*arena.alloc_slice_copy(bytes));
        let written = |number: Decimal| (*arena.alloc(number)).as_ref();
        match (self.extension, array.data_type()) {
            (Some("arrow.uuid"), Type::FixedSizeBinary(16)) => {
                let ids = array.as_fixed_size_binary();
                let text = |at| items::uuid(ids.value(at).try_into().expect("it has 16 bytes"));
                return Ok(self.each(arena, |at| copied(&text(at))));
            }
            (Some("arrow.bool8"), Type::Int8) => {
                let flags = array.as_primitive::<Int8Type>();
                return Ok(self.each(arena, |at| items::boolean(flags.value(at) != 0)));
            }
            (None, _) | (Some("arrow.json"), Type::Utf8 | Type::LargeUtf8 | Type::Utf8View) => {}
            (Some("geoarrow.wkb"), Type::Binary | Type::LargeBinary | Type::BinaryView) => {}
            (Some(_), _) => return Err(self.refusal("items")),
        }
        Ok(downcast_integer_array!(
            array => if self.is_dense() {
                let numbers = &*arena.alloc_slice_fill_iter(array.values().iter().map(Decimal::from));
                self.all(arena, numbers.iter().map(Decimal::as_ref))
            } else {
                self.each(arena, |at| written(array.value(at).into()))
            },
            Type::Utf8 => self.at_offsets(array.as_string::<i32>(), arena),
            Type::LargeUtf8 => self.at_offsets(array.as_string::<i64>(), arena),
            Type::Binary => self.at_offsets(array.as_binary::<i32>(), arena),
            Type::LargeBinary => self.at_offsets(array.as_binary::<i64>(), arena),
            Type::Utf8View => self.in_views(array.as_string_view(), arena),
            Type::BinaryView => self.in_views(array.as_binary_view(), arena),
            Type::FixedSizeBinary(_) => self.each(arena, |at| array.as_fixed_size_binary().value(at)),
            Type::Boolean => self.each(arena, |at| items::boolean(array.as_boolean().value(at))),
            Type::Null => self.each(arena, |_| &b""[..]),
            Type::Float16 | Type::Float32 | Type::Float64 => self.numbers(None, arena)?.try_map(|it| {
                Ok(items::float(*it).map_err(|error| Error::new(ErrorKind::Type, error))?.map(written))
            })?,
            Type::Date32 | Type::Date64 => self.nanoseconds(arena)?.try_map(|time| {
                let date = items::date((time / DAY) as i64).map_err(|it| Error::new(ErrorKind::Value, it))?;
                match time % DAY {
                    0 => Ok(Some(copied(&date))),
                    _ => Err(Error::new(ErrorKind::Value, "a Date64 has a time of day: cast it")),
                }
            })?,
            _ => with_decimals!(
                array => self.each(arena, |at| copied(array.value_as_string(at).as_bytes())),
                return Err(self.refusal("items"))
            ),
        ))
    }

    fn at_offsets<T: ByteArrayType>(
        self,
        array: &'a GenericByteArray<T>,
        arena: &'a Bump,
    ) -> Items<'a>
    where
        i64: From<T::Offset>,
    {
        let (offsets, bytes) = (array.value_offsets(), array.value_data());
        let item = |start, end| &bytes[i64::from(start) as usize..i64::from(end) as usize];
        match self.is_dense() {
            true => self.all(arena, offsets.windows(2).map(|ends| item(ends[0], ends[1]))),
            false => self.each(arena, |at| item(offsets[at], offsets[at + 1])),
        }
    }

    fn in_views<T: ByteViewType>(
        self,
        array: &'a GenericByteViewArray<T>,
        arena: &'a Bump,
    ) -> Items<'a> {
        let mut all = array.bytes_iter();
        match self.is_dense() {
            true => self.all(arena, (0..array.len()).map(|_| all.next().unwrap_or_default())),
            false => self.each(arena, |at| array.value(at).as_ref()),
        }
    }
}
