//! The fingerprint width for an error, and the memory that it takes.

use super::build::require_buildable;
use super::cell::{CellFormat, MAX_FINGERPRINT_BITS};
use super::geometry::Geometry;
use crate::error::require_rate;
use crate::{Error, Result};

pub(super) fn error_of(fingerprint_bits: u32) -> f64 {
    1.0 / (1u64 << fingerprint_bits) as f64
}

pub(super) fn fingerprint_bits_for(error: f64) -> Result<u32> {
    require_rate("error rate", error)?;
    (1..=MAX_FINGERPRINT_BITS).find(|bits| error_of(*bits) <= error).ok_or_else(|| {
        Error::invalid(format!("the error rate must be at least 2^-32, not {error:e}"))
    })
}

fn filter_bytes(items: u64, fingerprint_bits: u32, value_bits: u32) -> Result<u64> {
    require_buildable(items)?;
    if value_bits > u64::BITS {
        return Err(Error::invalid(format!("a value has at most 64 bits, not {value_bits}")));
    }
    let cells = Geometry::for_items(items, 0).cells();
    Ok(CellFormat { fingerprint_bits, value_bits }.table_bytes(cells))
}

/// The memory of a [`Bloomier`](crate::Bloomier) of `items` items whose largest value has
/// `value_bits` bits. A build that needs many tries, as some below 100,000 items do, takes a few
/// percent more.
///
/// # Errors
///
/// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a parameter outside its range.
pub fn bloomier_bytes(items: u64, error: f64, value_bits: u32) -> Result<u64> {
    filter_bytes(items, fingerprint_bits_for(error)?, value_bits)
}

/// The lowest error for which [`bloomier_bytes`] is within `bytes`.
///
/// # Errors
///
/// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a parameter outside its range, or if
/// `bytes` is too few.
pub fn bloomier_error(items: u64, bytes: u64, value_bits: u32) -> Result<f64> {
    let least = filter_bytes(items, 1, value_bits)?;
    let fits = |bits: &u32| filter_bytes(items, *bits, value_bits).is_ok_and(|size| size <= bytes);
    (1..=MAX_FINGERPRINT_BITS).rfind(fits).map(error_of).ok_or_else(|| {
        Error::invalid(format!("a Bloomier filter of {items} items needs {least} bytes or more"))
    })
}
