//! The geometry of a native filter, and the least one that meets an error.
//!
//! Both styles cut the array into equal slices and probe each slice once. Slices are independent,
//! so the rates below are exact even for tiny filters, where the textbook formula is optimistic.

use std::fmt;
use std::ops::Range;

use libm::{exp, expm1, log, log1p, log2, pow};

use super::bits::Estimator;
use super::blocked::Blocked;
use super::scatter::Scatter;
use crate::bisect::least_passing;
use crate::codec::{Reader, Writer};
use crate::error::{require_rate, require_same, require_valid};
use crate::hash::{GOLDEN, mix, mulhi};
use crate::{Error, Result};

const BLOCK_BITS: u64 = 512;
const BLOCK_HASHES: u32 = 8;
pub(super) const MAX_HASHES: u32 = 128;
const MAX_BITS: u64 = 1 << 56;
/// Filters aim this far under the error asked for, so that the luck of one large filter does not
/// take it over. It costs 0.06 bits an item.
const HEADROOM: f64 = 0.97;
/// 2^-76. Even 4,096 sub-filters at this rate err no more than 64-bit hashes collide.
const LEAST_ERROR: f64 = 1.0 / (1u128 << 76) as f64;
/// The blocked style is chosen if it takes at most this much of the classic style's memory.
const BLOCKED_ALLOWANCE: f64 = 1.1;

/// Where a [`Bloom`](crate::Bloom) filter puts an item's bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BloomStyle {
    /// Eight to a cache line: one line for errors down to 0.1%, and about one more for each
    /// further factor of 1,000. Below 3% it takes 5% to 10% more memory than the classic style.
    Blocked,
    /// Each bit anywhere. It takes the least memory, and a cache line for each bit.
    Classic,
}

impl BloomStyle {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Blocked => "blocked",
            Self::Classic => "classic",
        }
    }

    /// The bits in what a probe picks, and how many of them it sets.
    #[inline(always)]
    fn unit(self) -> (u64, u32) {
        match self {
            Self::Blocked => (BLOCK_BITS, BLOCK_HASHES),
            Self::Classic => (1, 1),
        }
    }
}

impl fmt::Display for BloomStyle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Shape {
    pub(super) style: BloomStyle,
    slices: u32,
    /// In blocks, or for the classic style in bits. The whole is within [`MAX_BITS`].
    slice_len: u64,
}

/// A shape, ready for probing.
#[derive(Clone, Copy)]
pub(super) enum Probing {
    Blocked(Blocked),
    Classic(Classic),
}

/// Each probe has a hash of its own. With `a + i * b`, a small filter has too few patterns to reach
/// a low error.
#[derive(Clone, Copy)]
pub(super) struct Classic {
    slices: usize,
    slice_len: u64,
}

impl Classic {
    /// The chance that a random item finds all of its positions taken, given how many of a range are.
    pub(super) fn present_rate(self, taken: impl Fn(Range<u64>) -> u64) -> f64 {
        let starts = (0..self.slices as u64).map(|slice| slice * self.slice_len);
        starts
            .map(|start| taken(start..start + self.slice_len) as f64 / self.slice_len as f64)
            .product()
    }
}

impl Scatter for Classic {
    type Key = u64;

    #[inline(always)]
    fn probes(self) -> usize {
        self.slices
    }

    #[inline(always)]
    fn position(self, hash: u64, probe: usize) -> u64 {
        let own = mix(hash.wrapping_add(GOLDEN.wrapping_mul(probe as u64 + 1)));
        probe as u64 * self.slice_len + mulhi(own, self.slice_len)
    }
}

/// The chance that an item has the very hash of one of `items` others, which no size can lower.
pub(super) fn collision_rate(items: u64) -> f64 {
    items as f64 / u64::MAX as f64
}

impl Shape {
    fn checked(style: BloomStyle, slices: u32, slice_len: u64) -> Result<Self> {
        let (unit_bits, unit_hashes) = style.unit();
        if !(1..=MAX_HASHES / unit_hashes).contains(&slices) {
            return Err(Error::invalid(format!("a filter takes 1 to {MAX_HASHES} hashes")));
        }
        match slice_len.saturating_mul(unit_bits) {
            ..2 => Err(Error::invalid("a filter needs at least two bits for each hash")),
            bits if bits > MAX_BITS / u64::from(slices) => {
                Err(Error::invalid("the filter would have more than 2^56 bits"))
            }
            _ => Ok(Self { style, slices, slice_len }),
        }
    }

    /// Rounds `bits` up to whole slices.
    pub(super) fn with_bits(bits: u64, hashes: u32, style: BloomStyle) -> Result<Self> {
        let (unit_bits, unit_hashes) = style.unit();
        if !hashes.is_multiple_of(unit_hashes) {
            let message = format!("a blocked filter takes a multiple of 8 hashes, not {hashes}");
            return Err(Error::invalid(message));
        }
        let slices = hashes / unit_hashes;
        Self::checked(style, slices, bits.div_ceil(unit_bits * u64::from(slices.max(1))))
    }

    /// Without a `style`, blocked if that costs little memory.
    pub(super) fn for_error(capacity: u64, error: f64, style: Option<BloomStyle>) -> Result<Self> {
        require_rate("error rate", error)?;
        if capacity == 0 {
            return Err(Error::invalid("the capacity must be at least 1"));
        }
        let (items, target) = (capacity as f64, (error * HEADROOM).max(LEAST_ERROR));
        let classic = Self::least_classic(items, target)?;
        // The fewer the slices, the faster.
        let blocked_within = |bits: f64| {
            (1..=MAX_HASHES / BLOCK_HASHES)
                .find_map(|slices| Self::least_blocked(items, target, slices, bits))
        };
        let allowed = classic.bits() as f64 * BLOCKED_ALLOWANCE;
        match style {
            Some(BloomStyle::Classic) => Ok(classic),
            None => Ok(blocked_within(allowed).unwrap_or(classic)),
            Some(BloomStyle::Blocked) => {
                std::iter::successors(Some(allowed), |bits| Some(bits * BLOCKED_ALLOWANCE))
                    .take_while(|bits| *bits <= MAX_BITS as f64)
                    .find_map(blocked_within)
                    .ok_or_else(|| Error::invalid("the filter would have more than 2^56 bits"))
            }
        }
    }

    /// Solves (1 - (1 - 1/s)^n)^k = target for s, at the two whole k beside the best one.
    fn least_classic(items: f64, target: f64) -> Result<Self> {
        let slice_len = |slices: u32| {
            let fill = pow(target, 1.0 / f64::from(slices));
            (-1.0 / expm1(log1p(-fill) / items)).ceil() as u64
        };
        let fewer = (-log2(target) as u32).max(1);
        let [fewer, more] = [fewer, fewer + 1].map(|slices| (slices, slice_len(slices)));
        let bits = |(slices, len): (u32, u64)| len.saturating_mul(slices.into());
        let (slices, slice_len) = if bits(fewer) <= bits(more) { fewer } else { more };
        Self::checked(BloomStyle::Classic, slices, slice_len)
    }

    fn least_blocked(items: f64, target: f64, slices: u32, most_bits: f64) -> Option<Self> {
        let most = most_bits as u64 / (BLOCK_BITS * u64::from(slices));
        let meets =
            |blocks| blocked_slice_rate(items, blocks) <= exp(log(target) / f64::from(slices));
        if most == 0 || !meets(most) {
            return None;
        }
        Self::checked(BloomStyle::Blocked, slices, least_passing(0, most, meets)).ok()
    }

    pub(super) fn bits(self) -> u64 {
        self.style.unit().0 * self.slice_len * u64::from(self.slices)
    }

    pub(super) fn bytes(self) -> u64 {
        self.bits().div_ceil(8)
    }

    pub(super) fn hashes(self) -> u32 {
        self.style.unit().1 * self.slices
    }

    /// The slices, whatever their unit.
    #[inline(always)]
    pub(super) fn classic(self) -> Classic {
        Classic { slices: self.slices as usize, slice_len: self.slice_len }
    }

    #[inline(always)]
    pub(super) fn probing(self) -> Probing {
        let (slices, slice_blocks) = (self.slices as usize, self.slice_len as usize);
        match self.style {
            BloomStyle::Blocked => Probing::Blocked(Blocked { slices, slice_blocks }),
            BloomStyle::Classic => Probing::Classic(self.classic()),
        }
    }

    pub(super) fn estimator(self) -> Estimator {
        let bits = self.bits();
        Estimator { bits, ln_miss: log1p(-f64::from(self.hashes()) / bits as f64) }
    }

    pub(super) fn require_same(self, other: Self) -> Result<()> {
        require_same("bits", self.bits(), other.bits())?;
        require_same("hashes", self.hashes(), other.hashes())?;
        require_same("style", self.style, other.style)
    }

    pub(super) fn write(self, out: &mut Writer<'_>) {
        out.u8(u8::from(self.style == BloomStyle::Blocked));
        out.u32(self.slices);
        out.u64(self.slice_len);
    }

    pub(super) fn read(input: &mut Reader<'_>) -> Result<Self> {
        let blocked = input.u8()?;
        require_valid(blocked <= 1, "a Bloom filter has an unknown style")?;
        let style = if blocked == 1 { BloomStyle::Blocked } else { BloomStyle::Classic };
        Self::checked(style, input.u32()?, input.u64()?)
            .map_err(|error| Error::corrupt(error.to_string()))
    }
}

/// The rate of one slice of `blocks` blocks, by inclusion-exclusion over a query's eight bits. One
/// item misses `i` given bits of a block with chance 1 - (1 - (63/64)^i) / blocks.
fn blocked_slice_rate(items: f64, blocks: u64) -> f64 {
    const SIGNED_BINOMIALS: [f64; 9] = [1.0, -8.0, 28.0, -56.0, 70.0, -56.0, 28.0, -8.0, 1.0];
    /// More than the cancellation in the sum can lose.
    const ROUNDING: f64 = 1e-13;
    let (mut rate, mut missed) = (ROUNDING, 1.0);
    for coefficient in SIGNED_BINOMIALS {
        rate += coefficient * exp(items * log1p((missed - 1.0) / blocks as f64));
        missed *= 63.0 / 64.0;
    }
    rate
}
