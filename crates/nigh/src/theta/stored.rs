//! The sketch as a sketch file: its hashes in order, as Rice-coded gaps.

use super::sizing::sizes;
use super::{EVERYTHING, Theta, capacity};
use crate::Parameter::{Integer, Real, Word};
use crate::codec::bits::{BitReader, BitWriter};
use crate::codec::{Body, Reader, Writer};
use crate::error::require_valid;
use crate::state::State;
use crate::{ItemRule, Result, budget};

/// The low bits of a gap, which are stored as they are: in two parts, as a stream takes 32 at once.
fn low_bits(threshold: u64, count: usize) -> [u32; 2] {
    let bits = (threshold / (count as u64 + 1)).max(1).ilog2();
    [bits.min(32), bits.saturating_sub(32)]
}

impl Body for Theta {
    fn write_body(&self, out: &mut Writer<'_>) {
        out.u32(self.entries);
        out.u64(self.threshold);
        out.u32(self.sample.len() as u32);
        let [first, second] = low_bits(self.threshold, self.sample.len());
        let (mut stream, mut previous) = (BitWriter::default(), 0);
        for hash in self.sample.sorted() {
            let gap = hash - std::mem::replace(&mut previous, hash) - 1;
            stream.put_unary(gap >> (first + second));
            stream.put(gap & ((1 << first) - 1), first);
            stream.put(gap >> first & ((1 << second) - 1), second);
        }
        out.bytes(&stream.finish());
    }

    fn read_body(input: &mut Reader<'_>) -> Result<Self> {
        let (entries, threshold, count) = (input.u32()?, input.u64()?, input.u32()? as usize);
        let stream = input.bytes()?;
        let is_possible = sizes().any(|size| size == entries)
            && (1..=EVERYTHING).contains(&threshold)
            && count <= capacity(entries).min(8 * stream.len());
        require_valid(is_possible, "a Theta sketch has an impossible size")?;
        let [first, second] = low_bits(threshold, count);
        let (mut stream, mut hashes, mut hash) =
            (BitReader::new(&stream), budget::vec_with_capacity(count)?, 0u128);
        for _ in 0..count {
            let high = u128::from(stream.take_unary()?) << (first + second);
            hash += high + u128::from(stream.take(first)? | stream.take(second)? << first) + 1;
            require_valid(
                hash < threshold.into(),
                "a Theta sketch has a hash above its threshold",
            )?;
            hashes.push(hash as u64);
        }
        let mut sketch = Self::blank(entries);
        sketch.replace(threshold, &hashes).map(|()| sketch)
    }

    fn is_extended(&self) -> bool {
        self.rule != ItemRule::Text
    }

    fn write_extension(&self, out: &mut Writer<'_>) {
        out.u8(self.rule.code());
    }

    fn read_extension(&mut self, input: &mut Reader<'_>) -> Result<()> {
        self.rule = ItemRule::of_code(input.u8()?)?;
        require_valid(self.is_extended(), "a Theta sketch of text has no further fields")
    }

    fn heap_bytes(&self) -> usize {
        self.sample.heap_bytes()
    }

    fn state(&self) -> State {
        let retained = self.retained();
        State {
            items: Some(self.estimate()),
            fill: None,
            error: Some(((1.0 - self.theta()) / retained.max(1) as f64).sqrt()),
            parameters: vec![
                ("entries", Integer(self.entries.into())),
                ("retained", Integer(retained as u64)),
                ("theta", Real(self.theta())),
                ("item-rule", Word(self.rule.name())),
            ],
        }
    }
}
