//! Keeps a key's time with its host's clock, and tells the journal, since a replay reads no clock.

use nigh::Sketch;
use nigh::host::Timeline;

use super::adapters::timed_write;
use crate::{Args, Context, FoundMut, Journal, Keyspace, Outcome};

/// `None` if the key does not run by it.
#[inline]
pub(crate) fn host_time(context: &Context<'_>, timeline: &Timeline) -> Option<u64> {
    (timeline.runs_by_clock() && !context.replaying).then(context.now)
}

/// Whether a clock that reads `now` has left the key's pane, in either direction.
#[inline]
pub(super) fn has_left_pane(timeline: &Timeline, now: u64) -> bool {
    !timeline.is_present(now) && (now > timeline.time() || timeline.must_rewind(now))
}

/// Whether a plain write can go in at the key's own time.
pub(crate) fn is_on_time(context: &Context<'_>, timeline: &Timeline) -> bool {
    host_time(context, timeline).is_none_or(|now| !has_left_pane(timeline, now))
}

/// The time to which a host should [move](follow_clock) a key although no write has come: to free the
/// panes of an idle key, or since its clock has stepped back.
#[inline]
pub fn due_time(sketch: &Sketch, now: u64) -> Option<u64> {
    let timeline = sketch.timeline().filter(Timeline::runs_by_clock)?;
    if timeline.must_rewind(now) { Some(now) } else { sketch.expired_at(now) }
}

/// Moves the window at `key` forward or back to `now`. It journals one command.
pub fn follow_clock(
    keys: &mut dyn Keyspace,
    journal: &mut dyn Journal,
    key: &[u8],
    now: u64,
) -> Outcome {
    let FoundMut::Sketch(sketch) = keys.get_mut(key) else { return Ok(()) };
    if sketch.time() > Some(now) {
        sketch.rewind(now)?;
        journal.command(&[b"WINDOW.REWIND", key, now.to_string().as_bytes()]);
    } else {
        sketch.advance(now)?;
        journal_advance(journal, key, now, 0);
    }
    Ok(())
}

pub(super) fn journal_advance(journal: &mut dyn Journal, key: &[u8], time: u64, dropped: u64) {
    let (time, count) = (time.to_string(), dropped.to_string());
    let words = [b"WINDOW.ADVANCE", key, time.as_bytes(), b"DROPPED", count.as_bytes()];
    journal.command(&words[..if dropped > 0 { 5 } else { 3 }]);
}

/// The one command that repeats two entries of a journal, if they are a write that found a new pane.
pub fn as_timed_write<'a>(advance: Args<'a>, write: Args<'a>) -> Option<Vec<&'a [u8]>> {
    let [b"WINDOW.ADVANCE", key, time] = *advance else { return None };
    (write.get(1) == Some(&key)).then(|| timed_write(time, write))
}
