//! Sparse bit arrays as Rice-coded run lengths.
//!
//! The gaps between randomly set bits are geometric, for which a Rice code comes within a few
//! percent of the entropy. A gap is its high part in unary, then its low `shift` bits.

use super::bits::{BitReader, BitWriter};
use crate::error::require_sound;
use crate::{Result, vector};

pub(super) const MAX_SHIFT: u8 = 32;

pub(super) struct Packed {
    /// Whether the clear bits are the ones listed.
    pub(super) inverted: bool,
    pub(super) count: u64,
    pub(super) shift: u8,
    pub(super) stream: Vec<u8>,
}

/// `None` if the array is too near half full to gain anything.
pub(super) fn pack(bytes: &[u8]) -> Option<Packed> {
    let total = bytes.len() as u64 * 8;
    let set = vector::vectorized(
        #[inline(always)]
        || words(bytes, 0).map(|word| u64::from(word.count_ones())).sum::<u64>(),
    );
    let inverted = set > total / 2;
    let count = set.min(total - set);
    // Above this density the best code saves under 5%, for much slower reading and writing.
    if count > total / 3 {
        return None;
    }
    // The low bits of a geometric gap average just under half of their range.
    let expected_bits = |shift: u8| count * u64::from(shift) + ((total - count) >> shift);
    let shift = (0..=MAX_SHIFT).min_by_key(|shift| expected_bits(*shift))?;

    let mut out = BitWriter::default();
    let mut next = 0;
    for (index, mut word) in words(bytes, if inverted { 0xFF } else { 0 }).enumerate() {
        while word != 0 {
            let position = index as u64 * 64 + u64::from(word.trailing_zeros());
            let gap = position - next;
            out.put_unary(gap >> shift);
            out.put(gap & ((1 << shift) - 1), shift.into());
            next = position + 1;
            word &= word - 1;
        }
    }
    Some(Packed { inverted, count, shift, stream: out.finish() })
}

/// Fills `bytes`, which must be zero.
pub(super) fn unpack(packed: &Packed, bytes: &mut [u8]) -> Result<()> {
    require_sound(packed.shift <= MAX_SHIFT, "a compressed array has a bad parameter")?;
    let mut input = BitReader::new(&packed.stream);
    let mut next = 0u64;
    for _ in 0..packed.count {
        let high = input.take_unary()?.saturating_mul(1 << packed.shift);
        let position = next.saturating_add(high | input.take(packed.shift.into())?);
        require_sound(position / 8 < bytes.len() as u64, "a compressed array overruns its length")?;
        bytes[(position / 8) as usize] |= 1 << (position % 8);
        next = position + 1;
    }
    if packed.inverted {
        bytes.iter_mut().for_each(|byte| *byte = !*byte);
    }
    Ok(())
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
            let packed = pack(&bytes).unwrap();
            let mut unpacked = vec![0; bytes.len()];
            unpack(&packed, &mut unpacked).unwrap();
            assert!(unpacked == bytes, "{density}");

            let p = packed.count as f64 / total as f64;
            let entropy = if p == 0.0 { 0.0 } else { -p * p.log2() - (1.0 - p) * (1.0 - p).log2() };
            assert!(packed.stream.len() as f64 <= 1.05 * entropy * bytes.len() as f64, "{density}");
        }
    }
}
