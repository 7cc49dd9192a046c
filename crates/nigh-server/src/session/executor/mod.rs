//! Runs one client's commands for one turn.
//!
//! Locks, log space, the clock and counters are all kept from one command to the next, so a
//! pipeline pays for them once. Dropping the executor hands everything in.

mod copies;
mod counting;
mod gathered;
mod gathering;
mod pauses;
mod pipeline;
mod slow;
mod transactions;
mod windows;

use std::cell::Cell;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use nigh_commands::template::{self, Target, Templates};
use nigh_commands::{
    Access, Args, Command, Context, Failure, FailureKind, Group, Keys, Keyspace, Outcome, Reply,
    Settings, args,
};

use self::counting::Run;
pub(super) use self::pipeline::Pipeline;
pub(crate) use self::slow::Pace;
use self::windows::LockedTime;
use super::state::State;
use crate::clock;
use crate::commands::{
    self, Connection, Handler, KeyContext, KeyCounts, KeyJournal, Row, ServerContext,
};
use crate::engine::{Engine, Fence};
use crate::persist::{Changes, Persistence, Purpose, Recorder, Request, log_failure};
use crate::resp::Output;
use crate::stats::ThreadStats;
use crate::store::{ALL_SHARDS, ShardSet, View, key_overhead};

/// What logging a command may take beyond its own bytes and its keys: see [`nigh_commands::Journal`].
const LOG_SLACK: usize = 384;
/// What the settings before one entry of the log may take.
const SETTINGS_SLACK: usize = 320;

const RECENT_ROWS: usize = 16;

/// Calls a command's handler.
trait Call<'a>: Copy + Fn(&mut Executor<'a>, &Row, Args<'_>, &[u8]) -> Outcome {}

impl<'a, F: Copy + Fn(&mut Executor<'a>, &Row, Args<'_>, &[u8]) -> Outcome> Call<'a> for F {}

pub(super) struct Executor<'a> {
    pub(super) engine: &'a Engine,
    pub(super) state: &'a mut State,
    pub(super) reply: &'a mut Output,
    pub(super) keys: View<'a>,
    pub(super) changes: Changes<'a>,
    pub(super) settings: Settings,
    /// As the settings, they are read once for a turn. A replay consults none.
    templates: Option<Arc<Templates>>,
    pub(super) pace: Pace,
    /// The address of the first frame that was left for a patient turn. None after it runs either.
    pub(super) deferred: Option<usize>,
    /// Whether that frame waits for the end of a pause instead.
    pub(super) is_paused: bool,
    /// The running command was let past a pause to be refused, even if the fence has gone since.
    has_met_fence: bool,
    has_waited: bool,
    loading: bool,
    persistence: Option<&'a Persistence>,
    /// Whether the running command has the log space that it may need.
    has_room: bool,
    /// Within EXEC, where the clock stands still: whether its log space was claimed at the start.
    /// If so no command asks again, so that a failing disk cannot stop it half-way.
    exec_is_logged: Option<bool>,
    counters: &'a ThreadStats,
    run: Run,
    /// A pipeline repeats a few names, which this spares a lookup.
    recent_rows: [Cell<Option<&'static Row>>; RECENT_ROWS],
    locked_time: LockedTime,
}

/// The most that a command may add to the log, but for its settings, if it has to remove its expired
/// keys and create its own.
#[inline]
fn log_space(row: &Row, args: Args<'_>, frame: &[u8]) -> usize {
    let keys = match row.spec.keys {
        Keys::First => args[1].len() + 32,
        keys => keys.of(args).map(|key| key.len() + 32).sum(),
    };
    let words = if matches!(row.handler, Handler::Sketch(_)) { args.len() } else { 0 };
    Request { frame, words }.log_space() + 2 * keys + LOG_SLACK
}

fn purpose(row: &Row) -> Purpose {
    if row.spec.access == Access::Shrink { Purpose::Delete } else { Purpose::Change }
}

impl<'a> Executor<'a> {
    pub(super) fn new(
        engine: &'a Engine,
        state: &'a mut State,
        reply: &'a mut Output,
        buffer: &'a mut Vec<u8>,
    ) -> Self {
        let (started, loading) = (clock::micros(), !state.replaying && engine.is_loading());
        let persistence = engine.persistence.get();
        let slow_micros =
            if state.replaying { u64::MAX } else { engine.stats.slow_log.threshold() };
        Self {
            keys: View::new(
                &engine.store,
                state.db,
                if state.replaying { 0 } else { started / 1000 },
            ),
            changes: Changes::new(persistence.map(|persistence| &persistence.log), buffer),
            pace: Pace::Patient,
            deferred: None,
            is_paused: false,
            has_met_fence: false,
            has_waited: false,
            loading,
            persistence,
            settings: *engine.settings.lock(),
            templates: engine.store.templates.get().filter(|_| !state.replaying),
            has_room: false,
            exec_is_logged: None,
            counters: engine.stats.of_thread(state.thread),
            run: Run::new(started, slow_micros),
            recent_rows: Default::default(),
            locked_time: LockedTime::default(),
            engine,
            state,
            reply,
        }
    }

    /// Replies to one request, or queues it.
    #[inline]
    pub(super) fn execute(&mut self, args: Args<'_>, frame: &[u8]) {
        let Some(name) = args.first().filter(|_| self.deferred.is_none()) else { return };
        match self.find_row(name) {
            Some(row) => self.execute_row(row.for_call(args), args, frame),
            None => self.reject(None, &unknown_command(args)),
        }
    }

    #[inline]
    pub(super) fn find_row(&self, name: &[u8]) -> Option<&'static Row> {
        let place = &self.recent_rows
            [(name.len() + name.first().map_or(0, |it| usize::from(*it))) % RECENT_ROWS];
        place.get().filter(|row| row.is_named(name)).or_else(|| {
            place.set(commands::find(name));
            place.get()
        })
    }

    /// [`execute`](Self::execute), given the row that the request names.
    #[inline]
    pub(super) fn execute_row(&mut self, row: &'static Row, args: Args<'_>, frame: &[u8]) {
        if self.deferred.is_some() {
            return;
        }
        if self.exec_is_logged.is_some() {
            return self.run(row, args, frame, Self::call);
        }
        if !row.spec.accepts(args.len()) {
            return self.reject(Some(row), Failure::ARITY.in_command(row.spec.name()).text());
        }
        if !self.state.client.authenticated && !row.runs_before_auth {
            return self.reject(Some(row), "NOAUTH Authentication required.");
        }
        if self.state.client.read_only && self.state.client.authenticated && !row.only_reads(args) {
            return self.reject(Some(row), &forbidden(row));
        }
        if self.loading && !row.runs_while_loading {
            return self.reject(Some(row), "LOADING nigh is loading the dataset in memory");
        }
        if self.state.transaction.is_some() && !row.skips_queue {
            return self.enqueue(row, args, frame);
        }
        let start = self.reply.bytes.len();
        if self.lock_if_quick(row, args, frame) {
            if self.defers_for_pause(row, frame) {
                return;
            }
            self.run(row, args, frame, Self::call);
        } else if self.pace == Pace::Prompt {
            self.deferred = Some(frame.as_ptr().addr());
            return;
        } else {
            self.lock(0);
            let _gate = self.engine.clients.pause.gate();
            if self.defers_for_pause(row, frame) {
                return;
            }
            self.run_slowly(row, args, frame);
            self.end_run();
        }
        self.has_met_fence = false;
        if row.spec.access.writes() && self.has_room {
            self.note_write_replies(start, 1);
        }
    }

    #[inline]
    fn shards_for(&self, row: &Row, args: Args<'_>) -> ShardSet {
        match row.spec.keys {
            Keys::First => self.engine.store.shard_of(args[1]),
            Keys::None if row.sees_all_keys && !self.loading => ALL_SHARDS,
            keys => keys.of(args).fold(0, |shards, key| shards | self.engine.store.shard_of(key)),
        }
    }

    /// Holds exactly these shards from now on.
    #[inline]
    pub(super) fn lock(&mut self, shards: ShardSet) {
        if self.keys.locked() != shards {
            self.changes.append();
            self.keys.lock(shards);
            self.locked_time.forget();
        }
    }

    /// Runs a command whose shards are locked.
    #[inline]
    fn run(&mut self, row: &'static Row, args: Args<'_>, frame: &[u8], call: impl Call<'a>) {
        self.count_call(row, args, frame);
        let hits = self.keys.lookups[1].get();
        let outcome = match row.spec.access {
            Access::Read => self.read(row, args, frame, call),
            Access::MutatingRead => {
                let bytes = frame.len() + LOG_SLACK + self.settings_slack();
                // In a pause even the stored bytes stay as they are.
                self.has_room = (self.state.replaying
                    || self.engine.clients.pause.current().is_none())
                    && !self.is_fenced()
                    && self.make_room(bytes, Purpose::Change).is_ok();
                self.read(row, args, frame, call)
            }
            Access::Write | Access::Shrink => {
                let mut may_retry = true;
                loop {
                    let outcome = self.write(row, args, frame, call);
                    let lacks_memory =
                        |failure: &Failure| failure.kind() == FailureKind::OutOfMemory;
                    if !(outcome.as_ref().is_err_and(lacks_memory)
                        && std::mem::take(&mut may_retry)
                        && self.free_expired_panes())
                    {
                        break outcome;
                    }
                }
            }
        };
        self.keys.settle();
        self.release_unmade_copies();
        self.reap_passed_over();
        // A command may look at its key several times, which is one hit.
        if row.spec.keys == Keys::First {
            self.keys.lookups[1].update(|all| all.min(hits + 1));
        }
        if let Err(failure) = outcome {
            self.count_failures(row, 1);
            self.reply.failure(&failure.in_command(row.spec.name()));
        }
    }

    /// Removes the expired keys that the command has taken for missing. Their removal is then in the
    /// log before its reply leaves, so an earlier clock cannot bring them back.
    #[inline]
    fn reap_passed_over(&mut self) {
        while let Some((db, key)) = self.keys.pop_passed_over() {
            self.reap_in(db, &key);
        }
    }

    #[cold]
    fn reap_in(&mut self, db: u8, key: &[u8]) {
        let own_db = std::mem::replace(&mut self.keys.db, db);
        self.reap_if_room(key);
        self.keys.db = own_db;
    }

    /// Without room in the log, the key stays and reads pass over it. Tells whether there was room.
    pub(super) fn reap_if_room(&mut self, key: &[u8]) -> bool {
        let has_room = self.changes.make_room(key.len() + 128, Purpose::Delete).is_ok();
        if has_room && !self.keys.is_detached(key) {
            self.key_context().reap(key);
        }
        has_room
    }

    #[inline]
    fn read(&mut self, row: &Row, args: Args<'_>, frame: &[u8], call: impl Call<'a>) -> Outcome {
        self.admit_copies(row, args)?;
        call(self, row, args, frame)
    }

    #[inline]
    fn write(&mut self, row: &Row, args: Args<'_>, frame: &[u8], call: impl Call<'a>) -> Outcome {
        self.has_room = false;
        if self.is_fenced() {
            return Err(Fence::REFUSAL.into());
        }
        self.admit_copies(row, args)?;
        self.make_room(log_space(row, args, frame) + self.slack(args), purpose(row))
            .map_err(|cause| log_failure(&cause))?;
        self.has_room = true;
        if row.spec.keys != Keys::First || self.keys.may_have_expired(args[1]) {
            row.spec.keys.of(args).for_each(|key| self.key_context().reap(key));
        }
        let budget = if self.state.replaying { usize::MAX } else { self.budget(row, args)? };
        let before = self.changes.count;
        let outcome = nigh::with_memory_budget(budget, || call(self, row, args, frame));
        self.keys.settle();
        nigh::host::release_claims();
        if self.changes.count != before && row.changes_first_key {
            self.keys.signal(args[row.spec.keys.destination()]);
        }
        outcome
    }

    #[inline]
    fn make_room(&mut self, bytes: usize, purpose: Purpose) -> io::Result<()> {
        if self.exec_is_logged == Some(true) {
            Ok(())
        } else {
            self.changes.make_room(bytes, purpose)
        }
    }

    #[inline]
    fn settings_slack(&self) -> usize {
        if self.settings == Settings::DEFAULT { 0 } else { SETTINGS_SLACK }
    }

    #[inline]
    fn template_slack(&self, key: &[u8]) -> usize {
        self.templates.as_ref().map_or(0, |_| Templates::journal_bytes(key))
    }

    /// What the settings and templates may add to the log of one write.
    #[inline]
    fn slack(&self, args: Args<'_>) -> usize {
        self.settings_slack() + self.template_slack(args.get(1).copied().unwrap_or_default())
    }

    /// What a write may allocate. One that needs nothing new goes on when memory is full.
    #[inline]
    fn budget(&self, row: &Row, args: Args<'_>) -> Outcome<usize> {
        let headroom = self.engine.store.memory.headroom();
        if row.spec.access == Access::Shrink {
            return Ok(headroom);
        }
        let key = args[row.spec.keys.destination()];
        match headroom.checked_sub(key_overhead(key)) {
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
            Handler::Sketch(command) => self.call_sketch((row, command), args, frame, None),
            Handler::Templates => self.call_on_templates(row, args, frame),
        }
    }

    #[inline]
    fn call_sketch(
        &mut self,
        (row, command): (&Row, &Command),
        args: Args<'_>,
        frame: &[u8],
        detached: Option<&mut dyn Keyspace>,
    ) -> Outcome {
        let request = Request { frame, words: args.len() };
        self.with_context(row, request, detached, |context, templates| match templates {
            None => command.call(context, args),
            Some(templates) => templates.call(command, context, args),
        })
    }

    #[cold]
    fn call_on_templates(&mut self, row: &Row, args: Args<'_>, frame: &[u8]) -> Outcome {
        let (subcommand, templates) = (template::subcommand(args)?, &self.engine.store.templates);
        let target = &Target { templates, has_family: &|_| true };
        let request = Request { frame, words: args.len() };
        self.with_context(row, request, None, |context, _| subcommand.call(target, context, args))?;
        self.templates = templates.get().filter(|_| !self.state.replaying);
        Ok(())
    }

    #[inline]
    fn with_context<T>(
        &mut self,
        row: &Row,
        request: Request<'_>,
        detached: Option<&mut dyn Keyspace>,
        run: impl FnOnce(&mut Context<'_>, Option<&Templates>) -> T,
    ) -> T {
        let mut journal = Recorder {
            changes: &mut self.changes,
            db: self.keys.db,
            request,
            settings: (row.spec.group == Group::HyperLogLog).then_some(&self.settings),
            has_room: self.has_room,
            must_go_on: self.exec_is_logged == Some(true),
        };
        let mut context = Context {
            keys: match detached {
                Some(keys) => keys,
                None => &mut self.keys,
            },
            reply: self.reply,
            journal: &mut journal,
            settings: &self.settings,
            now: &|| self.locked_time.get(),
            replaying: self.state.replaying,
        };
        run(&mut context, self.templates.as_deref())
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
        let counts = (row.sees_all_keys && !self.loading).then(|| self.count_keys());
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
        if self.persistence.is_some() {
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
        self.reply.error(text);
    }
}

impl Drop for Executor<'_> {
    fn drop(&mut self) {
        if let Some(persistence) = self.persistence.filter(|_| self.changes.count > 0) {
            persistence.changes.fetch_add(self.changes.count, Relaxed);
        }
        self.lock(0);
        self.end_run();
        self.publish();
    }
}

#[cold]
fn forbidden(row: &Row) -> String {
    format!("NOPERM User default has no permissions to run the '{}' command", row.lowercase)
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
