//! The work that no client asks for, or waits for on its own thread: expiry, syncs and snapshots.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use tokio::sync::oneshot;

use crate::Fsync;
use crate::batch::Batch;
use crate::engine::Engine;
use crate::persist::Persistence;
use crate::resp::Output;
use crate::session::State;
use crate::store::{DATABASES, SHARDS};

const TICK: Duration = Duration::from_millis(100);
/// The most keys that are reclaimed while a shard's clients wait.
const REAPED_PER_LOCK: usize = 256;
/// After a failed snapshot the next waits this long, doubling up to the second figure.
const RETRY_WAIT: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(30)];

/// How clients reach the background threads.
#[derive(Default)]
pub(crate) struct Requests {
    pub(crate) sync: Bell,
    save: Bell,
    stop: Bell,
    save_waiters: Mutex<Vec<oneshot::Sender<Result<(), String>>>>,
    stopping: AtomicBool,
}

#[derive(Default)]
pub(crate) struct Bell {
    rung: Mutex<bool>,
    changed: Condvar,
}

impl Bell {
    pub(crate) fn ring(&self) {
        *self.rung.lock() = true;
        self.changed.notify_one();
    }

    /// Waits for a ring, or for one tick.
    fn wait(&self) {
        let mut rung = self.rung.lock();
        self.changed.wait_while_for(&mut rung, |rung| !*rung, TICK);
        *rung = false;
    }
}

impl Requests {
    /// Asks for a snapshot that begins after now. The answer may be ignored.
    pub(crate) fn save(&self) -> oneshot::Receiver<Result<(), String>> {
        let (sender, receiver) = oneshot::channel();
        self.save_waiters.lock().push(sender);
        self.save.ring();
        receiver
    }

    /// Waits on `bell`, and tells whether to go on.
    fn next(&self, bell: &Bell) -> bool {
        bell.wait();
        !self.stopping.load(Relaxed)
    }
}

/// The background threads, which stop when this is dropped.
pub(crate) struct Chores {
    engine: Arc<Engine>,
    threads: Vec<JoinHandle<()>>,
}

impl Chores {
    pub(crate) fn start(engine: &Arc<Engine>) -> io::Result<Self> {
        let mut chores = Self { engine: Arc::clone(engine), threads: Vec::new() };
        chores.spawn("nigh-expiry", |engine| {
            while engine.requests.next(&engine.requests.stop) {
                reap_expired(engine);
            }
        })?;
        chores.spawn("nigh-sync", |engine| {
            engine.persistence.iter().for_each(|disk| keep_synced(engine, disk))
        })?;
        chores.spawn("nigh-snapshot", |engine| {
            engine.persistence.iter().for_each(|disk| keep_compact(engine, disk))
        })?;
        Ok(chores)
    }

    fn spawn(&mut self, name: &str, chore: fn(&Engine)) -> io::Result<()> {
        let engine = Arc::clone(&self.engine);
        self.threads.push(thread::Builder::new().name(name.into()).spawn(move || chore(&engine))?);
        Ok(())
    }
}

impl Drop for Chores {
    fn drop(&mut self) {
        let requests = &self.engine.requests;
        requests.stopping.store(true, Relaxed);
        [&requests.sync, &requests.save, &requests.stop].into_iter().for_each(Bell::ring);
        // A thread that panicked has said so already.
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}

fn reap_expired(engine: &Engine) {
    let (mut client, mut output, mut buffer) = (State::default(), Output::default(), Vec::new());
    let mut batch = Batch::new(engine, &mut client, &mut output, &mut buffer);
    for shard in 0..SHARDS {
        for db in 0..DATABASES {
            batch.keys.db = db;
            batch.lock(1 << shard);
            for reaped in 1.. {
                let Some(key) = batch.keys.first_expired().map(<[u8]>::to_vec) else { break };
                // Without room in the log the key stays, and reads pass over it.
                if batch.changes.make_room(key.len() + 128).is_err() {
                    return;
                }
                batch.reap(&key);
                if reaped % REAPED_PER_LOCK == 0 {
                    batch.lock(0);
                    batch.lock(1 << shard);
                }
            }
        }
    }
}

/// The log reports its own failures, and clients learn of them from it.
fn keep_synced(engine: &Engine, persistence: &Persistence) {
    let mut synced = Instant::now();
    while engine.requests.next(&engine.requests.sync) {
        let _ = persistence.log.retry();
        let due = match engine.config.fsync {
            Fsync::Always => true,
            Fsync::EverySecond => synced.elapsed() + TICK >= Duration::from_secs(1),
            Fsync::Never => false,
        };
        if due {
            synced = Instant::now();
            let _ = persistence.log.sync();
        }
    }
}

fn keep_compact(engine: &Engine, persistence: &Persistence) {
    let [least_wait, most_wait] = RETRY_WAIT;
    let (mut wait, mut not_before) = (least_wait, Instant::now());
    while engine.requests.next(&engine.requests.save) {
        let waiters = std::mem::take(&mut *engine.requests.save_waiters.lock());
        let due = Instant::now() >= not_before
            && persistence.needs_snapshot(&engine.store, engine.config.compact_after);
        if waiters.is_empty() && !due {
            continue;
        }
        let result = persistence.save(&engine.store).map_err(|cause| cause.to_string());
        (wait, not_before) = match result {
            Ok(()) => (least_wait, Instant::now()),
            Err(_) => (most_wait.min(2 * wait), Instant::now() + wait),
        };
        waiters.into_iter().for_each(|waiter| drop(waiter.send(result.clone())));
    }
}
