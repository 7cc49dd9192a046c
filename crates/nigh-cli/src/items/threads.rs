//! Threads take turns to read a chunk, parse and prepare it at the same time, and take turns again
//! to commit it in the file's order. So neither answers nor errors depend on the number of threads.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;

use anyhow::Result;
use bumpalo::Bump;

use super::{Batch, Consumer};
use crate::columns::{LastRow, Parser, Request, Skipped};
use crate::options::Input;
use crate::records::Chunk;
use crate::source::{Buffer, Progress, Source};

pub(super) struct Job<'a> {
    pub(super) input: &'a Input,
    pub(super) request: Request<'a>,
    pub(super) parser: &'a Parser,
    pub(super) progress: &'a Progress,
}

struct Reading {
    source: Source,
    chunks: u64,
}

struct Committing<'a, S> {
    state: &'a mut S,
    chunks: u64,
    line: u64,
    skipped: Skipped,
    /// Why the file may not end after the rows so far.
    totals: Option<anyhow::Error>,
    /// Set once, by the end of the file or the first error.
    outcome: Option<Result<()>>,
}

struct Shared<'a, S> {
    name: String,
    reading: Mutex<Reading>,
    committing: Mutex<Committing<'a, S>>,
    turn_passed: Condvar,
}

/// Releases the other threads however one of them stops, a panic included.
struct Release<'s, 'a, S>(&'s Shared<'a, S>);

impl<S> Drop for Release<'_, '_, S> {
    fn drop(&mut self) {
        lock(&self.0.committing).outcome.get_or_insert(Ok(()));
        self.0.turn_passed.notify_all();
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Job<'_> {
    pub(super) fn run<C: Consumer>(
        &self,
        source: Source,
        consumer: &C,
        state: &mut C::State,
    ) -> Result<Skipped> {
        // A second thread waiting on a quiet pipe would hold back the first one's error.
        let threads = if source.is_live() || source.has_ended() { 1 } else { self.input.threads() };
        let (line, skipped) = (source.line(), Skipped::default());
        let shared = Shared {
            name: source.name().to_owned(),
            reading: Mutex::new(Reading { source, chunks: 0 }),
            committing: Mutex::new(Committing {
                state,
                chunks: 0,
                line,
                skipped,
                totals: None,
                outcome: None,
            }),
            turn_passed: Condvar::new(),
        };
        thread::scope(|scope| {
            for _ in 1..threads {
                // Those that did start give the same answer.
                let _ = thread::Builder::new().spawn_scoped(scope, || self.work(&shared, consumer));
            }
            self.work(&shared, consumer);
        });
        let mut committed = lock(&shared.committing);
        committed.outcome.take().transpose()?;
        committed.totals.take().map_or(Ok(committed.skipped), Err)
    }

    fn work<C: Consumer>(&self, shared: &Shared<'_, C::State>, consumer: &C) {
        let _release = Release(shared);
        let (mut buffer, mut arena) = (Buffer::default(), Bump::new());
        loop {
            let mut reading = lock(&shared.reading);
            let turn = reading.chunks;
            reading.chunks += 1;
            let read =
                reading.source.next_chunk(&mut buffer, |text| self.parser.last_row_end(text));
            drop(reading);

            arena.reset();
            let text = if read.is_ok() { buffer.bytes() } else { &[] };
            let (chunk, mut last_row) = (Chunk::new(text, &arena), LastRow::None);
            let mut batch = Batch::new(chunk, self.input, self.request);
            let parsed = self.parser.parse(chunk, &mut batch).map(|last| last_row = last);
            let prepared = parsed.map(|()| consumer.prepare(&batch));

            let waiting =
                |ours: &mut Committing<'_, _>| ours.chunks < turn && ours.outcome.is_none();
            let ours = shared.turn_passed.wait_while(lock(&shared.committing), waiting);
            let mut ours = ours.unwrap_or_else(PoisonError::into_inner);
            if ours.outcome.is_some() {
                return;
            }
            let committed = match (read, prepared) {
                (Err(stall), _) => Err(stall.at(&shared.name, ours.line)),
                (_, Err(fault)) => Err(fault.at(&shared.name, ours.line, text)),
                (_, Ok(prepared)) => {
                    prepared.and_then(|prepared| consumer.commit(ours.state, &batch, prepared))
                }
            };
            if committed.is_err() || text.is_empty() {
                ours.outcome = Some(committed);
                return;
            }
            let (lines, first_line) = (chunk.line_count as u64, ours.line);
            ours.chunks += 1;
            ours.line += lines;
            ours.skipped += batch.skipped;
            match last_row {
                LastRow::None => {}
                LastRow::Data => ours.totals = None,
                LastRow::Totals(fault) => {
                    ours.totals = Some(fault.at(&shared.name, first_line, text));
                }
            }
            drop(ours);
            shared.turn_passed.notify_all();
            self.progress.show_if_due();
        }
    }
}
