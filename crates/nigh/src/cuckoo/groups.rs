//! Long batches on one packed array, a group at a time, so that the arithmetic runs in vectors.
//!
//! Hashing is the only scalar stage, and the slowest. The prefetches for one group are spread among
//! the hashes of the next, where they cost nothing and do not queue up behind each other.

use std::ops::{ControlFlow, Deref};

use super::gather::{LANES, gather};
use crate::cpu;

const GROUP: usize = 64;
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

impl<const K: usize> Group<K> {
    const EMPTY: Self = Self { offsets: [[0; GROUP]; K], tags: [0; GROUP], len: 0 };

    #[inline(always)]
    fn prefetch(&self, bytes: &[u8], index: usize) {
        for offsets in &self.offsets {
            cpu::prefetch(bytes, (offsets[index] / 8) as usize);
        }
    }
}

/// Hands `work` the located items in order, until it breaks. `locate` must not branch, and must give
/// offsets within `bytes` for any hash.
#[inline(always)]
pub(crate) fn each<B: Deref<Target = [u8]>, T, const K: usize>(
    bytes: &mut B,
    items: &[T],
    hash: impl Fn(&T) -> u64,
    locate: impl Fn(u64) -> ([u64; K], u64),
    mut work: impl FnMut(&mut B, &Group<K>) -> ControlFlow<()>,
) {
    let (mut due, mut hashes) = (Group::<K>::EMPTY, [0; GROUP]);
    let mut chunks = items.chunks(GROUP);
    loop {
        let chunk = chunks.next().unwrap_or_default();
        let array = &**bytes;
        for (index, item) in (0..GROUP).zip(chunk) {
            hashes[index] = hash(item);
            due.prefetch(array, index);
        }
        (chunk.len()..due.len).for_each(|index| due.prefetch(array, index));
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
    hash: impl Fn(&T) -> u64,
    locate: impl Fn(u64) -> ([u64; K], u64),
    decide: impl Fn([u64; K], u64) -> A,
    mut report: impl FnMut(&[A]),
) {
    let (mut windows, mut answers) = ([[0; GROUP]; K], [A::default(); GROUP]);
    each(
        &mut bytes,
        items,
        hash,
        locate,
        #[inline(always)]
        |bytes, group| {
            let vectors = group.len.div_ceil(LANES);
            for (windows, offsets) in windows.iter_mut().zip(&group.offsets) {
                gather(bytes, &offsets.as_chunks().0[..vectors], windows.as_chunks_mut().0);
            }
            for (index, answer) in answers.iter_mut().enumerate() {
                *answer = decide(std::array::from_fn(|k| windows[k][index]), group.tags[index]);
            }
            report(&answers[..group.len]);
            ControlFlow::Continue(())
        },
    );
}

/// [`mulhi`](crate::hash::mulhi) in the 32-bit multiplications that vectors have.
#[inline(always)]
pub(crate) fn scale(hash: u64, range: u32) -> u64 {
    let range = u64::from(range);
    ((hash >> 32) * range + ((u64::from(hash as u32) * range) >> 32)) >> 32
}
