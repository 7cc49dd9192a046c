//! What all clients and background threads share. It owns no socket and no thread.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use nigh_commands::Settings;
use parking_lot::Mutex;
use sysinfo::{MemoryRefreshKind, System};
use tokio::sync::watch;

use crate::chores::Requests;
use crate::clients::Clients;
use crate::persist::Persistence;
use crate::persist::disk::Disk;
use crate::stats::Stats;
use crate::store::Store;
use crate::{Config, Error};

pub(crate) struct Engine {
    /// As at the start. `settings` and the store's memory limit can change.
    pub(crate) config: Config,
    pub(crate) settings: Mutex<Settings>,
    pub(crate) store: Store,
    pub(crate) persistence: Option<Persistence>,
    pub(crate) clients: Clients,
    pub(crate) stats: Stats,
    pub(crate) requests: Requests,
    pub(crate) shutdown: watch::Sender<Option<Shutdown>>,
    pub(crate) started: Instant,
    /// Tells this run from others, for monitors.
    pub(crate) run_id: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shutdown {
    pub(crate) snapshot: bool,
}

impl Engine {
    pub(crate) fn new(config: Config) -> Self {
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
            stats: Stats::new(config.threads),
            requests: Requests::default(),
            shutdown: watch::Sender::default(),
            started: Instant::now(),
            run_id: std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ()),
            config,
        }
    }

    /// Loads what `disk` holds, and logs to it from then on.
    pub(crate) fn durable(config: Config, disk: Arc<dyn Disk>) -> Result<Self, Error> {
        let mut engine = Self::new(config);
        engine.persistence = Some(Persistence::open(disk, &engine)?);
        engine.stats.reset();
        Ok(engine)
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
