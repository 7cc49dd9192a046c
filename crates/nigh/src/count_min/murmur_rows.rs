//! The Redis layout's columns: in row r, MurmurHash2(item, r) mod width.
//!
//! The remainder is that of [`Divisor`](crate::divisor::Divisor) in 32 bits, where vectors can do it.

#![allow(unsafe_code)]

use std::array;

use super::columns::{Columns, GROUP, LANES};
use crate::hash::murmur::murmur2_lanes;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct MurmurRows {
    /// 0 for a row so wide that every hash is its own remainder.
    width: u32,
    reciprocal: u32,
}

impl MurmurRows {
    #[inline]
    pub(super) fn new(width: u64) -> Self {
        let width = width.try_into().unwrap_or(0);
        Self { width, reciprocal: u32::MAX.checked_div(width).unwrap_or(0) }
    }

    #[inline(always)]
    fn remainder(self, hash: u32) -> u32 {
        let quotient = ((u64::from(hash) * u64::from(self.reciprocal)) >> 32) as u32;
        let rough = hash - quotient * self.width;
        rough.min(rough.wrapping_sub(self.width))
    }
}

impl Columns for MurmurRows {
    type Key<'a> = &'a [u8];

    #[inline(always)]
    fn key(self, item: &[u8]) -> &[u8] {
        item
    }

    #[inline(always)]
    fn keys<T>(self, items: &[T; GROUP], bytes: impl Fn(&T) -> &[u8]) -> [&[u8]; GROUP] {
        array::from_fn(|item| bytes(&items[item]))
    }

    #[inline(always)]
    fn band(self, item: &[u8], first_row: usize) -> [u32; LANES] {
        let seeds = array::from_fn(|lane| (first_row as u32).wrapping_add(lane as u32));
        murmur2_lanes(item, seeds).map(|hash| self.remainder(hash))
    }

    #[inline(always)]
    fn rows(self, items: &[&[u8]; GROUP], first_row: usize, rows: &mut [[u32; GROUP]]) {
        let mut pending = u16::MAX;
        #[cfg(target_arch = "x86_64")]
        if crate::cpu::level() == crate::cpu::Level::Avx512 {
            // SAFETY: `level` gives only what the CPU supports.
            pending = unsafe { x86::short_items(self, items, first_row as u32, rows) };
        }
        while pending != 0 {
            let item = pending.trailing_zeros() as usize;
            for (row, column) in rows.iter_mut().zip(self.band(items[item], first_row)) {
                row[item] = column;
            }
            pending &= pending - 1;
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::{GROUP, MurmurRows};
    use crate::hash::lanes::x86::Starts;
    use crate::hash::murmur::M32;

    /// Places the items of up to 16 bytes, and gives a bit for each of the others.
    #[inline]
    #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,bmi2")]
    pub(super) fn short_items(
        layout: MurmurRows,
        items: &[&[u8]; GROUP],
        first_row: u32,
        rows: &mut [[u32; GROUP]],
    ) -> u16 {
        let halves = items.as_chunks().0;
        let (front, back) = (Starts::of(&halves[0]), Starts::of(&halves[1]));
        let others = u16::from_le_bytes([front.longer, back.longer]);
        if others == u16::MAX {
            return others;
        }

        let splat = |value: u32| _mm512_set1_epi32(value as i32);
        let even = _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
        let odd = _mm512_add_epi32(even, splat(1));
        let len = _mm512_permutex2var_epi32(front.len, even, back.len);
        let (front, back, m) = (front.words, back.words, splat(M32));

        // Each word as it enters the hash, and the lanes where it is whole. A whole word is mixed
        // and follows a multiplication, and a tail goes in as it is and is followed by one.
        let mut words = [(len, 0); 4];
        for (index, (entered, whole)) in words.iter_mut().enumerate() {
            let half = if index % 2 == 0 { even } else { odd };
            let word = _mm512_permutex2var_epi32(front[index / 2], half, back[index / 2]);
            *whole = _mm512_cmpge_epu32_mask(len, splat(4 * index as u32 + 4));
            let k = _mm512_mullo_epi32(word, m);
            let k = _mm512_xor_si512(k, _mm512_srli_epi32::<24>(k));
            *entered = _mm512_mask_mullo_epi32(word, *whole, k, m);
        }
        let has_tail = _mm512_test_epi32_mask(len, splat(3));

        let (width, reciprocal) = (splat(layout.width), splat(layout.reciprocal));
        for (row, columns) in rows.iter_mut().enumerate() {
            let mut h = _mm512_xor_si512(splat(first_row.wrapping_add(row as u32)), len);
            for (entered, whole) in words {
                h = _mm512_xor_si512(_mm512_mask_mullo_epi32(h, whole, h, m), entered);
            }
            h = _mm512_mask_mullo_epi32(h, has_tail, h, m);
            h = _mm512_mullo_epi32(_mm512_xor_si512(h, _mm512_srli_epi32::<13>(h)), m);
            h = _mm512_xor_si512(h, _mm512_srli_epi32::<15>(h));

            let of_even = _mm512_srli_epi64::<32>(_mm512_mul_epu32(h, reciprocal));
            let of_odd = _mm512_mul_epu32(_mm512_srli_epi64::<32>(h), reciprocal);
            let quotient = _mm512_mask_mov_epi32(of_even, 0xAAAA, of_odd);
            let rough = _mm512_sub_epi32(h, _mm512_mullo_epi32(quotient, width));
            let remainder = _mm512_min_epu32(rough, _mm512_sub_epi32(rough, width));
            // SAFETY: `columns` has 64 bytes.
            unsafe { _mm512_storeu_si512(columns.as_mut_ptr().cast(), remainder) };
        }
        others
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cpu::{supported_levels, vectorized, with_level};
    use crate::hash::mix;
    use crate::hash::murmur::murmur2;

    #[test]
    fn columns_are_remainders_at_every_width_and_level() {
        let top = u64::from(u32::MAX);
        for width in [1, 2, 3, 2000, 65_537, top / 2, top / 2 + 2, top, top + 1, top * 5] {
            for group in 0..40 {
                let items: [Vec<u8>; GROUP] = array::from_fn(|item| {
                    let id = group << 16 | (item as u64) << 8;
                    (0..mix(id) % 23).map(|byte| mix(id | byte) as u8).collect()
                });
                let items = items.each_ref().map(Vec::as_slice);
                let expected: [_; LANES] = array::from_fn(|row| {
                    items.map(|item| (u64::from(murmur2(item, 8 + row as u32)) % width) as u32)
                });
                for level in supported_levels() {
                    let mut rows = [[0; GROUP]; LANES];
                    let place = || MurmurRows::new(width).rows(&items, 8, &mut rows);
                    with_level(level, || vectorized(place));
                    assert_eq!(rows, expected, "{width} {level:?}");
                }
            }
        }
    }
}
