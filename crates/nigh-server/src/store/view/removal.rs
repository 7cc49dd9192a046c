//! Removing keys, and freeing their values.

use std::sync::atomic::Ordering::Relaxed;

use super::View;
use crate::store::key_overhead;
use crate::store::slot::Slot;

/// A smaller value is freed sooner than it is handed to another thread.
const LEAST_FREED_LATER: usize = 64 << 10;
/// While this share of the memory limit waits to be freed, clients do their own freeing.
const GARBAGE_SHARE: usize = 16;

impl View<'_> {
    /// Tells whether there was such a key. A write has dealt with its expired keys before it gets here.
    pub(crate) fn remove(&mut self, key: &[u8]) -> bool {
        self.take(key).inspect(|value| value.hand_over(&self.store.memory)).is_some()
    }

    /// The same, but a large value is freed in the background.
    pub(crate) fn unlink(&mut self, key: &[u8]) -> bool {
        self.take(key).map(|value| self.discard(value)).is_some()
    }

    /// Removes the key if it has expired. Watchers compare the time for themselves.
    pub(crate) fn reap(&mut self, key: &[u8]) -> bool {
        self.find(key).is_some_and(|(_, entry)| !entry.is_alive(self.now))
            && self.take_quietly(key).map(|value| self.discard(value)).is_some()
    }

    /// Removes the key, and gives its value for another.
    pub(crate) fn take(&mut self, key: &[u8]) -> Option<Slot> {
        self.take_quietly(key).inspect(|_| self.signal(key))
    }

    fn take_quietly(&mut self, key: &[u8]) -> Option<Slot> {
        self.settle();
        let (place, _) = self.find(key)?;
        let value = self.preserved(place).value.take();
        self.resize(place, key_overhead(key) + value.memory_bytes(), 0);
        let keeps_place = self.vacated.is_some();
        if let Some(vacated) =
            self.vacated.as_mut().filter(|all| !all.contains(&(place.guard, place.db)))
        {
            vacated.push((place.guard, place.db));
        }
        self.database_mut(place).remove(place.index, keeps_place);
        Some(value)
    }

    fn discard(&self, value: Slot) {
        value.hand_over(&self.store.memory);
        let bytes = value.memory_bytes();
        if bytes >= LEAST_FREED_LATER && self.may_free_later() {
            self.store.garbage.add(Box::new(value), bytes);
        }
    }

    /// A replay has no background thread yet.
    fn may_free_later(&self) -> bool {
        let limit = self.store.memory.limit.load(Relaxed);
        self.now > 0 && (limit == 0 || self.store.garbage.bytes() <= limit / GARBAGE_SHARE)
    }

    /// Empties these databases in the locked shards.
    pub(crate) fn flush(&mut self, databases: std::ops::Range<u8>, in_background: bool) {
        self.settle();
        let (store, mut garbage, mut freed) = (self.store, Vec::new(), 0);
        for (shard, db) in
            (0..self.guards.len()).flat_map(|shard| databases.clone().map(move |db| (shard, db)))
        {
            let shard = &mut *self.guards[shard];
            let mut database = std::mem::take(&mut shard.databases[usize::from(db)]);
            database.compact();
            shard.signal_all(db, |key| database.index_of(store.locate(key).0, key).is_some());
            freed += database.bytes;
            if shard.backlog.running {
                let retained = store.memory.retain(database.bytes);
                shard.backlog.flushed.push((db, database, retained));
            } else if database.len() > 0 {
                garbage.push(database);
            }
        }
        if in_background && self.may_free_later() {
            for database in garbage {
                let bytes = database.bytes;
                store.garbage.add(Box::new(database), bytes);
            }
        } else {
            drop(garbage);
        }
        // Only now, so that it does not count as given back before it is.
        store.memory.resize(freed, 0);
    }

    /// From now on a key that is removed and created again keeps its place, so that SCAN finds it:
    /// to other clients, it has existed throughout.
    pub(crate) fn begin_transaction(&mut self) {
        self.vacated = Some(Vec::new());
    }

    pub(crate) fn end_transaction(&mut self) {
        self.settle();
        for (guard, db) in self.vacated.take().unwrap_or_default() {
            self.guards[guard].databases[usize::from(db)].compact();
        }
    }
}
