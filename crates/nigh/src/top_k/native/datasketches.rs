//! Apache DataSketches' image of a frequent-items sketch.
//!
//! ```text
//! words u8 | version u8 | family u8 | log2 of the most slots u8 | 1 byte | flags u8 | 2 bytes
//! unless it is empty:  items u32 | 4 bytes | total u64 | offset u64 | each weight u64 | each item
//! ```
//!
//! An item's true count lies from its weight to its weight plus the offset, and that of any other item
//! is at most the offset. So the offset is the floor, and what each counter has missed.

use super::{DEFAULT_LEAST, LEAST_PER_ITEM, MAX_TOTAL, TopK};
use crate::exchange::{Family, Fields};
use crate::{Error, ErrorDetail, Result, ValueType};

const VERSION: u8 = 1;
/// Java and C++ once had a bit each.
const EMPTY: u8 = 0b101;

/// A Top-K that lists as many items as the sketch can hold: three quarters of its slots.
pub(crate) fn read(image: &[u8], values: Option<ValueType>) -> Result<TopK> {
    let mut fields = Fields::new(Family::FrequentItems, image);
    let [words, version, _, slot_bits, _, flags, _, _] = fields.array()?;
    fields.require_version(version, VERSION)?;
    let is_empty = flags & EMPTY != 0;
    fields.require((3..=31).contains(&slot_bits) && words & 63 == if is_empty { 1 } else { 4 })?;
    let k = 3 << (slot_bits - 2);
    let mut top = TopK::with_counters(k, (k * LEAST_PER_ITEM).max(DEFAULT_LEAST))?;
    top.table.is_imported = true;
    if is_empty {
        return fields.require_remaining(0).map(|()| top);
    }

    let (len, _, total, offset) = (fields.u32()?, fields.u32()?, fields.u64()?, fields.u64()?);
    let weights = fields.take(8 * u64::from(len))?.as_chunks().0;
    let mut weights = weights.iter().copied().map(u64::from_le_bytes);
    let accounted =
        weights.clone().try_fold(offset, |sum, it| sum.checked_add(it).filter(|_| it > 0));
    fields.require(len <= k && total <= MAX_TOTAL && accounted.is_some_and(|it| it <= total))?;
    let of = item_type(values)?;
    let misfit = || {
        let family = Family::FrequentItems;
        Error::corrupt(format!("the {family} is damaged, or its values are not {of}"))
    };
    let are_distinct = top.table.restore(offset, len as usize, || {
        let item = read_item(&mut fields, of).map_err(|_| misfit())?;
        Ok((item, weights.next().unwrap_or_default(), offset, true))
    })?;
    top.total = total;
    if are_distinct && fields.remaining() == 0 { Ok(top) } else { Err(misfit()) }
}

fn item_type(stated: Option<ValueType>) -> Result<ValueType> {
    let family = Family::FrequentItems;
    match stated {
        Some(of @ (ValueType::String | ValueType::Long | ValueType::Int)) => Ok(of),
        Some(of @ (ValueType::Float | ValueType::Double)) => Err(Error::invalid(format!(
            "a {family} becomes a Top-K if its values are string, long or int, and not {of}"
        ))),
        None => Err(Error::invalid(format!(
            "a {family} does not state the type of its values: give the option `values` as string, long or int"
        )).with(ErrorDetail::UnknownValueType)),
    }
}

/// An integer becomes its decimal text, as everywhere in a Top-K.
fn read_item(fields: &mut Fields<'_>, of: ValueType) -> Result<Vec<u8>> {
    Ok(match of.width() {
        Some(4) => i32::from_le_bytes(fields.array()?).to_string().into(),
        Some(_) => i64::from_le_bytes(fields.array()?).to_string().into(),
        None => fields.u32().and_then(|len| fields.take(len.into()))?.into(),
    })
}
