//! The count of memory that `--maxmemory` limits.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use nigh::host::Pool;
use parking_lot::Mutex;

/// What may be held beyond the limit before writers wait: this, or a share of the limit.
const LEAST_SLACK: usize = 4 << 20;
const SLACK_SHARE: usize = 16;
/// What large replies may take beyond the limit, so that a full server can still be copied.
const REPLY_ROOM: usize = 16 << 20;

#[derive(Default)]
pub(crate) struct Memory {
    /// 0 is no limit.
    pub(crate) limit: AtomicUsize,
    keys: AtomicUsize,
    /// What waits for a snapshot to write it.
    retained: AtomicUsize,
    /// Copies of large values that clients have yet to read.
    replies: AtomicUsize,
    /// What has stopped counting, but may not yet have gone back to the system.
    released: AtomicUsize,
    peak: AtomicUsize,
    /// Large allocations by running commands, which `keys` does not yet count.
    claimed: Mutex<usize>,
}

/// Bytes that count as a snapshot's until this is dropped.
pub(crate) struct Retained(Arc<Memory>, usize);

impl Retained {
    pub(super) fn release(&mut self, bytes: usize) {
        self.1 -= bytes;
        self.0.retained.fetch_sub(bytes, Relaxed);
        self.0.released.fetch_add(bytes, Relaxed);
    }
}

impl Drop for Retained {
    fn drop(&mut self) {
        self.release(self.1);
    }
}

impl Memory {
    /// What keys and their values take.
    #[inline]
    pub(crate) fn dataset(&self) -> usize {
        self.keys.load(Relaxed)
    }

    #[inline]
    fn snapshot(&self) -> usize {
        self.retained_bytes() + nigh::host::preserved_bytes()
    }

    #[inline]
    pub(crate) fn retained_bytes(&self) -> usize {
        self.retained.load(Relaxed)
    }

    /// What is used outside the clients' buffers.
    pub(crate) fn stored(&self) -> usize {
        self.dataset() + self.snapshot()
    }

    pub(crate) fn used(&self) -> usize {
        self.stored() + self.replies.load(Relaxed)
    }

    pub(crate) fn peak(&self) -> usize {
        self.peak.load(Relaxed).max(self.used())
    }

    /// What a write may allocate. A snapshot's share is left out, since writers wait for that instead.
    #[inline]
    pub(crate) fn headroom(&self) -> usize {
        match self.limit.load(Relaxed) {
            0 => usize::MAX,
            limit => limit.saturating_sub(self.dataset() + self.replies.load(Relaxed)),
        }
    }

    /// Whether writers should wait for a snapshot or for freeing, since what they have displaced is
    /// more than memory can spare.
    #[inline]
    pub(crate) fn is_crowded(&self) -> bool {
        let held = self.snapshot() + self.released.load(Relaxed);
        held > LEAST_SLACK && held > self.headroom().max(self.limit.load(Relaxed) / SLACK_SHARE)
    }

    /// Runs `give_back`, which returns to the system what has been released so far.
    pub(crate) fn settle_released(&self, give_back: impl FnOnce()) {
        let released = self.released.load(Relaxed);
        give_back();
        self.released.fetch_sub(released, Relaxed);
    }

    pub(super) fn retain(self: &Arc<Self>, bytes: usize) -> Retained {
        self.retained.fetch_add(bytes, Relaxed);
        Retained(Arc::clone(self), bytes)
    }

    /// Counts a large reply if there is room, or if only this client, with `own` bytes, has any.
    pub(crate) fn admit_reply(&self, bytes: usize, own: usize) -> bool {
        let room = match self.limit.load(Relaxed) {
            0 => usize::MAX,
            limit => limit
                .saturating_sub(self.stored() + self.released.load(Relaxed))
                .saturating_add(REPLY_ROOM),
        };
        let admit = |all: usize| (all == own || all + bytes <= room).then_some(all + bytes);
        self.replies.fetch_update(Relaxed, Relaxed, admit).is_ok()
    }

    pub(crate) fn release_replies(&self, bytes: usize) {
        self.replies.fetch_sub(bytes, Relaxed);
    }

    #[inline]
    pub(super) fn resize(&self, before: usize, after: usize) {
        if after != before {
            if after < before {
                self.released.fetch_add(before - after, Relaxed);
            }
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
