//! With m counters, a count is off by at most 2 / m of the total weight.

use super::table::Table;
use super::{LEAST_PER_ITEM, TopK};
use crate::bisect::least_passing;
use crate::error::require_rate;
use crate::{Error, Result};

pub(super) fn counters_for(k: u32, error: f64) -> Result<u32> {
    require_rate("error", error)?;
    let counters = (2.0 * (1.0 / error).ceil()).max(f64::from(k) * f64::from(LEAST_PER_ITEM));
    if counters > u32::MAX.into() {
        return Err(Error::invalid(format!(
            "a top {k} at error {error:e} needs over 2^32 counters"
        )));
    }
    Ok(counters as u32)
}

fn bytes_for(k: u32, counters: u64) -> u64 {
    Table::bytes_for(k as usize, counters as usize) as u64
}

/// The most memory that [`TopK::new(k, error)`](TopK::new) takes, if no item is longer than 15 bytes.
///
/// # Errors
///
/// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a parameter outside its range.
pub fn top_k_bytes(k: u32, error: f64) -> Result<u64> {
    TopK::new(k, error).map(|top| bytes_for(k, top.counters().into()))
}

/// The least error for which a [`TopK`] of such items stays within `bytes`.
///
/// # Errors
///
/// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a parameter outside its range, or if
/// `bytes` is too few.
pub fn top_k_error(k: u32, bytes: u64) -> Result<f64> {
    let least = top_k_bytes(k, 0.5)?;
    if bytes < least {
        return Err(Error::invalid(format!("a top {k} needs at least {least} bytes")));
    }
    let too_many = |pairs| bytes_for(k, 2 * pairs) > bytes;
    let pairs = least_passing(k.max(2).into(), 1 << 31, too_many) - 1;
    // Rounded up, so that its reciprocal does not ask for one pair more.
    Ok((1.0 / pairs as f64).next_up())
}
