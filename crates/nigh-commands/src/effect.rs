//! What a write did to a sketch, without its items. `docs/formats.md` describes the bytes.
//!
//! ```text
//! action u8 | key length | key | payload length | payload
//! ```
//!
//! Lengths are LEB128. What the payload means depends on the sketch that the key holds.

use bytemuck::Pod;
use nigh::{Error, ErrorKind};
use smallvec::SmallVec;

/// The most that an effect takes for each word of its command, unless the command reserves more.
pub const BYTES_A_WORD: usize = 16;

/// No action is `*`, which begins a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// The payload is the hashes of the items that changed the sketch.
    Add = 1,
    /// The same, of those that were removed.
    Remove = 2,
    /// It is weights, each with the place of an item in a Count-Min sketch.
    Increment = 3,
    /// It is a sketch file, which becomes the key's value.
    Put = 4,
    /// It is a time (u64), and then another action and its payload, for a window's pane of that time.
    Timed = 5,
}

impl Action {
    pub(crate) fn tagged(tag: u8) -> Option<Self> {
        let actions = [Self::Add, Self::Remove, Self::Increment, Self::Put, Self::Timed];
        actions.into_iter().find(|action| *action as u8 == tag)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Effect<'a> {
    pub action: Action,
    pub key: &'a [u8],
    pub payload: &'a [u8],
}

impl<'a> Effect<'a> {
    /// Takes the effect at the start of `bytes`, if a whole one is there.
    pub fn take(bytes: &mut &'a [u8]) -> Option<Self> {
        let (&tag, mut rest) = bytes.split_first()?;
        let action = Action::tagged(tag)?;
        let mut counted = || {
            let len = take_number(&mut rest)?.try_into().ok()?;
            rest.split_off(..len)
        };
        let (key, payload) = (counted()?, counted()?);
        *bytes = rest;
        Some(Self { action, key, payload })
    }

    /// The payload, as the hashes of items.
    pub(crate) fn hashes<H: Pod>(self) -> nigh::Result<SmallVec<[H; 4]>> {
        if !self.payload.len().is_multiple_of(size_of::<H>()) {
            return Err(Error::new(ErrorKind::Corrupt, "it does not fit the key"));
        }
        Ok(self.payload.chunks(size_of::<H>()).map(bytemuck::pod_read_unaligned).collect())
    }

    #[inline]
    pub fn write(self, out: &mut Vec<u8>) {
        out.push(self.action as u8);
        for bytes in [self.key, self.payload] {
            write_number(out, bytes.len() as u64);
            out.extend_from_slice(bytes);
        }
    }
}

#[inline]
pub(crate) fn write_number(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

pub(crate) fn take_number(bytes: &mut &[u8]) -> Option<u64> {
    let len = 1 + bytes.iter().take(10).position(|byte| *byte < 0x80)?;
    let digits = bytes.split_off(..len)?.iter().rev();
    digits.fold(0u128, |number, byte| number << 7 | u128::from(byte & 0x7F)).try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_come_back_whole_or_not_at_all() {
        for number in (0..64).flat_map(|bits| [1 << bits, u64::MAX >> bits, 0]) {
            let mut bytes = Vec::new();
            write_number(&mut bytes, number);
            assert_eq!(take_number(&mut &bytes[..]), Some(number));
            assert_eq!(take_number(&mut &bytes[..bytes.len() - 1]), None);
        }
        let too_large = [[0xFF; 9].as_slice(), &[2]].concat();
        assert_eq!(take_number(&mut &too_large[..]), None);
    }
}
