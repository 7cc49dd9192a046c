//! A digest's error is in rank, as a share of all values.

use super::{max_centroids, sweep};
use crate::bisect::least_passing;
use crate::error::require_rate;
use crate::t_digest::redis_bytes;
use crate::{Error, Result};

pub(super) fn rank_error(compression: u32) -> f64 {
    sweep::worst_error(max_centroids(compression))
}

fn least_compression(suffices: impl Fn(u32) -> bool) -> Option<u32> {
    let least = least_passing(0, u32::MAX.into(), |compression| suffices(compression as u32));
    Some(least as u32).filter(|least| suffices(*least))
}

pub(super) fn compression_for(error: f64) -> Result<u32> {
    require_rate("error", error)?;
    least_compression(|compression| rank_error(compression) <= error)
        .ok_or_else(|| Error::invalid(format!("a t-digest cannot reach an error of {error:e}")))
}

/// The most memory that [`TDigest::new(error)`](crate::TDigest::new) takes.
///
/// # Errors
///
/// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a parameter outside its range.
pub fn t_digest_bytes(error: f64) -> Result<u64> {
    compression_for(error).map(redis_bytes)
}

/// The least error for which a [`TDigest`](crate::TDigest) stays within `bytes`.
///
/// # Errors
///
/// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a parameter outside its range, or if
/// `bytes` is too few.
pub fn t_digest_error(bytes: u64) -> Result<f64> {
    let least = t_digest_bytes(1f64.next_down())?;
    if bytes < least {
        return Err(Error::invalid(format!("a t-digest needs at least {least} bytes")));
    }
    let too_much = least_compression(|compression| redis_bytes(compression) > bytes);
    Ok(rank_error(too_much.map_or(u32::MAX, |compression| compression - 1)))
}
