//! The time of a command on a window, and how the journal learns of it.
//!
//! A replay reads no clock. So a plain write moves its key's time only when it finds a new pane, and
//! journals that first.

use std::time::Duration;

use nigh::host::{Doubt, Timeline, require_near_clock};
use nigh::{ErrorDetail, TimeFault};

use super::adapters::Timed;
use super::clock::{follow_clock, has_left_pane, host_time, journal_advance};
use super::find;
use crate::{Args, Context, FoundMut, Outcome, args};

/// The options `AT` and `LAST`.
#[derive(Clone, Copy, Default)]
pub(crate) struct Moment {
    pub(super) at: Option<u64>,
    pub(crate) last: Option<Duration>,
}

impl Moment {
    pub(crate) fn at(word: &[u8]) -> Outcome<Self> {
        let time = args::integer(word).and_then(|time| u64::try_from(time).ok());
        let time = time.ok_or("ERR a time is a whole number of milliseconds since 1970")?;
        Ok(Self { at: Some(time), last: None })
    }

    /// Reads the options that `words` begin with, and gives the rest too.
    pub(super) fn take(mut words: Args<'_>, replaying: bool) -> Outcome<(Self, Args<'_>)> {
        let mut moment = Self::default();
        while let [option, value, rest @ ..] = words {
            match () {
                () if args::is(option, "AT") => moment.at = Self::at(value)?.at,
                () if args::is(option, "LAST") => moment.last = Some(args::span(value, replaying)?),
                () => break,
            }
            words = rest;
        }
        Ok((moment, words))
    }

    pub(crate) fn has_time(self) -> bool {
        self.at.is_some()
    }

    pub(super) fn require_plausible(self, context: &Context<'_>, timeline: &Timeline) -> Outcome {
        let Some(time) = self.at else { return Ok(()) };
        timeline.at(time)?;
        require_milliseconds(context, time)?;
        Ok(host_time(context, timeline).map_or(Ok(()), |now| require_near_clock(time, now))?)
    }

    pub(crate) fn time_to_read(self, context: &Context<'_>, timeline: &Timeline) -> u64 {
        match (self.at, host_time(context, timeline)) {
            (Some(time), Some(now)) => timeline.by_clock(time, now),
            (Some(time), None) => time,
            (None, now) => now.unwrap_or(0).max(timeline.time()),
        }
    }

    /// Runs `args`, a write to a window. `write` is given the time of its events, and journals as on a
    /// plain key.
    pub(crate) fn write<T>(
        self,
        context: &mut Context<'_>,
        args: Args<'_>,
        write: impl FnOnce(&mut Context<'_>, u64) -> Outcome<T>,
    ) -> Outcome<T> {
        let (key, (_, mut before)) = (args[1], find(context.keys, args[1])?);
        self.require_plausible(context, &before)?;
        let now = host_time(context, &before);
        let moves = |now: &u64| match self.at {
            Some(_) => before.must_rewind(*now),
            None => has_left_pane(&before, *now),
        };
        if let Some(now) = now.filter(moves) {
            follow_clock(context.keys, context.journal, key, now)?;
            before = find(context.keys, key)?.1;
        }
        let Some(given) = self.at else { return write(context, before.time()) };
        let doubt =
            (now.is_none() && !context.replaying).then(|| admit(&before, given)).transpose()?;
        let time = now.map_or(given, |now| before.by_clock(given.min(now), now));
        let present = before.at(now.unwrap_or(time))?;
        let is_dropped = present.age_of(time).is_none();
        if is_dropped && let FoundMut::Sketch(sketch) = context.keys.get_mut(key) {
            sketch.advance(present.time())?;
        }
        let mut journal =
            Timed::new(context.journal, time, is_dropped, (time != given).then_some(args));
        let (settings, now, replaying) = (context.settings, context.now, context.replaying);
        let (keys, reply) = (&mut *context.keys, &mut *context.reply);
        let outcome = write(
            &mut Context { keys, reply, journal: &mut journal, settings, now, replaying },
            time,
        );
        let (is_recorded, (_, after)) = (journal.is_recorded, find(context.keys, key)?);
        if after != before && !is_recorded {
            journal_advance(context.journal, key, after.time(), after.dropped() - before.dropped());
        }
        if let Some(doubt) = doubt.filter(|_| outcome.is_ok())
            && let FoundMut::Sketch(sketch) = context.keys.get_mut(key)
        {
            sketch.set_doubt(doubt);
        }
        outcome
    }
}

/// Refuses a time that, read as seconds, is within a week of the host's clock. As milliseconds it would be
/// in January 1970, and every such event too late.
pub(crate) fn require_milliseconds(context: &Context<'_>, time: u64) -> Outcome {
    const WEEK: u64 = 7 * 86_400;
    if context.replaying || time >= u32::MAX.into() || time.abs_diff((context.now)() / 1000) > WEEK
    {
        return Ok(());
    }
    Err(format!("ERR the time {time} seems to be in seconds: give it in milliseconds").into())
}

/// Judges the time of an event for a key that runs by its events.
fn admit(timeline: &Timeline, time: u64) -> Outcome<Doubt> {
    let own = timeline.time();
    timeline.admit_from_many(time).map_err(|error| match error.detail() {
        Some(ErrorDetail::Time { fault: TimeFault::AheadOfEarlier, .. }) => format!(
            "ERR the time {time} is far ahead of the key's, which is {own}: if it is right, send WINDOW.ADVANCE first"
        )
        .into(),
        Some(ErrorDetail::Time { .. }) => format!(
            "ERR the key's time, {own}, is far ahead of the events that follow it, at {time}: if it is wrong, send WINDOW.REWIND"
        )
        .into(),
        _ => error.into(),
    })
}
