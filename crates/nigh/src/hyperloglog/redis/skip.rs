//! Passes over runs many bytes at a time, without a branch on their kind, which cannot be predicted.
//!
//! The second byte of a long run may look like anything, even a first. But within a stretch of bytes
//! that look like firsts the true ones alternate, and a carry through each stretch that begins at an
//! even position tells which half they are.

use crate::vector::{self, Lanes64, Level, Simd, Vector, with_simd};

/// The start of a run.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Cursor {
    pub(super) offset: usize,
    pub(super) register: usize,
}

/// Moves to a run shortly before that of `register`, or stays.
pub(super) fn approach(from: Cursor, string: &[u8], register: usize) -> Cursor {
    if string.len() >= from.offset + 128 && vector::reaches(Level::Avx2) {
        let nearer = with_simd!(
            briefly
                | simd
                | approach_by(
                    from,
                    string,
                    register,
                    #[inline(always)]
                    |bytes, cut| measure_vector(simd, bytes, cut)
                )
        );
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

/// Each mask here has a bit for each byte. Lengths are summed one place value at a time.
#[inline(always)]
fn measure_vector(simd: impl Simd, bytes: &[u8; 64], cut: bool) -> (usize, bool) {
    let (bytes, cut, mut planes) = (simd.load(bytes), u64::from(cut), [0; 8]);
    for (bit, plane) in (0..8).zip(&mut planes) {
        *plane = bytes.shl64(7 - bit).top_bits8();
    }
    let firsts = true_firsts(planes[6] & !planes[7] & !cut, 1, 0x5555_5555_5555_5555);
    let ranked = planes[7] & !(firsts << 1 | cut);
    let mut covered = firsts.count_zeros();
    for (bit, plane) in planes.into_iter().enumerate() {
        let low = plane & !firsts & if bit < 2 { u64::MAX } else { !ranked };
        let high = if bit < 6 { plane & firsts } else { 0 };
        covered += (low.count_ones() + (high.count_ones() << 8)) << bit;
    }
    (covered as usize, firsts >> 63 == 1)
}

/// For masks with `bits` for each byte, of which `even` has the even bytes.
#[inline(always)]
fn true_firsts(alike: u64, bits: u32, even: u64) -> u64 {
    let even_starts = alike & !(alike << bits) & even & !(even << 1);
    let from_even = alike & !alike.wrapping_add(even_starts);
    alike & (from_even ^ !even)
}
