//! The keyspace, in shards that are locked apart so that different keys use different cores.

mod capture;
mod paged;
mod shard;
mod value;
mod view;

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;

pub(crate) use self::capture::{Capture, Captured, CapturedValue};
use self::shard::Shard;
pub(crate) use self::shard::{Entry, Expiry, Watcher, key_overhead};
pub(crate) use self::value::{Set, Value};
pub(crate) use self::view::View;

pub(crate) const DATABASES: u8 = 16;
pub(crate) const SHARDS: usize = ShardSet::BITS as usize;

/// One bit for each shard. A key's shard is the same in every database.
pub(crate) type ShardSet = u64;
pub(crate) const ALL_SHARDS: ShardSet = ShardSet::MAX;

pub(crate) struct Store {
    shards: Box<[Padded]>,
    /// Seeded afresh in each process, so that clients cannot choose colliding keys.
    hasher: foldhash::quality::RandomState,
    pub(crate) memory: Memory,
}

/// Keeps each lock off its neighbours' cache lines.
#[derive(Default)]
#[repr(align(128))]
struct Padded(Mutex<Shard>);

#[derive(Default)]
pub(crate) struct Memory {
    /// 0 is no limit.
    pub(crate) limit: AtomicUsize,
    keys: AtomicUsize,
    /// Copies that wait for a snapshot to write them.
    captured: AtomicUsize,
    peak: AtomicUsize,
}

impl Store {
    pub(crate) fn new() -> Self {
        let shards = (0..SHARDS).map(|_| Padded::default()).collect();
        Self { shards, hasher: Default::default(), memory: Memory::default() }
    }

    /// The key's hash, and its shard from bits that the shard's own table does not use.
    #[inline]
    fn locate(&self, key: &[u8]) -> (u32, usize) {
        let hash = self.hasher.hash_one(key);
        (hash as u32, (hash >> 40) as usize % SHARDS)
    }

    #[inline]
    pub(crate) fn shard_of(&self, key: &[u8]) -> ShardSet {
        1 << self.locate(key).1
    }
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
    fn resize(&self, before: usize, after: usize) {
        if after != before {
            let change = after.wrapping_sub(before);
            let total = self.keys.fetch_add(change, Relaxed).wrapping_add(change);
            if total > self.peak.load(Relaxed) {
                self.peak.fetch_max(total, Relaxed);
            }
        }
    }
}
