#![allow(unsafe_code)]

use std::arch::x86_64::*;
use std::mem::transmute;

use super::{Block, Lanes, STEP, locate_in_turn};
use crate::cpu::{self, Level};
use crate::hash::GOLDEN;

#[derive(Clone, Copy)]
pub(in crate::bloom) struct Avx2(());

impl Avx2 {
    #[inline(always)]
    pub(in crate::bloom) fn detect() -> Option<Self> {
        (cpu::level() >= Level::Avx2).then_some(Self(()))
    }

    #[inline(always)]
    fn masks(self, pattern: u64) -> [__m256i; 2] {
        // SAFETY: `self` proves that the CPU has AVX2.
        unsafe {
            let bytes = _mm_cvtsi64_si128((pattern & 0x3F3F_3F3F_3F3F_3F3F) as i64);
            let low = _mm256_cvtepu8_epi64(bytes);
            let high = _mm256_cvtepu8_epi64(_mm_srli_epi64::<32>(bytes));
            let ones = _mm256_set1_epi64x(1);
            [_mm256_sllv_epi64(ones, low), _mm256_sllv_epi64(ones, high)]
        }
    }
}

impl Lanes for Avx2 {
    #[inline(always)]
    fn enable<T>(self, work: impl FnOnce() -> T) -> T {
        #[target_feature(enable = "avx2,bmi1,bmi2")]
        fn run<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: `self` proves that the CPU is of the level that has these.
        unsafe { run(work) }
    }

    #[inline(always)]
    fn missing(self, block: &Block, pattern: u64) -> u8 {
        let ([low, high], line) = (self.masks(pattern), block.as_ptr().cast::<__m256i>());
        // SAFETY: `self` proves AVX2, and a block is two vectors long.
        unsafe {
            let low = _mm256_andnot_si256(_mm256_loadu_si256(line), low);
            let high = _mm256_andnot_si256(_mm256_loadu_si256(line.add(1)), high);
            let clear = _mm256_or_si256(low, high);
            u8::from(_mm256_testz_si256(clear, clear) == 0)
        }
    }

    #[inline(always)]
    fn fill(self, block: &mut Block, pattern: u64) {
        let ([low, high], line) = (self.masks(pattern), block.as_mut_ptr().cast::<__m256i>());
        // SAFETY: `self` proves AVX2, and a block is two vectors long.
        unsafe {
            let low = _mm256_or_si256(_mm256_loadu_si256(line), low);
            let high = _mm256_or_si256(_mm256_loadu_si256(line.add(1)), high);
            _mm256_storeu_si256(line, low);
            _mm256_storeu_si256(line.add(1), high);
        }
    }
}

#[derive(Clone, Copy)]
pub(in crate::bloom) struct Avx512(());

impl Avx512 {
    #[inline(always)]
    pub(in crate::bloom) fn detect() -> Option<Self> {
        (cpu::level() >= Level::Avx512).then_some(Self(()))
    }

    #[inline(always)]
    fn mask(self, pattern: u64) -> __m512i {
        // SAFETY: `self` proves that the CPU has AVX-512.
        unsafe {
            let bytes = _mm512_cvtepu8_epi64(_mm_cvtsi64_si128(pattern as i64));
            // A rotation takes its count modulo 64.
            _mm512_rolv_epi64(_mm512_set1_epi64(1), bytes)
        }
    }
}

impl Lanes for Avx512 {
    #[inline(always)]
    fn enable<T>(self, work: impl FnOnce() -> T) -> T {
        #[target_feature(enable = "avx2,bmi1,bmi2,avx512f,avx512bw,avx512dq,avx512vl,avx512vbmi")]
        fn run<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: `self` proves that the CPU is of the level that has these.
        unsafe { run(work) }
    }

    #[inline(always)]
    fn missing(self, block: &Block, pattern: u64) -> u8 {
        // SAFETY: `self` proves AVX-512, and a block is one vector long.
        unsafe {
            let line = _mm512_loadu_si512(block.as_ptr().cast());
            _mm512_testn_epi64_mask(line, self.mask(pattern))
        }
    }

    #[inline(always)]
    fn fill(self, block: &mut Block, pattern: u64) {
        let line = block.as_mut_ptr().cast();
        // SAFETY: `self` proves AVX-512, and a block is one vector long.
        unsafe {
            let words = _mm512_or_si512(_mm512_loadu_si512(line), self.mask(pattern));
            _mm512_storeu_si512(line, words);
        }
    }

    #[inline(always)]
    fn locate(self, hashes: [u64; STEP], blocks: usize) -> ([usize; STEP], [u64; STEP]) {
        let Ok(range) = u32::try_from(blocks) else { return locate_in_turn(hashes, blocks) };
        // SAFETY: `self` proves that the CPU has AVX-512, and any bits are valid integers.
        unsafe {
            let hashes = transmute::<[u64; STEP], __m512i>(hashes);
            // Hoisted out of a loop, it would turn the next two into full 64-bit multiplications.
            let range = _mm512_set1_epi32(std::hint::black_box(range as i32));
            let high = _mm512_mul_epu32(_mm512_srli_epi64::<32>(hashes), range);
            let carry = _mm512_srli_epi64::<32>(_mm512_mul_epu32(hashes, range));
            let blocks = _mm512_srli_epi64::<32>(_mm512_add_epi64(high, carry));
            let offsets = _mm512_slli_epi64::<{ size_of::<Block>().ilog2() }>(blocks);
            let patterns = _mm512_mullo_epi64(hashes, _mm512_set1_epi64(GOLDEN as i64));
            (
                transmute::<__m512i, [usize; STEP]>(offsets),
                transmute::<__m512i, [u64; STEP]>(patterns),
            )
        }
    }
}
