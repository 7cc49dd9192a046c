//! Times as logs and exports write them, in milliseconds since 1970.

mod epoch;
mod passes;
mod period;
mod reading;
mod refusal;
mod years;

use jiff::Timestamp;
use jiff::tz::TimeZone;
pub(crate) use nigh_arrow::Zone;
use nigh_arrow::shown_at;

pub(crate) use self::period::{Period, span};
pub(crate) use self::reading::{Context, Times, format};
pub(crate) use self::refusal::Refusal;
pub(crate) use nigh_arrow::spellings::{is_month, is_zone};

const MINUTE: i64 = 60_000;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;

pub(crate) fn zone(name: &str) -> Result<Zone, &'static str> {
    let zone = match name {
        "local" => TimeZone::try_system().ok().map(Zone::from),
        _ => name.parse().ok(),
    };
    zone.ok_or("expected a zone such as Europe/Berlin, an offset such as +05:30, or `local`")
}

pub(crate) fn now() -> u64 {
    Timestamp::now().as_millisecond().max(0).cast_unsigned()
}

/// In RFC 3339.
pub(crate) fn label(time: i64, zone: &Zone) -> String {
    let offset = zone.offset_at(time);
    let Ok(shown) = shown_at(time.saturating_add(offset)) else { return time.to_string() };
    let (sign, seconds) = (if offset < 0 { '-' } else { '+' }, offset.abs() / 1000);
    match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
        _ if *zone == Zone::UTC => format!("{shown}Z"),
        (hours, minutes, 0) => format!("{shown}{sign}{hours:02}:{minutes:02}"),
        (hours, minutes, seconds) => format!("{shown}{sign}{hours:02}:{minutes:02}:{seconds:02}"),
    }
}

/// The time that a [`label`] names.
pub(crate) fn of_label(label: &[u8]) -> Option<i64> {
    Times::new(None, &Zone::UTC).read(label).ok()
}
