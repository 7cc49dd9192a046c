//! By Markov's inequality a row overstates a count by more than k / width of the total at most one
//! time in k, and the rows fail independently. k = e needs the fewest counters (Cormode and
//! Muthukrishnan, "An improved data stream summary: the count-min sketch and its applications").

use std::f64::consts::E;

use crate::error::require_rate;
use crate::{Error, Result};

/// Columns come from 32 bits of hash, which would fill a wider row unevenly.
pub(super) const MAX_WIDTH: u64 = 1 << 30;
const COUNTER_BYTES: u64 = size_of::<u64>() as u64;

pub(super) fn width_for(error: f64) -> Result<u64> {
    require_rate("error", error)?;
    let width = (E / error).ceil() as u64;
    if width > MAX_WIDTH {
        return Err(Error::invalid(format!("the error must be at least 2.54e-9, not {error:e}")));
    }
    Ok(width)
}

pub(super) fn depth_for(probability: f64) -> Result<u64> {
    require_rate("failure probability", probability)?;
    Ok((-libm::log(probability)).ceil() as u64)
}

/// The memory of [`CountMin::new(error, probability)`](crate::CountMin::new).
///
/// ```
/// assert_eq!(nigh::sizing::count_min_bytes(0.001, 0.01)?, 2719 * 5 * 8);
/// # Ok::<(), nigh::Error>(())
/// ```
///
/// # Errors
///
/// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a parameter outside its range.
pub fn count_min_bytes(error: f64, probability: f64) -> Result<u64> {
    Ok(width_for(error)? * depth_for(probability)? * COUNTER_BYTES)
}

/// The least error, as a share of the total weight, of a [`CountMin`](crate::CountMin) whose counters
/// fit in `bytes` and whose counts exceed that error with at most this `probability`.
///
/// ```
/// assert!(nigh::sizing::count_min_error(1 << 20, 0.01)? < 0.000_11);
/// # Ok::<(), nigh::Error>(())
/// ```
///
/// # Errors
///
/// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a parameter outside its range, or if
/// `bytes` is too few.
pub fn count_min_error(bytes: u64, probability: f64) -> Result<f64> {
    let width = (bytes / COUNTER_BYTES / depth_for(probability)?).min(MAX_WIDTH);
    if width as f64 <= E {
        return Err(Error::invalid(format!("{bytes} bytes are too few to bound any count")));
    }
    Ok(E / width as f64)
}
