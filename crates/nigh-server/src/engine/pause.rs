//! CLIENT PAUSE. Once that has replied, no write takes effect until the pause ends.
//!
//! A quick command looks for a pause while it holds its shards, and a slow one while it holds the
//! gate. So whoever has started a pause, and then held each of those, knows that none is under way.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::{RwLock, RwLockReadGuard};
use tokio::sync::watch;

use crate::store::{SHARDS, Store, View};

/// A longer pause could overflow the clock.
const LONGEST: Duration = Duration::from_secs(10 * 365 * 86_400);

/// What a pause holds back, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Paused {
    Writes,
    All,
}

#[derive(Default)]
pub(crate) struct Pause {
    /// Whether `state` holds one, for a check without a lock.
    is_set: AtomicBool,
    state: watch::Sender<Option<(Paused, Instant)>>,
    gate: RwLock<()>,
}

impl Pause {
    /// As in Redis, pauses that overlap have the stricter mode and the later end.
    pub(crate) fn start(&self, what: Paused, duration: Duration) {
        let now = Instant::now();
        let end = now + duration.min(LONGEST);
        self.state.send_modify(|state| {
            let (before, earlier_end) = state.filter(|(_, end)| *end > now).unwrap_or((what, end));
            *state = Some((what.max(before), end.max(earlier_end)));
            self.is_set.store(true, Relaxed);
        });
    }

    pub(crate) fn end(&self) {
        self.end_if(|_| true);
    }

    fn end_if(&self, is_over: impl FnOnce(Instant) -> bool) {
        self.state.send_if_modified(|state| {
            let ended = state.take_if(|(_, end)| is_over(*end)).is_some();
            self.is_set.store(state.is_some(), Relaxed);
            ended
        });
    }

    #[inline]
    pub(crate) fn current(&self) -> Option<Paused> {
        if self.is_set.load(Relaxed) { self.unless_over() } else { None }
    }

    #[cold]
    fn unless_over(&self) -> Option<Paused> {
        self.end_if(|end| end <= Instant::now());
        self.state.borrow().map(|(what, _)| what)
    }

    /// Returns when the present pause is over or has been changed.
    pub(crate) async fn changed(&self) {
        let mut updates = self.state.subscribe();
        let Some((_, end)) = *updates.borrow_and_update() else { return };
        let _ = tokio::time::timeout_at(end.into(), updates.changed()).await;
    }

    /// Must be called with no shard locked.
    pub(crate) fn gate(&self) -> RwLockReadGuard<'_, ()> {
        self.gate.read()
    }

    /// Waits for the commands that began before the pause.
    pub(crate) fn settle(&self, store: &Store) {
        drop(self.gate.write());
        let mut view = View::new(store, 0, 0);
        (0..SHARDS).for_each(|shard| view.lock(1 << shard));
    }
}
