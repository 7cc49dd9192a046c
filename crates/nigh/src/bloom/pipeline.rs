//! Batches on one slice of blocks. Hashing runs in the same loop as probing, so it is done while
//! the CPU waits for memory.
//!
//! Items move in steps of eight. A step is hashed by one turn, located in the next and fetched in
//! the third, so that no stage waits for a result of its own turn. It is visited when its blocks
//! have had time to come, and answered in the turn after.

#![allow(unsafe_code)]

use super::lanes::{Block, Lanes, STEP, locate, with_lanes};
use crate::batch::Source;
use crate::cpu;

/// The steps on their way. The oldest of them is being visited.
const DEPTH: usize = 8;
/// The steps that are hashed in one call, which spreads its cost.
const BURST: usize = 8;
/// How many items ahead their bytes are fetched, and twice that for the items themselves. The
/// CPU's own prefetcher falls behind while it waits for blocks.
const ITEMS_AHEAD: usize = 192;

/// A slice up to this size stays in the second-level cache, whose delay the CPU hides by itself.
const NEARBY_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Step {
    patterns: [u64; STEP],
    offsets: [usize; STEP],
}

/// Tests items, and tells `sink` which are present.
#[inline]
pub(super) fn test_slice<T>(
    slice: &[u8],
    items: &[T],
    source: impl Source<T>,
    sink: impl FnMut(&[bool]),
) {
    with_lanes!(|lanes| run::<false, _, _>(
        lanes,
        slice,
        items,
        source,
        #[inline(always)]
        move |slice, offset, pattern| {
            // SAFETY: `run` gives only the offsets of whole blocks.
            lanes.missing(unsafe { &*slice.as_ptr().add(offset).cast() }, pattern)
        },
        sink,
    ));
}

/// Sets items in order, and tells `sink` which were absent.
#[inline]
pub(super) fn set_slice<T>(
    slice: &mut [u8],
    items: &[T],
    source: impl Source<T>,
    sink: impl FnMut(&[bool]),
) {
    with_lanes!(|lanes| run::<true, _, _>(
        lanes,
        slice,
        items,
        source,
        #[inline(always)]
        move |slice, offset, pattern| {
            // SAFETY: `run` gives only the offsets of whole blocks.
            lanes.set(unsafe { &mut *slice.as_mut_ptr().add(offset).cast() }, pattern)
        },
        sink,
    ));
}

/// `visit` gets the offset of each item's block, which lies within `slice` since `locate` picks
/// from its whole blocks. An item's answer is `IF_MISSING` if its visit found bits missing.
#[inline(always)]
fn run<const IF_MISSING: bool, S: AsRef<[u8]>, T>(
    lanes: impl Lanes,
    mut slice: S,
    items: &[T],
    source: impl Source<T>,
    mut visit: impl FnMut(&mut S, usize, u64) -> u8,
    mut sink: impl FnMut(&[bool]),
) {
    let blocks = slice.as_ref().len() / size_of::<Block>();
    assert!(blocks > 0);
    let distant = slice.as_ref().len() > NEARBY_BYTES;
    let (steps, odd_items) = items.as_chunks::<STEP>();
    let mut odd = [(0, 0); STEP];
    for (slot, item) in odd.iter_mut().zip(odd_items) {
        let (block, pattern) = locate(source.one(item), blocks);
        *slot = (block * size_of::<Block>(), pattern);
        cpu::prefetch(slice.as_ref(), slot.0);
    }

    let (mut ring, mut missing) = ([Step::default(); DEPTH], [[0; STEP]; DEPTH]);
    let mut hashes = [[0; STEP]; 2 * BURST];
    // Keeps the ring in memory. Taking vectors apart in registers is slower.
    let ring = std::hint::black_box(&mut ring);
    for turn in 0..steps.len() + DEPTH {
        let aged = |age: usize| Some(turn.wrapping_sub(age)).filter(|step| *step < steps.len());
        if let Some(coming) = steps.get(turn + ITEMS_AHEAD / STEP)
            && distant
        {
            for lane in [0, STEP / 2] {
                cpu::prefetch(coming, ITEMS_AHEAD + lane);
                source.prefetch(&coming[lane]);
            }
        }
        if turn % BURST == 0 && turn < steps.len() {
            let burst = &steps[turn..steps.len().min(turn + BURST)];
            let hashes = &mut hashes[turn % (2 * BURST)..][..burst.len()];
            source.all(burst.as_flattened(), hashes.as_flattened_mut());
        }
        if let Some(step) = aged(1) {
            let Step { patterns, offsets } = &mut ring[step % DEPTH];
            (*offsets, *patterns) = lanes.locate(hashes[step % (2 * BURST)], blocks);
        }
        if let Some(step) = aged(2)
            && distant
        {
            for offset in &ring[step % DEPTH].offsets {
                cpu::prefetch(slice.as_ref(), *offset);
            }
        }
        if let Some(step) = aged(DEPTH - 1) {
            let Step { patterns, offsets } = &ring[step % DEPTH];
            for (lane, missing) in missing[step % DEPTH].iter_mut().enumerate() {
                *missing = visit(&mut slice, offsets[lane], patterns[lane]);
            }
        }
        if let Some(step) = aged(DEPTH) {
            sink(&answers(missing[step % DEPTH], IF_MISSING));
        }
    }

    for (offset, pattern) in &odd[..odd_items.len()] {
        sink(&[(visit(&mut slice, *offset, *pattern) != 0) == IF_MISSING]);
    }
}

/// `(byte != 0) == if_missing` for each byte, in one word. The compiler would take them one by one.
#[inline(always)]
fn answers(missing: [u8; STEP], if_missing: bool) -> [bool; STEP] {
    const ONES: u64 = u64::from_le_bytes([1; STEP]);
    const LOW_BITS: u64 = ONES * 0x7F;
    let word = u64::from_le_bytes(missing);
    let nonzero = (((word & LOW_BITS) + LOW_BITS) | word) >> 7;
    let flags = if if_missing { nonzero } else { !nonzero } & ONES;
    // SAFETY: each byte is 0 or 1.
    unsafe { std::mem::transmute::<u64, [bool; STEP]>(flags) }
}
