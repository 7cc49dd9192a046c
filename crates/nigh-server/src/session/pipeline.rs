//! Holds back a pipeline's single-item commands, so that neighbours can share their work.
//!
//! A stretch with one name and key is fused into a batch. Among the others, what several will read is
//! fetched before the first runs. No command changes its place, and one shard is locked at a time.

use std::ops::Range;

use nigh_commands::fusion::{self, Commands};
use smallvec::SmallVec;

use super::executor::Executor;
use crate::commands::Row;

const MOST_HELD: usize = 256;
/// A shorter stretch is not worth setting up a batch for.
const LEAST_FUSED: usize = 8;
/// The commands that are prefetched together.
const FETCHED: usize = 16;

/// Consecutive commands of one input that have not yet run.
pub(super) struct Pipeline<'i> {
    input: &'i [u8],
    held: SmallVec<[Held<'i>; MOST_HELD]>,
    /// The third and the last word of each.
    items: SmallVec<[&'i [u8]; MOST_HELD]>,
    amounts: SmallVec<[&'i [u8]; MOST_HELD]>,
}

#[derive(Clone, Copy)]
struct Held<'i> {
    row: &'static Row,
    name: &'i [u8],
    key: &'i [u8],
    /// Where its frame lies in the input.
    start: usize,
    end: usize,
    /// Whether it has the name and key of the one before.
    continues: bool,
}

impl<'i> Pipeline<'i> {
    #[inline(always)]
    pub(super) fn new(input: &'i [u8]) -> Self {
        Self { input, held: SmallVec::new(), items: SmallVec::new(), amounts: SmallVec::new() }
    }

    /// Runs or holds the command whose frame is `input[start..end]`.
    #[inline]
    pub(super) fn push(
        &mut self,
        executor: &mut Executor<'_>,
        args: &[&'i [u8]],
        start: usize,
        end: usize,
    ) {
        let Some(held) = self.to_hold(executor, args, start, end) else {
            self.flush(executor);
            return executor.execute(args, &self.input[start..end]);
        };
        self.held.push(held);
        self.items.push(args[2]);
        self.amounts.push(args[args.len() - 1]);
        if self.held.len() == MOST_HELD {
            self.flush(executor);
        }
    }

    #[inline(always)]
    fn to_hold(
        &self,
        executor: &Executor<'_>,
        args: &[&'i [u8]],
        start: usize,
        end: usize,
    ) -> Option<Held<'i>> {
        let ([name, key, _] | [name, key, _, _]) = *args else { return None };
        let head = &self.input[start..key.as_ptr_range().end.addr() - self.input.as_ptr().addr()];
        let last = self.held.last();
        // Equal heads have the same number of words too.
        if let Some(last) = last.filter(|last| self.input[last.start..].starts_with(head)) {
            return Some(Held { start, end, continues: true, ..*last });
        }
        let is_alone = last.is_none() && end == self.input.len();
        if is_alone || !executor.state.client.authenticated || executor.state.transaction.is_some()
        {
            return None;
        }
        let repeated = last.map(|last| last.row).filter(|row| row.is_named(name));
        let row = repeated.or_else(|| executor.find_row(name))?;
        (row.fusion?.words == args.len()).then_some(Held {
            row,
            name,
            key,
            start,
            end,
            continues: false,
        })
    }

    /// Runs all that is held.
    #[inline]
    pub(super) fn flush(&mut self, executor: &mut Executor<'_>) {
        if !self.held.is_empty() {
            self.run(executor);
            self.held.clear();
            self.items.clear();
            self.amounts.clear();
        }
    }

    fn run(&self, executor: &mut Executor<'_>) {
        // The commands from `waiting` up to `first` are still to be run one at a time.
        let (mut waiting, mut first) = (0, 0);
        for stretch in self.held.chunk_by(|_, next| next.continues) {
            if stretch.len() >= LEAST_FUSED {
                self.run_singly(executor, waiting..first);
                waiting = first + self.fuse(executor, first..first + stretch.len());
            }
            first += stretch.len();
        }
        self.run_singly(executor, waiting..first);
    }

    /// Tells how many of the stretch have run.
    fn fuse(&self, executor: &mut Executor<'_>, stretch: Range<usize>) -> usize {
        let Held { row, name, key, start, .. } = self.held[stretch.start];
        let frames = &self.input[start..self.held[stretch.end - 1].end];
        let (items, amounts) = (&self.items[stretch.clone()], &self.amounts[stretch]);
        let commands = Commands { name, key, items, amounts };
        row.fusion.map_or(0, |fusion| executor.execute_fused((row, fusion), &commands, frames))
    }

    fn run_singly(&self, executor: &mut Executor<'_>, range: Range<usize>) {
        // It stops once a whole group has had nothing to fetch.
        let mut prefetches = true;
        for first in range.clone().step_by(FETCHED) {
            let group = first..range.end.min(first + FETCHED);
            if prefetches && group.len() > 1 {
                prefetches =
                    group.clone().filter(|index| self.prefetch(executor, *index)).count() > 0;
            }
            for index in group {
                let Held { row, name, key, start, end, .. } = self.held[index];
                let words = [name, key, self.items[index], self.amounts[index]];
                let len = row.fusion.map_or(0, |fusion| fusion.words);
                executor.execute_row(row, &words[..len], &self.input[start..end]);
            }
        }
    }

    fn prefetch(&self, executor: &mut Executor<'_>, index: usize) -> bool {
        let key = self.held[index].key;
        executor.lock_key_at_once(key)
            && fusion::prefetch(executor.keys.peek(key), self.items[index])
    }
}
