//! Runs on an array of packed fields. Locating the fields and judging them are loops of their own,
//! which become vector code inside [`vectorized`](crate::vector::vectorized).

use crate::vector::{self, LANES, Simd, Vector};

pub(crate) const GROUP: usize = 128;
/// A shorter run is not worth setting up a group for.
pub(crate) const SHORTEST_RUN: usize = 16;

/// For each hash of a group: the bit offsets of its `K` fields, and a number to test them against.
#[repr(C, align(64))]
pub(crate) struct Located<const K: usize> {
    pub(crate) offsets: [[u64; GROUP]; K],
    pub(crate) tags: [u64; GROUP],
}

impl<const K: usize> Located<K> {
    pub(crate) const BLANK: Self = Self { offsets: [[0; GROUP]; K], tags: [0; GROUP] };

    /// `locate` must not branch.
    #[inline(always)]
    pub(crate) fn fill(&mut self, hashes: &[u64], locate: impl Fn(u64) -> ([u64; K], u64)) {
        for (index, hash) in hashes[..hashes.len().min(GROUP)].iter().enumerate() {
            let (offsets, tag) = locate(*hash);
            for (column, offset) in self.offsets.iter_mut().zip(offsets) {
                column[index] = offset;
            }
            self.tags[index] = tag;
        }
    }

    /// [`fill`](Self::fill), for a `locate` that is written for vectors.
    #[inline(always)]
    pub(crate) fn fill_lanes<S: Simd>(
        &mut self,
        simd: S,
        hashes: &[u64],
        locate: impl Fn(S::Vector) -> ([S::Vector; K], S::Vector),
    ) {
        let len = hashes.len();
        let mut padded;
        let hashes: &[u64; GROUP] = match hashes.first_chunk() {
            Some(whole) => whole,
            None => {
                padded = [0; GROUP];
                padded[..len].copy_from_slice(hashes);
                &padded
            }
        };
        for (index, hashes) in
            hashes.as_chunks::<LANES>().0.iter().enumerate().take(len.div_ceil(LANES))
        {
            let (offsets, tags) = locate(simd.load(hashes));
            for (column, offsets) in self.offsets.iter_mut().zip(offsets) {
                column.as_chunks_mut().0[index] = offsets.store::<[u64; LANES]>();
            }
            self.tags.as_chunks_mut().0[index] = tags.store::<[u64; LANES]>();
        }
    }
}

/// Writes what `decide` makes of the 57 or more bits from each of a hash's fields on, and its tag.
/// `decide` must not branch.
#[inline(always)]
pub(crate) fn query<A, const K: usize>(
    bytes: &[u8],
    hashes: &[u64],
    locate: impl Fn(&mut Located<K>, &[u64]),
    decide: impl Fn([u64; K], u64) -> A,
    answers: &mut [A],
) {
    let (mut located, mut words) = (Located::BLANK, [[0; GROUP]; K]);
    for (hashes, answers) in hashes.chunks(GROUP).zip(answers.chunks_mut(GROUP)) {
        let len = answers.len().min(GROUP);
        locate(&mut located, hashes);
        for (words, offsets) in words.iter_mut().zip(&located.offsets) {
            words[..len].iter_mut().zip(offsets).for_each(|(word, offset)| *word = offset / 8);
            vector::gather(bytes, &mut words[..len]);
        }
        for (index, answer) in answers[..len].iter_mut().enumerate() {
            let window = |k: usize| words[k][index] >> (located.offsets[k][index] % 8);
            *answer = decide(std::array::from_fn(window), located.tags[index]);
        }
    }
}
