//! How much of the disk the log may take.
//!
//! Only a snapshot makes the log shorter, and only deletes make a snapshot smaller. So the log leaves
//! room for both, or a small disk would stay full for good.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::store::Memory;

/// Space is reserved this far ahead, so that few writes wait for it.
const RESERVE_AHEAD: u64 = 4 << 20;
const KEPT_FOR_DELETES: u64 = 256 << 10;

/// What a write does to the data.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Change,
    Delete,
}

pub(super) struct Room {
    memory: Arc<Memory>,
    /// What a running snapshot has already written.
    pub(super) snapshot_progress: AtomicU64,
}

impl Room {
    pub(super) fn new(memory: &Arc<Memory>) -> Self {
        Self { memory: Arc::clone(memory), snapshot_progress: AtomicU64::new(0) }
    }

    /// What is `free` beyond a snapshot's needs, unless none would come near to fitting. Refusing
    /// writes would then gain nothing.
    pub(super) fn beyond_snapshot(&self, free: u64) -> Option<u64> {
        let snapshot =
            (self.memory.dataset() as u64).saturating_sub(self.snapshot_progress.load(Relaxed));
        (snapshot <= free.saturating_add(2 * RESERVE_AHEAD)).then(|| free.saturating_sub(snapshot))
    }

    /// How much more than `needed` to reserve.
    pub(super) fn ahead(&self, needed: u64, free: u64, purpose: Purpose) -> io::Result<u64> {
        if purpose == Purpose::Delete {
            return Ok(if free > 4 * RESERVE_AHEAD + self.memory.dataset() as u64 {
                RESERVE_AHEAD
            } else {
                0
            });
        }
        let usable = self.beyond_snapshot(free).unwrap_or(free);
        match usable.checked_sub(needed + KEPT_FOR_DELETES) {
            Some(spare) => Ok(RESERVE_AHEAD.min(spare / 8)),
            None => Err(io::Error::new(
                io::ErrorKind::StorageFull,
                "the disk is full, but for what a snapshot and deletes need",
            )),
        }
    }
}
