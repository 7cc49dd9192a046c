use std::time::SystemTime;

/// Microseconds since 1970.
pub(crate) fn micros() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_micros() as u64)
}
