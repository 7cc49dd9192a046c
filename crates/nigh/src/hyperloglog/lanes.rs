//! The hashes of eight items at a time with AVX-512, for items of 4 to 16 bytes.
//!
//! Two gathers read such an item whole and never past its ends, so no lane branches on a length.
//! Items of other lengths are hashed one by one.

#![allow(unsafe_code)]

use crate::hash::murmur::murmur64a;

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
        let mut done = 0;
        #[cfg(target_arch = "x86_64")]
        if crate::cpu::level() == crate::cpu::Level::Avx512 {
            // SAFETY: `level` gives only what the CPU supports.
            done += unsafe { x86::hash_eights(self, items, &bytes, hashes) };
        }
        for (hash, item) in hashes[done..].iter_mut().zip(&items[done..]) {
            *hash = self.one(bytes(item));
        }
    }
}

#[cfg(target_arch = "x86_64")]
pub(crate) mod x86 {
    use std::arch::x86_64::*;
    use std::{array, ptr};

    use super::Hasher;
    use crate::hash::murmur::M64;

    /// The first and last word of eight items.
    pub(crate) struct Ends {
        pub(crate) len: __m512i,
        first: __m512i,
        last: __m512i,
        /// The items of 4 to 8 bytes, whose words have 32 bits.
        narrow: __mmask8,
        /// The items of 9 to 16 bytes, whose words have 64.
        wide: __mmask8,
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    fn splat(value: u64) -> __m512i {
        _mm512_set1_epi64(value as i64)
    }

    impl Ends {
        #[inline]
        #[target_feature(enable = "avx512f")]
        pub(crate) fn of(items: &[&[u8]; 8]) -> Self {
            let vector =
                |[a, b, c, d, e, f, g, h]: [i64; 8]| _mm512_setr_epi64(a, b, c, d, e, f, g, h);
            let start = vector(array::from_fn(|i| items[i].as_ptr().expose_provenance() as i64));
            let len = vector(array::from_fn(|i| items[i].len() as i64));
            let within = |least, most: u64| {
                _mm512_cmple_epu64_mask(_mm512_sub_epi64(len, splat(least)), splat(most - least))
            };
            let (narrow, wide) = (within(4, 8), within(9, 16));
            let end = _mm512_add_epi64(start, len);
            let (mut first, mut last) = (_mm512_setzero_si512(), _mm512_setzero_si512());
            if wide != 0 {
                let before_end = _mm512_sub_epi64(end, splat(8));
                // SAFETY: only items of more than 8 bytes are read, at their first and last 8.
                unsafe {
                    first = _mm512_mask_i64gather_epi64::<1>(first, wide, start, ptr::null());
                    last = _mm512_mask_i64gather_epi64::<1>(last, wide, before_end, ptr::null());
                }
            }
            if narrow != 0 {
                let before_end = _mm512_sub_epi64(end, splat(4));
                let none = _mm256_setzero_si256();
                // SAFETY: only items of at least 4 bytes are read, at their first and last 4.
                let (head, tail) = unsafe {
                    (
                        _mm512_mask_i64gather_epi32::<1>(none, narrow, start, ptr::null()),
                        _mm512_mask_i64gather_epi32::<1>(none, narrow, before_end, ptr::null()),
                    )
                };
                first = _mm512_mask_cvtepu32_epi64(first, narrow, head);
                last = _mm512_mask_cvtepu32_epi64(last, narrow, tail);
            }
            Self { len, first, last, narrow, wide }
        }

        /// The lanes that hold no item of a suitable length.
        #[inline]
        pub(crate) fn others(&self) -> u8 {
            !(self.narrow | self.wide)
        }

        /// Bytes 0 to 7 and 8 to 15 of each item, padded with zeros.
        #[inline]
        #[target_feature(enable = "avx512f")]
        pub(crate) fn padded(&self) -> [__m512i; 2] {
            let bits = _mm512_slli_epi64::<3>(self.len);
            let rest =
                _mm512_maskz_sllv_epi64(self.narrow, self.last, _mm512_sub_epi64(bits, splat(32)));
            let high =
                _mm512_maskz_srlv_epi64(self.wide, self.last, _mm512_sub_epi64(splat(128), bits));
            [_mm512_or_si512(self.first, rest), high]
        }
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
            let ends = Ends::of(&array::from_fn(|lane| bytes(&items[lane])));
            let vector = match hasher {
                Hasher::Xxh3(seed) => xxh3(&ends, seed),
                Hasher::Murmur(seed) => murmur64a(&ends, seed),
            };
            // SAFETY: `hashes` has 64 bytes.
            unsafe { _mm512_storeu_si512(hashes.as_mut_ptr().cast(), vector) };
            if ends.others() != 0 {
                hash_others(hasher, items, bytes, ends.others(), hashes);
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

    /// The XXH3 specification's cases for 4 to 8 and 9 to 16 bytes.
    #[inline]
    #[target_feature(enable = "avx512f,avx512bw,avx512dq")]
    fn xxh3(ends: &Ends, seed: u64) -> __m512i {
        // The default secret's words 1 and 2, 3 and 4, and 5 and 6, each pair XORed.
        const KEYS: [u64; 3] =
            [0xC73A_B174_C5EC_D5A2, 0x6782_737B_EA42_39B9, 0xAF56_BC3B_0996_523A];
        const PRIME_MX1: u64 = 0x1656_6791_9E37_79F9;
        const PRIME_MX2: u64 = 0x9FB2_1C65_1E98_DF25;

        let mut hashes = _mm512_setzero_si512();
        if ends.wide != 0 {
            let low = _mm512_xor_si512(ends.first, splat(KEYS[1].wrapping_add(seed)));
            let high = _mm512_xor_si512(ends.last, splat(KEYS[2].wrapping_sub(seed)));
            let reversed = _mm512_broadcast_i32x4(_mm_set_epi64x(
                0x0809_0A0B_0C0D_0E0F,
                0x0001_0203_0405_0607,
            ));
            let sum = _mm512_add_epi64(
                _mm512_add_epi64(ends.len, _mm512_shuffle_epi8(low, reversed)),
                _mm512_add_epi64(high, folded_product(low, high)),
            );
            hashes =
                xor_shifted::<32>(_mm512_mullo_epi64(xor_shifted::<37>(sum), splat(PRIME_MX1)));
        }
        if ends.narrow != 0 {
            let seed = seed ^ u64::from((seed as u32).swap_bytes()) << 32;
            let both = _mm512_or_si512(_mm512_slli_epi64::<32>(ends.first), ends.last);
            let x = _mm512_xor_si512(both, splat(KEYS[0].wrapping_sub(seed)));
            let rotated = _mm512_xor_si512(_mm512_rol_epi64::<49>(x), _mm512_rol_epi64::<24>(x));
            let x = _mm512_mullo_epi64(_mm512_xor_si512(x, rotated), splat(PRIME_MX2));
            let x = _mm512_xor_si512(x, _mm512_add_epi64(_mm512_srli_epi64::<35>(x), ends.len));
            let x = xor_shifted::<28>(_mm512_mullo_epi64(x, splat(PRIME_MX2)));
            hashes = _mm512_mask_mov_epi64(hashes, ends.narrow, x);
        }
        hashes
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
    fn murmur64a(ends: &Ends, seed: u64) -> __m512i {
        let times_m = |x| _mm512_mullo_epi64(x, splat(M64));
        let mut h = _mm512_xor_si512(splat(seed), times_m(ends.len));
        for (word, start) in ends.padded().into_iter().zip([0, 8]) {
            // A whole word is mixed first, and a tail goes in as it is.
            let whole = _mm512_cmpge_epu64_mask(ends.len, splat(start + 8));
            let k = _mm512_mask_mov_epi64(word, whole, times_m(xor_shifted::<47>(times_m(word))));
            let present = _mm512_cmpgt_epu64_mask(ends.len, splat(start));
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
        // Mixed lengths first, and then stretches of one length. Each item is its own allocation.
        let lengths = (0..2000).map(|n| mix(n) % 21).chain((0..403).map(|n| n / 20));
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
