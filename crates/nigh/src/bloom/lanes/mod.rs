//! The steps of blocked probing, with each set of instructions.
//!
//! The low six bits of byte `i` of a pattern pick the bit in the block's 64-bit word `i`.

#[cfg(target_arch = "x86_64")]
mod x86;

#[cfg(target_arch = "x86_64")]
pub(super) use self::x86::{Avx2, Avx512};
use crate::hash::{GOLDEN, mulhi};

/// One cache line.
pub(super) type Block = [u8; 64];

/// The items that are hashed together: the words of the widest vector.
pub(super) const STEP: usize = 8;

/// Holding one proves that the CPU has its instructions.
pub(super) trait Lanes: Copy {
    /// Runs `work` compiled for these instructions, as far as it is inlined.
    fn enable<T>(self, work: impl FnOnce() -> T) -> T;

    /// 0 if all of the pattern's bits are set.
    fn missing(self, block: &Block, pattern: u64) -> u8;

    fn fill(self, block: &mut Block, pattern: u64);

    /// Sets the pattern's bits, and gives what [`missing`](Self::missing) gave before.
    #[inline(always)]
    fn set(self, block: &mut Block, pattern: u64) -> u8 {
        let missing = self.missing(block, pattern);
        self.fill(block, pattern);
        missing
    }

    /// [`locate`] of each hash: the blocks' offsets in bytes, then the patterns.
    #[inline(always)]
    fn locate(self, hashes: [u64; STEP], blocks: usize) -> ([usize; STEP], [u64; STEP]) {
        locate_in_turn(hashes, blocks)
    }
}

/// The block, and the pattern in it. The block fixes the hash's high bits, and the product fills
/// them from the low ones again.
#[inline(always)]
pub(super) fn locate(hash: u64, blocks: usize) -> (usize, u64) {
    (mulhi(hash, blocks as u64) as usize, hash.wrapping_mul(GOLDEN))
}

#[inline(always)]
fn locate_in_turn(hashes: [u64; STEP], blocks: usize) -> ([usize; STEP], [u64; STEP]) {
    let mut located = ([0; STEP], [0; STEP]);
    for (lane, hash) in hashes.into_iter().enumerate() {
        let (block, pattern) = locate(hash, blocks);
        (located.0[lane], located.1[lane]) = (block * size_of::<Block>(), pattern);
    }
    located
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
    fn missing(self, block: &Block, pattern: u64) -> u8 {
        let words = block.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
        u8::from(words.zip(masks(pattern)).fold(0, |clear, (word, mask)| clear | !word & mask) != 0)
    }

    #[inline(always)]
    fn fill(self, block: &mut Block, pattern: u64) {
        for (word, mask) in block.as_chunks_mut().0.iter_mut().zip(masks(pattern)) {
            *word = (u64::from_le_bytes(*word) | mask).to_le_bytes();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hash::mix;
    use crate::host::{supported_levels, with_level};

    /// The pipeline reads at these offsets unchecked.
    #[test]
    fn every_level_locates_within_the_slice() {
        for round in 0..4000 {
            let mut hashes = std::array::from_fn(|lane| mix(round << 8 | lane as u64));
            hashes[round as usize % STEP] = u64::MAX;
            let blocks = (mix(round) as usize >> (6 + round as u32 % (usize::BITS - 6))).max(1);
            let expected = locate_in_turn(hashes, blocks);
            assert!(expected.0.iter().all(|offset| offset / size_of::<Block>() < blocks));
            for level in supported_levels() {
                let located =
                    with_level(level, || with_lanes!(|lanes| lanes.locate(hashes, blocks)));
                assert_eq!(located, expected);
            }
        }
    }
}
