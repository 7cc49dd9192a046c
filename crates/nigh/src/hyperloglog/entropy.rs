//! Registers at their entropy, about 2.83 bits each when full, by range asymmetric numeral systems
//! (Jarek Duda, arXiv:1311.2540).
//!
//! The model is the histogram itself. It sums to a power of two, so it needs no scaling.

use std::array;

use super::kernels::{self, Histogram};
use super::packed::{self, BLOCK, Registers};
use crate::codec::bits::{BitReader, BitWriter};
use crate::error::require_valid;
use crate::{Error, Result};

/// The coder's state stays at or above this, and moves 32 bits at a time.
const FLOOR: u64 = 1 << 32;

/// Where each rank's share of the range begins.
fn starts(histogram: &Histogram) -> [u64; 64] {
    let mut sum = 0;
    histogram.map(|count| {
        sum += u64::from(count);
        sum - u64::from(count)
    })
}

/// `None` unless the code is shorter than the registers.
pub(super) fn encode(registers: Registers<'_>) -> Option<Vec<u8>> {
    let precision = registers.len().ilog2();
    let histogram = registers.histogram();
    let starts = starts(&histogram);

    // The decoder undoes these steps, so they run from the last register to the first.
    let (mut state, mut words) = (FLOOR, Vec::new());
    let ranks = &mut [0; BLOCK][..registers.len().min(BLOCK)];
    for start in (0..registers.len()).step_by(BLOCK).rev() {
        ranks.fill(0);
        registers.max_into(start, ranks);
        for rank in ranks.iter().rev().map(|rank| usize::from(*rank)) {
            let count = u64::from(histogram[rank]);
            if state >> (64 - precision) >= count {
                words.push(state as u32);
                state >>= 32;
            }
            state = ((state / count) << precision) + state % count + starts[rank];
        }
    }
    words.extend([state as u32, (state >> 32) as u32]);

    let mut out = BitWriter::default();
    let mut next = 0;
    for (rank, count) in (0..).zip(histogram).filter(|(_, count)| *count > 0) {
        out.put_unary(rank - next);
        out.put(u64::from(count - 1), precision);
        next = rank + 1;
    }
    words.iter().rev().for_each(|word| out.put(u64::from(*word), 32));
    Some(out.finish()).filter(|code| code.len() + size_of::<u64>() < registers.0.len())
}

pub(super) fn decode(code: &[u8], packed: &mut [u8]) -> Result<()> {
    let len = Registers(packed).len();
    let precision = len.ilog2();
    let mut input = BitReader::new(code);

    let mut histogram = [0; 64];
    let (mut next, mut total) = (0, 0);
    while total < len {
        let rank = next + input.take_unary()?.min(64) as usize;
        let count = histogram.get_mut(rank).ok_or_else(|| Error::corrupt("a rank is too high"))?;
        *count = input.take(precision)? as u32 + 1;
        (next, total) = (rank + 1, total + *count as usize);
    }
    require_valid(total == len, "the counts of the ranks do not add up")?;
    let starts = starts(&histogram);

    // The rank of the first slot in each 256th of the range, which is nearly always that of the rest.
    let shift = precision.saturating_sub(8);
    let firsts: [u8; 256] =
        array::from_fn(|part| starts.partition_point(|it| *it <= (part as u64) << shift) as u8 - 1);

    let mut state = input.take(32)? << 32 | input.take(32)?;
    let ranks = &mut [0; BLOCK][..len.min(BLOCK)];
    for packed in packed.chunks_mut(packed::byte_len(BLOCK)) {
        for rank in &mut *ranks {
            let slot = state & (len as u64 - 1);
            let mut found = usize::from(firsts[(slot >> shift) as usize]);
            while slot >= starts[found] + u64::from(histogram[found]) {
                found += 1;
            }
            *rank = found as u8;
            state = u64::from(histogram[found]) * (state >> precision) + (slot - starts[found]);
            if state < FLOOR {
                state = state << 32 | input.take(32)?;
            }
        }
        kernels::pack(ranks, packed);
    }
    require_valid(state == FLOOR, "the coded registers are damaged")
}
