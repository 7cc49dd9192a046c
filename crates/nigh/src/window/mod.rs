//! A sliding window of time, cut into panes that line up with the Unix epoch.
//!
//! At a time in pane n, a window whose span takes R panes covers panes n − R to n: all of its span, and
//! at most one pane more. Times are milliseconds since 1970, and always come from the caller.

mod clock;
mod timeline;
mod watch;

use std::time::Duration;

pub use self::clock::require_near_clock;
pub(crate) use self::clock::{LEAST_STEP_BACK, Rewind};
pub(crate) use self::timeline::timeline_methods;
pub use self::timeline::{Doubt, Timeline};
pub(crate) use self::watch::{Watch, default_gap};
use crate::{Error, Result, items};

const DAY: u64 = 86_400_000;
const MAX_SPAN: u64 = 36_500 * DAY;
/// The end of the year 9999. Today's time in microseconds is beyond it.
const MAX_TIME: u64 = 253_402_300_799_999;
const DEFAULT_PANES: u32 = 12;
const MAX_PANES: u32 = 1000;

/// How long a [`Windowed`](crate::Windowed) sketch or a [`RecentFilter`](crate::RecentFilter)
/// remembers.
///
/// It forgets a pane at a time, so an answer covers all of the span and at most one pane more. Panes
/// line up with the Unix epoch, and so with those of other sketches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    span: u64,
    panes: u32,
    pane_length: u64,
    /// The panes that its span takes. They are fewer than `panes` if rounding has made each much longer.
    reach: u64,
    clock: Clock,
}

/// What time a server or a binding gives to a call that names none. The library itself reads no clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Clock {
    /// Its own.
    #[default]
    Server,
    /// The latest that the sketch has been given.
    Event,
}

impl Clock {
    /// `server` or `event`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Server => "server",
            Self::Event => "event",
        }
    }
}

impl Window {
    /// A window of 12 panes. The span is from a millisecond to a hundred years.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a parameter outside its range.
    pub fn new(span: Duration) -> Result<Self> {
        Self::with_panes(span, DEFAULT_PANES)
    }

    /// A window of 2 to 1,000 panes. A pane is rounded up to whole milliseconds.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a parameter outside its range.
    pub fn with_panes(span: Duration, panes: u32) -> Result<Self> {
        if !(2..=MAX_PANES).contains(&panes) {
            let message = format!("a window has from 2 to {MAX_PANES} panes, not {panes}");
            return Err(Error::invalid(message));
        }
        let span = milliseconds(span)?;
        let pane_length = span.div_ceil(panes.into());
        let (reach, clock) = (span.div_ceil(pane_length), Clock::default());
        Ok(Self { span, panes, pane_length, reach, clock })
    }

    /// The same window, for a server to run by `clock`.
    #[must_use]
    pub fn with_clock(self, clock: Clock) -> Self {
        Self { clock, ..self }
    }

    /// The least time that an item is remembered.
    pub fn span(self) -> Duration {
        Duration::from_millis(self.span)
    }

    /// The number of panes in the span.
    pub fn panes(self) -> u32 {
        self.panes
    }

    /// The length of one pane.
    pub fn pane(self) -> Duration {
        Duration::from_millis(self.pane_length)
    }

    /// See [`Clock`].
    pub fn clock(self) -> Clock {
        self.clock
    }

    /// The panes before the present one that cover its span.
    pub(crate) fn reach(self) -> u64 {
        self.reach
    }

    /// The time at which a pane leaves it.
    pub(crate) fn end_of(self, pane: u64) -> u64 {
        (pane + self.reach + 1) * self.pane_length
    }

    /// The first pane of the `last` span before `time`, whose pane is `end`, or else of the whole window.
    fn first_of(self, (time, end): (u64, u64), last: Option<Duration>) -> Result<u64> {
        match last.map(milliseconds).transpose()?.unwrap_or(self.span) {
            last if last == self.span => Ok(end.saturating_sub(self.reach)),
            last if last < self.span => Ok(time.saturating_sub(last) / self.pane_length),
            last => Err(Error::invalid(format!(
                "the window is {} ms long, and so does not cover the last {last} ms",
                self.span
            ))),
        }
    }
}

#[inline]
pub(crate) fn require_time(time: u64) -> Result<()> {
    if time > MAX_TIME {
        let message = format!("the time {time} is after the year 9999: give it in milliseconds");
        return Err(Error::invalid(message));
    }
    Ok(())
}

fn milliseconds(span: Duration) -> Result<u64> {
    let milliseconds = u64::try_from(span.as_nanos().div_ceil(1_000_000)).ok();
    milliseconds
        .filter(|milliseconds| (1..=MAX_SPAN).contains(milliseconds))
        .ok_or_else(|| Error::invalid("a span must be from a millisecond to a hundred years"))
}

/// Reads a span of time: a whole number with `ms`, `s`, `m`, `h` or `d`.
///
/// # Errors
///
/// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for other text, or a span out of range. Any
/// unit may be in capitals but `M`, which often means months.
pub fn parse_span(text: &str) -> Result<Duration> {
    let (number, unit) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    if unit == "M" {
        return Err(Error::invalid("M may be minutes or months: write m for minutes, or use d"));
    }
    let units = [("ms", 1), ("s", 1000), ("m", 60_000), ("h", 3_600_000), ("d", DAY)];
    let unit = units.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit));
    let Some((_, unit)) = unit.filter(|_| !number.is_empty()) else {
        return Err(Error::invalid("a span is a whole number with ms, s, m, h or d, such as 5m"));
    };
    let span = Duration::from_millis(number.parse().unwrap_or(u64::MAX).saturating_mul(*unit));
    milliseconds(span).map(|_| span)
}

/// In RFC 3339, to the second.
fn label(time: u64) -> String {
    let Ok(date) = items::date((time / DAY).cast_signed()) else { return format!("{time} ms") };
    let (date, second) = (date.escape_ascii(), time % DAY / 1000);
    format!("{date}T{:02}:{:02}:{:02}Z", second / 3600, second / 60 % 60, second % 60)
}
