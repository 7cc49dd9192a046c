//! The latest slow commands, for SLOWLOG. It keeps no argument but the first key.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::SlowLogLimits;

/// As in Redis, only this much of a key is kept.
pub(crate) const KEPT_KEY: usize = 128;

pub(crate) struct SlowLog {
    pub(crate) slower_than: AtomicI64,
    recent: Mutex<Recent>,
}

struct Recent {
    /// With their ids, newest first.
    entries: VecDeque<(u64, SlowEntry)>,
    max_len: usize,
    logged: u64,
}

#[derive(Clone)]
pub(crate) struct SlowEntry {
    /// Seconds since 1970.
    pub(crate) time: u64,
    pub(crate) micros: u64,
    pub(crate) words: Vec<Vec<u8>>,
    pub(crate) address: String,
    pub(crate) client_name: String,
}

impl SlowLog {
    pub(crate) fn new(SlowLogLimits { slower_than, max_len }: SlowLogLimits) -> Self {
        let recent = Recent { entries: VecDeque::new(), max_len, logged: 0 };
        Self { slower_than: slower_than.into(), recent: recent.into() }
    }

    /// The least microseconds that are logged, which -1 makes more than any command takes.
    #[inline]
    pub(crate) fn threshold(&self) -> u64 {
        self.slower_than.load(Relaxed) as u64
    }

    pub(crate) fn limits(&self) -> SlowLogLimits {
        let max_len = self.recent.lock().max_len;
        SlowLogLimits { slower_than: self.slower_than.load(Relaxed), max_len }
    }

    pub(crate) fn set_limits(&self, SlowLogLimits { slower_than, max_len }: SlowLogLimits) {
        self.slower_than.store(slower_than, Relaxed);
        let mut recent = self.recent.lock();
        recent.max_len = max_len;
        recent.entries.truncate(max_len);
    }

    pub(crate) fn push(&self, entry: SlowEntry) {
        let Recent { entries, max_len, logged } = &mut *self.recent.lock();
        entries.push_front((*logged, entry));
        entries.truncate(*max_len);
        *logged += 1;
    }

    pub(crate) fn newest(&self, count: usize) -> Vec<(u64, SlowEntry)> {
        self.recent.lock().entries.iter().take(count).cloned().collect()
    }

    pub(crate) fn len(&self) -> usize {
        self.recent.lock().entries.len()
    }

    /// How many there have been since the start.
    pub(crate) fn logged(&self) -> u64 {
        self.recent.lock().logged
    }

    pub(crate) fn clear(&self) {
        self.recent.lock().entries.clear();
    }
}
