//! What the server's own commands are given, which is no more than each sort may touch.

use nigh_commands::{Args, Settings};
use parking_lot::Mutex;

use crate::Config;
use crate::engine::{Client, Clients, Engine, Signals};
use crate::persist::{Changes, Persistence};
use crate::resp::Output;
use crate::stats::{Counter, Stats};
use crate::store::{DATABASES, Garbage, Memory, View};

/// For a command on keys. Their shards are locked, and a write has its log space.
pub(crate) struct KeyContext<'c, 'a> {
    pub(super) keys: &'c mut View<'a>,
    pub(super) reply: &'c mut Output,
    pub(super) settings: &'c Settings,
    journal: KeyJournal<'c, 'a>,
}

/// Where a command on keys reports what it has changed.
pub(crate) struct KeyJournal<'c, 'a> {
    pub(crate) changes: &'c mut Changes<'a>,
    pub(crate) expired_keys: &'c Counter,
    /// Whether there is log space even for a read that changes how its key is stored.
    pub(crate) has_room: bool,
}

impl<'c, 'a> KeyContext<'c, 'a> {
    #[inline]
    pub(crate) fn new(
        keys: &'c mut View<'a>,
        reply: &'c mut Output,
        settings: &'c Settings,
        journal: KeyJournal<'c, 'a>,
    ) -> Self {
        Self { keys, reply, settings, journal }
    }

    /// Logs a command that repeats the change.
    pub(super) fn record(&mut self, args: Args<'_>) {
        self.journal.changes.record(self.keys.db, None, args);
    }

    /// The same, for a command whose result depends on the settings.
    pub(super) fn record_with_settings(&mut self, args: Args<'_>) {
        self.journal.changes.record(self.keys.db, Some(self.settings), args);
    }

    pub(super) fn read_may_mutate(&self) -> bool {
        self.journal.has_room
    }

    /// Removes the key if it has expired, and logs that, since nothing expires in a replay.
    pub(crate) fn reap(&mut self, key: &[u8]) {
        if self.keys.reap(key) {
            self.record(&[b"DEL", key]);
            self.journal.expired_keys.add(1);
        }
    }
}

/// For each database, its keys and how many of them expire.
pub(crate) type KeyCounts = [(usize, usize); DATABASES as usize];

/// For a command about the connection or the server. It can reach no key.
pub(crate) struct ServerContext<'c> {
    pub(super) connection: Connection<'c>,
    pub(super) reply: &'c mut Output,
    /// Microseconds since 1970, now and at the start.
    pub(super) now: u64,
    pub(super) started: u64,
    pub(super) run_id: u64,
    pub(super) config: &'c Config,
    pub(super) shared_settings: &'c Mutex<Settings>,
    pub(super) memory: &'c Memory,
    pub(super) garbage: &'c Garbage,
    pub(super) loading: bool,
    pub(super) persistence: Option<&'c Persistence>,
    pub(super) clients: &'c Clients,
    pub(super) stats: &'c Stats,
    pub(super) signals: &'c Signals,
    /// Only for a row that sees all keys.
    pub(super) key_counts: Option<&'c KeyCounts>,
}

/// What such a command may change of its own connection.
pub(crate) struct Connection<'c> {
    pub(crate) client: &'c mut Client,
    pub(crate) db: &'c mut u8,
    /// The copy that the rest of this turn sees.
    pub(crate) settings: &'c mut Settings,
}

impl<'c> ServerContext<'c> {
    #[inline]
    pub(crate) fn new(
        engine: &'c Engine,
        connection: Connection<'c>,
        reply: &'c mut Output,
        now: u64,
        key_counts: Option<&'c KeyCounts>,
    ) -> Self {
        Self {
            connection,
            reply,
            now,
            started: engine.started,
            run_id: engine.run_id,
            config: &engine.config,
            shared_settings: &engine.settings,
            memory: &engine.store.memory,
            garbage: &engine.store.garbage,
            loading: engine.is_loading(),
            persistence: engine.persistence.get(),
            clients: &engine.clients,
            stats: &engine.stats,
            signals: &engine.signals,
            key_counts,
        }
    }
}
