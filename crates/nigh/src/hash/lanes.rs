//! The hashes of eight items at a time with AVX-512, for items of up to 16 bytes.
//!
//! If all eight have at least 8 bytes, two plain loads read each. Otherwise a masked load reads it
//! whole and never past its end. Either way no lane branches on its own length.
//! Gathers would be shorter to write, but the microcode of many processors makes them slower than
//! hashing one by one, which is how longer items go.

#![allow(unsafe_code)]

use super::murmur::murmur64a;
use crate::cpu;

/// XXH3 or MurmurHash64A, with a seed.
#[derive(Clone, Copy)]
pub(crate) enum Hasher {
    Xxh3(u64),
    Murmur(u64),
}

impl Hasher {
    #[inline(always)]
    pub(crate) fn one(self, item: &[u8]) -> u64 {
        match self {
            Self::Xxh3(seed) => crate::hash(item, seed),
            Self::Murmur(seed) => murmur64a(item, seed),
        }
    }

    /// Hashes the bytes of each item into `hashes`, which must be as long.
    #[inline(always)]
    pub(crate) fn all<T>(self, items: &[T], bytes: impl Fn(&T) -> &[u8], hashes: &mut [u64]) {
        let done = match cpu::level() {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: `level` gives only what the CPU supports.
            cpu::Level::Avx512 => unsafe { x86::hash_eights(self, items, &bytes, hashes) },
            _ => 0,
        };
        for (hash, item) in hashes[done..].iter_mut().zip(&items[done..]) {
            *hash = self.one(bytes(item));
        }
    }
}

#[cfg(target_arch = "x86_64")]
pub(crate) mod x86 {
    use std::arch::x86_64::*;
    use std::array;

    use super::Hasher;
    use crate::hash::murmur::M64;

    /// The starts of eight items.
    pub(crate) struct Starts {
        pub(crate) len: __m512i,
        /// Bytes 0 to 7 and 8 to 15 of each, padded with zeros.
        pub(crate) words: [__m512i; 2],
        /// The last 8 bytes of each that has as many.
        last: __m512i,
        /// The lanes whose items go on, and whose words mean nothing.
        pub(crate) longer: __mmask8,
    }

    impl Starts {
        #[inline]
        #[target_feature(enable = "avx512f,avx512bw,avx512vl,bmi2")]
        pub(crate) fn of(items: &[&[u8]; 8]) -> Self {
            let len = vector(lengths(items));
            let bits = _mm512_slli_epi64::<3>(len);
            let missing_bits = _mm512_sub_epi64(splat(128), bits);
            if _mm512_cmple_epu64_mask(_mm512_sub_epi64(len, splat(8)), splat(8)) == !0 {
                let (mut first, mut last) = ([0u64; 8], [0u64; 8]);
                for (lane, item) in items.iter().enumerate() {
                    // SAFETY: every item has at least 8 bytes.
                    unsafe {
                        first[lane] = item.as_ptr().cast::<u64>().read_unaligned();
                        last[lane] =
                            item.as_ptr().add(item.len() - 8).cast::<u64>().read_unaligned();
                    }
                }
                let (first, last) = (vector(first), vector(last));
                let words = [first, _mm512_srlv_epi64(last, missing_bits)];
                return Self { len, words, last, longer: 0 };
            }
            let longer = _mm512_cmpgt_epu64_mask(len, splat(16));
            if longer == !0 {
                return Self { len, words: [len; 2], last: len, longer };
            }
            let load = |lane: usize| {
                let within = _bzhi_u32(!0, items[lane].len() as u32) as __mmask16;
                // SAFETY: the mask has no more bits than the item has bytes.
                unsafe { _mm_maskz_loadu_epi8(within, items[lane].as_ptr().cast()) }
            };
            let join = |a, b, c, d| {
                _mm512_inserti64x4::<1>(
                    _mm512_castsi256_si512(_mm256_setr_m128i(a, b)),
                    _mm256_setr_m128i(c, d),
                )
            };
            let even = join(load(0), load(2), load(4), load(6));
            let odd = join(load(1), load(3), load(5), load(7));
            let words = [_mm512_unpacklo_epi64(even, odd), _mm512_unpackhi_epi64(even, odd)];
            let last = _mm512_or_si512(
                _mm512_srlv_epi64(words[0], _mm512_sub_epi64(bits, splat(64))),
                _mm512_sllv_epi64(words[1], missing_bits),
            );
            Self { len, words, last, longer }
        }
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    fn splat(value: u64) -> __m512i {
        _mm512_set1_epi64(value as i64)
    }

    #[inline(always)]
    fn vector(lanes: [u64; 8]) -> __m512i {
        // SAFETY: both types are 64 plain bytes.
        unsafe { std::mem::transmute(lanes) }
    }

    // The closures of these two are outside any `target_feature`, which would keep them from being
    // inlined into `from_fn`.
    #[inline(always)]
    fn lengths(items: &[&[u8]; 8]) -> [u64; 8] {
        array::from_fn(|lane| items[lane].len() as u64)
    }

    #[inline(always)]
    fn slices<'a, T>(items: &'a [T; 8], bytes: &impl Fn(&T) -> &[u8]) -> [&'a [u8]; 8] {
        array::from_fn(|lane| bytes(&items[lane]))
    }

    /// Hashes whole groups of eight, and tells how many items that was.
    #[inline]
    #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,avx512vbmi,bmi1,bmi2")]
    pub(super) fn hash_eights<T>(
        hasher: Hasher,
        items: &[T],
        bytes: &impl Fn(&T) -> &[u8],
        hashes: &mut [u64],
    ) -> usize {
        let groups = items.as_chunks::<8>().0;
        for (items, hashes) in groups.iter().zip(hashes.as_chunks_mut::<8>().0) {
            let starts = Starts::of(&slices(items, bytes));
            let (hashed, others) = match hasher {
                _ if starts.longer == !0 => (starts.len, !0),
                Hasher::Xxh3(seed) => xxh3(&starts, seed),
                Hasher::Murmur(seed) => (murmur64a(&starts, seed), starts.longer),
            };
            // SAFETY: `hashes` has 64 bytes.
            unsafe { _mm512_storeu_si512(hashes.as_mut_ptr().cast(), hashed) };
            if others != 0 {
                hash_others(hasher, items, bytes, others, hashes);
            }
        }
        groups.len() * 8
    }

    /// Not inlined, so that it takes no registers from the vector loop.
    #[inline(never)]
    fn hash_others<T>(
        hasher: Hasher,
        items: &[T; 8],
        bytes: &impl Fn(&T) -> &[u8],
        mut lanes: u8,
        hashes: &mut [u64; 8],
    ) {
        while lanes != 0 {
            let lane = lanes.trailing_zeros() as usize;
            hashes[lane] = hasher.one(bytes(&items[lane]));
            lanes &= lanes - 1;
        }
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    fn xor_shifted<const BITS: u32>(x: __m512i) -> __m512i {
        _mm512_xor_si512(x, _mm512_srli_epi64::<BITS>(x))
    }

    /// The XXH3 specification's cases for 4 to 8 and 9 to 16 bytes, and the lanes in neither.
    #[inline]
    #[target_feature(enable = "avx512f,avx512bw,avx512dq")]
    fn xxh3(&Starts { len, words: [first, _], last, longer }: &Starts, seed: u64) -> (__m512i, u8) {
        // The default secret's words 1 and 2, 3 and 4, and 5 and 6, each pair XORed.
        const KEYS: [u64; 3] =
            [0xC73A_B174_C5EC_D5A2, 0x6782_737B_EA42_39B9, 0xAF56_BC3B_0996_523A];
        const PRIME_MX1: u64 = 0x1656_6791_9E37_79F9;
        const PRIME_MX2: u64 = 0x9FB2_1C65_1E98_DF25;

        let wide = _mm512_mask_cmpgt_epu64_mask(!longer, len, splat(8));
        let mut hashes = _mm512_setzero_si512();
        if wide != 0 {
            let low = _mm512_xor_si512(first, splat(KEYS[1].wrapping_add(seed)));
            let high = _mm512_xor_si512(last, splat(KEYS[2].wrapping_sub(seed)));
            let reversed = _mm512_broadcast_i32x4(_mm_set_epi64x(
                0x0809_0A0B_0C0D_0E0F,
                0x0001_0203_0405_0607,
            ));
            let sum = _mm512_add_epi64(
                _mm512_add_epi64(len, _mm512_shuffle_epi8(low, reversed)),
                _mm512_add_epi64(high, folded_product(low, high)),
            );
            hashes =
                xor_shifted::<32>(_mm512_mullo_epi64(xor_shifted::<37>(sum), splat(PRIME_MX1)));
        }
        if wide == !0 {
            return (hashes, 0);
        }
        let narrow = _mm512_cmple_epu64_mask(_mm512_sub_epi64(len, splat(4)), splat(4));
        if narrow != 0 {
            let seed = seed ^ u64::from((seed as u32).swap_bytes()) << 32;
            let bits = _mm512_slli_epi64::<3>(len);
            let last = _mm512_srlv_epi64(first, _mm512_sub_epi64(bits, splat(32)));
            let both = _mm512_or_si512(_mm512_slli_epi64::<32>(first), last);
            let x = _mm512_xor_si512(both, splat(KEYS[0].wrapping_sub(seed)));
            let rotated = _mm512_xor_si512(_mm512_rol_epi64::<49>(x), _mm512_rol_epi64::<24>(x));
            let x = _mm512_mullo_epi64(_mm512_xor_si512(x, rotated), splat(PRIME_MX2));
            let x = _mm512_xor_si512(x, _mm512_add_epi64(_mm512_srli_epi64::<35>(x), len));
            let x = xor_shifted::<28>(_mm512_mullo_epi64(x, splat(PRIME_MX2)));
            hashes = _mm512_mask_mov_epi64(hashes, narrow, x);
        }
        (hashes, !(wide | narrow))
    }

    /// The two halves of each 128-bit product, XORed.
    #[inline]
    #[target_feature(enable = "avx512f")]
    fn folded_product(a: __m512i, b: __m512i) -> __m512i {
        const LOW_HALVES: __mmask16 = 0x5555;
        let top = |x| _mm512_srli_epi64::<32>(x);
        let lowest = _mm512_mul_epu32(a, b);
        let cross = _mm512_add_epi64(_mm512_mul_epu32(top(a), b), top(lowest));
        let middle = _mm512_add_epi64(
            _mm512_mul_epu32(a, top(b)),
            _mm512_maskz_mov_epi32(LOW_HALVES, cross),
        );
        let low = _mm512_mask_mov_epi32(_mm512_slli_epi64::<32>(middle), LOW_HALVES, lowest);
        let carries = _mm512_add_epi64(top(cross), top(middle));
        _mm512_xor_si512(low, _mm512_add_epi64(_mm512_mul_epu32(top(a), top(b)), carries))
    }

    #[inline]
    #[target_feature(enable = "avx512f,avx512dq")]
    fn murmur64a(&Starts { len, words, .. }: &Starts, seed: u64) -> __m512i {
        let times_m = |x| _mm512_mullo_epi64(x, splat(M64));
        let mut h = _mm512_xor_si512(splat(seed), times_m(len));
        for (word, start) in words.into_iter().zip([0, 8]) {
            // A whole word is mixed first, and a tail goes in as it is.
            let whole = _mm512_cmpge_epu64_mask(len, splat(start + 8));
            let k = _mm512_mask_mov_epi64(word, whole, times_m(xor_shifted::<47>(times_m(word))));
            let present = _mm512_cmpgt_epu64_mask(len, splat(start));
            h = _mm512_mask_mov_epi64(h, present, times_m(_mm512_xor_si512(h, k)));
        }
        xor_shifted::<47>(times_m(xor_shifted::<47>(h)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cpu::{supported_levels, with_level};
    use crate::hash::mix;

    #[test]
    fn every_level_gives_the_scalar_hashes() {
        // Any lengths, then 8 to 16, then stretches of one length. Each item is its own allocation.
        let lengths = (0..2000).map(|n| mix(n) % 21 + mix(!n) % 9 / 8 * 250);
        let lengths =
            lengths.chain((0..400).map(|n| 8 + mix(n) % 9)).chain((0..403).map(|n| n / 20));
        let item = |(len, n): (u64, u64)| (0..len).map(|i| mix(n << 8 | i) as u8).collect();
        let items: Vec<Vec<u8>> = lengths.zip(0..).map(item).collect();
        for seed in [0, 1, 0xADC8_3B19, mix(7), u64::MAX] {
            for hasher in [Hasher::Xxh3(seed), Hasher::Murmur(seed)] {
                let expected: Vec<u64> = items.iter().map(|item| hasher.one(item)).collect();
                for level in supported_levels() {
                    let mut hashes = vec![0; items.len()];
                    with_level(level, || hasher.all(&items, |item| item, &mut hashes));
                    assert!(hashes == expected, "{level:?} {seed}");
                }
            }
        }
    }
}
