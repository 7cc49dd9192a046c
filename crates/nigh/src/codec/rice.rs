//! Sparse bit arrays as Rice-coded run lengths.
//!
//! The gaps between randomly set bits are geometric, for which a Rice code comes within a few
//! percent of the entropy. A gap is its high part in unary, then its low `shift` bits.

use std::iter::Copied;
use std::slice;

use super::bits::{BitStream, BitWriter};
use crate::cells::Source;
use crate::error::require_valid;
use crate::{Result, vector};

const MAX_SHIFT: u8 = 32;
/// The bytes of an array that are packed before their codes are handed on.
const PACKED_AT_ONCE: usize = 32 << 10;
/// An index has an entry for each this many codes.
const INDEX_STRIDE: u64 = 512;

#[derive(Clone, Copy)]
pub(super) struct Coding {
    /// Whether the clear bits are the ones listed.
    pub(super) inverted: bool,
    pub(super) count: u64,
    pub(super) shift: u8,
}

impl Coding {
    pub(super) fn new(inverted: bool, count: u64, shift: u8) -> Result<Self> {
        require_valid(shift <= MAX_SHIFT, "a compressed array has a bad parameter")?;
        Ok(Self { inverted, count, shift })
    }

    /// `None` if the array is too near half full to gain anything.
    pub(super) fn for_array(bytes: &[u8]) -> Option<Self> {
        let total = bytes.len() as u64 * 8;
        let set = vector::vectorized(
            #[inline(always)]
            || words(bytes, 0).map(|word| u64::from(word.count_ones())).sum::<u64>(),
        );
        let count = set.min(total - set);
        // Above this density the best code saves under 5%, for much slower reading and writing.
        if count > total / 3 {
            return None;
        }
        // The low bits of a geometric gap average just under half of their range.
        let expected_bits = |shift: u8| count * u64::from(shift) + ((total - count) >> shift);
        let shift = (0..=MAX_SHIFT).min_by_key(|shift| expected_bits(*shift))?;
        Some(Self { inverted: set > total / 2, count, shift })
    }

    /// Visits the gaps before the listed bits of `bytes`. `gap` is what is carried between parts.
    #[inline(always)]
    fn for_each_gap(self, bytes: &[u8], gap: &mut u64, mut visit: impl FnMut(u64)) {
        let mut next = gap.wrapping_neg();
        for (index, mut word) in words(bytes, if self.inverted { 0xFF } else { 0 }).enumerate() {
            while word != 0 {
                let position = index as u64 * 64 + u64::from(word.trailing_zeros());
                visit(position.wrapping_sub(next));
                next = position + 1;
                word &= word - 1;
            }
        }
        *gap = (bytes.len() as u64 * 8).wrapping_sub(next);
    }

    /// The position of the first listed bit from `next` on.
    #[inline(always)]
    fn take_position(
        self,
        input: &mut BitStream<impl Iterator<Item = u8>>,
        next: u64,
    ) -> Result<u64> {
        let high = input.take_unary()?.saturating_mul(1 << self.shift);
        Ok(next.saturating_add(high | input.take(self.shift.into())?))
    }

    fn flip_if_inverted(self, bytes: &mut [u8]) {
        if self.inverted {
            bytes.iter_mut().for_each(|byte| *byte = !*byte);
        }
    }
}

/// The number of bytes that [`pack`] gives.
pub(super) fn packed_len(coding: Coding, bytes: &[u8]) -> u64 {
    let mut bits = coding.count * (u64::from(coding.shift) + 1);
    coding.for_each_gap(bytes, &mut 0, |gap| bits += gap >> coding.shift);
    bits.div_ceil(8)
}

/// Hands `sink` the stream, a part at a time.
pub(super) fn pack(coding: Coding, bytes: &[u8], mut sink: impl FnMut(&[u8])) {
    let (mut out, mut carried, shift) = (BitWriter::default(), 0, u32::from(coding.shift));
    for part in bytes.chunks(PACKED_AT_ONCE) {
        coding.for_each_gap(part, &mut carried, |gap| {
            let (high, low) = (gap >> shift, gap & ((1 << shift) - 1));
            if high + u64::from(shift) < 32 {
                out.put((low << 1 | 1) << high, high as u32 + 1 + shift);
            } else {
                out.put_unary(high);
                out.put(low, shift);
            }
        });
        out.drain(&mut sink);
    }
    sink(&out.finish());
}

fn require_within(position: u64, array_bytes: u64) -> Result<()> {
    require_valid(position / 8 < array_bytes, "a compressed array overruns its length")
}

/// Fills `bytes`, which must be zero.
pub(super) fn unpack(
    coding: Coding,
    stream: impl Iterator<Item = u8>,
    bytes: &mut [u8],
) -> Result<()> {
    let (mut input, mut next) = (BitStream::new(stream), 0);
    for _ in 0..coding.count {
        let position = coding.take_position(&mut input, next)?;
        require_within(position, bytes.len() as u64)?;
        bytes[(position / 8) as usize] |= 1 << (position % 8);
        next = position + 1;
    }
    coding.flip_if_inverted(bytes);
    Ok(())
}

/// A stream from which any part of the array can be had without the rest.
pub(super) struct Indexed {
    coding: Coding,
    /// Where every [`INDEX_STRIDE`]th gap starts: in the array, and in the stream.
    index: Vec<(u64, BitStream<Copied<slice::Iter<'static, u8>>>)>,
}

impl Indexed {
    /// Refuses what [`unpack`] would.
    pub(super) fn new(coding: Coding, stream: &'static [u8], array_bytes: u64) -> Result<Self> {
        let (mut input, mut next, mut index) =
            (BitStream::new(stream.iter().copied()), 0, Vec::new());
        for code in 0..coding.count {
            if code % INDEX_STRIDE == 0 {
                index.push((next, input.clone()));
            }
            let position = coding.take_position(&mut input, next)?;
            require_within(position, array_bytes)?;
            next = position.saturating_add(1);
        }
        Ok(Self { coding, index })
    }
}

impl Source for Indexed {
    fn fill(&self, offset: usize, out: &mut [u8]) {
        out.fill(0);
        let start = offset as u64 * 8;
        let entry = self.index.partition_point(|(next, _)| *next <= start).saturating_sub(1);
        if let Some((mut next, mut input)) = self.index.get(entry).cloned() {
            for _ in entry as u64 * INDEX_STRIDE..self.coding.count {
                let Ok(position) = self.coding.take_position(&mut input, next) else { break };
                if let Some(bit) = position.checked_sub(start) {
                    let Some(byte) = out.get_mut((bit / 8) as usize) else { break };
                    *byte |= 1 << (bit % 8);
                }
                next = position + 1;
            }
        }
        self.coding.flip_if_inverted(out);
    }
}

/// The bytes XOR `flip`, as little-endian words padded with zeros.
#[inline(always)]
fn words(bytes: &[u8], flip: u8) -> impl Iterator<Item = u64> {
    let (whole, rest) = bytes.as_chunks::<8>();
    let mut last = [flip; 8];
    last[..rest.len()].copy_from_slice(rest);
    let flip = u64::from_le_bytes([flip; 8]);
    whole.iter().copied().chain([last]).map(move |word| u64::from_le_bytes(word) ^ flip)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hash::mix;

    #[test]
    fn round_trips_near_the_entropy() {
        for density in [0.0, 0.0005, 0.01, 0.1, 0.3, 0.9, 0.999, 1.0] {
            let mut bytes = vec![0u8; 100_003];
            let total = bytes.len() * 8;
            for bit in
                (0..total).filter(|bit| (mix(*bit as u64 + 1) as f64) < density * u64::MAX as f64)
            {
                bytes[bit / 8] |= 1 << (bit % 8);
            }
            let (coding, mut stream) = (Coding::for_array(&bytes).unwrap(), Vec::new());
            pack(coding, &bytes, |part| stream.extend_from_slice(part));
            assert_eq!(stream.len() as u64, packed_len(coding, &bytes));
            let mut unpacked = vec![0; bytes.len()];
            unpack(coding, stream.iter().copied(), &mut unpacked).unwrap();
            assert!(unpacked == bytes, "{density}");

            let indexed = Indexed::new(coding, stream.clone().leak(), bytes.len() as u64).unwrap();
            for (start, part) in (0..).step_by(777).zip(unpacked.chunks_mut(777)) {
                part.fill(0x55);
                indexed.fill(start, part);
            }
            assert!(unpacked == bytes, "{density}");

            let p = coding.count as f64 / total as f64;
            let entropy = if p == 0.0 { 0.0 } else { -p * p.log2() - (1.0 - p) * (1.0 - p).log2() };
            assert!(stream.len() as f64 <= 1.05 * entropy * bytes.len() as f64, "{density}");
        }
    }
}
