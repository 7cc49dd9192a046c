//! Probing one slice of blocks, for one hash and for a run.
//!
//! Byte `i` of a pattern picks the bit in the block's 64-bit word `i`.

use crate::hash::{GOLDEN, RUN, mulhi};
use crate::vector::{self, LANES, Lanes64, Simd, Vector, with_simd};

/// One cache line.
pub(super) type Block = [u8; 64];

/// How many hashes ahead a block is fetched.
const AHEAD: usize = 32;

/// The block, and the pattern in it. The block fixes the hash's high bits, and the product fills
/// them from the low ones again.
#[inline(always)]
pub(super) fn locate(hash: u64, blocks: usize) -> (usize, u64) {
    (mulhi(hash, blocks as u64) as usize, pattern_of(hash))
}

#[inline(always)]
fn pattern_of<L: Lanes64>(hash: L) -> L {
    hash.mul64(hash.splat(GOLDEN)) & hash.splat(u64::from_le_bytes([63; LANES]))
}

/// The pattern's bit in each word.
#[inline(always)]
pub(super) fn bits<S: Simd>(simd: S, pattern: u64) -> S::Vector {
    simd.splat64(1).shl_each64(simd.widen(pattern))
}

#[inline(always)]
pub(super) fn holds(simd: impl Simd, block: &Block, pattern: u64) -> bool {
    bits(simd, pattern).and_not(simd.load(block)).is_zero()
}

/// Whether any of the bits was clear.
#[inline(always)]
pub(super) fn set(simd: impl Simd, block: &mut Block, pattern: u64) -> bool {
    let (bits, before) = (bits(simd, pattern), simd.load(block));
    *block = (before | bits).store();
    !bits.and_not(before).is_zero()
}

/// Writes whether each hash is present.
pub(super) fn test_run(blocks: &[Block], hashes: &[u64], found: &mut [bool]) {
    with_simd!(|simd| visit(
        simd,
        blocks,
        hashes,
        found,
        #[inline(always)]
        |blocks, block, pattern, found| *found = holds(simd, &blocks[block], pattern),
    ));
}

/// Sets the hashes in order, and raises the flag of each that was absent.
pub(super) fn set_run(blocks: &mut [Block], hashes: &[u64], added: &mut [bool]) {
    with_simd!(|simd| visit(
        simd,
        blocks,
        hashes,
        added,
        #[inline(always)]
        |blocks, block, pattern, added| *added |= set(simd, &mut blocks[block], pattern),
    ));
}

/// [`set_run`] without the tests.
pub(super) fn fill_run(blocks: &mut [Block], hashes: &[u64]) {
    with_simd!(|simd| visit(
        simd,
        blocks,
        hashes,
        &mut [(); RUN],
        #[inline(always)]
        |blocks, block, pattern, ()| _ = set(simd, &mut blocks[block], pattern),
    ));
}

/// Hands `work` the block, pattern and answer of each hash in turn.
#[inline(always)]
fn visit<B: AsRef<[Block]>, A>(
    simd: impl Simd,
    mut blocks: B,
    hashes: &[u64],
    answers: &mut [A],
    mut work: impl FnMut(&mut B, usize, u64, &mut A),
) {
    let (len, count) = (hashes.len().min(answers.len()).min(RUN), blocks.as_ref().len());
    let (mut places, mut patterns) = ([0; RUN + AHEAD], [0; RUN]);
    let mut located = 0;
    if let Ok(count) = u32::try_from(count) {
        let groups = places.as_chunks_mut().0.iter_mut().zip(patterns.as_chunks_mut().0);
        for ((places, patterns), hashes) in groups.zip(hashes[..len].as_chunks::<LANES>().0) {
            let hashes = simd.load(hashes);
            *places = hashes.scale64(count).store::<[u64; LANES]>();
            *patterns = pattern_of(hashes).store::<[u64; LANES]>();
            located += LANES;
        }
    }
    for index in located..len {
        let (place, pattern) = locate(hashes[index], count);
        (places[index], patterns[index]) = (place as u64, pattern);
    }
    let fetch = |blocks: &B, place: u64| vector::prefetch(blocks.as_ref(), place as usize);
    places[..AHEAD.min(len)].iter().for_each(|place| fetch(&blocks, *place));
    let turns = places.iter().zip(&places[AHEAD..]).zip(&patterns).zip(&mut answers[..len]);
    for (((place, later), pattern), answer) in turns {
        fetch(&blocks, *later);
        work(&mut blocks, *place as usize, *pattern, answer);
    }
}
