//! Access to the keys of the locked shards. Every change passes through here, which keeps the
//! memory count, snapshots and watchers right.

use std::cell::Cell;

use nigh::Sketch;
use nigh_commands::{Found, FoundMut, Keyspace, ModuleValue, Outcome, Upload};
use parking_lot::MutexGuard;
use smallvec::SmallVec;

use super::shard::{Database, Shard};
use super::{Entry, Expiry, SHARDS, ShardSet, Store, Value, Watcher};

pub(crate) struct View<'a> {
    store: &'a Store,
    locked: ShardSet,
    /// In the order of their shards.
    guards: SmallVec<[MutexGuard<'a, Shard>; 2]>,
    pub(crate) db: u8,
    /// Milliseconds since 1970. A replay has 0, so that keys expire only where the log says so.
    pub(crate) now: u64,
    /// The value last borrowed mutably and its size then.
    lent: Option<(Place, usize)>,
    /// Lookups that missed and that hit.
    pub(crate) lookups: [Cell<u64>; 2],
}

#[derive(Clone, Copy)]
struct Place {
    guard: usize,
    db: u8,
    index: usize,
}

impl<'a> View<'a> {
    pub(crate) fn new(store: &'a Store, db: u8, now: u64) -> Self {
        Self {
            store,
            locked: 0,
            guards: SmallVec::new(),
            db,
            now,
            lent: None,
            lookups: Default::default(),
        }
    }

    #[inline]
    pub(crate) fn locked(&self) -> ShardSet {
        self.locked
    }

    /// Lets go of all shards and takes these, always in the same order, which rules out deadlock.
    pub(crate) fn lock(&mut self, shards: ShardSet) {
        self.settle();
        self.guards.clear();
        self.locked = shards;
        let mut rest = shards;
        while rest != 0 {
            self.guards.push(self.store.shards[rest.trailing_zeros() as usize].0.lock());
            rest &= rest - 1;
        }
    }

    #[inline]
    fn guard_of(&self, shard: usize) -> usize {
        assert!(self.locked & 1 << shard != 0, "the command's row does not declare this key");
        if self.locked == 1 << shard {
            0
        } else {
            (self.locked & ((1 << shard) - 1)).count_ones() as usize
        }
    }

    #[inline]
    fn database(&self, guard: usize, db: u8) -> &Database {
        &self.guards[guard].databases[usize::from(db)]
    }

    /// Finds expired keys too.
    #[inline]
    fn find(&self, key: &[u8]) -> Option<(Place, &Entry)> {
        let (hash, shard) = self.store.locate(key);
        let guard = self.guard_of(shard);
        let database = self.database(guard, self.db);
        let index = database.index_of(hash, key)?;
        Some((Place { guard, db: self.db, index }, &database.entries[index].1))
    }

    #[inline]
    fn find_alive(&self, key: &[u8]) -> Option<(Place, &Entry)> {
        let found = self.find(key).filter(|(_, entry)| entry.is_alive(self.now));
        self.lookups[usize::from(found.is_some())].update(|count| count + 1);
        found
    }

    #[inline]
    pub(crate) fn entry(&self, key: &[u8]) -> Option<&Entry> {
        self.find_alive(key).map(|(_, entry)| entry)
    }

    pub(crate) fn value(&self, key: &[u8]) -> Option<&Value> {
        self.entry(key).map(|entry| &entry.value)
    }

    /// A look at the value that is not counted, even if it has expired.
    #[inline]
    pub(crate) fn peek(&self, key: &[u8]) -> Found<'_> {
        found(self.find(key).map(|(_, entry)| &entry.value))
    }

    /// The caller signals the key if it changes it.
    #[inline]
    pub(crate) fn value_mut(&mut self, key: &[u8]) -> Option<&mut Value> {
        self.settle();
        let (place, entry) = self.find_alive(key)?;
        self.lent = Some((place, entry.value.memory_bytes()));
        Some(&mut self.preserved(place).value)
    }

    #[inline]
    fn preserved(&mut self, place: Place) -> &mut Entry {
        let shard = &mut *self.guards[place.guard];
        let entries = &mut shard.databases[usize::from(place.db)].entries;
        let (key, entry) = &mut entries[place.index];
        shard.backlog.preserve(place.db, key, entry, &self.store.memory);
        entry
    }

    /// Counts any change in the size of the value last lent.
    #[inline]
    pub(crate) fn settle(&mut self) {
        if let Some((place, before)) = self.lent.take() {
            let after =
                self.database(place.guard, place.db).entries[place.index].1.value.memory_bytes();
            self.store.memory.resize(before, after);
        }
    }

    /// Tells the key's watchers that it has changed.
    #[inline]
    pub(crate) fn signal(&self, key: &[u8]) {
        if self.guards.iter().any(|shard| shard.is_watched()) {
            self.guards[self.guard_of(self.store.locate(key).1)].signal(self.db, key);
        }
    }

    /// Replaces whatever the key held.
    pub(crate) fn insert(&mut self, key: &[u8], value: Value, expiry: Expiry) {
        self.take(key);
        let (hash, shard) = self.store.locate(key);
        let guard = self.guard_of(shard);
        let shard = &mut *self.guards[guard];
        let entry = Entry { value, expiry, epoch: shard.backlog.epoch, hash };
        self.store.memory.resize(0, entry.memory_bytes(key));
        shard.databases[usize::from(self.db)].insert(key, entry);
        shard.signal(self.db, key);
    }

    /// A write has dealt with its expired keys before it gets here.
    pub(crate) fn remove(&mut self, key: &[u8]) -> Option<Entry> {
        self.take(key).inspect(|_| self.signal(key))
    }

    fn take(&mut self, key: &[u8]) -> Option<Entry> {
        self.settle();
        let (place, _) = self.find(key)?;
        self.preserved(place);
        let entry = self.guards[place.guard].databases[usize::from(place.db)].remove(place.index);
        self.store.memory.resize(entry.memory_bytes(key), 0);
        Some(entry)
    }

    pub(crate) fn set_expiry(&mut self, key: &[u8], expiry: Expiry) {
        if let Some(entry) = self.take(key) {
            self.insert(key, entry.value, expiry);
        }
    }

    /// Some key of the locked shards that has expired.
    #[inline]
    pub(crate) fn first_expired(&self) -> Option<&[u8]> {
        self.databases().find_map(|database| database.first_expired(self.now))
    }

    /// Removes the key if it has expired. Watchers compare the time for themselves.
    pub(crate) fn reap(&mut self, key: &[u8]) -> bool {
        self.find(key).is_some_and(|(_, entry)| !entry.is_alive(self.now))
            && self.take(key).is_some()
    }

    /// Empties the database in the locked shards.
    pub(crate) fn flush(&mut self) {
        self.settle();
        for guard in &mut self.guards {
            let mut database = std::mem::take(&mut guard.databases[usize::from(self.db)]);
            let mut freed = 0;
            for (key, entry) in database.entries.iter_mut() {
                guard.backlog.preserve(self.db, key, entry, &self.store.memory);
                guard.signal(self.db, key);
                freed += entry.memory_bytes(key);
            }
            self.store.memory.resize(freed, 0);
        }
    }

    #[inline]
    fn databases(&self) -> impl Iterator<Item = &Database> {
        self.guards.iter().map(|shard| &shard.databases[usize::from(self.db)])
    }

    /// The number of a database's keys in the locked shards, and how many of them have an expiry.
    pub(crate) fn count(&self, db: u8) -> (usize, usize) {
        self.guards.iter().map(|shard| &shard.databases[usize::from(db)]).fold(
            (0, 0),
            |(keys, expiring), database| {
                (keys + database.entries.len(), expiring + database.expiries.len())
            },
        )
    }

    /// Walks over `count` keys from `cursor`, with all shards locked, and gives the next cursor: a
    /// shard in the low bits, and above them the index below which its keys remain, or 0 for all.
    pub(crate) fn scan<'v>(
        &'v self,
        cursor: u64,
        mut count: usize,
        mut visit: impl FnMut(&'v [u8], &'v Entry),
    ) -> u64 {
        let mut below = usize::try_from(cursor / SHARDS as u64).ok().filter(|below| *below > 0);
        for (shard, database) in self.databases().enumerate().skip(cursor as usize % SHARDS) {
            let end = below.take().unwrap_or(usize::MAX).min(database.entries.len());
            let start = end.saturating_sub(count);
            let alive = (start..end)
                .map(|index| &database.entries[index])
                .filter(|(_, entry)| entry.is_alive(self.now));
            alive.for_each(|(key, entry)| visit(key, entry));
            if start > 0 {
                return (start * SHARDS + shard) as u64;
            }
            count -= end;
        }
        0
    }

    pub(crate) fn watch(&mut self, key: &[u8], watcher: &Watcher) {
        let guard = self.guard_of(self.store.locate(key).1);
        self.guards[guard].watch(self.db, key, watcher);
    }

    pub(crate) fn unwatch(&mut self, db: u8, key: &[u8], watcher: &Watcher) {
        let guard = self.guard_of(self.store.locate(key).1);
        self.guards[guard].unwatch(db, key, watcher);
    }

    fn replace(&mut self, key: &[u8], value: Value) {
        let expiry = self.entry(key).and_then(|entry| entry.expiry);
        self.insert(key, value, expiry);
    }
}

#[inline]
fn found(value: Option<&Value>) -> Found<'_> {
    match value {
        None => Found::Missing,
        Some(Value::Module(ModuleValue::Sketch(sketch))) => Found::Sketch(sketch),
        Some(Value::Module(ModuleValue::Upload(upload))) => Found::Upload(upload),
        Some(Value::String(bytes)) => Found::String(bytes),
        Some(Value::Set(_)) => Found::Other,
    }
}

impl Keyspace for View<'_> {
    fn get(&self, key: &[u8]) -> Found<'_> {
        found(self.value(key))
    }

    fn get_mut(&mut self, key: &[u8]) -> FoundMut<'_> {
        match self.value_mut(key) {
            None => FoundMut::Missing,
            Some(Value::Module(ModuleValue::Sketch(sketch))) => FoundMut::Sketch(sketch),
            Some(Value::Module(ModuleValue::Upload(upload))) => FoundMut::Upload(upload),
            Some(Value::String(bytes)) => FoundMut::String(bytes),
            Some(Value::Set(_)) => FoundMut::Other,
        }
    }

    fn put(&mut self, key: &[u8], sketch: Sketch) -> Outcome {
        self.replace(key, Value::Module(ModuleValue::Sketch(sketch)));
        Ok(())
    }

    fn put_string(&mut self, key: &[u8], bytes: Vec<u8>) -> Outcome {
        self.replace(key, Value::String(bytes));
        Ok(())
    }

    fn put_upload(&mut self, key: &[u8], upload: Upload) -> Outcome {
        self.replace(key, Value::Module(ModuleValue::Upload(Box::new(upload))));
        Ok(())
    }

    fn remove(&mut self, key: &[u8]) {
        View::remove(self, key);
    }
}
