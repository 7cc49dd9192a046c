//! Numbers that count from 1970.

use std::ops::Range;

use jiff::fmt::strtime;

use super::{DAY, Refusal, now};

const YEAR: i64 = 365 * DAY + DAY / 4;
/// Without `--time-format`, the times of a column are from 1971 to 2099. No number is so in two units.
const PLAUSIBLE: Range<i64> = 365 * DAY..47_482 * DAY;
/// Its first must leave no doubt that it is a time at all, so that is from 1990 to ten years from now.
const FIRST_SETTLING: i64 = 7305 * DAY;
const MOST_AHEAD: i64 = 10 * YEAR;

/// Its share of a millisecond, as a power of ten.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Resolution(i32);

const UNITS: [(&str, Resolution); 4] =
    [("s", Resolution(3)), ("ms", Resolution(0)), ("us", Resolution(-3)), ("ns", Resolution(-6))];

impl Resolution {
    pub(super) fn named(name: &str) -> Option<Self> {
        UNITS.iter().find(|(known, _)| *known == name).map(|(_, unit)| *unit)
    }

    pub(super) fn read(self, text: &[u8]) -> Option<i64> {
        let Self(scale) = self;
        let (whole, factor) =
            (str::from_utf8(text).ok()?.parse::<i64>(), 10i64.pow(scale.unsigned_abs()));
        match whole {
            Ok(whole) if scale >= 0 => whole.checked_mul(factor),
            Ok(whole) => Some(whole.div_euclid(factor)),
            Err(_) => {
                let real =
                    fast_float2::parse::<f64, _>(text).ok().filter(|real| real.is_finite())?;
                // To the microsecond first, so that 1.001 seconds are not 1000.99… milliseconds.
                Some(((real * 10f64.powi(scale + 3)).round() / 1000.0).floor() as i64)
            }
        }
    }
}

/// Reads a number in the unit of its column, which the first one settles.
pub(super) fn read(text: &[u8], settled: &mut Option<Resolution>) -> Result<i64, Refusal> {
    // A spreadsheet's 1.76737E+12 has lost its digits.
    if !text.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'.')) {
        return Err("has no clear unit: pass --time-format s, ms, us or ns".into());
    }
    if let Some(unit) = settled {
        let complaint = "is no likely time in the unit of the rows before it: if it is in that unit, \
                         name it with --time-format s, ms, us or ns";
        return unit
            .read(text)
            .filter(|time| PLAUSIBLE.contains(time))
            .ok_or_else(|| complaint.into());
    }
    let digits = text.split(|byte| *byte == b'.').next().unwrap_or_default();
    if let Some(pattern) = spelled_date(digits) {
        return Err(Refusal::of_column(format!(
            "may be a date or a time since 1970: pass --time-format '{pattern}', or s, ms, us or ns"
        )));
    }
    let settling = FIRST_SETTLING..now().cast_signed() + MOST_AHEAD;
    let reading = |(_, unit): &(_, Resolution)| {
        Some((*unit, unit.read(text).filter(|it| settling.contains(it))?))
    };
    let Some((unit, time)) = UNITS.iter().find_map(reading) else {
        return Err(match digits.len() {
            5 => "may be a spreadsheet's count of days: export it as a date, or if it counts from 1970, \
                  pass --time-format s",
            _ => "is no recent time since 1970 in any unit: pass --time-format s, ms, us or ns, \
                  or a pattern such as '%y%m%d%H%M'",
        }
        .into());
    };
    *settled = Some(unit);
    Ok(time)
}

/// The pattern by which the digits are a date from 1900 to 2099, perhaps with a time of day.
fn spelled_date(digits: &[u8]) -> Option<&'static str> {
    let pattern = match digits.len() {
        len @ (8 | 10 | 12 | 14) => &"%Y%m%d%H%M%S"[..len - 2],
        15.. => "%Y%m%d%H%M%S%f",
        _ => return None,
    };
    let shown = strtime::parse(pattern, digits).ok()?.to_datetime().ok()?;
    (1900..2100).contains(&shown.year()).then_some(pattern)
}
