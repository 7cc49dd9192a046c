//! Runs one client's commands for one turn.
//!
//! Locks, log space, the clock and counters are all kept from one command to the next, so a
//! pipeline pays for them once. Dropping the executor hands everything in.

mod transactions;

use std::cell::Cell;
use std::io;
use std::sync::atomic::Ordering::Relaxed;

use nigh_commands::fusion::{Commands, Fusion, Progress};
use nigh_commands::{Access, Args, Context, Failure, Group, Keys, Outcome, Reply, Settings, args};

use super::state::State;
use crate::clock;
use crate::commands::{
    self, Connection, Handler, KeyContext, KeyCounts, KeyJournal, Row, ServerContext,
};
use crate::engine::Engine;
use crate::persist::{Changes, Recorder, Request, log_failure};
use crate::resp::Output;
use crate::stats::ThreadStats;
use crate::store::{ALL_SHARDS, ShardSet, View, key_overhead};

/// What logging a command may take beyond its own bytes and its keys: see [`nigh_commands::Journal`].
const LOG_SLACK: usize = 2 << 10;
/// What the settings before one entry of the log may take.
const SETTINGS_SLACK: usize = 128;
/// About the most commands that see one reading of the clock.
const LONGEST_RUN: u64 = 256;

pub(super) struct Executor<'a> {
    pub(super) engine: &'a Engine,
    pub(super) state: &'a mut State,
    pub(super) reply: &'a mut Output,
    pub(super) keys: View<'a>,
    pub(super) changes: Changes<'a>,
    pub(super) settings: Settings,
    /// Whether the running command has the log space that it may need.
    has_room: bool,
    /// Within EXEC, where the clock stands still: whether its log space was claimed at the start.
    /// If so no command asks again, so that a failing disk cannot stop it half-way.
    exec_is_logged: Option<bool>,
    counters: &'a ThreadStats,
    run: Run,
}

/// Consecutive calls of one command, which are timed together.
struct Run {
    row: Option<&'static Row>,
    calls: u64,
    started: u64,
}

/// The most that running a command may add to the log, the removal of its expired keys included.
#[inline]
fn log_space(row: &Row, args: Args<'_>, frame: &[u8]) -> usize {
    let keys = match row.spec.keys {
        Keys::First => args[1].len() + 32,
        keys => keys.of(args).map(|key| key.len() + 32).sum(),
    };
    let words = if matches!(row.handler, Handler::Sketch(_)) { args.len() } else { 0 };
    Request { frames: frame, commands: 1, words }.log_space() + 2 * keys + LOG_SLACK
}

impl<'a> Executor<'a> {
    pub(super) fn new(
        engine: &'a Engine,
        state: &'a mut State,
        reply: &'a mut Output,
        buffer: &'a mut Vec<u8>,
    ) -> Self {
        let started = clock::micros();
        Self {
            keys: View::new(
                &engine.store,
                state.db,
                if state.replaying { 0 } else { started / 1000 },
            ),
            changes: Changes::new(
                engine.persistence.as_ref().map(|persistence| &persistence.log),
                buffer,
            ),
            settings: *engine.settings.lock(),
            has_room: false,
            exec_is_logged: None,
            counters: engine.stats.of_thread(state.thread),
            run: Run { row: None, calls: 0, started },
            engine,
            state,
            reply,
        }
    }

    /// Replies to one request, or queues it.
    #[inline]
    pub(super) fn execute(&mut self, args: Args<'_>, frame: &[u8]) {
        let Some(name) = args.first() else { return };
        match self.find_row(name) {
            Some(row) => self.execute_row(row, args, frame),
            None => self.reject(None, &unknown_command(args)),
        }
    }

    #[inline]
    pub(super) fn find_row(&self, name: &[u8]) -> Option<&'static Row> {
        self.run.row.filter(|row| row.is_named(name)).or_else(|| commands::find(name))
    }

    /// [`execute`](Self::execute), given the row that the request names.
    #[inline]
    pub(super) fn execute_row(&mut self, row: &'static Row, args: Args<'_>, frame: &[u8]) {
        if !row.spec.accepts(args.len()) {
            return self.reject(Some(row), Failure::ARITY.in_command(row.spec.name()).text());
        }
        if !self.state.client.authenticated && !row.runs_before_auth {
            return self.reject(Some(row), "NOAUTH Authentication required.");
        }
        if self.state.transaction.is_some() && !row.skips_queue {
            return self.enqueue(row, args, frame);
        }
        match self.shards_for(row, args) {
            0 => {}
            shards => self.lock(shards),
        }
        let start = self.reply.bytes.len();
        self.run(row, args, frame);
        if row.spec.access.writes() && self.has_room {
            self.note_write_replies(start, 1);
        }
    }

    /// Runs as many of the commands as it can in one call, and tells how many that was. The client
    /// must be authenticated, and not in a transaction.
    pub(super) fn execute_fused(
        &mut self,
        (row, fusion): (&'static Row, &Fusion),
        commands: &Commands<'_>,
        frames: &[u8],
    ) -> usize {
        let (len, writes) = (commands.items.len(), row.spec.access.writes());
        let request = Request { frames, commands: len, words: len * fusion.words };
        self.lock(self.engine.store.shard_of(commands.key));
        if writes && self.make_room(request.log_space() + len * SETTINGS_SLACK).is_err() {
            return 0;
        }
        self.count_calls(row, 0);
        let (start, changes) = (self.reply.bytes.len(), self.changes.count);
        let lookups = self.keys.lookups.each_ref().map(Cell::get);
        // One at a time, each command would see what memory is left. Far from the limit all agree.
        let budget = self.engine.store.memory.headroom() / 2;
        let Progress { done, failed } = nigh::with_memory_budget(budget, || {
            self.with_context(row, request, |context| (fusion.run)(context, commands))
        });
        self.keys.settle();
        nigh::host::release_claims();
        if self.changes.count != changes {
            self.keys.signal(commands.key);
        }
        self.keys.lookups = [lookups[0], lookups[1] + done as u64].map(Cell::new);
        self.run.calls += done as u64;
        self.count_failures(row, failed as u64);
        if writes && done > 0 {
            self.note_write_replies(start, done);
        }
        done
    }

    #[inline]
    fn shards_for(&self, row: &Row, args: Args<'_>) -> ShardSet {
        match row.spec.keys {
            Keys::First => self.engine.store.shard_of(args[1]),
            Keys::None if row.sees_all_keys => ALL_SHARDS,
            keys => keys.of(args).fold(0, |shards, key| shards | self.engine.store.shard_of(key)),
        }
    }

    /// Holds exactly these shards from now on.
    #[inline]
    pub(super) fn lock(&mut self, shards: ShardSet) {
        if self.keys.locked() != shards {
            self.changes.append();
            self.keys.lock(shards);
        }
    }

    /// Runs a command whose shards are locked.
    #[inline]
    fn run(&mut self, row: &'static Row, args: Args<'_>, frame: &[u8]) {
        self.count_calls(row, 1);
        let outcome = match row.spec.access {
            Access::Read => self.call(row, args, frame),
            Access::MutatingRead => {
                self.has_room = self.make_room(frame.len() + LOG_SLACK).is_ok();
                self.call(row, args, frame)
            }
            Access::Write | Access::Shrink => self.write(row, args, frame),
        };
        self.keys.settle();
        if let Err(failure) = outcome {
            self.count_failures(row, 1);
            self.reply.failure(&failure.in_command(row.spec.name()));
        }
    }

    #[inline]
    fn write(&mut self, row: &Row, args: Args<'_>, frame: &[u8]) -> Outcome {
        self.has_room = false;
        self.make_room(log_space(row, args, frame)).map_err(|cause| log_failure(&cause))?;
        self.has_room = true;
        if self.keys.first_expired().is_some() {
            row.spec.keys.of(args).for_each(|key| self.key_context().reap(key));
        }
        let budget = if self.state.replaying { usize::MAX } else { self.budget(row, args)? };
        let before = self.changes.count;
        let outcome = nigh::with_memory_budget(budget, || self.call(row, args, frame));
        self.keys.settle();
        nigh::host::release_claims();
        if self.changes.count != before && row.changes_first_key {
            self.keys.signal(args[1]);
        }
        outcome
    }

    #[inline]
    fn make_room(&mut self, bytes: usize) -> io::Result<()> {
        if self.exec_is_logged == Some(true) { Ok(()) } else { self.changes.make_room(bytes) }
    }

    /// What a write may allocate. One that needs nothing new goes on when memory is full.
    #[inline]
    fn budget(&self, row: &Row, args: Args<'_>) -> Outcome<usize> {
        let headroom = self.engine.store.memory.headroom();
        if row.spec.access == Access::Shrink {
            return Ok(headroom);
        }
        let key = args[if row.spec.keys == Keys::FirstTwo { 2 } else { 1 }];
        match headroom.checked_sub(key_overhead(key, None)) {
            Some(budget) => Ok(budget),
            None if self.keys.entry(key).is_some() => Ok(0),
            None => Err(Failure::OVER_MEMORY_LIMIT),
        }
    }

    #[inline]
    fn call(&mut self, row: &Row, args: Args<'_>, frame: &[u8]) -> Outcome {
        match row.handler {
            Handler::Keys(run) => run(&mut self.key_context(), args),
            Handler::Server(run) => self.with_server(row, |context| run(context, args)),
            Handler::Session(control) => self.control(control, args),
            Handler::Sketch(run) => {
                let request = Request { frames: frame, commands: 1, words: args.len() };
                self.with_context(row, request, |context| run(context, args))
            }
        }
    }

    #[inline]
    fn with_context<T>(
        &mut self,
        row: &Row,
        request: Request<'_>,
        run: impl FnOnce(&mut Context<'_>) -> T,
    ) -> T {
        let mut journal = Recorder {
            changes: &mut self.changes,
            db: self.keys.db,
            request,
            settings: (row.spec.group == Group::HyperLogLog).then_some(&self.settings),
            has_room: self.has_room,
            must_go_on: self.exec_is_logged == Some(true),
        };
        let now = self.keys.now;
        let mut context = Context {
            keys: &mut self.keys,
            reply: self.reply,
            journal: &mut journal,
            settings: &self.settings,
            now: &|| now,
            replaying: self.state.replaying,
        };
        run(&mut context)
    }

    #[inline]
    pub(super) fn key_context(&mut self) -> KeyContext<'_, 'a> {
        let (expired_keys, has_room) = (&self.counters.expired_keys, self.has_room);
        let journal = KeyJournal { changes: &mut self.changes, expired_keys, has_room };
        KeyContext::new(&mut self.keys, self.reply, &self.settings, journal)
    }

    #[inline]
    fn with_server(
        &mut self,
        row: &Row,
        run: impl FnOnce(&mut ServerContext<'_>) -> Outcome,
    ) -> Outcome {
        let counts = row.sees_all_keys.then(|| self.count_keys());
        if row.reports {
            self.publish();
        }
        let connection = Connection {
            client: &mut self.state.client,
            db: &mut self.keys.db,
            settings: &mut self.settings,
        };
        run(&mut ServerContext::new(
            self.engine,
            connection,
            self.reply,
            self.run.started,
            counts.as_deref(),
        ))
    }

    /// It lets go of the shards, since other clients should not wait for the rest of a report.
    #[cold]
    fn count_keys(&mut self) -> Box<KeyCounts> {
        let counts = Box::new(std::array::from_fn(|db| self.keys.count(db as u8)));
        if self.exec_is_logged.is_none() {
            self.lock(0);
        }
        counts
    }

    /// Marks the `replies` from `start` on as ones that may leave only once the log is written.
    #[inline]
    fn note_write_replies(&mut self, start: usize, replies: usize) {
        if self.engine.persistence.is_some() {
            let end = self.reply.bytes.len();
            match self.state.write_replies.last_mut() {
                Some((range, count)) if range.end == start => {
                    (range.end, *count) = (end, *count + replies)
                }
                _ => self.state.write_replies.push((start..end, replies)),
            }
        }
    }

    /// Refuses a request without running it, which also aborts an open transaction.
    #[cold]
    fn reject(&mut self, row: Option<&Row>, text: &str) {
        if let Some(transaction) = &mut self.state.transaction {
            transaction.abort();
        }
        if let Some(row) = row {
            self.counters.commands[row.index].rejected.add(1);
        }
        self.counters.errors.add(1);
        self.reply.error(text);
    }

    #[inline]
    fn count_calls(&mut self, row: &'static Row, calls: u64) {
        if self.run.row.is_some_and(|last| last.index != row.index || self.run.calls >= LONGEST_RUN)
        {
            self.end_run();
        }
        self.run.row = Some(row);
        self.run.calls += calls;
    }

    #[inline]
    fn count_failures(&self, row: &Row, failures: u64) {
        self.counters.commands[row.index].failed.add(failures);
        self.counters.errors.add(failures);
    }

    fn end_run(&mut self) {
        let Some(row) = self.run.row else { return };
        let now = clock::micros();
        let micros = now.saturating_sub(std::mem::replace(&mut self.run.started, now));
        self.counters.commands[row.index].calls.add(std::mem::take(&mut self.run.calls));
        self.counters.commands[row.index].micros.add(micros);
        let [misses, hits] = self.keys.lookups.each_ref().map(|count| count.take());
        if !row.spec.access.writes() {
            self.counters.misses.add(misses);
            self.counters.hits.add(hits);
        } else if let Some(persistence) = &self.engine.persistence {
            persistence.write_micros.fetch_add(micros, Relaxed);
        }
        if !self.state.replaying && self.exec_is_logged.is_none() {
            self.keys.now = now / 1000;
        }
    }

    /// Brings the client's info and the counters up to date, for commands that show them.
    fn publish(&mut self) {
        self.end_run();
        self.state.db = self.keys.db;
        let mut info = self.state.client.info.lock();
        (info.db, info.resp3, info.active) = (self.keys.db, self.reply.resp3, self.run.started);
        info.queued = self.state.transaction.as_ref().map(|transaction| transaction.len);
        info.watched = self.state.watches.keys.len();
        info.last_command = self.run.row.map_or(info.last_command, |row| &row.lowercase);
    }
}

impl Drop for Executor<'_> {
    fn drop(&mut self) {
        if let Some(persistence) =
            self.engine.persistence.as_ref().filter(|_| self.changes.count > 0)
        {
            persistence.changes.fetch_add(self.changes.count, Relaxed);
        }
        self.lock(0);
        self.publish();
    }
}

#[cold]
fn unknown_command(args: Args<'_>) -> String {
    let mut text = format!("ERR unknown command '{}'", args::quoted(args[0]));
    if args.len() > 1 {
        text += ", with args beginning with: ";
        let limit = text.len() + 128;
        for arg in &args[1..] {
            if text.len() >= limit {
                break;
            }
            text += &format!("'{}' ", args::quoted(arg));
        }
    }
    text
}
