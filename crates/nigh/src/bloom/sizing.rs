//! Memory for an error, and error for a memory. The figures count the array alone.

use super::counting;
use super::shape::{Shape, collision_rate};
use crate::{Error, Result};

/// The bytes of the array of [`Bloom::new(capacity, error)`](crate::Bloom::new).
///
/// ```
/// assert!(nigh::sizing::bloom_bytes(1_000_000, 0.01)? < 1_275_000);
/// # Ok::<(), nigh::Error>(())
/// ```
pub fn bloom_bytes(capacity: u64, error: f64) -> Result<u64> {
    Shape::for_error(capacity, error, None).map(Shape::bytes)
}

/// The error to ask of a [`Bloom`](crate::Bloom) filter of this capacity to fill `bytes`.
pub fn bloom_error(capacity: u64, bytes: u64) -> Result<f64> {
    error_within(capacity, bytes, bloom_bytes)
}

/// The bytes of the counters of [`CountingBloom::new(capacity, error)`](crate::CountingBloom::new).
pub fn counting_bloom_bytes(capacity: u64, error: f64) -> Result<u64> {
    counting::shape_for(capacity, error).map(counting::bytes_of)
}

/// The error to ask of a [`CountingBloom`](crate::CountingBloom) of this capacity to fill `bytes`.
pub fn counting_bloom_error(capacity: u64, bytes: u64) -> Result<f64> {
    error_within(capacity, bytes, counting_bloom_bytes)
}

/// Bisects the logarithm of the error, down to the rate at which hashes collide.
fn error_within(capacity: u64, bytes: u64, bytes_for: fn(u64, f64) -> Result<u64>) -> Result<f64> {
    let (mut too_low, mut fits) = (collision_rate(capacity), 0.999);
    if bytes_for(capacity, fits)? > bytes {
        return Err(Error::invalid(format!("{bytes} bytes are too few for {capacity} items")));
    }
    for _ in 0..50 {
        let middle = (too_low * fits).sqrt();
        match bytes_for(capacity, middle) {
            Ok(needed) if needed <= bytes => fits = middle,
            _ => too_low = middle,
        }
    }
    Ok(fits)
}
