//! Redis's sparse form: runs that cover the registers in order.
//!
//! ```text
//! 00nnnnnn            n + 1 empty registers
//! 01nnnnnn nnnnnnnn   n + 1 empty registers, high bits first
//! 1rrrrrnn            n + 1 registers of rank r + 1
//! ```
//!
//! Raising a register is a local edit, so the bytes depend on the order of the updates. They are
//! Redis's to the bit, since their length decides when a value turns dense.

use super::{HEADER_LEN, REGISTERS};
use crate::error::require_sound;
use crate::{Error, Result, budget};

const MAX_RANK: u8 = 32;
const MAX_SHORT_EMPTY: usize = 64;
const MAX_RANKED: usize = 4;
/// How far Redis looks for runs to join after an edit.
const JOIN_MOVES: usize = 5;
/// The most that one edit adds: a long run becomes two, with a register between them.
pub(super) const MAX_GROWTH: usize = 3;
/// Allocators round to at least this, so the spare room is free.
const ALLOCATION_STEP: usize = 16;

const CORRUPT: &str = "the runs of a HyperLogLog do not cover its registers";

#[derive(Clone, Copy)]
struct Run {
    rank: u8,
    len: usize,
    /// Its size in the string.
    bytes: usize,
}

impl Run {
    #[inline(always)]
    fn at(string: &[u8], offset: usize) -> Option<Self> {
        let first = *string.get(offset)?;
        let low = usize::from(first & 63);
        Some(match first >> 6 {
            0 => Self { rank: 0, len: low + 1, bytes: 1 },
            1 => Self {
                rank: 0,
                len: (low << 8 | usize::from(*string.get(offset + 1)?)) + 1,
                bytes: 2,
            },
            _ => Self { rank: (first >> 2 & 31) + 1, len: low % 4 + 1, bytes: 1 },
        })
    }
}

/// The few runs that replace one.
#[derive(Default)]
struct Replacement {
    bytes: [u8; 5],
    len: usize,
}

impl Replacement {
    fn push(&mut self, rank: u8, len: usize) {
        let Some(n) = len.checked_sub(1) else { return };
        let run: &[u8] = match rank {
            0 if len <= MAX_SHORT_EMPTY => &[n as u8],
            0 => &[0x40 | (n >> 8) as u8, n as u8],
            _ => &[ranked(rank, len)],
        };
        self.bytes[self.len..][..run.len()].copy_from_slice(run);
        self.len += run.len();
    }
}

fn ranked(rank: u8, len: usize) -> u8 {
    0x80 | (rank - 1) << 2 | (len - 1) as u8
}

/// Visits each register that is not empty, in order, and refuses runs that cover too few or too many.
#[inline(always)]
pub(super) fn for_each_ranked(string: &[u8], mut visit: impl FnMut(usize, u8)) -> Result<()> {
    let mut at = Cursor::START;
    while let Some(run) =
        Run::at(string, at.offset).filter(|run| at.register + run.len <= REGISTERS)
    {
        if run.rank > 0 {
            (at.register..at.register + run.len).for_each(|register| visit(register, run.rank));
        }
        at = at.after(run);
    }
    require_sound(at == Cursor { offset: string.len(), register: REGISTERS }, CORRUPT)
}

/// The start of a run.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Cursor {
    offset: usize,
    register: usize,
}

impl Cursor {
    pub(super) const START: Self = Self { offset: HEADER_LEN, register: 0 };

    fn after(self, run: Run) -> Self {
        Self { offset: self.offset + run.bytes, register: self.register + run.len }
    }

    /// Moves to a run shortly before that of `register`, eight bytes at a time and without a branch
    /// on the kind of run, which cannot be predicted.
    fn approach(self, string: &[u8], register: usize) -> Self {
        const ONES: u64 = 0x0101_0101_0101_0101;
        const EVEN: u64 = 0x00FF_00FF_00FF_00FF;
        let sum = |x: u64| ((x & EVEN) + (x >> 8 & EVEN)).wrapping_mul(ONES & EVEN) >> 48;

        // `cut` marks a word that begins with the second byte of a long run.
        let (mut next, mut cut) = (self, 0);
        let mut last_passed = (next, cut);
        for word in string[self.offset..].as_chunks().0.iter().map(|word| u64::from_le_bytes(*word))
        {
            // A second byte may look like a first. In a stretch of such bytes the true firsts
            // alternate, and a carry through the stretch finds those that begin at an even byte.
            let alike = ((word >> 6 & !(word >> 7) & ONES) * 0xFF) & !cut;
            let from_even = alike & !alike.wrapping_add(alike & !(alike << 8) & EVEN & ONES);
            let firsts = alike & (from_even ^ !EVEN);
            let rank_bits = ((word >> 7 & ONES) * 0xFC) & !(firsts << 8 | cut);
            let covered = (sum(word & firsts & (ONES * 63)) << 8)
                + sum(word & !firsts & !rank_bits)
                + ((!firsts & ONES).wrapping_mul(ONES) >> 56);
            if next.register + covered as usize > register {
                break;
            }
            last_passed = (next, cut);
            next = Self { offset: next.offset + 8, register: next.register + covered as usize };
            cut = firsts >> 56;
        }
        match last_passed {
            (at, 0) => at,
            (Self { offset, register }, _) => {
                let counted = usize::from(string[offset - 1] & 63) << 8;
                Self { offset: offset - 1, register: register - counted }
            }
        }
    }

    /// The run before that of `register` (or the first run), and the run itself with its start.
    fn find(self, string: &[u8], register: usize) -> Option<(Self, Self, Run)> {
        let mut at = self.approach(string, register);
        let mut before = at;
        loop {
            let run = Run::at(string, at.offset)?;
            if register >= at.register + run.len {
                (before, at) = (at, at.after(run));
            } else if at == before && at != Self::START {
                return Self::START.find(string, register);
            } else {
                return Some((before, at, run));
            }
        }
    }
}

pub(super) enum Raised {
    No,
    Yes,
    /// Nothing has changed: the string must first turn dense.
    NeedsDense,
}

/// Raises a register, looking for it from `cursor`, which must not be past it. The cursor is left
/// where it serves any higher register.
pub(super) fn raise(
    string: &mut Vec<u8>,
    cursor: &mut Cursor,
    (register, rank): (usize, u8),
    max_bytes: usize,
) -> Result<Raised> {
    if rank > MAX_RANK {
        return Ok(Raised::NeedsDense);
    }
    let (before, at, run) = cursor.find(string, register).ok_or_else(|| Error::corrupt(CORRUPT))?;
    *cursor = before;
    if run.rank >= rank {
        return Ok(Raised::No);
    }

    let mut runs = Replacement::default();
    runs.push(run.rank, register - at.register);
    runs.push(rank, 1);
    runs.push(run.rank, at.register + run.len - register - 1);
    let new_len = string.len() + runs.len - run.bytes;
    if new_len > string.len().max(max_bytes) {
        return Ok(Raised::NeedsDense);
    }
    if new_len > string.capacity() {
        budget::reserve(string, new_len.next_multiple_of(ALLOCATION_STEP) - string.len())?;
    }
    string.splice(at.offset..at.offset + run.bytes, runs.bytes[..runs.len].iter().copied());
    join(string, before.offset);
    Ok(Raised::Yes)
}

fn join(string: &mut Vec<u8>, mut offset: usize) {
    for _ in 0..JOIN_MOVES {
        let Some(run) = Run::at(string, offset) else { return };
        match Run::at(string, offset + run.bytes) {
            Some(next)
                if run.rank > 0 && next.rank == run.rank && run.len + next.len <= MAX_RANKED =>
            {
                string[offset] = ranked(run.rank, run.len + next.len);
                string.remove(offset + 1);
            }
            _ => offset += run.bytes,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hash::mix;

    #[test]
    fn skipping_by_words_finds_what_walking_finds() {
        for seed in 0..300 {
            let random = |i: u64| mix(seed << 32 | i) as u8;
            // Half of the strings are mostly bytes that look like the start of a long run.
            let byte =
                |i| if seed % 2 == 0 && random(!0 >> 40 ^ i) < 180 { 0x40 } else { random(i) };
            let string: Vec<u8> = (0..120).map(byte).collect();
            let (mut before, mut at) = (Cursor::START, Cursor::START);
            while let Some(run) = Run::at(&string, at.offset) {
                for register in [at.register, at.register + run.len - 1] {
                    for from in [Cursor::START, before, at] {
                        let found = from.find(&string, register).unwrap();
                        assert!((found.0, found.1) == (before, at), "{seed} {register}");
                    }
                }
                (before, at) = (at, at.after(run));
            }
            assert!(Cursor::START.find(&string, at.register).is_none());
        }
    }
}
