//! Passes over runs many bytes at a time, without a branch on their kind, which cannot be predicted.
//!
//! The second byte of a long run may look like anything, even a first. But within a stretch of bytes
//! that look like firsts the true ones alternate, and a carry through each stretch that begins at an
//! even position tells which half they are.

#![allow(unsafe_code)]

use super::runs::Cursor;

/// Moves to a run shortly before that of `register`, or stays.
pub(super) fn approach(from: Cursor, string: &[u8], register: usize) -> Cursor {
    #[cfg(target_arch = "x86_64")]
    if string.len() >= from.offset + 128 && crate::cpu::level() == crate::cpu::Level::Avx512 {
        // SAFETY: `level` gives only what the CPU supports.
        let nearer = unsafe { x86::approach_avx512(from, string, register) };
        return approach_by(nearer, string, register, measure_word);
    }
    approach_by(from, string, register, measure_word)
}

/// `measure` takes a chunk and whether it begins with a second byte. It gives the registers that
/// the chunk's bytes stand for, and whether it ends with a first.
#[inline(always)]
fn approach_by<const N: usize>(
    from: Cursor,
    string: &[u8],
    register: usize,
    measure: impl Fn(&[u8; N], bool) -> (usize, bool),
) -> Cursor {
    let (mut next, mut cut) = (from, false);
    let mut last_passed = (next, cut);
    for chunk in string[from.offset..].as_chunks().0 {
        let (covered, cuts) = measure(chunk, cut);
        if next.register + covered > register {
            break;
        }
        last_passed = (next, cut);
        (next, cut) = (Cursor { offset: next.offset + N, register: next.register + covered }, cuts);
    }
    match last_passed {
        (at, false) => at,
        (Cursor { offset, register }, true) => {
            let counted = usize::from(string[offset - 1] & 63) << 8;
            Cursor { offset: offset - 1, register: register - counted }
        }
    }
}

/// Each mask here has a whole byte for each byte of the word.
#[inline(always)]
fn measure_word(bytes: &[u8; 8], cut: bool) -> (usize, bool) {
    const ONES: u64 = 0x0101_0101_0101_0101;
    const EVEN: u64 = 0x00FF_00FF_00FF_00FF;
    let sum = |x: u64| ((x & EVEN) + (x >> 8 & EVEN)).wrapping_mul(ONES & EVEN) >> 48;

    let (word, cut) = (u64::from_le_bytes(*bytes), u64::from(cut) * 0xFF);
    let alike = ((word >> 6 & !(word >> 7) & ONES) * 0xFF) & !cut;
    let firsts = true_firsts(alike, 8, EVEN);
    let rank_bits = ((word >> 7 & ONES) * 0xFC) & !(firsts << 8 | cut);
    let covered = (sum(word & firsts & (ONES * 63)) << 8)
        + sum(word & !firsts & !rank_bits)
        + ((!firsts & ONES).wrapping_mul(ONES) >> 56);
    (covered as usize, firsts >> 63 == 1)
}

/// For masks with `bits` for each byte, of which `even` has the even bytes.
#[inline(always)]
fn true_firsts(alike: u64, bits: u32, even: u64) -> u64 {
    let even_starts = alike & !(alike << bits) & even & !(even << 1);
    let from_even = alike & !alike.wrapping_add(even_starts);
    alike & (from_even ^ !even)
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::{Cursor, approach_by, true_firsts};

    #[target_feature(enable = "avx512f,avx512bw,bmi1,popcnt")]
    pub(super) fn approach_avx512(from: Cursor, string: &[u8], register: usize) -> Cursor {
        approach_by(from, string, register, |bytes: &[u8; 64], cut| {
            // SAFETY: `bytes` has 64.
            let bytes = unsafe { _mm512_loadu_si512(bytes.as_ptr().cast()) };
            let bits = |mask: u8| _mm512_and_si512(bytes, _mm512_set1_epi8(mask as i8));
            let sums = |bytes| _mm512_sad_epu8(bytes, _mm512_setzero_si512());

            let alike =
                _mm512_cmpeq_epi8_mask(bits(0xC0), _mm512_set1_epi8(0x40)) & !u64::from(cut);
            let firsts = true_firsts(alike, 1, 0x5555_5555_5555_5555);
            let ranked = _mm512_movepi8_mask(bytes) & !(firsts << 1 | u64::from(cut));
            let high = sums(_mm512_maskz_mov_epi8(firsts, bits(63)));
            let low =
                sums(_mm512_maskz_mov_epi8(!firsts, _mm512_mask_mov_epi8(bytes, ranked, bits(3))));
            let sum = _mm512_reduce_add_epi64(_mm512_add_epi64(_mm512_slli_epi64::<8>(high), low));
            (sum as usize + firsts.count_zeros() as usize, firsts >> 63 == 1)
        })
    }
}
