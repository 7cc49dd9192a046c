//! The buckets for a capacity, and the fingerprint width for an error.

use super::shape::{MAX_BITS, MIN_BITS, SLOTS, Shape};
use super::table::{MAX_LOAD_PERCENT, Table, capacity_of, table_bytes};
use crate::bisect::least_passing;
use crate::error::require_rate;
use crate::{Error, Result};

fn buckets_for(capacity: u64) -> Result<u32> {
    const MOST_PAIRS: u64 = u32::MAX as u64 / 2;
    let most = capacity_of(2 * MOST_PAIRS);
    if !(1..=most).contains(&capacity) {
        let message = format!("the capacity must be from 1 to {most}, not {capacity}");
        return Err(Error::invalid(message));
    }
    Ok(2 * least_passing(0, MOST_PAIRS, |pairs| capacity_of(2 * pairs) >= capacity) as u32)
}

/// A query compares eight slots with one of `2^bits - 1` fingerprints.
fn full_table_error(bits: u32) -> f64 {
    f64::from(2 * SLOTS) * (MAX_LOAD_PERCENT as f64 / 100.0) / ((1u64 << bits) - 1) as f64
}

/// The first table's shape. Each later table errs half as often as the one before, so a filter that
/// grows errs less than twice as often as its first table.
pub(super) fn shape_for(capacity: u64, error: f64, grows: bool) -> Result<Shape> {
    require_rate("error rate", error)?;
    let worst = |bits| full_table_error(bits) * if grows { 2.0 } else { 1.0 };
    let base_bits = (MIN_BITS..=MAX_BITS).find(|bits| worst(*bits) <= error).ok_or_else(|| {
        let least = worst(MAX_BITS);
        Error::invalid(format!("the error rate must be at least {least:.2e}, not {error:e}"))
    })?;
    Ok(Shape { base_buckets: buckets_for(capacity)?, base_bits, level: 0 })
}

fn filter_bytes(shape: Shape) -> u64 {
    size_of::<Table>() as u64 + table_bytes(shape)
}

/// The memory of [`Cuckoo::new(capacity, error)`](crate::Cuckoo::new). One that grows starts at half the
/// error.
///
/// # Errors
///
/// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a parameter outside its range.
pub fn cuckoo_bytes(capacity: u64, error: f64) -> Result<u64> {
    shape_for(capacity, error, false).map(filter_bytes)
}

/// The lowest error for which [`Cuckoo::new`](crate::Cuckoo::new) holds `capacity` items within `bytes`.
///
/// # Errors
///
/// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a parameter outside its range, or if
/// `bytes` is too few.
pub fn cuckoo_error(capacity: u64, bytes: u64) -> Result<f64> {
    let base_buckets = buckets_for(capacity)?;
    let needed = |base_bits| filter_bytes(Shape { base_buckets, base_bits, level: 0 });
    let bits = (MIN_BITS..=MAX_BITS).rfind(|bits| needed(*bits) <= bytes).ok_or_else(|| {
        let least = needed(MIN_BITS);
        Error::invalid(format!("a cuckoo filter of {capacity} items needs {least} bytes or more"))
    })?;
    Ok(full_table_error(bits))
}
