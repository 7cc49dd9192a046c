//! The table's update in AVX-512, with a lane for each row. Rows never share a bucket, so lanes never
//! conflict. Buckets move by plain loads and stores, which beat gather and scatter on most CPUs.

#![allow(unsafe_code)]

use std::arch::x86_64::*;
use std::mem::transmute;

use bytemuck::cast;

use super::decay::Decay;
use super::group::{GROUP, Outcome, Prepared};
use super::{Bucket, FIRST_ROWS, Shape};
use crate::cpu::{self, Level};

/// As the portable `update`. False, with nothing done, if this CPU has no AVX-512.
pub(super) fn update(
    table: &mut [Bucket],
    shape: Shape,
    decay: &Decay,
    items: &[Prepared],
    outcomes: &mut [Outcome; GROUP],
) -> bool {
    if cpu::level() != Level::Avx512 {
        return false;
    }
    let kernel = match shape.depth {
        1 => update_rows::<1>,
        2 => update_rows::<2>,
        3 => update_rows::<3>,
        4 => update_rows::<4>,
        5 => update_rows::<5>,
        6 => update_rows::<6>,
        _ => update_rows::<FIRST_ROWS>,
    };
    // SAFETY: `level` gives only what the CPU supports.
    unsafe { kernel(table, shape, decay, items, outcomes) };
    true
}

#[inline]
#[target_feature(enable = "avx512f")]
fn splat(value: u64) -> __m512i {
    _mm512_set1_epi64(value as i64)
}

#[inline]
#[target_feature(enable = "avx512f")]
fn widened(lanes: [u32; 8]) -> __m512i {
    _mm512_cvtepu32_epi64(cast(lanes))
}

#[inline]
#[target_feature(enable = "avx512f")]
fn high_half(lanes: __m512i) -> __m512i {
    _mm512_srli_epi64::<32>(lanes)
}

#[inline(always)]
fn lanes_of(vector: __m512i) -> [u64; 8] {
    // SAFETY: both types are 64 plain bytes.
    unsafe { transmute(vector) }
}

#[target_feature(enable = "avx512f,avx512dq")]
fn update_rows<const DEPTH: usize>(
    table: &mut [Bucket],
    shape: Shape,
    decay: &Decay,
    items: &[Prepared],
    outcomes: &mut [Outcome; GROUP],
) {
    let (width, one) = (splat(shape.width.into()), splat(1));
    let row_starts = _mm512_mul_epu32(widened([0, 1, 2, 3, 4, 5, 6, 7]), width);
    // `Shape::column`, with its 64 by 32 bit product made of two halves.
    let mut indices = [[0u64; 8]; GROUP];
    for (indices, item) in indices.iter_mut().zip(items) {
        let fraction = _mm512_mullo_epi64(widened(item.hashes), splat(shape.reciprocal));
        let carry = high_half(_mm512_mul_epu32(fraction, width));
        let column =
            high_half(_mm512_add_epi64(_mm512_mul_epu32(high_half(fraction), width), carry));
        *indices = lanes_of(_mm512_add_epi64(column, row_starts));
    }

    // SAFETY: both types are 128 plain bytes.
    let [units, sixteens]: [__m512i; 2] = unsafe { transmute(decay.factors()) };
    for ((indices, item), outcome) in indices.iter().zip(items).zip(outcomes) {
        let mut buckets = _mm512_setzero_si512();
        for (row, &index) in indices[..DEPTH].iter().enumerate() {
            buckets = _mm512_mask_set1_epi64(buckets, 1 << row, cast(table[index as usize]));
        }
        let (count, fingerprint) = (high_half(buckets), splat(item.hashes[FIRST_ROWS].into()));
        let holder = _mm512_and_si512(buckets, splat(u32::MAX.into()));

        // `Decay::tabulated_chance`. Only the low half of each lane is multiplied.
        let exponent = _mm512_min_epu32(count, splat(255));
        let chance = _mm512_srli_epi64::<31>(_mm512_mul_epu32(
            _mm512_permutexvar_epi32(exponent, units),
            _mm512_permutexvar_epi32(_mm512_srli_epi64::<4>(exponent), sixteens),
        ));

        // `Bucket::add_one`.
        let held = _mm512_cmpeq_epi64_mask(holder, fingerprint);
        let worn = _mm512_cmplt_epu64_mask(widened(item.draws), chance);
        let count =
            _mm512_mask_add_epi64(_mm512_mask_sub_epi64(count, worn, count, one), held, count, one);
        let taken = _mm512_cmplt_epi64_mask(count, one);
        let count = _mm512_min_epi64(_mm512_max_epi64(count, one), splat(u32::MAX.into()));
        let holder = _mm512_mask_mov_epi64(holder, taken, fingerprint);

        let buckets = lanes_of(_mm512_or_si512(holder, _mm512_slli_epi64::<32>(count)));
        // Through memory, since extracting lanes would queue on the one shuffle port.
        for (&index, bucket) in indices[..DEPTH].iter().zip(std::hint::black_box(&buckets)) {
            table[index as usize] = cast(*bucket);
        }
        let own = (held | taken) & ((1 << DEPTH) - 1);
        *outcome = (item.hashes[FIRST_ROWS], _mm512_mask_reduce_max_epu64(own, count) as u32);
    }
}
