use std::ops::RangeInclusive;

use super::estimator::standard_error;
use super::packed::byte_len;
use crate::error::require_rate;
use crate::{Error, Result};

pub(super) const PRECISIONS: RangeInclusive<u8> = 8..=22;

/// The least precision whose standard error is at most `error`.
pub(super) fn precision_for(error: f64) -> Result<u8> {
    require_rate("standard error", error)?;
    PRECISIONS.into_iter().find(|precision| standard_error(1 << precision) <= error).ok_or_else(
        || {
            let least = standard_error(1 << PRECISIONS.end());
            Error::invalid(format!("the standard error must be at least {least:.6}, not {error}"))
        },
    )
}

/// The memory of a [`HyperLogLog`](crate::HyperLogLog) whose standard error is at most
/// `error`. It takes less while it has seen few items.
///
/// ```
/// assert_eq!(nigh::sizing::hyperloglog_bytes(0.01)?, 12 * 1024);
/// # Ok::<(), nigh::Error>(())
/// ```
///
/// # Errors
///
/// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a parameter outside its range.
pub fn hyperloglog_bytes(error: f64) -> Result<u64> {
    Ok(byte_len(1 << precision_for(error)?) as u64)
}

/// The least standard error of a [`HyperLogLog`](crate::HyperLogLog) whose registers fit in `bytes`.
///
/// ```
/// assert_eq!(nigh::sizing::hyperloglog_error(16_000)?, 1.04 / 128.0);
/// # Ok::<(), nigh::Error>(())
/// ```
///
/// # Errors
///
/// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a parameter outside its range, or if
/// `bytes` is too few.
pub fn hyperloglog_error(bytes: u64) -> Result<f64> {
    let precision = PRECISIONS.into_iter().rfind(|p| byte_len(1 << p) as u64 <= bytes);
    precision.map(|precision| standard_error(1 << precision)).ok_or_else(|| {
        let least = byte_len(1 << PRECISIONS.start());
        Error::invalid(format!("a HyperLogLog needs at least {least} bytes, not {bytes}"))
    })
}
