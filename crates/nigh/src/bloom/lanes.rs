//! Tests and sets the eight bits that an item has in a block, with each set of instructions.
//!
//! The low six bits of byte `i` of a pattern pick the bit in the block's 64-bit word `i`.

#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
pub(super) use self::x86::{Avx2, Avx512};

/// One cache line.
pub(super) type Block = [u8; 64];

/// Holding one proves that the CPU has its instructions.
pub(super) trait Lanes: Copy {
    /// Runs `work` compiled for these instructions, as far as it is inlined.
    fn enable<T>(self, work: impl FnOnce() -> T) -> T;

    /// Whether all of the pattern's bits are set.
    fn test(self, block: &Block, pattern: u64) -> bool;

    fn set(self, block: &mut Block, pattern: u64);
}

/// Evaluates `$work` with `$lanes` bound to the best [`Lanes`] that the CPU has.
macro_rules! with_lanes {
    (|$lanes:ident| $work:expr) => {
        'chosen: {
            #[cfg(target_arch = "x86_64")]
            if let Some($lanes) = $crate::bloom::lanes::Avx512::detect() {
                break 'chosen $lanes.enable(
                    #[inline(always)]
                    move || $work,
                );
            } else if let Some($lanes) = $crate::bloom::lanes::Avx2::detect() {
                break 'chosen $lanes.enable(
                    #[inline(always)]
                    move || $work,
                );
            }
            let $lanes = $crate::bloom::lanes::Portable;
            break 'chosen $lanes.enable(
                #[inline(always)]
                move || $work,
            );
        }
    };
}
pub(super) use with_lanes;

/// The pattern's bit in each word.
#[inline(always)]
pub(super) fn masks(pattern: u64) -> [u64; 8] {
    pattern.to_le_bytes().map(|byte| 1 << (byte % 64))
}

#[derive(Clone, Copy)]
pub(super) struct Portable;

impl Lanes for Portable {
    #[inline(never)]
    fn enable<T>(self, work: impl FnOnce() -> T) -> T {
        work()
    }

    #[inline(always)]
    fn test(self, block: &Block, pattern: u64) -> bool {
        let words = block.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
        words.zip(masks(pattern)).fold(0, |clear, (word, mask)| clear | !word & mask) == 0
    }

    #[inline(always)]
    fn set(self, block: &mut Block, pattern: u64) {
        for (word, mask) in block.as_chunks_mut().0.iter_mut().zip(masks(pattern)) {
            *word = (u64::from_le_bytes(*word) | mask).to_le_bytes();
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::{Block, Lanes};
    use crate::cpu::{self, Level};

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
        fn test(self, block: &Block, pattern: u64) -> bool {
            let ([low, high], line) = (self.masks(pattern), block.as_ptr().cast::<__m256i>());
            // SAFETY: `self` proves AVX2, and a block is two vectors long.
            unsafe {
                let low = _mm256_andnot_si256(_mm256_loadu_si256(line), low);
                let high = _mm256_andnot_si256(_mm256_loadu_si256(line.add(1)), high);
                let clear = _mm256_or_si256(low, high);
                _mm256_testz_si256(clear, clear) != 0
            }
        }

        #[inline(always)]
        fn set(self, block: &mut Block, pattern: u64) {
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
            #[target_feature(enable = "avx2,bmi1,bmi2,avx512f,avx512bw,avx512dq,avx512vl")]
            fn run<T>(work: impl FnOnce() -> T) -> T {
                work()
            }
            // SAFETY: `self` proves that the CPU is of the level that has these.
            unsafe { run(work) }
        }

        #[inline(always)]
        fn test(self, block: &Block, pattern: u64) -> bool {
            // SAFETY: `self` proves AVX-512, and a block is one vector long.
            unsafe {
                let line = _mm512_loadu_si512(block.as_ptr().cast());
                _mm512_testn_epi64_mask(line, self.mask(pattern)) == 0
            }
        }

        #[inline(always)]
        fn set(self, block: &mut Block, pattern: u64) {
            let line = block.as_mut_ptr().cast();
            // SAFETY: `self` proves AVX-512, and a block is one vector long.
            unsafe {
                let words = _mm512_or_si512(_mm512_loadu_si512(line), self.mask(pattern));
                _mm512_storeu_si512(line, words);
            }
        }
    }
}
