//! Austin Appleby's public-domain MurmurHash3 (x64, 128 bits), as Apache DataSketches uses it.

use super::murmur_groups::Words;
use super::runs::{Hasher, ReadAhead, in_groups};
use crate::vector::{LANES, Lanes64, Simd, Vector, tail64, with_simd};

const C1: u64 = 0x87C3_7B91_1142_53D5;
const C2: u64 = 0x4CF5_AD43_2745_937F;

/// The bits of a coupon that pick its register, at any precision.
const REGISTER_BITS: u64 = (1 << 26) - 1;

/// What a sketch keeps of MurmurHash3. Each is 0 for an empty item, which is ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Murmur3 {
    /// 63 bits of the first half.
    Theta,
    /// For a HyperLogLog, 26 bits of the first half above a six-bit rank from the second.
    Coupon,
}

impl Murmur3 {
    /// DataSketches' default.
    pub(crate) const SEED: u64 = 9001;

    /// The 16 bits by which an image tells its seed.
    pub(crate) fn seed_hash() -> u16 {
        of_bytes(&Self::SEED.to_le_bytes(), 0)[0] as u16
    }

    /// The hash of eight bytes.
    #[inline(always)]
    pub(crate) fn of_word(self, word: u64) -> u64 {
        self.kept(murmur3(Self::SEED, (1, 0, 8), |_| word))
    }

    /// Replaces each word by its hash.
    pub(crate) fn hash_words(self, words: &mut [u64]) {
        let (groups, rest) = words.as_chunks_mut::<LANES>();
        rest.iter_mut().for_each(|word| *word = self.of_word(*word));
        with_simd!(|simd| {
            for group in groups {
                let (word, shape) = (simd.load(group), (1, simd.splat64(0), simd.splat64(8)));
                let halves = murmur3(
                    simd.splat64(Self::SEED),
                    shape,
                    #[inline(always)]
                    |_| word,
                );
                *group = self.kept_lanes(simd, halves).store();
            }
        });
    }

    #[inline(always)]
    fn kept(self, [first, second]: [u64; 2]) -> u64 {
        match self {
            Self::Theta => first >> 1,
            Self::Coupon => (first & REGISTER_BITS) << 6 | rank(second),
        }
    }

    #[inline(always)]
    fn kept_lanes<S: Simd>(self, simd: S, [first, second]: [S::Vector; 2]) -> S::Vector {
        match self {
            Self::Theta => first.shr64(1),
            Self::Coupon => {
                let second: [u64; LANES] = second.store();
                let ranks = simd.lanes64(
                    #[inline(always)]
                    |lane| rank(second[lane]),
                );
                (first & simd.splat64(REGISTER_BITS)).shl64(6) | ranks
            }
        }
    }
}

/// One more than the leading zeros, and at most 63.
#[inline(always)]
fn rank(half: u64) -> u64 {
    u64::from((half | 2).leading_zeros()) + 1
}

impl Hasher for Murmur3 {
    type Hash = u64;

    #[inline(always)]
    fn one(self, item: &[u8]) -> u64 {
        if item.is_empty() { 0 } else { self.kept(of_bytes(item, Self::SEED)) }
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
                let halves = murmur3(
                    simd.splat64(Self::SEED),
                    (words.count, words.tails, words.lengths),
                    #[inline(always)]
                    |index| words.word(index),
                );
                let zero = simd.splat64(0);
                Some(
                    words.lengths.equal64(zero).select(zero, self.kept_lanes(simd, halves)).store(),
                )
            }
        ))
    }
}

#[inline(always)]
fn of_bytes(bytes: &[u8], seed: u64) -> [u64; 2] {
    let words = bytes.as_chunks::<8>().0;
    let shape = (words.len(), tail64(bytes), bytes.len() as u64);
    murmur3(seed, shape, |index| u64::from_le_bytes(words[index]))
}

/// The hash of `count` whole words and the bytes of `tail`, which come to `len` bytes.
#[inline(always)]
fn murmur3<L: Lanes64>(
    seed: L,
    (count, tail, len): (usize, L, L),
    word: impl Fn(usize) -> L,
) -> [L; 2] {
    let [mut h1, mut h2] = [seed; 2];
    for block in 0..count / 2 {
        h1 = rotated(h1 ^ scrambled(word(2 * block), C1, 31, C2), 27).add64(h2);
        h1 = h1.shl64(2).add64(h1).add64(seed.splat(0x52DC_E729));
        h2 = rotated(h2 ^ scrambled(word(2 * block + 1), C2, 33, C1), 31).add64(h1);
        h2 = h2.shl64(2).add64(h2).add64(seed.splat(0x3849_5AB5));
    }
    // An empty tail scrambles to 0.
    if count % 2 == 1 {
        h1 = h1 ^ scrambled(word(count - 1), C1, 31, C2);
        h2 = h2 ^ scrambled(tail, C2, 33, C1);
    } else {
        h1 = h1 ^ scrambled(tail, C1, 31, C2);
    }
    let h1 = (h1 ^ len).add64(h2 ^ len);
    let (h1, h2) = (avalanched(h1), avalanched((h2 ^ len).add64(h1)));
    [h1.add64(h2), h1.add64(h2).add64(h2)]
}

#[inline(always)]
fn rotated<L: Lanes64>(x: L, bits: u32) -> L {
    x.shl64(bits) | x.shr64(64 - bits)
}

#[inline(always)]
fn scrambled<L: Lanes64>(word: L, first: u64, bits: u32, second: u64) -> L {
    rotated(word.mul64(word.splat(first)), bits).mul64(word.splat(second))
}

#[inline(always)]
fn avalanched<L: Lanes64>(x: L) -> L {
    let x = x.xor_shifted64(33).mul64(x.splat(0xFF51_AFD7_ED55_8CCD));
    x.xor_shifted64(33).mul64(x.splat(0xC4CE_B9FE_1A85_EC53)).xor_shifted64(33)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hash::murmur::tests::verification;

    #[test]
    fn gives_the_published_verification_value() {
        let hash = |bytes: &[u8], seed: u32| bytemuck::cast(of_bytes(bytes, seed.into()));
        assert_eq!(verification::<16>(hash), 0x6384_BA69);
    }
}
