//! How far a sketch has come in its window, and which panes a read or a write then reaches.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::{Clock, MAX_TIME, Window, label, require_time};
use crate::Parameter::{self, Integer, Word};
use crate::codec::{Reader, Writer};
use crate::error::{require_same, require_valid};
use crate::{Error, Result};

/// What has followed the first event, or one that has emptied the window, while that may yet prove
/// wrong. It is no part of a sketch's state.
#[derive(Clone, Copy, Debug, Default)]
pub struct Doubt {
    /// That event and those that fit it, or 0 once there is no doubt.
    pub(super) sound: u8,
    /// The late ones since the last of those.
    pub(super) late: u8,
}

impl Doubt {
    /// Whether one event stands against several late ones.
    pub(crate) fn is_outvoted(self) -> bool {
        self.sound == 1 && self.late > 1
    }

    #[inline(always)]
    pub(crate) fn is_open(self) -> bool {
        self.sound > 0
    }
}

impl PartialEq for Doubt {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// A window, and how far a sketch has come in it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Timeline {
    pub(super) window: Window,
    pub(super) time: u64,
    /// The pane of that time, and the times that it has, which spare an insert a division.
    pub(super) pane: u64,
    pane_times: (u64, u64),
    pub(super) dropped: u64,
    pub(super) doubt: Doubt,
}

impl Timeline {
    pub(crate) fn new(window: Window) -> Self {
        let (pane_times, doubt) = ((0, window.pane_length), Doubt::default());
        Self { window, time: 0, pane: 0, pane_times, dropped: 0, doubt }
    }

    pub(crate) fn restart(&mut self) {
        *self = Self::new(self.window);
    }

    #[inline(always)]
    pub(crate) fn set_doubt(&mut self, doubt: Doubt) {
        self.doubt = doubt;
    }

    pub(crate) fn pane_start(&self) -> u64 {
        self.pane_times.0
    }

    /// Its window.
    pub fn window(&self) -> Window {
        self.window
    }

    /// The latest time that it has been given.
    pub fn time(&self) -> u64 {
        self.time
    }

    pub(crate) fn pane(&self) -> u64 {
        self.pane
    }

    /// The events that came too late.
    pub fn dropped(&self) -> u64 {
        self.dropped
    }

    /// Whether `time` lies in its present pane.
    #[inline(always)]
    pub fn is_present(&self, time: u64) -> bool {
        (self.pane_times.0..self.pane_times.1).contains(&time)
    }

    /// Moves on to `time`, which [`is_present`](Self::is_present), unless that is earlier.
    #[inline(always)]
    pub(crate) fn touch(&mut self, time: u64) {
        self.time = self.time.max(time);
    }

    /// The timeline once it has come to `time`. It does not go back.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a time after the year 9999.
    pub fn at(mut self, time: u64) -> Result<Self> {
        require_time(time)?;
        self.touch(time);
        if !self.is_present(self.time) {
            let length = self.window.pane_length;
            (self.pane, self.doubt) = (self.time / length, Doubt::default());
            self.pane_times = (self.pane * length, (MAX_TIME + 1).min((self.pane + 1) * length));
        }
        Ok(self)
    }

    /// The panes from that of `time`, which is not later than its own, to the present one. `None` if
    /// it has left the window.
    pub fn age_of(&self, time: u64) -> Option<u64> {
        let age =
            if self.is_present(time) { 0 } else { self.pane - time / self.window.pane_length };
        (age <= self.window.reach).then_some(age)
    }

    /// The pane that is the present one to a read at `time`.
    pub(crate) fn pane_at(&self, time: u64) -> u64 {
        if time < self.pane_times.1 { self.pane } else { time / self.window.pane_length }
    }

    /// The first pane of the window once the clock reads `now`.
    pub(crate) fn first_pane(&self, now: u64) -> u64 {
        self.pane_at(now).saturating_sub(self.window.reach)
    }

    /// The panes of the window that ends at `time`, or of its `last` part, unless some have left.
    pub(crate) fn panes_at(
        &self,
        time: u64,
        last: Option<Duration>,
    ) -> Result<RangeInclusive<u64>> {
        let end = if self.is_present(time) { self.pane } else { time / self.window.pane_length };
        let first = self.window.first_of((time, end), last)?;
        if first < self.oldest_pane() {
            let (time, since) = (label(time), label(self.since(self.time)));
            return Err(Error::invalid(format!(
                "the span that ends at {time} is no longer held: the window has nothing before {since}"
            )));
        }
        Ok(first..=end)
    }

    /// The time from which the window has its events, once the clock reads `now`.
    fn since(&self, now: u64) -> u64 {
        self.first_pane(now) * self.window.pane_length
    }

    pub(crate) fn oldest_pane(&self) -> u64 {
        self.pane.saturating_sub(self.window.reach)
    }

    /// A file may have a pane for each that was asked for, even where fewer cover the span.
    pub(crate) fn oldest_stored_pane(&self) -> u64 {
        self.pane.saturating_sub(self.window.panes.into())
    }

    pub(crate) fn drop_events(&mut self, events: u64) {
        self.dropped = self.dropped.saturating_add(events);
    }

    /// That of a merge.
    pub(crate) fn joined(self, other: &Self) -> Result<Self> {
        require_same("span", self.window.span, other.window.span)?;
        require_same("panes", self.window.panes, other.window.panes)?;
        let mut joined = self.at(other.time)?;
        joined.drop_events(other.dropped);
        Ok(joined)
    }

    /// Those of the window once the clock reads `now`.
    pub(crate) fn parameters(&self, now: u64) -> [(&'static str, Parameter); 7] {
        [
            ("span", Integer(self.window.span)),
            ("panes", Integer(self.window.panes.into())),
            ("clock", Word(self.window.clock.name())),
            ("covers-from", Integer(self.since(now))),
            ("covers-to", Integer(self.time.max(now))),
            ("time", Integer(self.time)),
            ("dropped", Integer(self.dropped)),
        ]
    }

    pub(crate) fn write(&self, out: &mut Writer<'_>) {
        out.u64(self.window.span);
        out.u32(self.window.panes);
        out.u8((self.window.clock == Clock::Event).into());
        out.u64(self.time);
        out.u64(self.dropped);
    }

    pub(crate) fn read(input: &mut Reader<'_>) -> Result<Self> {
        const IMPOSSIBLE: &str = "a sketch has an impossible window";
        let window = Window::with_panes(Duration::from_millis(input.u64()?), input.u32()?);
        let (clock, time, dropped) = (input.u8()?, input.u64()?, input.u64()?);
        require_valid(clock <= 1, IMPOSSIBLE)?;
        let clock = if clock == 1 { Clock::Event } else { Clock::Server };
        let timeline = window.and_then(|window| Self::new(window.with_clock(clock)).at(time));
        Ok(Self { dropped, ..timeline.map_err(|_| Error::corrupt(IMPOSSIBLE))? })
    }
}

/// The public methods of a type that has a [`Timeline`] in these fields.
macro_rules! timeline_methods {
    ($($field:ident).+) => {
        /// How long it remembers.
        pub fn window(&self) -> $crate::Window {
            self.$($field).+.window()
        }

        /// The latest time that a write has given it, or 0.
        pub fn time(&self) -> u64 {
            self.$($field).+.time()
        }

        /// The number of events that came too late for the window, and so were left out.
        pub fn dropped(&self) -> u64 {
            self.$($field).+.dropped()
        }

        #[doc(hidden)]
        pub fn timeline(&self) -> $crate::window::Timeline {
            self.$($field).+
        }

        pub(crate) fn timeline_mut(&mut self) -> &mut $crate::window::Timeline {
            &mut self.$($field).+
        }
    };
}

pub(crate) use timeline_methods;
