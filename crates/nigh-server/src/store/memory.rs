//! The count of memory that `--maxmemory` limits.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use nigh::host::Pool;
use parking_lot::Mutex;

#[derive(Default)]
pub(crate) struct Memory {
    /// 0 is no limit.
    pub(crate) limit: AtomicUsize,
    keys: AtomicUsize,
    /// Copies that wait for a snapshot to write them.
    pub(super) captured: AtomicUsize,
    peak: AtomicUsize,
    /// Large allocations by running commands, which `keys` does not yet count.
    claimed: Mutex<usize>,
}

impl Memory {
    /// What keys and their values take.
    pub(crate) fn dataset(&self) -> usize {
        self.keys.load(Relaxed)
    }

    /// That, and what a running snapshot holds.
    #[inline]
    pub(crate) fn used(&self) -> usize {
        self.keys.load(Relaxed) + self.captured.load(Relaxed) + nigh::host::preserved_bytes()
    }

    pub(crate) fn peak(&self) -> usize {
        self.peak.load(Relaxed).max(self.used())
    }

    #[inline]
    pub(crate) fn headroom(&self) -> usize {
        match self.limit.load(Relaxed) {
            0 => usize::MAX,
            limit => limit.saturating_sub(self.used()),
        }
    }

    #[inline]
    pub(super) fn resize(&self, before: usize, after: usize) {
        if after != before {
            let change = after.wrapping_sub(before);
            let total = self.keys.fetch_add(change, Relaxed).wrapping_add(change);
            if total > self.peak.load(Relaxed) {
                self.peak.fetch_max(total, Relaxed);
            }
        }
    }
}

impl Pool for Memory {
    fn claim(&self, bytes: usize) -> bool {
        let mut claimed = self.claimed.lock();
        let total = claimed.checked_add(bytes).filter(|total| *total <= self.headroom());
        total.inspect(|total| *claimed = *total).is_some()
    }

    fn release(&self, bytes: usize) {
        *self.claimed.lock() -= bytes;
    }
}
