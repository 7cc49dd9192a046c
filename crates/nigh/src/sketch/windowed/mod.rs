//! A ring of ordinary sketches, one for each pane of a window that has had a write.
//!
//! The panes are [`Sketch`]es whatever the ring's type, so that one implementation serves every kind.

mod merging;
mod panes;
mod reading;
mod stored;
mod typed;

use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use self::reading::Cache;
use super::{Sketch, Variant};
use crate::traits::sealed::Sealed;
use crate::window::{Timeline, timeline_methods};
use crate::{Error, Insert, Kind, Merge, Result, Window, budget};

/// A sketch that a [`Windowed`] can have for each pane: [`HyperLogLog`](crate::HyperLogLog),
/// [`datasketches::HyperLogLog`](crate::datasketches::HyperLogLog), [`Theta`](crate::Theta), [`CountMin`](crate::CountMin), [`TopK`](crate::TopK),
/// [`TDigest`](crate::TDigest), or a [`Sketch`] that holds one of those.
pub trait Pane: Sealed + Variant + Into<Sketch> {
    #[doc(hidden)]
    fn unwrapped(sketch: Sketch) -> Self;
}

/// The same question, of the last hour: a sketch that forgets. For "seen before?", see
/// [`RecentFilter`](crate::RecentFilter).
///
/// **Guarantee.** An answer is that of the sketch of all events in the [`Window`], and of at most one
/// pane before it, with that kind's guarantee. An event that comes late goes into its own pane. One
/// that is older than the window is counted as [`dropped`](Self::dropped). A time that would wrongly empty
/// the window is refused, by the rules of a [`Feed`](crate::Feed).
///
/// **Cost.** One sketch for each pane that has events, so at most 13 by default, and room for their
/// merge. A read merges the present pane with the others, whose own merge is kept.
///
/// ```
/// use std::time::Duration;
/// use nigh::{HyperLogLog, Window, Windowed};
///
/// const MINUTE: u64 = 60_000;
/// let hour = Window::new(Duration::from_secs(3600))?;
/// let mut visitors = Windowed::new(HyperLogLog::default(), hour)?;
/// visitors.insert_many(0, &["ada", "ben"])?;
/// visitors.insert(50 * MINUTE, "cai")?;
/// assert_eq!(visitors.merged(60 * MINUTE)?.estimate(), 3);
/// assert_eq!(visitors.merged(65 * MINUTE)?.estimate(), 1);
/// # Ok::<(), nigh::Error>(())
/// ```
#[derive(Clone, PartialEq)]
pub struct Windowed<S = Sketch> {
    ring: Ring,
    kind: PhantomData<S>,
}

#[derive(Clone, PartialEq)]
struct Ring {
    timeline: Timeline,
    /// What a pane is before its first write.
    empty: Sketch,
    /// Each with its number, oldest first. None is empty, or has left the window.
    panes: Vec<(u64, Sketch)>,
    cache: Cache,
}

impl<S: Pane> Windowed<S> {
    /// A window whose panes are like `empty`, which must have no items.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a sketch that is not empty, or is
    /// no [`Pane`].
    pub fn new(empty: S, window: Window) -> Result<Self> {
        let empty = empty.into();
        panes::require_template(&empty)?;
        Ok(Self::over(Ring::new(Timeline::new(window), empty, Vec::new())))
    }

    fn over(ring: Ring) -> Self {
        Self { ring, kind: PhantomData }
    }

    timeline_methods!(ring.timeline);

    /// The kind of its panes.
    pub fn pane_kind(&self) -> Kind {
        self.ring.empty.kind()
    }

    #[doc(hidden)]
    pub fn template(&self) -> &Sketch {
        &self.ring.empty
    }

    /// Moves its time forward, however far, and frees the panes that leave the window.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a time after the year 9999.
    pub fn advance(&mut self, time: u64) -> Result<()> {
        let timeline = self.ring.timeline.at(time)?;
        self.ring.note_freed_at(timeline);
        self.ring.move_to(timeline);
        Ok(())
    }

    /// Sets its time back, as after a clock that was fast, and keeps every event. Those of later panes
    /// move back as far as its time does. It does nothing for a time after its own.
    ///
    /// # Errors
    ///
    /// Those of the kind's `merge`, where two panes become one. An error changes nothing.
    pub fn rewind(&mut self, time: u64) -> Result<()> {
        self.ring.timeline.rewind(time).map_or(Ok(()), |rewind| self.ring.rewind(rewind))
    }

    /// When the last pane left the window, of those that have by `now`.
    pub(crate) fn expired_at(&self, now: u64) -> Option<u64> {
        let (pane, _) = self.ring.before(self.ring.timeline.first_pane(now)).last()?;
        Some(self.window().end_of(*pane))
    }

    /// Refuses so much more weight at `time` if the panes could then not be merged.
    #[doc(hidden)]
    #[inline(always)]
    pub fn require_room(&self, time: u64, weight: u64) -> Result<()> {
        let present = self.ring.present().map_or(0, panes::weight);
        match self.ring.cache.closed_weight.saturating_add(present).saturating_add(weight) {
            ..=panes::MAX_WEIGHT => Ok(()),
            _ => self.ring.require_room_once_at(time, weight),
        }
    }

    /// Gives `write` the pane of `time`, to add so many events to. One that has left the window is a
    /// scratch pane. If `write` fails, the time does not move.
    #[doc(hidden)]
    #[inline(always)]
    pub fn update<T, E: From<Error>>(
        &mut self,
        time: u64,
        events: u64,
        write: impl FnOnce(&mut S) -> Result<T, E>,
    ) -> Result<T, E> {
        let write = |pane: &mut Sketch| write(S::of_mut(pane).expect("the panes are of one type"));
        let Ring { timeline, panes, .. } = &mut self.ring;
        match panes.last_mut() {
            Some((pane, sketch)) if timeline.is_present(time) && *pane == timeline.pane() => {
                write(sketch).inspect(|_| timeline.touch(time))
            }
            _ => self.ring.update_elsewhere(time, events, write),
        }
    }

    /// [`update`](Self::update), if the time is not one that a [`Feed`](crate::Feed) would refuse.
    #[inline(always)]
    fn guarded(
        &mut self,
        time: u64,
        (events, weight): (u64, u64),
        write: impl FnOnce(&mut S) -> Result<()>,
    ) -> Result<()> {
        let doubt = self.ring.timeline.admit(time, false)?;
        self.require_room(time, weight)?;
        self.update(time, events, write).map(|()| self.ring.timeline.set_doubt(doubt))
    }

    /// A plain sketch of the window that ends at `time`.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the start of that window has already
    /// been forgotten, and those of the kind's `merge`.
    pub fn merged(&self, time: u64) -> Result<S> {
        self.merged_within(time, None)
    }

    /// A plain sketch of the `last` span before `time`, in whole panes. That time may be in the past.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a span of zero or one longer than
    /// the window, and otherwise as [`merged`](Self::merged).
    pub fn merged_last(&self, time: u64, last: Duration) -> Result<S> {
        self.merged_within(time, Some(last))
    }

    #[doc(hidden)]
    pub fn merged_within(&self, time: u64, last: Option<Duration>) -> Result<S> {
        self.ring.merged(time, last).map(S::unwrapped)
    }

    /// Whether no pane has an event.
    pub fn is_empty(&self) -> bool {
        self.ring.panes.is_empty()
    }

    /// Forgets every event, and keeps its time.
    pub fn clear(&mut self) {
        self.ring.panes = Vec::new();
        self.ring.reset_cache();
    }

    /// The memory that it takes, with the room that it sets aside for a merge of its panes.
    pub fn memory_bytes(&self) -> usize {
        size_of::<Self>() + self.ring.heap_bytes()
    }
}

impl Ring {
    fn new(timeline: Timeline, empty: Sketch, panes: Vec<(u64, Sketch)>) -> Self {
        let mut ring = Self { timeline, empty, panes, cache: Cache::default() };
        ring.reset_cache();
        ring
    }

    fn place_of(&self, pane: u64) -> Result<usize, usize> {
        self.panes.binary_search_by_key(&pane, |(pane, _)| *pane)
    }

    fn before(&self, pane: u64) -> &[(u64, Sketch)] {
        &self.panes[..self.panes.partition_point(|(other, _)| *other < pane)]
    }

    /// At a limit on memory, a new pane may have that of the panes which it pushes out.
    fn note_freed_at(&self, timeline: Timeline) {
        let expired = self.before(timeline.oldest_pane());
        budget::note_freed(expired.iter().map(|(_, sketch)| sketch.memory_bytes()).sum());
    }

    fn move_to(&mut self, timeline: Timeline) {
        if std::mem::replace(&mut self.timeline, timeline).pane() != timeline.pane() {
            self.panes.drain(..self.before(timeline.oldest_pane()).len());
            if self.panes.is_empty() {
                self.panes = Vec::new();
            }
            self.reset_cache();
        }
    }

    #[cold]
    fn require_room_once_at(&self, time: u64, weight: u64) -> Result<()> {
        let live = self.live_at(time).iter().map(|(_, sketch)| panes::weight(sketch));
        match live.fold(weight, u64::saturating_add) {
            ..=panes::MAX_WEIGHT => Ok(()),
            _ => Err(Error::overflow("the total weight of the window would pass 2^63 - 1")),
        }
    }

    #[inline(never)]
    fn update_elsewhere<T, E: From<Error>>(
        &mut self,
        time: u64,
        events: u64,
        write: impl FnOnce(&mut Sketch) -> Result<T, E>,
    ) -> Result<T, E> {
        let timeline = self.timeline.at(time)?;
        let Some(pane) = timeline.age_of(time).map(|age| timeline.pane() - age) else {
            return write(&mut self.empty.empty_like()?)
                .inspect(|_| self.timeline.drop_events(events));
        };
        let outcome = match self.place_of(pane) {
            Ok(place) => write(&mut self.panes[place].1),
            Err(place) => {
                self.note_freed_at(timeline);
                let mut sketch = self.empty.empty_like()?;
                budget::reserve(&mut self.panes, 1)?;
                let outcome = write(&mut sketch)?;
                if !panes::is_empty(&sketch) {
                    self.panes.insert(place, (pane, sketch));
                }
                self.move_to(timeline);
                Ok(outcome)
            }
        };
        self.reset_cache();
        outcome
    }

    fn heap_bytes(&self) -> usize {
        let present = self.present().map_or(0, Sketch::memory_bytes);
        self.empty.memory_bytes() + size_of_val(&*self.panes) + present + self.cache.closed_bytes()
    }
}

/// Its items get its own [`time`](Windowed::time).
impl Insert for Windowed {
    fn insert_items(&mut self, items: &[&[u8]]) -> Result<()> {
        let numeric = || Error::invalid("a t-digest takes numbers");
        self.require_room(self.time(), items.len() as u64)?;
        self.update(self.time(), 0, |pane| {
            pane.as_insert().ok_or_else(numeric)?.insert_items(items)
        })
    }
}

impl<S: Pane> Merge for Windowed<S>
where
    Self: Sealed,
{
    fn merge_from(&mut self, other: &Self) -> Result<()> {
        self.merge(other)
    }

    fn empty_like(&self) -> Result<Self> {
        Self::new(S::unwrapped(self.ring.empty.empty_like()?), self.window())
    }
}

impl<S: Pane> fmt::Debug for Windowed<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Windowed")
            .field("pane_kind", &self.pane_kind())
            .field("window", &self.window())
            .field("time", &self.time())
            .finish_non_exhaustive()
    }
}
