//! Arrow's values as cells. A key gets the text that it would have in a CSV file.

use std::fmt::Display;
use std::io::Write;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Date64Type, Decimal32Type, Decimal64Type, Decimal128Type, Decimal256Type,
    Float32Type, Float64Type, TimestampMicrosecondType, TimestampMillisecondType,
    TimestampNanosecondType, TimestampSecondType,
};
use arrow_array::{Array, downcast_integer_array};
use arrow_schema::{DataType, TimeUnit};
use bumpalo::Bump;
use jiff::Timestamp;
use jiff::tz::Offset;

use super::super::cells::{Column, Form};
use super::super::selection::Role;

const DAY: i64 = 86_400_000;
const NANOSECONDS_A_MILLISECOND: i128 = 1_000_000;

/// The error completes "the column … ".
pub(super) fn column<'a>(
    array: &'a dyn Array,
    role: Role,
    arena: &'a Bump,
) -> Result<Column<'a>, String> {
    let copied = |bytes: &[u8]| -> &'a [u8] { arena.alloc_slice_copy(bytes) };
    let mut scratch = Vec::new();
    let mut shown = |value: &dyn Display| {
        scratch.clear();
        let _ = write!(scratch, "{value}");
        copied(&scratch)
    };
    macro_rules! cells {
        ($form:ident, $values:expr, |$value:pat_param| $cell:expr) => {{
            let mut column = Column::new(arena, array.len());
            column.form = Form::$form;
            column.cells.extend($values.map(|value| match value {
                Some($value) => $cell,
                None => &b""[..],
            }));
            column
        }};
    }
    macro_rules! decimals {
        ($type:ty) => {{
            let decimals = array.as_primitive::<$type>();
            let rows = (0..array.len()).map(|row| decimals.is_valid(row).then_some(row));
            cells!(Text, rows, |row| copied(decimals.value_as_string(row).as_bytes()))
        }};
    }
    let not_a_key = |what: &str, advice: &str| {
        Err(format!("holds {what}, which have no one text to make a key of: {advice}"))
    };
    Ok(downcast_integer_array!(
        array => match role {
            Role::Number => cells!(Number, array.iter(), |it| copied(&(it as f64).to_ne_bytes())),
            _ => cells!(Text, array.iter(), |it| copied(itoa::Buffer::new().format(it).as_bytes())),
        },
        DataType::Utf8View => cells!(Text, array.as_string_view().iter(), |it| it.as_bytes()),
        DataType::Utf8 => cells!(Text, array.as_string::<i32>().iter(), |it| it.as_bytes()),
        DataType::LargeUtf8 => cells!(Text, array.as_string::<i64>().iter(), |it| it.as_bytes()),
        DataType::BinaryView => cells!(Text, array.as_binary_view().iter(), |it| it),
        DataType::Binary => cells!(Text, array.as_binary::<i32>().iter(), |it| it),
        DataType::LargeBinary => cells!(Text, array.as_binary::<i64>().iter(), |it| it),
        DataType::FixedSizeBinary(16) => cells!(Text, array.as_fixed_size_binary().iter(), |it| copied(&nigh::items::uuid(it.try_into().expect("it has 16 bytes")))),
        DataType::FixedSizeBinary(_) => cells!(Text, array.as_fixed_size_binary().iter(), |it| it),
        DataType::Boolean => cells!(Text, array.as_boolean().iter(), |it| if it { &b"true"[..] } else { b"false" }),
        DataType::Null => cells!(Text, (0..array.len()).map(|_| None), |it| it),
        DataType::Decimal32(..) => decimals!(Decimal32Type),
        DataType::Decimal64(..) => decimals!(Decimal64Type),
        DataType::Decimal128(..) => decimals!(Decimal128Type),
        DataType::Decimal256(..) => decimals!(Decimal256Type),
        DataType::Float32 | DataType::Float64 if role == Role::Key => {
            return not_a_key("floats", "cast it to integers or strings");
        }
        DataType::Float64 if role == Role::Number => {
            cells!(Number, array.as_primitive::<Float64Type>().iter(), |it| copied(&it.to_ne_bytes()))
        }
        DataType::Float64 => {
            cells!(Text, array.as_primitive::<Float64Type>().iter(), |it| copied(ryu::Buffer::new().format(it).as_bytes()))
        }
        DataType::Float32 => {
            cells!(Text, array.as_primitive::<Float32Type>().iter(), |it| copied(ryu::Buffer::new().format(it).as_bytes()))
        }
        DataType::Timestamp(..) if role == Role::Key => {
            return not_a_key("timestamps", "group them with --time and --bucket, or cast it to strings");
        }
        data_type @ (DataType::Timestamp(..) | DataType::Date32 | DataType::Date64) => {
            let (times, is_utc) = (nanoseconds(array), matches!(data_type, DataType::Timestamp(_, Some(_))));
            let milliseconds = |time: i128| i64::try_from(time.div_euclid(NANOSECONDS_A_MILLISECOND)).unwrap_or(i64::MAX);
            match role {
                Role::Time if is_utc => cells!(Time, times, |it| copied(&milliseconds(it).to_ne_bytes())),
                Role::Time => cells!(LocalTime, times, |it| copied(&milliseconds(it).to_ne_bytes())),
                _ => cells!(Text, times, |it| match (Timestamp::from_nanosecond(it), data_type) {
                    (Ok(time), _) if is_utc => shown(&time),
                    (Ok(time), DataType::Timestamp(..)) => shown(&Offset::UTC.to_datetime(time)),
                    (Ok(time), _) => shown(&Offset::UTC.to_datetime(time).date()),
                    (Err(_), _) => shown(&it),
                }),
            }
        }
        other => return Err(format!("has the type {other}, which nigh does not read: cast it")),
    ))
}

/// Of a column of timestamps or dates.
fn nanoseconds(array: &dyn Array) -> Box<dyn Iterator<Item = Option<i128>> + '_> {
    macro_rules! scaled {
        ($type:ty, $factor:expr) => {
            Box::new(
                array
                    .as_primitive::<$type>()
                    .iter()
                    .map(|it| it.map(|it| i128::from(it) * $factor)),
            )
        };
    }
    match array.data_type() {
        DataType::Timestamp(TimeUnit::Second, _) => {
            scaled!(TimestampSecondType, 1000 * NANOSECONDS_A_MILLISECOND)
        }
        DataType::Timestamp(TimeUnit::Millisecond, _) => {
            scaled!(TimestampMillisecondType, NANOSECONDS_A_MILLISECOND)
        }
        DataType::Timestamp(TimeUnit::Microsecond, _) => scaled!(TimestampMicrosecondType, 1000),
        DataType::Timestamp(TimeUnit::Nanosecond, _) => scaled!(TimestampNanosecondType, 1),
        DataType::Date32 => scaled!(Date32Type, i128::from(DAY) * NANOSECONDS_A_MILLISECOND),
        _ => scaled!(Date64Type, NANOSECONDS_A_MILLISECOND),
    }
}
