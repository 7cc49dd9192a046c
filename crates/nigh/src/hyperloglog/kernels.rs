//! The loops that read every register, for each level of instructions.

#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
use crate::cpu::{Level, level};

/// How many registers hold each rank.
pub(super) type Histogram = [u32; 64];

/// Raises each of `ranks`, a multiple of 64, to its six-bit register in `packed`.
pub(super) fn max_unpacked(packed: &[u8], ranks: &mut [u8]) {
    debug_assert!(ranks.len().is_multiple_of(64) && packed.len() * 4 == ranks.len() * 3);
    #[cfg(target_arch = "x86_64")]
    match level() {
        // SAFETY: `level` gives only what the CPU supports.
        Level::Avx512 => return unsafe { x86::max_unpacked_avx512(packed, ranks) },
        // SAFETY: as above.
        Level::Avx2 => return unsafe { x86::max_unpacked_avx2(packed, ranks) },
        Level::Portable => {}
    }
    for (&[a, b, c], ranks) in packed.as_chunks().0.iter().zip(ranks.as_chunks_mut::<4>().0) {
        for (rank, bits) in ranks.iter_mut().zip([a, a >> 6 | b << 2, b >> 4 | c << 4, c >> 2]) {
            *rank = (*rank).max(bits & 63);
        }
    }
}

/// Writes `ranks`, a multiple of 64 that are each below 64, as six-bit registers.
pub(super) fn pack(ranks: &[u8], packed: &mut [u8]) {
    #[cfg(target_arch = "x86_64")]
    if level() >= Level::Avx2 {
        // SAFETY: `level` gives only what the CPU supports.
        return unsafe { x86::pack_avx2(ranks, packed) };
    }
    for (&[a, b, c, d], packed) in ranks.as_chunks().0.iter().zip(packed.as_chunks_mut().0) {
        *packed = [a | b << 6, b >> 2 | c << 4, c >> 4 | d << 2];
    }
}

/// A bit for each hash, set if it may raise a register. Only the low 32 bits of a hash are read, so
/// that more fit a vector, and about one in 2^(32 - precision) is marked needlessly.
///
/// The first and last loops become vector code inside [`vectorized`](crate::cpu::vectorized).
#[inline(always)]
pub(super) fn may_raise(packed: &[u8], precision: u8, hashes: &[u64; 64]) -> u64 {
    let last_word = packed.len().checked_sub(4).expect("there are registers") as u32;
    let (mut lows, mut words, mut shifts) = ([0; 64], [0; 64], [0; 64]);
    for i in 0..64 {
        lows[i] = hashes[i] as u32;
        let bit = (lows[i] & ((1 << precision) - 1)) * 6;
        words[i] = (bit / 8).min(last_word);
        shifts[i] = bit - words[i] * 8;
    }
    // Hiding the offsets keeps the compiler from using gathers, which are often slower than this.
    for word in std::hint::black_box(&mut words) {
        assert!(*word <= last_word);
        // SAFETY: the offset is not past that of the last four bytes.
        *word = unsafe { packed.as_ptr().add(*word as usize).cast::<u32>().read_unaligned() };
    }
    let mut marks = [0u8; 64];
    for i in 0..64 {
        // The rank is above `old` if at least that many of the low bits are zero.
        let old = words[i].wrapping_shr(shifts[i]) & 63;
        marks[i] = u8::from(lows[i] >> precision & !u32::MAX.unbounded_shl(old) == 0);
    }
    let as_bits =
        |marks: &[u8; 8]| u64::from_le_bytes(*marks).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    marks.as_chunks().0.iter().rfold(0, |bits, marks| bits << 8 | as_bits(marks))
}

/// Counts `ranks`, a multiple of 64 that are each below 64, into `histogram`.
pub(super) fn tally(ranks: &[u8], histogram: &mut Histogram) {
    debug_assert!(ranks.len().is_multiple_of(64));
    #[cfg(target_arch = "x86_64")]
    match level() {
        // SAFETY: `level` gives only what the CPU supports.
        Level::Avx512 => return unsafe { x86::tally_avx512(ranks, histogram) },
        // SAFETY: as above.
        Level::Avx2 => return unsafe { x86::tally_avx2(ranks, histogram) },
        Level::Portable => {}
    }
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

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::Histogram;

    #[target_feature(enable = "avx512f,avx512bw,avx512vbmi")]
    pub(super) fn max_unpacked_avx512(packed: &[u8], ranks: &mut [u8]) {
        // Each 64-bit lane takes its six bytes, and then the eight fields at every sixth bit.
        let from = |lane: i64| 0x0504_0302_0100 + lane * 0x0606_0606_0606;
        let spread = _mm512_setr_epi64(
            from(0),
            from(1),
            from(2),
            from(3),
            from(4),
            from(5),
            from(6),
            from(7),
        );
        let offsets = _mm512_set1_epi64(i64::from_le_bytes([0, 6, 12, 18, 24, 30, 36, 42]));
        for (packed, ranks) in packed.as_chunks::<48>().0.iter().zip(ranks.as_chunks_mut::<64>().0)
        {
            // SAFETY: the mask reads the 48 bytes of `packed`, and `ranks` has 64.
            unsafe {
                let bytes = _mm512_maskz_loadu_epi8((1 << 48) - 1, packed.as_ptr().cast());
                let fields =
                    _mm512_multishift_epi64_epi8(offsets, _mm512_permutexvar_epi8(spread, bytes));
                let new = _mm512_and_si512(fields, _mm512_set1_epi8(63));
                let old = _mm512_loadu_si512(ranks.as_ptr().cast());
                _mm512_storeu_si512(ranks.as_mut_ptr().cast(), _mm512_max_epu8(old, new));
            }
        }
    }

    #[target_feature(enable = "avx2")]
    pub(super) fn max_unpacked_avx2(packed: &[u8], ranks: &mut [u8]) {
        // Three bytes a, b, c become the 16-bit words ab and bc, which hold two registers each.
        let from = |first: i32| 0x0201_0100 + first * 0x0101_0101;
        let spread = _mm256_setr_epi32(
            from(0),
            from(3),
            from(6),
            from(9),
            from(4),
            from(7),
            from(10),
            from(13),
        );
        for (packed, ranks) in packed.as_chunks::<24>().0.iter().zip(ranks.as_chunks_mut::<32>().0)
        {
            // SAFETY: the halves are bytes 0 to 15 and 8 to 23 of `packed`, and `ranks` has 32.
            unsafe {
                let bytes =
                    _mm256_loadu2_m128i(packed[8..].as_ptr().cast(), packed.as_ptr().cast());
                let words = _mm256_shuffle_epi8(bytes, spread);
                let pairs = _mm256_blend_epi16::<0xAA>(words, _mm256_srli_epi16::<4>(words));
                let low = _mm256_and_si256(pairs, _mm256_set1_epi16(0x003F));
                let high =
                    _mm256_and_si256(_mm256_slli_epi16::<2>(pairs), _mm256_set1_epi16(0x3F00));
                let old = _mm256_loadu_si256(ranks.as_ptr().cast());
                let new = _mm256_max_epu8(old, _mm256_or_si256(low, high));
                _mm256_storeu_si256(ranks.as_mut_ptr().cast(), new);
            }
        }
    }

    #[target_feature(enable = "avx2")]
    pub(super) fn pack_avx2(ranks: &[u8], packed: &mut [u8]) {
        let three_of_four = _mm_setr_epi8(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, 0, 0, 0, 0);
        for (ranks, packed) in ranks.as_chunks::<32>().0.iter().zip(packed.as_chunks_mut::<24>().0)
        {
            // SAFETY: `ranks` has 32 bytes.
            let ranks = unsafe { _mm256_loadu_si256(ranks.as_ptr().cast()) };
            let pairs = _mm256_maddubs_epi16(ranks, _mm256_set1_epi16(64 << 8 | 1));
            let fours = _mm256_madd_epi16(pairs, _mm256_set1_epi32(4096 << 16 | 1));
            let halves = _mm256_shuffle_epi8(fours, _mm256_broadcastsi128_si256(three_of_four));
            let joined =
                _mm256_permutevar8x32_epi32(halves, _mm256_setr_epi32(0, 1, 2, 4, 5, 6, 0, 0));
            packed.copy_from_slice(&bytemuck::bytes_of(&joined)[..24]);
        }
    }

    #[target_feature(enable = "avx512f,avx512bw,popcnt")]
    pub(super) fn tally_avx512(ranks: &[u8], histogram: &mut Histogram) {
        tally_by_rank(ranks, histogram, |ranks: &[u8; 64], rank| {
            // SAFETY: `ranks` has 64 bytes.
            let ranks = unsafe { _mm512_loadu_si512(ranks.as_ptr().cast()) };
            _mm512_cmpeq_epi8_mask(ranks, _mm512_set1_epi8(rank as i8)).count_ones()
        });
    }

    #[target_feature(enable = "avx2,popcnt")]
    pub(super) fn tally_avx2(ranks: &[u8], histogram: &mut Histogram) {
        tally_by_rank(ranks, histogram, |ranks: &[u8; 32], rank| {
            // SAFETY: `ranks` has 32 bytes.
            let ranks = unsafe { _mm256_loadu_si256(ranks.as_ptr().cast()) };
            _mm256_movemask_epi8(_mm256_cmpeq_epi8(ranks, _mm256_set1_epi8(rank as i8)))
                .count_ones()
        });
    }

    /// Ranks span only about 15 values, so a vector pass for each beats a store for each register.
    #[inline(always)]
    fn tally_by_rank<const N: usize>(
        ranks: &[u8],
        histogram: &mut Histogram,
        count_equal: impl Fn(&[u8; N], u8) -> u32,
    ) {
        for block in ranks.chunks(super::super::packed::BLOCK) {
            let (mut lowest, mut highest) = (63, 0);
            for &rank in block {
                (lowest, highest) = (rank.min(lowest), rank.max(highest));
            }
            for rank in lowest..highest + 1 {
                let mut count = 0;
                for vector in block.as_chunks().0 {
                    count += count_equal(vector, rank);
                }
                histogram[usize::from(rank)] += count;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::packed::{byte_len, place};
    use super::*;
    use crate::cpu::{supported_levels, vectorized, with_level};
    use crate::hash::mix;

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
                let marks = with_level(level, || vectorized(|| may_raise(&packed, 8, hashes)));
                assert_eq!(marks, expected, "{level:?}");
            }
        }
    }
}
