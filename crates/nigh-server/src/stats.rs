//! The counters behind INFO.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::commands;

#[derive(Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    #[inline]
    pub(crate) fn add(&self, amount: u64) {
        if amount > 0 {
            self.0.fetch_add(amount, Relaxed);
        }
    }
}

#[derive(Default)]
pub(crate) struct CommandStats {
    pub(crate) calls: Counter,
    pub(crate) micros: Counter,
    pub(crate) rejected: Counter,
    pub(crate) failed: Counter,
}

/// One thread's counts, so that threads share no cache line.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Tally {
    /// In the order of the command table.
    pub(crate) commands: Vec<CommandStats>,
    pub(crate) connections: Counter,
    pub(crate) rejected_connections: Counter,
    pub(crate) bytes_in: Counter,
    pub(crate) bytes_out: Counter,
    pub(crate) hits: Counter,
    pub(crate) misses: Counter,
    pub(crate) expired_keys: Counter,
    pub(crate) errors: Counter,
}

pub(crate) struct Stats(Vec<Tally>);

impl Stats {
    pub(crate) fn new(threads: usize) -> Self {
        let commands = || commands::rows().iter().map(|_| CommandStats::default()).collect();
        Self((0..threads).map(|_| Tally { commands: commands(), ..Tally::default() }).collect())
    }

    pub(crate) fn of_thread(&self, thread: usize) -> &Tally {
        &self.0[thread]
    }

    pub(crate) fn total(&self, counter: impl Fn(&Tally) -> &Counter) -> u64 {
        self.0.iter().map(|tally| counter(tally).0.load(Relaxed)).sum()
    }

    pub(crate) fn reset(&self) {
        for tally in &self.0 {
            let Tally {
                commands,
                connections,
                rejected_connections,
                bytes_in,
                bytes_out,
                hits,
                misses,
                expired_keys,
                errors,
            } = tally;
            let own = [
                connections,
                rejected_connections,
                bytes_in,
                bytes_out,
                hits,
                misses,
                expired_keys,
                errors,
            ];
            let commands = commands
                .iter()
                .flat_map(|stats| [&stats.calls, &stats.micros, &stats.rejected, &stats.failed]);
            commands.chain(own).for_each(|counter| counter.0.store(0, Relaxed));
        }
    }
}
