//! Counts and times the commands that run.

use std::sync::atomic::Ordering::Relaxed;

use super::Executor;
use crate::clock;
use crate::commands::Row;

/// About the most commands that see one reading of the clock.
const LONGEST_RUN: u64 = 256;

/// Consecutive calls of one command, which are timed together.
#[derive(Default)]
pub(super) struct Run {
    pub(super) row: Option<&'static Row>,
    pub(super) calls: u64,
    pub(super) started: u64,
    /// How many changes had been recorded before it.
    pub(super) changes: u64,
}

impl Executor<'_> {
    #[inline]
    pub(super) fn count_calls(&mut self, row: &'static Row, calls: u64) {
        if self.run.row.is_some_and(|last| last.index != row.index || self.run.calls >= LONGEST_RUN)
        {
            self.end_run();
        }
        self.run.row = Some(row);
        self.run.calls += calls;
    }

    #[inline]
    pub(super) fn count_failures(&self, row: &Row, failures: u64) {
        self.counters.commands[row.index].failed.add(failures);
        self.counters.errors.add(failures);
    }

    pub(super) fn end_run(&mut self) {
        let Some(row) = self.run.row else { return };
        let now = clock::micros();
        let micros = now.saturating_sub(std::mem::replace(&mut self.run.started, now));
        self.counters.commands[row.index].calls.add(std::mem::take(&mut self.run.calls));
        self.counters.commands[row.index].micros.add(micros);
        let [misses, hits] = self.keys.lookups.each_ref().map(|count| count.take());
        if !row.spec.access.writes() {
            self.counters.misses.add(misses);
            self.counters.hits.add(hits);
        }
        let changes = std::mem::replace(&mut self.run.changes, self.changes.count);
        if let Some(persistence) = self.persistence.filter(|_| self.changes.count > changes) {
            persistence.write_micros.fetch_add(micros, Relaxed);
        }
        if !self.state.replaying && self.exec_is_logged.is_none() {
            self.keys.now = now / 1000;
        }
    }

    /// Brings the client's info and the counters up to date, for commands that show them.
    pub(super) fn publish(&mut self) {
        self.end_run();
        self.state.db = self.keys.db;
        let mut info = self.state.client.info.lock();
        (info.db, info.resp3, info.active) = (self.keys.db, self.reply.resp3, self.run.started);
        info.queued = self.state.transaction.as_ref().map(|transaction| transaction.len);
        info.watched = self.state.watches.keys.len();
        info.last_command = self.run.row.map_or(info.last_command, |row| &row.lowercase);
    }
}
