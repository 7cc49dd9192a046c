//! MULTI, EXEC and WATCH. EXEC holds all of its shards at once and makes one append to the log,
//! so it is all or nothing to other clients and after a crash.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;

use nigh_commands::{Access, Args, Outcome, Reply};

use super::{Command, Row, find};
use crate::batch::{Batch, log_space};
use crate::changes::log_failure;
use crate::session::for_each_command;
use crate::store::{Expiry, ShardSet, Watcher};

pub(super) const COMMANDS: &[Command] = nigh_commands::rows!(Command: Transaction {
    "MULTI", 1, Read, None, multi, "Starts queueing commands.";
    "EXEC", 1, Read, None, exec, "Runs the queue as one, or replies null if a watched key has changed.";
    "DISCARD", 1, Read, None, discard, "Drops the queue.";
    "WATCH key [key ...]", -2, Read, All, watch, "Makes the next EXEC depend on these keys not changing.";
    "UNWATCH", 1, Read, None, unwatch, "Forgets the watched keys.";
});

/// Roughly what the tables take for a watched key, besides two copies of its name.
const WATCH_OVERHEAD: usize = 256;

#[derive(Default)]
pub(crate) struct Transaction {
    frames: Vec<u8>,
    len: usize,
    shards: ShardSet,
    log_space: usize,
    writes: bool,
    doomed: bool,
}

#[derive(Default)]
pub(crate) struct Watches {
    /// By database and name, each with the expiry that it had then.
    keys: HashMap<(u8, Vec<u8>), Expiry>,
    changed: Watcher,
    shards: ShardSet,
    bytes: usize,
}

impl Transaction {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn doom(&mut self) {
        *self = Self { doomed: true, ..Self::default() };
    }
}

impl Watches {
    pub(crate) fn len(&self) -> usize {
        self.keys.len()
    }
}

impl Batch<'_> {
    pub(crate) fn enqueue(&mut self, row: &Row, args: Args<'_>, frame: &[u8]) {
        let shards = self.shards_for(row, args);
        let limit = self.engine.config.limits.transaction_bytes;
        let Some(transaction) = &mut self.client.transaction else { return };
        if matches!(row.spec.name(), "SAVE" | "SHUTDOWN") {
            return self.reject(Some(row), "ERR Command not allowed inside a transaction");
        }
        if transaction.frames.len() + frame.len() + self.client.watches.bytes > limit {
            return self.reject(Some(row), &too_big(limit));
        }
        if !transaction.doomed {
            transaction.frames.extend_from_slice(frame);
            transaction.len += 1;
            transaction.shards |= shards;
            if row.spec.access != Access::Read {
                transaction.log_space += log_space(row, args, frame);
                transaction.writes |= row.spec.access.writes();
            }
        }
        self.reply.status("QUEUED");
    }

    pub(crate) fn unwatch_all(&mut self) {
        if !self.client.watches.keys.is_empty() {
            self.lock(self.client.watches.shards);
            self.end_watches();
        }
    }

    /// With the watched shards locked. Tells whether a watched key has changed or expired.
    fn end_watches(&mut self) -> bool {
        if self.client.watches.keys.is_empty() {
            return false;
        }
        let watches = std::mem::take(&mut self.client.watches);
        watches.keys.keys().for_each(|(db, key)| self.keys.unwatch(*db, key, &watches.changed));
        let expired = watches.keys.values().flatten().any(|expiry| expiry.get() <= self.keys.now);
        expired || watches.changed.load(Relaxed)
    }
}

fn too_big(limit: usize) -> String {
    format!("ERR the transaction is too big (the limit is {limit} bytes)")
}

fn multi(batch: &mut Batch<'_>, _: Args<'_>) -> Outcome {
    if batch.client.transaction.is_some() {
        return Err("ERR MULTI calls can not be nested".into());
    }
    batch.client.transaction = Some(Transaction::default());
    batch.reply.ok();
    Ok(())
}

fn exec(batch: &mut Batch<'_>, _: Args<'_>) -> Outcome {
    let transaction = batch.client.transaction.take().ok_or("ERR EXEC without MULTI")?;
    batch.lock(transaction.shards | batch.client.watches.shards);
    let disturbed = batch.end_watches();
    if transaction.doomed {
        return Err("EXECABORT Transaction discarded because of previous errors.".into());
    }
    if disturbed {
        batch.reply.null_array();
        return Ok(());
    }
    let refused =
        |cause| format!("EXECABORT Transaction discarded because of: {}", log_failure(&cause));
    if transaction.writes {
        batch.changes.make_room(transaction.log_space).map_err(refused)?;
    }
    let start = batch.reply.bytes.len();
    batch.exec_is_logged = Some(transaction.writes);
    let within_limit = run_queue(batch, &transaction);
    batch.exec_is_logged = None;
    if !within_limit {
        batch.reply.bytes.truncate(start);
        batch
            .reply
            .error("ERR the transaction ran, but its reply is over the limit of the reply buffer");
    }
    if transaction.writes {
        batch.note_write_replies(start, 1);
    }
    Ok(())
}

/// Tells whether the replies fit the limit. If not, they are dropped and the commands still run.
fn run_queue(batch: &mut Batch<'_>, transaction: &Transaction) -> bool {
    let (start, mut within_limit) = (batch.reply.bytes.len(), true);
    batch.reply.array(transaction.len);
    for_each_command(&transaction.frames, |args, frame| {
        batch.run(find(args[0]).expect("only known commands are queued"), args, frame);
        within_limit &= batch.reply.bytes.len() - start <= batch.engine.config.limits.reply_buffer;
        if !within_limit {
            batch.reply.bytes.truncate(start);
        }
    });
    within_limit
}

fn discard(batch: &mut Batch<'_>, args: Args<'_>) -> Outcome {
    batch.client.transaction.take().ok_or("ERR DISCARD without MULTI")?;
    unwatch(batch, args)
}

fn watch(batch: &mut Batch<'_>, args: Args<'_>) -> Outcome {
    if batch.client.transaction.is_some() {
        return Err("ERR WATCH inside MULTI is not allowed".into());
    }
    let (watches, limit) =
        (&mut batch.client.watches, batch.engine.config.limits.transaction_bytes);
    for key in &args[1..] {
        let name = (batch.keys.db, key.to_vec());
        if watches.keys.contains_key(&name) {
            continue;
        }
        let bytes = watches.bytes + 2 * key.len() + WATCH_OVERHEAD;
        if bytes > limit {
            return Err(too_big(limit).into());
        }
        watches.keys.insert(name, batch.keys.entry(key).and_then(|entry| entry.expiry));
        batch.keys.watch(key, &watches.changed);
        (watches.bytes, watches.shards) =
            (bytes, watches.shards | batch.engine.store.shard_of(key));
    }
    batch.reply.ok();
    Ok(())
}

fn unwatch(batch: &mut Batch<'_>, _: Args<'_>) -> Outcome {
    batch.unwatch_all();
    batch.reply.ok();
    Ok(())
}
