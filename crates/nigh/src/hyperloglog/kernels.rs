//! The loops that read every register, or many hashes.

use crate::vector::{self, Level, Simd, Vector, with_simd};

/// How many registers are unpacked at a time, to a byte each.
pub(super) const BLOCK: usize = 2048;

/// How many registers hold each rank.
pub(super) type Histogram = [u32; 64];

/// Raises each of `ranks`, a multiple of 64, to its six-bit register in `packed`.
pub(super) fn max_unpacked(packed: &[u8], ranks: &mut [u8]) {
    debug_assert!(ranks.len().is_multiple_of(64) && packed.len() * 4 == ranks.len() * 3);
    with_simd!(|simd| {
        for (packed, ranks) in packed.as_chunks().0.iter().zip(ranks.as_chunks_mut::<64>().0) {
            *ranks = simd.load_six_bits(packed).max8(simd.load(ranks)).store();
        }
    });
}

/// Writes `ranks`, a multiple of 64 that are each below 64, as six-bit registers.
pub(super) fn pack(ranks: &[u8], packed: &mut [u8]) {
    with_simd!(|simd| {
        for (ranks, packed) in ranks.as_chunks::<64>().0.iter().zip(packed.as_chunks_mut().0) {
            *packed = simd.load(ranks).store_six_bits();
        }
    });
}

/// A bit for each hash, set if it may raise a register. Only the low 32 bits of a hash are read, so
/// that more fit a vector, and about one in 2^(32 - precision) is marked needlessly.
#[inline(always)]
pub(super) fn may_raise(simd: impl Simd, packed: &[u8], precision: u8, hashes: &[u64; 64]) -> u64 {
    let last_word = packed.len().checked_sub(4).expect("there are registers") as u32;
    let (mut lows, mut words, mut shifts) = ([0; 64], [0; 64], [0; 64]);
    for i in 0..64 {
        lows[i] = hashes[i] as u32;
        let bit = (lows[i] & ((1 << precision) - 1)) * 6;
        words[i] = (bit / 8).min(last_word);
        shifts[i] = bit - words[i] * 8;
    }
    vector::gather(packed, &mut words);
    let mut marks = [0i8; 64];
    for i in 0..64 {
        // The rank is above `old` if at least that many of the low bits are zero.
        let old = words[i].wrapping_shr(shifts[i]) & 63;
        marks[i] = -i8::from(lows[i] >> precision & !u32::MAX.unbounded_shl(old) == 0);
    }
    simd.load(&marks).top_bits8()
}

/// Counts `ranks`, a multiple of 64 that are each below 64, into `histogram`.
pub(super) fn tally(ranks: &[u8], histogram: &mut Histogram) {
    debug_assert!(ranks.len().is_multiple_of(64));
    match vector::reaches(Level::Avx2) {
        false => tally_by_register(ranks, histogram),
        true => with_simd!(|simd| tally_by_rank(simd, ranks, histogram)),
    }
}

fn tally_by_register(ranks: &[u8], histogram: &mut Histogram) {
    // Neighbours are often equal, and would wait for each other in a single table.
    let mut tables = [[0; 4]; 64];
    for ranks in ranks.as_chunks::<4>().0 {
        for (table, rank) in ranks.iter().enumerate() {
            tables[usize::from(rank & 63)][table] += 1;
        }
    }
    for (count, parts) in histogram.iter_mut().zip(tables) {
        *count += parts.iter().sum::<u32>();
    }
}

/// Ranks span only about 15 values, so a wide pass for each beats a store for each register.
#[inline(always)]
fn tally_by_rank(simd: impl Simd, ranks: &[u8], histogram: &mut Histogram) {
    for block in ranks.chunks(BLOCK) {
        let (mut lowest, mut highest) = (63, 0);
        for &rank in block {
            (lowest, highest) = (rank.min(lowest), rank.max(highest));
        }
        for rank in lowest..highest + 1 {
            let mut count = 0;
            for ranks in block.as_chunks::<64>().0 {
                count += simd.load(ranks).equal_bits8(simd.splat8(rank)).count_ones();
            }
            histogram[usize::from(rank)] += count;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::packed::{byte_len, place};
    use super::*;
    use crate::hash::mix;
    use crate::vector::{supported_levels, with_level};

    #[test]
    fn every_level_follows_the_definition() {
        for len in [64, 256, 4096 + 64] {
            let random = |salt| (0..len).map(move |i| mix(salt + i as u64) as u8 % 64);
            let (ours, theirs): (Vec<u8>, Vec<u8>) =
                (random(1).collect(), random(1 << 32).collect());
            let mut packed = vec![0; byte_len(len)];
            for bit in 0..len * 6 {
                packed[bit / 8] |= (theirs[bit / 6] >> (bit % 6) & 1) << (bit % 8);
            }
            let highest: Vec<u8> = ours.iter().zip(&theirs).map(|(a, b)| *a.max(b)).collect();
            let mut counts = [0; 64];
            theirs.iter().for_each(|rank| counts[usize::from(*rank)] += 1);

            for level in supported_levels() {
                let (mut merged, mut histogram) = (ours.clone(), [0; 64]);
                with_level(level, || max_unpacked(&packed, &mut merged));
                with_level(level, || tally(&theirs, &mut histogram));
                assert_eq!((&merged, histogram), (&highest, counts), "{level:?}");
                let mut repacked = vec![0; packed.len()];
                with_level(level, || pack(&theirs, &mut repacked));
                assert_eq!(repacked, packed, "{level:?}");
            }
        }
    }

    #[test]
    fn every_level_marks_the_rising_hashes() {
        let ranks: Vec<u8> = (0..256).map(|i| mix(i + 1) as u8 % 64).collect();
        let mut packed = vec![0; byte_len(256)];
        pack(&ranks, &mut packed);
        // Every rank, with the highest twice, for every register.
        let hash = |i: u64| (i % 256) | 256u64.unbounded_shl(i as u32 / 256);
        let hashes: Vec<u64> = (0..256 * 58).map(hash).collect();
        for hashes in hashes.as_chunks().0 {
            let rises = |hash: u64| place(hash, 8).1 > ranks[hash as usize % 256];
            let marked = |hash: u64| u64::from(rises(hash) || (hash as u32) < 256);
            let expected: u64 = hashes.iter().zip(0..).map(|(hash, i)| marked(*hash) << i).sum();
            for level in supported_levels() {
                let packed = &packed;
                let marks =
                    with_level(level, || with_simd!(|simd| may_raise(simd, packed, 8, hashes)));
                assert_eq!(marks, expected, "{level:?}");
            }
        }
    }
}
