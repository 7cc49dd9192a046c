//! Long batches on one packed array, a group at a time, so that the arithmetic runs in vectors.
//!
//! Loading stays scalar, since gathers measured slower. The prefetches for one group are
//! spread among the hashes of the next, so that they do not queue up behind each other.

use std::ops::{ControlFlow, Deref};

use super::Source;
use crate::cpu;
use crate::window::Window;

const GROUP: usize = 64;
/// The items that are hashed between two volleys of prefetches.
const BURST: usize = 32;
/// A shorter batch is not worth setting up groups for.
pub(crate) const SHORTEST_BATCH: usize = 24;

type Column = [u64; GROUP];

/// For each of `len` items: the bit offsets of its `K` fields, and a number to test them against.
#[repr(C, align(64))]
pub(crate) struct Group<const K: usize> {
    pub(crate) offsets: [Column; K],
    pub(crate) tags: Column,
    pub(crate) len: usize,
}

/// Hands `work` the located items in order, until it breaks. `locate` must not branch, and
/// `prefetch` is given the byte at which a field starts.
#[inline(always)]
pub(crate) fn each<B: Deref<Target = [u8]>, T, const K: usize>(
    bytes: &mut B,
    items: &[T],
    source: impl Source<T>,
    locate: impl Fn(u64) -> ([u64; K], u64),
    prefetch: impl Fn(&[u8], usize),
    mut work: impl FnMut(&mut B, &Group<K>) -> ControlFlow<()>,
) {
    let mut due = Group { offsets: [[0; GROUP]; K], tags: [0; GROUP], len: 0 };
    let (mut hashes, mut rest) = ([0; GROUP], items);
    loop {
        let chunk;
        (chunk, rest) = rest.split_at(rest.len().min(GROUP));
        // The CPU's own prefetcher falls behind on the input while the table keeps memory busy.
        for (index, item) in rest.iter().enumerate().take(GROUP).step_by(4) {
            cpu::prefetch(rest, index + 2 * GROUP);
            source.prefetch(item);
        }
        let array = &**bytes;
        let prefetch_due = |index: usize| {
            for offsets in &due.offsets {
                prefetch(array, (offsets[index] / 8) as usize);
            }
        };
        for (start, burst) in (0..GROUP).step_by(BURST).zip(chunk.chunks(BURST)) {
            source.all(burst, &mut hashes[start..start + burst.len()]);
            for index in start..start + burst.len() {
                prefetch_due(index);
            }
        }
        (chunk.len()..due.len).for_each(prefetch_due);
        if (due.len > 0 && work(bytes, &due).is_break()) || chunk.is_empty() {
            return;
        }
        due.len = chunk.len();
        for (index, hash) in hashes.iter().enumerate() {
            let (offsets, tag) = locate(*hash);
            for (column, offset) in due.offsets.iter_mut().zip(offsets) {
                column[index] = offset;
            }
            due.tags[index] = tag;
        }
    }
}

/// Tells `report` what `decide` makes of each item's windows and tag. `decide` must not branch.
#[inline(always)]
pub(crate) fn query<T, A: Copy + Default, const K: usize>(
    mut bytes: &[u8],
    items: &[T],
    source: impl Source<T>,
    locate: impl Fn(u64) -> ([u64; K], u64),
    decide: impl Fn([u64; K], u64) -> A,
    mut report: impl FnMut(&[A]),
) {
    let (mut words, mut answers) = ([[0; GROUP]; K], [A::default(); GROUP]);
    each(
        &mut bytes,
        items,
        source,
        locate,
        cpu::prefetch,
        #[inline(always)]
        |bytes, group| {
            for index in 0..group.len.min(GROUP) {
                for (words, offsets) in words.iter_mut().zip(&group.offsets) {
                    words[index] = u64::load(bytes, offsets[index] / 8 * 8);
                }
            }
            for (index, answer) in answers.iter_mut().enumerate() {
                let window = |k: usize| words[k][index] >> (group.offsets[k][index] % 8);
                *answer = decide(std::array::from_fn(window), group.tags[index]);
            }
            report(&answers[..group.len]);
            ControlFlow::Continue(())
        },
    );
}
