//! Threads for work on many sketches. They end with each step, so a forked child misses no pool.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{fmt, panic, thread};

use crate::{Cause, Failure};

/// The caller is asked so often whether to stop.
const PATIENCE: Duration = Duration::from_millis(50);
/// A thread looks up from its work after so many bytes.
const STRETCH_BYTES: usize = 1 << 20;

type Question<'a> = dyn FnMut() -> bool + 'a;

/// The threads that a call may use, and the way to stop it. Their number changes no result.
pub struct Workers<'a> {
    threads: usize,
    is_interrupted: Box<Question<'a>>,
    asked: Instant,
}

impl<'a> Workers<'a> {
    /// So many threads, the caller's included.
    pub fn new(threads: usize) -> Self {
        Self { threads: threads.max(1), is_interrupted: Box::new(|| false), asked: Instant::now() }
    }

    /// Has the caller's thread ask this about twenty times a second. Once it is true, the call fails with
    /// [`Cause::Interrupted`].
    #[must_use]
    pub fn until(self, is_interrupted: impl FnMut() -> bool + 'a) -> Self {
        Self { is_interrupted: Box::new(is_interrupted), ..self }
    }

    pub(crate) fn threads(&self) -> usize {
        self.threads
    }

    /// The outcomes of the tasks in their order, or else the first failure in that order.
    pub(crate) fn map<T: Send, U: Send>(
        &mut self,
        tasks: impl ExactSizeIterator<Item = T> + Send,
        work: impl Fn(T, &mut Watch<'_, '_>) -> Result<U, Failure> + Sync,
    ) -> Result<Vec<U>, Failure> {
        let helpers = self.threads.min(tasks.len()).saturating_sub(1);
        let tasks = Mutex::new(tasks.enumerate());
        let (has_failed, has_stopped) = (AtomicBool::new(false), AtomicBool::new(false));
        let next = || tasks.lock().unwrap_or_else(PoisonError::into_inner).next();
        let work_off = |watch: &mut Watch<'_, '_>| {
            let mut done = Vec::new();
            while !has_failed.load(Relaxed)
                && let Some((place, task)) = next()
            {
                let outcome = watch.look(0).and_then(|()| work(task, watch));
                has_failed.fetch_or(outcome.is_err(), Relaxed);
                done.push((place, outcome));
            }
            done
        };
        let mut done = thread::scope(|scope| {
            let (running, ended) = mpsc::channel::<()>();
            let start = |running| {
                let (work_off, has_stopped) = (&work_off, &has_stopped);
                let help = move || {
                    let _running = running;
                    work_off(&mut Watch { has_stopped, workers: None, bytes: 0 })
                };
                thread::Builder::new().spawn_scoped(scope, help).ok()
            };
            let helpers = Vec::from_iter(std::iter::repeat_n(running, helpers).map_while(start));
            let mut watch = Watch { has_stopped: &has_stopped, workers: Some(self), bytes: 0 };
            let mut done = work_off(&mut watch);
            while ended.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
                watch.ask();
            }
            for helper in helpers {
                done.extend(helper.join().unwrap_or_else(|it| panic::resume_unwind(it)));
            }
            done
        });
        if has_stopped.into_inner() {
            return Err(Cause::Interrupted.into());
        }
        done.sort_unstable_by_key(|(place, _)| *place);
        done.into_iter().map(|(_, outcome)| outcome).collect()
    }
}

impl fmt::Debug for Workers<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Workers").field("threads", &self.threads).finish_non_exhaustive()
    }
}

/// How one thread learns that it should stop, or that memory is running out.
pub(crate) struct Watch<'w, 'a> {
    has_stopped: &'w AtomicBool,
    /// Only the caller's thread has them.
    workers: Option<&'w mut Workers<'a>>,
    bytes: usize,
}

impl Watch<'_, '_> {
    /// Notes work on so many bytes, which may allocate a few times as many. Rust aborts when an ordinary
    /// allocation is refused, so this makes sure that some memory is free.
    #[inline]
    pub(crate) fn spend(&mut self, bytes: usize) -> Result<(), Failure> {
        self.bytes += bytes;
        if self.bytes < STRETCH_BYTES { Ok(()) } else { self.look(bytes) }
    }

    #[cold]
    fn look(&mut self, bytes: usize) -> Result<(), Failure> {
        self.bytes = 0;
        self.ask();
        if self.has_stopped.load(Relaxed) {
            return Err(Cause::Interrupted.into());
        }
        Ok(nigh::require_free_memory(bytes.saturating_mul(3))?)
    }

    fn ask(&mut self) {
        if let Some(workers) = &mut self.workers
            && workers.asked.elapsed() >= PATIENCE
            && !self.has_stopped.load(Relaxed)
        {
            self.has_stopped.store((workers.is_interrupted)(), Relaxed);
            workers.asked = Instant::now();
        }
    }
}

/// Makes room by doubling, and does not abort if that is refused.
#[inline]
pub(crate) fn grow<T>(all: &mut Vec<T>, more: usize) -> Result<(), Failure> {
    all.try_reserve(more).map_err(|_| Cause::OutOfMemory.into())
}
