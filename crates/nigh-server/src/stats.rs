//! The counters behind INFO.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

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
pub(crate) struct ThreadStats {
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

pub(crate) struct Stats(Vec<ThreadStats>);

impl Stats {
    pub(crate) fn new(threads: usize, commands: usize) -> Self {
        let commands = || (0..commands).map(|_| CommandStats::default()).collect();
        Self(
            (0..threads)
                .map(|_| ThreadStats { commands: commands(), ..ThreadStats::default() })
                .collect(),
        )
    }

    pub(crate) fn of_thread(&self, thread: usize) -> &ThreadStats {
        &self.0[thread]
    }

    pub(crate) fn total(&self, counter: impl Fn(&ThreadStats) -> &Counter) -> u64 {
        self.0.iter().map(|counters| counter(counters).0.load(Relaxed)).sum()
    }

    pub(crate) fn reset(&self) {
        for counters in &self.0 {
            let ThreadStats {
                commands,
                connections,
                rejected_connections,
                bytes_in,
                bytes_out,
                hits,
                misses,
                expired_keys,
                errors,
            } = counters;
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
