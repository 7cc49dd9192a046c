//! Batcher's bitonic sorting network, in AVX2 and AVX-512.
//!
//! Two sorted runs are merged by comparing each value with its mirror image, and then with the value
//! a half, a quarter, … of a run away. Every comparison sends the lesser value left, so missing
//! values act as infinities on the right and any length works. A block of eight vectors is handled
//! in registers.

#![allow(unsafe_code)]

use std::arch::x86_64::*;

use bytemuck::Pod;

use crate::cpu::{self, Level};

/// False if this CPU has no vectors for it. No value may be NaN.
pub(super) fn sort(values: &mut [f64]) -> bool {
    #[target_feature(enable = "avx512f")]
    fn avx512(values: &mut [f64]) {
        sort_with::<Avx512>(values);
    }
    #[target_feature(enable = "avx2")]
    fn avx2(values: &mut [f64]) {
        sort_with::<Avx2>(values);
    }
    match cpu::level() {
        // SAFETY: `level` gives only what the CPU supports.
        Level::Avx512 => unsafe { avx512(values) },
        // SAFETY: as above.
        Level::Avx2 => unsafe { avx2(values) },
        Level::Portable => return false,
    }
    true
}

/// Only [`sort`] names the types that implement this, each after checking the CPU.
trait Vector: Copy {
    /// The lanes, with no more alignment than an f64.
    type Lanes: Pod;
    fn load(lanes: &Self::Lanes) -> Self;
    fn store(self) -> Self::Lanes;
    /// The lesser and the greater of each lane. Equal values are exchanged, so both zeros survive.
    fn ordered(self, other: Self) -> (Self, Self);
    fn reversed(self) -> Self;
    fn sorted(self) -> Self;
    /// Sorts lanes that are bitonic.
    fn merged(self) -> Self;
}

type Block<V> = [<V as Vector>::Lanes; 8];

/// The whole blocks of a slice, and then a padded copy of the rest.
struct Blocks<'a, V: Vector> {
    whole: &'a mut [Block<V>],
    last: Block<V>,
}

impl<V: Vector> Blocks<'_, V> {
    #[inline(always)]
    fn at(&mut self, index: usize) -> &mut Block<V> {
        self.whole.get_mut(index).unwrap_or(&mut self.last)
    }

    #[inline(always)]
    fn pair(&mut self, left: usize, right: usize) -> (&mut Block<V>, &mut Block<V>) {
        let (before, after) = self.whole.split_at_mut(right);
        (&mut before[left], after.first_mut().unwrap_or(&mut self.last))
    }
}

#[inline(always)]
fn sort_with<V: Vector>(values: &mut [f64]) {
    let block_len = size_of::<Block<V>>() / size_of::<f64>();
    let count = values.len().div_ceil(block_len);
    let (whole, rest) = values.split_at_mut(values.len() / block_len * block_len);
    let mut blocks =
        Blocks::<V> { whole: bytemuck::cast_slice_mut(whole), last: bytemuck::Zeroable::zeroed() };
    let padded: &mut [f64] = bytemuck::cast_slice_mut(&mut blocks.last);
    padded.fill(f64::INFINITY);
    padded[..rest.len()].copy_from_slice(rest);

    for index in 0..count {
        sort_block::<V>(blocks.at(index));
    }
    let mut run = 1;
    while run < count {
        for start in (0..count - run).step_by(2 * run) {
            merge_runs(&mut blocks, start, run, count.min(start + 2 * run));
        }
        run *= 2;
    }
    rest.copy_from_slice(&bytemuck::cast_slice(&blocks.last)[..rest.len()]);
}

/// Merges the `run` sorted blocks from `start` with the sorted blocks that follow, up to `end`.
#[inline(always)]
fn merge_runs<V: Vector>(blocks: &mut Blocks<'_, V>, start: usize, run: usize, end: usize) {
    for right in start + run..end {
        let (left, right) = blocks.pair(right ^ (2 * run - 1), right);
        for (left, right) in left.iter_mut().zip(right.iter_mut().rev()) {
            let (low, high) = V::load(left).ordered(V::load(right).reversed());
            (*left, *right) = (low.store(), high.reversed().store());
        }
    }
    let mut distance = run / 2;
    while distance > 0 {
        for right in (start..end).filter(|index| index & distance != 0) {
            let (left, right) = blocks.pair(right - distance, right);
            for (left, right) in left.iter_mut().zip(right) {
                let (low, high) = V::load(left).ordered(V::load(right));
                (*left, *right) = (low.store(), high.store());
            }
        }
        distance /= 2;
    }
    for index in start..end {
        merge_block::<V>(blocks.at(index));
    }
}

/// Steps of the network on eight vectors, written out so that they stay in registers.
macro_rules! step {
    ($v:ident, each $method:ident) => { step!(@each $v, $method, 0 1 2 3 4 5 6 7) };
    (@each $v:ident, $method:ident, $($at:literal)+) => { $($v[$at] = $v[$at].$method();)+ };
    ($v:ident, order $($left:literal $right:literal),+) => {
        $(($v[$left], $v[$right]) = $v[$left].ordered($v[$right]);)+
    };
    // The greater lanes stay reversed, which is harmless: each later step treats all lanes alike
    // until `merged`, which sorts a bitonic vector in either direction.
    ($v:ident, mirror $($left:literal $right:literal),+) => {
        $(($v[$left], $v[$right]) = $v[$left].ordered($v[$right].reversed());)+
    };
}

#[inline(always)]
fn in_registers<V: Vector>(block: &mut Block<V>, steps: impl FnOnce(&mut [V; 8])) {
    let mut vectors = [V::load(&block[0]); 8];
    for at in 1..8 {
        vectors[at] = V::load(&block[at]);
    }
    steps(&mut vectors);
    for at in 0..8 {
        block[at] = vectors[at].store();
    }
}

#[inline(always)]
fn sort_block<V: Vector>(block: &mut Block<V>) {
    in_registers::<V>(
        block,
        #[inline(always)]
        |v| {
            step!(v, each sorted);
            step!(v, mirror 0 1, 2 3, 4 5, 6 7);
            step!(v, each merged);
            step!(v, mirror 0 3, 1 2, 4 7, 5 6);
            step!(v, order 0 1, 2 3, 4 5, 6 7);
            step!(v, each merged);
            step!(v, mirror 0 7, 1 6, 2 5, 3 4);
            step!(v, order 0 2, 1 3, 4 6, 5 7, 0 1, 2 3, 4 5, 6 7);
            step!(v, each merged);
        },
    );
}

/// Sorts a block that is bitonic.
#[inline(always)]
fn merge_block<V: Vector>(block: &mut Block<V>) {
    in_registers::<V>(
        block,
        #[inline(always)]
        |v| {
            step!(v, order 0 4, 1 5, 2 6, 3 7, 0 2, 1 3, 4 6, 5 7, 0 1, 2 3, 4 5, 6 7);
            step!(v, each merged);
        },
    );
}

#[derive(Clone, Copy)]
struct Avx512(__m512d);

impl Avx512 {
    /// Compares each lane with the one whose index differs in the bits of `APART`.
    #[inline(always)]
    fn exchange<const APART: i64>(self) -> Self {
        let upper_lanes = [0b1010_1010, 0b1100_1100, 0b1111_0000][APART.ilog2() as usize];
        let (x, y) = (self.0, self.permuted(APART).0);
        // SAFETY: see `Vector`.
        Self(unsafe { _mm512_mask_max_pd(_mm512_min_pd(x, y), upper_lanes, x, y) })
    }

    #[inline(always)]
    fn permuted(self, apart: i64) -> Self {
        // SAFETY: see `Vector`.
        Self(unsafe {
            let lanes = _mm512_setr_epi64(0, 1, 2, 3, 4, 5, 6, 7);
            _mm512_permutexvar_pd(_mm512_xor_si512(lanes, _mm512_set1_epi64(apart)), self.0)
        })
    }
}

impl Vector for Avx512 {
    type Lanes = [f64; 8];

    #[inline(always)]
    fn load(lanes: &[f64; 8]) -> Self {
        // SAFETY: see `Vector`. The load needs no alignment.
        Self(unsafe { _mm512_loadu_pd(lanes.as_ptr()) })
    }

    #[inline(always)]
    fn store(self) -> [f64; 8] {
        // SAFETY: both types are eight f64.
        unsafe { std::mem::transmute(self.0) }
    }

    #[inline(always)]
    fn ordered(self, other: Self) -> (Self, Self) {
        // SAFETY: see `Vector`.
        unsafe { (Self(_mm512_min_pd(self.0, other.0)), Self(_mm512_max_pd(other.0, self.0))) }
    }

    #[inline(always)]
    fn reversed(self) -> Self {
        self.permuted(7)
    }

    #[inline(always)]
    fn sorted(self) -> Self {
        let fours = self.exchange::<1>().exchange::<3>().exchange::<1>();
        fours.exchange::<7>().exchange::<2>().exchange::<1>()
    }

    #[inline(always)]
    fn merged(self) -> Self {
        self.exchange::<4>().exchange::<2>().exchange::<1>()
    }
}

#[derive(Clone, Copy)]
struct Avx2(__m256d);

impl Avx2 {
    /// Compares each lane with the one that `PARTNERS` names. The `UPPER` lanes keep the greater.
    #[inline(always)]
    fn exchange<const PARTNERS: i32, const UPPER: i32>(self) -> Self {
        // SAFETY: see `Vector`.
        Self(unsafe {
            let (x, y) = (self.0, _mm256_permute4x64_pd::<PARTNERS>(self.0));
            _mm256_blend_pd::<UPPER>(_mm256_min_pd(x, y), _mm256_max_pd(x, y))
        })
    }

    #[inline(always)]
    fn exchange_neighbours(self) -> Self {
        self.exchange::<0b10_11_00_01, 0b1010>()
    }
}

impl Vector for Avx2 {
    type Lanes = [f64; 4];

    #[inline(always)]
    fn load(lanes: &[f64; 4]) -> Self {
        Self(bytemuck::cast(*lanes))
    }

    #[inline(always)]
    fn store(self) -> [f64; 4] {
        bytemuck::cast(self.0)
    }

    #[inline(always)]
    fn ordered(self, other: Self) -> (Self, Self) {
        // SAFETY: see `Vector`.
        unsafe { (Self(_mm256_min_pd(self.0, other.0)), Self(_mm256_max_pd(other.0, self.0))) }
    }

    #[inline(always)]
    fn reversed(self) -> Self {
        // SAFETY: see `Vector`.
        Self(unsafe { _mm256_permute4x64_pd::<0b00_01_10_11>(self.0) })
    }

    #[inline(always)]
    fn sorted(self) -> Self {
        self.exchange_neighbours().exchange::<0b00_01_10_11, 0b1100>().exchange_neighbours()
    }

    #[inline(always)]
    fn merged(self) -> Self {
        self.exchange::<0b01_00_11_10, 0b1100>().exchange_neighbours()
    }
}
