use super::counting;
use super::shape::{Shape, collision_rate};
use crate::{Error, Result};

/// The lowest false positive rate that any filter of `items` items can have: the chance that another
/// item has the 64-bit hash of one of them. A filter can be asked for less, but does not meet it.
///
/// ```
/// assert!(nigh::sizing::least_filter_error(500_000_000) > 1e-12);
/// ```
pub fn least_filter_error(items: u64) -> f64 {
    collision_rate(items)
}

/// The memory of [`Bloom::new(capacity, error)`](crate::Bloom::new).
///
/// ```
/// assert!(nigh::sizing::bloom_bytes(1_000_000, 0.01)? < 1_275_000);
/// # Ok::<(), nigh::Error>(())
/// ```
///
/// # Errors
///
/// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a parameter outside its range.
pub fn bloom_bytes(capacity: u64, error: f64) -> Result<u64> {
    Shape::for_error(capacity, error, None).map(Shape::bytes)
}

/// The error to ask of a [`Bloom`](crate::Bloom) filter of this capacity to fill `bytes`.
///
/// # Errors
///
/// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a parameter outside its range, or if
/// `bytes` is too few.
pub fn bloom_error(capacity: u64, bytes: u64) -> Result<f64> {
    error_within(capacity, bytes, bloom_bytes)
}

/// The memory of [`CountingBloom::new(capacity, error)`](crate::CountingBloom::new).
///
/// # Errors
///
/// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a parameter outside its range.
pub fn counting_bloom_bytes(capacity: u64, error: f64) -> Result<u64> {
    counting::shape_for(capacity, error).map(counting::bytes_of)
}

/// The error to ask of a [`CountingBloom`](crate::CountingBloom) of this capacity to fill `bytes`.
///
/// # Errors
///
/// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a parameter outside its range, or if
/// `bytes` is too few.
pub fn counting_bloom_error(capacity: u64, bytes: u64) -> Result<f64> {
    error_within(capacity, bytes, counting_bloom_bytes)
}

/// The size does not always fall as the error rises, since the style may change with it. So this
/// steps up from the rate at which hashes collide, and bisects only the first step that fits.
fn error_within(capacity: u64, bytes: u64, bytes_for: fn(u64, f64) -> Result<u64>) -> Result<f64> {
    const STEP: f64 = 1.02;
    const HIGHEST: f64 = 0.999;
    if bytes_for(capacity, HIGHEST)? > bytes {
        return Err(Error::invalid(format!("{bytes} bytes are too few for {capacity} items")));
    }
    let fits = |error: &f64| bytes_for(capacity, *error).is_ok_and(|needed| needed <= bytes);
    let errors = std::iter::successors(Some(collision_rate(capacity)), |error| Some(error * STEP));
    let mut enough = errors.take_while(|error| *error < HIGHEST).find(fits).unwrap_or(HIGHEST);
    let mut too_low = (enough / STEP).max(collision_rate(capacity)).min(enough);
    for _ in 0..40 {
        let middle = f64::midpoint(too_low, enough);
        *(if fits(&middle) { &mut enough } else { &mut too_low }) = middle;
    }
    Ok(enough)
}
