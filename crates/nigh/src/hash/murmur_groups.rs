//! The Murmur hashes of the Redis layouts for a group of items, with a lane for each item.

use super::Group;
use super::murmur::{M32, M64, murmur2, murmur64a};
use super::runs::{Hasher, ReadAhead, in_groups};
use crate::vector::tail64;
use crate::vector::{LANES, Lanes64, Simd, Vector, with_simd};

/// The items in a group for MurmurHash2, whose lanes are half as wide.
pub(crate) const GROUP_32: usize = 2 * LANES;
/// The most whole words of an item that is hashed in a group with MurmurHash64A.
const MOST_WORDS: usize = 30;

/// MurmurHash64A, with its seed.
#[derive(Clone, Copy)]
pub struct Murmur(pub(crate) u64);

/// The two hashes of Redis's Bloom filter, of which the first is the seed of the second.
#[derive(Clone, Copy)]
pub struct MurmurPair {
    /// Filters from old versions use MurmurHash2.
    pub(crate) wide: bool,
}

impl Hasher for Murmur {
    type Hash = u64;

    #[inline(always)]
    fn one(self, item: &[u8]) -> u64 {
        murmur64a(item, self.0)
    }

    #[inline(always)]
    fn class(len: u8) -> u8 {
        len / 8
    }

    fn alike(self, items: &[&[u8]], hashes: &mut [u64], ahead: &mut ReadAhead) -> usize {
        with_simd!(|simd| in_groups(
            items,
            hashes,
            ahead,
            #[inline(always)]
            |group, ahead| {
                let words = Words::of(simd, group, ahead)?;
                let mut hash = words.start(simd.splat64(self.0));
                for index in 0..words.count {
                    hash = words.times_m(hash ^ words.mixed(index));
                }
                Some(words.finish(hash).store())
            }
        ))
    }
}

impl Hasher for MurmurPair {
    type Hash = [u64; 2];

    #[inline(always)]
    fn one(self, item: &[u8]) -> [u64; 2] {
        #[cold]
        fn narrow(item: &[u8]) -> [u64; 2] {
            let first = murmur2(item, 0x9747_B28C);
            [first.into(), murmur2(item, first).into()]
        }
        if !self.wide {
            return narrow(item);
        }
        let first = murmur64a(item, M64);
        [first, murmur64a(item, first)]
    }

    #[inline(always)]
    fn class(len: u8) -> u8 {
        Murmur::class(len)
    }

    fn alike(self, items: &[&[u8]], hashes: &mut [[u64; 2]], ahead: &mut ReadAhead) -> usize {
        if !self.wide {
            return 0;
        }
        with_simd!(|simd| {
            let mut mixed = [simd.splat64(0); MOST_WORDS];
            in_groups(
                items,
                hashes,
                ahead,
                #[inline(always)]
                |group, ahead| Some(Words::of(simd, group, ahead)?.pairs(&mut mixed)),
            )
        })
    }
}

/// A group whose items have the same number of whole 64-bit words.
pub(super) struct Words<'a, S: Simd> {
    simd: S,
    pub(super) count: usize,
    whole: [&'a [[u8; 8]]; LANES],
    pub(super) lengths: S::Vector,
    pub(super) tails: S::Vector,
}

impl<'a, S: Simd> Words<'a, S> {
    #[inline(always)]
    pub(super) fn of(simd: S, group: &Group<'a>, ahead: &mut ReadAhead) -> Option<Self> {
        let (count, mut whole) = (group[0].len() / 8, [&[][..]; LANES]);
        for (whole, item) in whole.iter_mut().zip(group) {
            *whole = Some(item.as_chunks().0).filter(|words| words.len() == count)?;
        }
        let lengths = simd.lanes64(|lane| group[lane].len() as u64);
        let tails = match count {
            0 => simd.lanes64(|lane| tail64(group[lane])),
            1..=MOST_WORDS => {
                let last = |lane: usize| group[lane].last_chunk().copied().unwrap_or_default();
                let tail_bits = (lengths & simd.splat64(7)).shl64(3);
                let last = simd.lanes64(|lane| u64::from_le_bytes(last(lane)));
                last.shr_each64(simd.splat64(64).sub64(tail_bits))
            }
            _ => return None,
        };
        match count {
            0..2 => ahead.step(group, 16),
            2..8 => ahead.step(group, 64),
            _ => ahead.step(group, 128),
        }
        Some(Self { simd, count, whole, lengths, tails })
    }

    #[inline(always)]
    fn times_m(&self, lanes: S::Vector) -> S::Vector {
        lanes.mul64(self.simd.splat64(M64))
    }

    #[inline(always)]
    fn start(&self, seeds: S::Vector) -> S::Vector {
        seeds ^ self.times_m(self.lengths)
    }

    #[inline(always)]
    pub(super) fn word(&self, index: usize) -> S::Vector {
        self.simd.lanes64(|lane| u64::from_le_bytes(self.whole[lane][index]))
    }

    #[inline(always)]
    fn mixed(&self, index: usize) -> S::Vector {
        self.times_m(self.times_m(self.word(index)).xor_shifted64(47))
    }

    #[inline(always)]
    fn finish(&self, hash: S::Vector) -> S::Vector {
        let no_tail = (self.lengths & self.simd.splat64(7)).equal64(self.simd.splat64(0));
        let hash = no_tail.select(hash, self.times_m(hash ^ self.tails));
        self.times_m(hash.xor_shifted64(47)).xor_shifted64(47)
    }

    /// The words are mixed once for both hashes.
    #[inline(always)]
    fn pairs(&self, mixed: &mut [S::Vector; MOST_WORDS]) -> [[u64; 2]; LANES] {
        let mut first = self.start(self.simd.splat64(M64));
        for (index, mixed) in mixed[..self.count].iter_mut().enumerate() {
            *mixed = self.mixed(index);
            first = self.times_m(first ^ *mixed);
        }
        first = self.finish(first);
        let mut second = self.start(first);
        for mixed in &mixed[..self.count] {
            second = self.times_m(second ^ *mixed);
        }
        let (first, second): ([u64; LANES], [u64; LANES]) =
            (first.store(), self.finish(second).store());
        std::array::from_fn(|lane| [first[lane], second[lane]])
    }
}

/// MurmurHash2 of each item under several seeds. Each row of `hashes` comes in holding a seed in
/// every lane. The items may differ in length: a lane that has run out is multiplied by 1.
#[inline(always)]
pub(crate) fn murmur2_rows<S: Simd>(
    simd: S,
    group: &[&[u8]; GROUP_32],
    hashes: &mut [[u32; GROUP_32]],
) {
    let (m, one) = (simd.splat32(M32), simd.splat32(1));
    let (mut lengths, mut tails, mut most_words) = ([0; GROUP_32], [0; GROUP_32], 0);
    for (lane, item) in group.iter().enumerate() {
        (lengths[lane], most_words) = (item.len() as u32, most_words.max(item.len() / 4));
        tails[lane] = match item.last_chunk() {
            Some(last) => (u64::from(u32::from_le_bytes(*last)) << (item.len() % 4 * 8) >> 32) as _,
            None => tail64(item) as u32,
        };
    }
    let lengths = simd.load(&lengths);
    for row in hashes.iter_mut() {
        *row = (simd.load(row) ^ lengths).store();
    }
    for first in (0..most_words).step_by(GROUP_32) {
        let (mut words, mut left) = ([one; GROUP_32], [0u32; GROUP_32]);
        for (lane, item) in group.iter().enumerate() {
            let rest = &item[item.len().min(4 * first)..];
            (words[lane], left[lane]) = (simd.load_words(rest), (rest.len() / 4).min(16) as u32);
        }
        Vector::transpose32(&mut words);
        for (index, word) in words.iter().enumerate().take(most_words - first) {
            let factor = simd.load(&left).greater32(simd.splat32(index as u32)).select(m, one);
            let word = word.mul32(m);
            let word = (word ^ word.shr32(24)).mul32(m);
            for row in hashes.iter_mut() {
                *row = (simd.load(row).mul32(factor) ^ word).store();
            }
        }
    }
    let factor = (lengths & simd.splat32(3)).greater32(simd.splat32(0)).select(m, one);
    for row in hashes {
        let hash = (simd.load(row) ^ simd.load(&tails)).mul32(factor);
        let hash = (hash ^ hash.shr32(13)).mul32(m);
        *row = (hash ^ hash.shr32(15)).store();
    }
}
