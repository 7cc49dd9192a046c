//! DuckDB's values as Arrow arrays, so that `nigh-arrow` can say what they mean.

use arrow_array::builder::LargeStringBuilder;
use arrow_array::types::{
    Date32Type, Decimal128Type, Decimal256Type, Float32Type, Float64Type, Int64Type, UInt64Type,
};
use arrow_array::{
    Array, ArrowPrimitiveType, BooleanArray, FixedSizeBinaryArray, LargeBinaryArray, NullArray,
    PrimitiveArray,
};
use arrow_schema::Field;
use foldhash::HashMap;
use nigh_arrow::Column;

use crate::Result;
use crate::api::{Type, Vector, Wide};

type I256 = <Decimal256Type as ArrowPrimitiveType>::Native;

/// A copy of some rows, of which none is null.
pub(crate) struct Picked {
    field: Field,
    array: Box<dyn Array>,
}

impl Picked {
    /// `wanted` says what the values are to be, such as `items`.
    pub(crate) fn new(vector: &Vector<'_>, rows: &[usize], wanted: &str) -> Result<Self> {
        let array = array(vector, rows, wanted)?;
        let mut field = Field::new("", array.data_type().clone(), true);
        if *vector.data_type() == Type::Uuid {
            field = field.with_metadata([("ARROW:extension:name", "arrow.uuid")]);
        }
        Ok(Self { field, array })
    }

    pub(crate) fn column(&self) -> Column<'_> {
        Column::new(&self.field, &*self.array)
    }
}

fn array(vector: &Vector<'_>, rows: &[usize], wanted: &str) -> Result<Box<dyn Array>> {
    macro_rules! picked {
        ($slot:ty, $convert:expr) => {{
            let slots = vector.slots::<$slot>();
            rows.iter().map(|row| slots[*row]).map($convert)
        }};
        ($slot:ty => $arrow:ty, $convert:expr) => {
            PrimitiveArray::<$arrow>::from(Vec::from_iter(picked!($slot, $convert)))
        };
    }
    let wide = |[low, high]: Wide| u128::from(high) << 64 | u128::from(low);
    let whole = |array: PrimitiveArray<_>| array.with_precision_and_scale(76, 0);
    let refusal = |name: &str| format!("a column of the type {name} has no {wanted}: cast it");
    Ok(match *vector.data_type() {
        Type::Null => Box::new(NullArray::new(rows.len())),
        Type::Boolean => Box::new(BooleanArray::from(Vec::from_iter(picked!(u8, |it| it != 0)))),
        Type::Signed(1) => Box::new(picked!(i8 => Int64Type, i64::from)),
        Type::Signed(2) => Box::new(picked!(i16 => Int64Type, i64::from)),
        Type::Signed(4) => Box::new(picked!(i32 => Int64Type, i64::from)),
        Type::Signed(8) => Box::new(picked!(i64 => Int64Type, i64::from)),
        Type::Unsigned(1) => Box::new(picked!(u8 => UInt64Type, u64::from)),
        Type::Unsigned(2) => Box::new(picked!(u16 => UInt64Type, u64::from)),
        Type::Unsigned(4) => Box::new(picked!(u32 => UInt64Type, u64::from)),
        Type::Unsigned(8) => Box::new(picked!(u64 => UInt64Type, u64::from)),
        // Arrow has no integers of 128 bits, and a decimal without a fraction has the same text.
        Type::Signed(_) => Box::new(whole(
            picked!(Wide => Decimal256Type, |it| I256::from_i128(wide(it) as i128)),
        )?),
        Type::Unsigned(_) => {
            Box::new(whole(picked!(Wide => Decimal256Type, |it| I256::from_parts(wide(it), 0)))?)
        }
        Type::Float => Box::new(picked!(f32 => Float32Type, f32::from)),
        Type::Double => Box::new(picked!(f64 => Float64Type, f64::from)),
        Type::Decimal { bytes, scale } => {
            let units = match bytes {
                2 => picked!(i16 => Decimal128Type, i128::from),
                4 => picked!(i32 => Decimal128Type, i128::from),
                8 => picked!(i64 => Decimal128Type, i128::from),
                _ => picked!(Wide => Decimal128Type, |it| wide(it) as i128),
            };
            Box::new(units.with_precision_and_scale(38, scale as i8)?)
        }
        Type::Date => Box::new(picked!(i32 => Date32Type, i32::from)),
        Type::Uuid => {
            // DuckDB flips the first bit, so that UUIDs sort as signed integers.
            let ids = picked!(Wide, |it| Some((wide(it) ^ 1 << 127).to_be_bytes()));
            Box::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(ids, 16)?)
        }
        Type::Text => {
            let (text, mut texts) = (vector.strings(), LargeStringBuilder::new());
            rows.iter()
                .try_for_each(|row| str::from_utf8(text(*row)).map(|it| texts.append_value(it)))?;
            Box::new(texts.finish())
        }
        Type::Bytes => {
            Box::new(LargeBinaryArray::from_iter_values(rows.iter().copied().map(vector.strings())))
        }
        Type::Enum { bytes } => {
            let codes: Vec<u32> = match bytes {
                1 => picked!(u8, u32::from).collect(),
                2 => picked!(u16, u32::from).collect(),
                _ => picked!(u32, u32::from).collect(),
            };
            let (mut labels, mut texts) = (HashMap::default(), LargeStringBuilder::new());
            for code in codes {
                texts.append_value(labels.entry(code).or_insert_with(|| vector.label(code)));
            }
            Box::new(texts.finish())
        }
        Type::List | Type::Array(_) => {
            return Err("a list has several values, where one is needed: unnest it".into());
        }
        Type::Struct(_) => return Err(refusal("STRUCT").into()),
        Type::Other(ref name) => return Err(refusal(name).into()),
    })
}
