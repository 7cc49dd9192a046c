//! Whole bit arrays: their unions and intersections, and the item counts that they suggest.

use std::ops::Range;

use crate::cells::Cells;
use crate::vector;

/// The bits set in either of two arrays of one length.
fn ones_in_either(ours: &[u8], theirs: &[u8]) -> u64 {
    vector::vectorized(
        #[inline(always)]
        || {
            let ((our_words, our_rest), (their_words, their_rest)) =
                (ours.as_chunks(), theirs.as_chunks());
            let mut ones = 0;
            for (a, b) in our_words.iter().zip(their_words) {
                ones += u64::from((u64::from_le_bytes(*a) | u64::from_le_bytes(*b)).count_ones());
            }
            for (a, b) in our_rest.iter().zip(their_rest) {
                ones += u64::from((a | b).count_ones());
            }
            ones
        },
    )
}

/// The bits set in a range that is not empty.
pub(super) fn ones_within(bytes: &Cells<u8>, range: Range<u64>) -> u64 {
    let (start, end) = ((range.start / 8) as usize, range.end.div_ceil(8) as usize);
    let byte = |at: usize| bytes.scan(at..at + 1, |part| part[0]);
    let before = byte(start) & !(0xFF << (range.start % 8));
    let after = byte(end - 1) & !(0xFF >> (range.end.wrapping_neg() % 8));
    let ones = bytes.scan(start..end, |part| ones_in_either(part, part));
    ones - u64::from(before.count_ones() + after.count_ones())
}

pub(super) fn is_clear(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| *byte == 0)
}

/// Replaces each of our bytes by `operation` of it and theirs.
pub(super) fn combine(ours: &mut Cells<u8>, theirs: &[u8], operation: impl Fn(u8, u8) -> u8) {
    for (our, their) in ours.edit().all().iter_mut().zip(theirs) {
        *our = operation(*our, *their);
    }
}

/// Counts items by how many bits are still clear (Swamidass and Baldi, 2007).
#[derive(Clone, Copy)]
pub(super) struct Estimator {
    pub(super) bits: u64,
    /// The logarithm of the chance that one item leaves a given bit clear.
    pub(super) ln_miss: f64,
}

impl Estimator {
    fn union(self, ours: &[u8], theirs: &[u8]) -> f64 {
        self.of_ones(ones_in_either(ours, theirs))
    }

    fn of_ones(self, ones: u64) -> f64 {
        // A full array suggests no finite count, so take it as half a bit short of full.
        let ones = (ones as f64).min(self.bits as f64 - 0.5);
        libm::log1p(-ones / self.bits as f64) / self.ln_miss
    }

    pub(super) fn items(self, bytes: &Cells<u8>) -> u64 {
        self.of_ones(ones_within(bytes, 0..8 * bytes.len() as u64)).round() as u64
    }

    /// |A| + |B| - |A or B|. The bits of `A and B` would overstate it, since different items on
    /// the two sides set some of the same bits.
    pub(super) fn shared_items(self, ours: &[u8], theirs: &[u8]) -> u64 {
        let both = self.union(ours, ours) + self.union(theirs, theirs);
        (both - self.union(ours, theirs)).round() as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_any_range_of_bits() {
        let bytes: Vec<u8> = (1..=20).map(|index| crate::hash::mix(index) as u8).collect();
        let bytes = Cells::from_slice(&bytes).unwrap();
        for start in 0..160 {
            for end in start + 1..=160 {
                let set = (start..end).filter(|bit| bytes[*bit as usize / 8] >> (bit % 8) & 1 == 1);
                assert_eq!(ones_within(&bytes, start..end), set.count() as u64);
            }
        }
    }
}
