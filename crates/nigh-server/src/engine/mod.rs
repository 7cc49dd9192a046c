//! What all clients and background threads share. It owns no socket and no thread.

mod clients;
mod signals;

use std::sync::atomic::Ordering::Relaxed;

use nigh_commands::Settings;
use parking_lot::Mutex;
use sysinfo::{MemoryRefreshKind, System};
use tokio::sync::watch;

pub(crate) use self::clients::{Client, ClientInfo, Clients, Interrupt};
pub(crate) use self::signals::{Signals, TICK};
use crate::persist::Persistence;
use crate::stats::Stats;
use crate::store::Store;
use crate::{Config, clock};

pub(crate) struct Engine {
    /// As at the start. `settings` and the store's memory limit can change.
    pub(crate) config: Config,
    pub(crate) settings: Mutex<Settings>,
    pub(crate) store: Store,
    pub(crate) persistence: Option<Persistence>,
    pub(crate) clients: Clients,
    pub(crate) stats: Stats,
    pub(crate) signals: Signals,
    pub(crate) shutdown: watch::Sender<Option<Shutdown>>,
    /// Microseconds since 1970.
    pub(crate) started: u64,
    /// Tells this run from others, for monitors.
    pub(crate) run_id: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shutdown {
    pub(crate) snapshot: bool,
}

impl Engine {
    /// `commands` is how many there are to keep statistics for.
    pub(crate) fn new(config: Config, commands: usize) -> Self {
        let store = Store::new();
        store
            .memory
            .limit
            .store(config.max_memory.unwrap_or_else(|| machine_memory() / 4 * 3), Relaxed);
        Self {
            settings: Mutex::new(config.settings),
            store,
            persistence: None,
            clients: Clients::default(),
            stats: Stats::new(config.threads, commands),
            signals: Signals::default(),
            shutdown: watch::Sender::default(),
            started: clock::micros(),
            run_id: std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ()),
            config,
        }
    }

    /// Asks the server to stop. The first request decides how.
    pub(crate) fn shut_down(&self, how: Shutdown) {
        self.shutdown.send_modify(|shutdown| *shutdown = shutdown.or(Some(how)));
    }
}

/// The machine's memory, or its container's if that is less.
pub(crate) fn machine_memory() -> usize {
    let mut system = System::new();
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let bytes = system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory);
    usize::try_from(bytes).unwrap_or(usize::MAX)
}
