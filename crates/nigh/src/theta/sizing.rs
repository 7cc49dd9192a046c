use crate::error::require_rate;
use crate::{Error, Result};

pub(super) const MIN_ENTRIES: u32 = 16;
pub(super) const MAX_ENTRIES: u32 = 1 << 22;

/// From the fewest entries to the most.
pub(super) fn sizes() -> impl DoubleEndedIterator<Item = u32> {
    (MIN_ENTRIES.ilog2()..=MAX_ENTRIES.ilog2()).map(|power| 1 << power)
}

pub(super) fn standard_error(entries: u32) -> f64 {
    1.0 / f64::from(entries).sqrt()
}

fn full_bytes(entries: u32) -> u64 {
    2 * u64::from(entries) * size_of::<u64>() as u64
}

pub(super) fn require_entries(entries: u32) -> Result<u32> {
    if (MIN_ENTRIES..=MAX_ENTRIES).contains(&entries) {
        return Ok(entries.next_power_of_two());
    }
    let range = format!("from {MIN_ENTRIES} to {MAX_ENTRIES}");
    Err(Error::invalid(format!("the entries must be {range}, not {entries}")))
}

pub(super) fn entries_for(error: f64) -> Result<u32> {
    require_rate("standard error", error)?;
    sizes().find(|entries| standard_error(*entries) <= error).ok_or_else(|| {
        Error::invalid(format!("the standard error must be at least 0.000489, not {error}"))
    })
}

/// The most memory that [`Theta::new(error)`](crate::Theta::new) takes.
///
/// # Errors
///
/// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a parameter outside its range.
pub fn theta_bytes(error: f64) -> Result<u64> {
    entries_for(error).map(full_bytes)
}

/// The least standard error of a [`Theta`](crate::Theta) that stays within `bytes`.
///
/// # Errors
///
/// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if `bytes` is too few.
pub fn theta_error(bytes: u64) -> Result<f64> {
    sizes().rfind(|entries| full_bytes(*entries) <= bytes).map(standard_error).ok_or_else(|| {
        let least = full_bytes(MIN_ENTRIES);
        Error::invalid(format!("a Theta sketch needs at least {least} bytes, not {bytes}"))
    })
}
