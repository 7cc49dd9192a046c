//! The keys behind one lock.

use std::collections::{BTreeSet, HashMap};
use std::num::NonZeroU64;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use hashbrown::hash_table::{HashTable, OccupiedEntry};

use super::DATABASES;
use super::backlog::Backlog;
use super::entry::{Entry, Key};
use super::paged::Paged;

/// Set when a key that a client watches has changed.
pub(crate) type Watcher = Arc<AtomicBool>;

#[derive(Default)]
pub(super) struct Shard {
    pub(super) databases: [Database; DATABASES as usize],
    pub(super) backlog: Backlog,
    watchers: HashMap<(u8, Vec<u8>), Vec<Watcher>>,
}

/// Removing a key moves the last one into its place. So a walk from the last index down meets
/// every key that stays, whatever happens between its steps; SCAN and snapshots rely on that.
#[derive(Default)]
pub(super) struct Database {
    pub(super) entries: Paged<(Key, Entry)>,
    /// Positions in `entries`.
    index: HashTable<u32>,
    pub(super) expiries: BTreeSet<(NonZeroU64, Key)>,
}

/// The index takes its tags from a hash's high bits, and its slots from the low ones.
#[inline]
fn widened(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

fn hash_at(entries: &Paged<(Key, Entry)>) -> impl Fn(&u32) -> u64 {
    |index| widened(entries[*index as usize].1.hash)
}

impl Database {
    #[inline]
    pub(super) fn index_of(&self, hash: u32, key: &[u8]) -> Option<usize> {
        let is_key = |index: &u32| self.entries[*index as usize].0.as_slice() == key;
        self.index.find(widened(hash), is_key).map(|index| *index as usize)
    }

    /// The key must be absent.
    pub(super) fn insert(&mut self, key: &[u8], entry: Entry) {
        if let Some(expiry) = entry.expiry {
            self.expiries.insert((expiry, Key::from_slice(key)));
        }
        let index = u32::try_from(self.entries.len()).expect("a shard has under 2^32 keys");
        self.index.insert_unique(widened(entry.hash), index, hash_at(&self.entries));
        self.entries.push((Key::from_slice(key), entry));
    }

    pub(super) fn remove(&mut self, index: usize) -> Entry {
        let (key, entry) = self.entries.swap_remove(index);
        self.slot_of(entry.hash, index).remove();
        let last = self.entries.len();
        if index < last {
            *self.slot_of(self.entries[index].1.hash, last).get_mut() = index as u32;
        }
        if let Some(expiry) = entry.expiry {
            self.expiries.remove(&(expiry, key));
        }
        if last < self.index.capacity() / 4 {
            self.index.shrink_to(2 * last, hash_at(&self.entries));
        }
        entry
    }

    fn slot_of(&mut self, hash: u32, index: usize) -> OccupiedEntry<'_, u32> {
        let found = self.index.find_entry(widened(hash), |other| *other as usize == index);
        found.expect("every key is indexed")
    }

    /// The key that expires first, if it has by `now`.
    #[inline]
    pub(super) fn first_expired(&self, now: u64) -> Option<&[u8]> {
        self.expiries
            .first()
            .filter(|(expiry, _)| expiry.get() <= now)
            .map(|(_, key)| key.as_slice())
    }
}

impl Shard {
    pub(super) fn watch(&mut self, db: u8, key: &[u8], watcher: &Watcher) {
        self.watchers.entry((db, key.to_vec())).or_default().push(Arc::clone(watcher));
    }

    pub(super) fn unwatch(&mut self, db: u8, key: &[u8], watcher: &Watcher) {
        let name = (db, key.to_vec());
        if let Some(watchers) = self.watchers.get_mut(&name) {
            watchers.retain(|other| !Arc::ptr_eq(other, watcher));
            if watchers.is_empty() {
                self.watchers.remove(&name);
            }
        }
    }

    #[inline]
    pub(super) fn is_watched(&self) -> bool {
        !self.watchers.is_empty()
    }

    pub(super) fn signal(&self, db: u8, key: &[u8]) {
        if self.is_watched() {
            let watchers = self.watchers.get(&(db, key.to_vec()));
            watchers.into_iter().flatten().for_each(|watcher| watcher.store(true, Relaxed));
        }
    }
}
