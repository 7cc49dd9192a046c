//! Remainders by a fixed divisor, without a division per item.

use crate::hash::mulhi;
use crate::vector::{Lanes64, Simd, Vector};

/// Barrett reduction: with r = floor((2^64 - 1) / d), the quotient estimate mulhi(x, r) is at most
/// one too low, so one conditional subtraction gives the exact remainder of any 64-bit x.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Divisor {
    value: u64,
    reciprocal: u64,
}

impl Divisor {
    /// `value` must be from 1 to 2^63.
    pub(crate) fn new(value: u64) -> Self {
        debug_assert!((1..=1 << 63).contains(&value));
        Self { value, reciprocal: u64::MAX / value }
    }

    #[inline(always)]
    pub(crate) fn get(self) -> u64 {
        self.value
    }

    #[inline(always)]
    pub(crate) fn remainder(self, x: u64) -> u64 {
        let rough = x - mulhi(x, self.reciprocal) * self.value;
        rough.min(rough.wrapping_sub(self.value))
    }
}

/// A [`Divisor`] for 32-bit numbers, which vectors can use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Divisor32 {
    /// 0 for one so large that every number is its own remainder.
    value: u32,
    reciprocal: u32,
}

impl Divisor32 {
    #[inline]
    pub(crate) fn new(value: u64) -> Self {
        let value = value.try_into().unwrap_or(0);
        Self { value, reciprocal: u32::MAX.checked_div(value).unwrap_or(0) }
    }

    #[inline(always)]
    pub(crate) fn remainder(self, x: u32) -> u32 {
        let quotient = ((u64::from(x) * u64::from(self.reciprocal)) >> 32) as u32;
        let rough = x - quotient * self.value;
        rough.min(rough.wrapping_sub(self.value))
    }

    #[inline(always)]
    pub(crate) fn remainders(self, simd: impl Simd, numbers: &[u32; 16]) -> [u32; 16] {
        let (x, value) = (simd.load(numbers), simd.splat32(self.value));
        let reciprocal = simd.splat32(self.reciprocal);
        let even = x.mul_low_halves64(reciprocal).shr64(32);
        let odd = x.shr64(32).mul_low_halves64(reciprocal) & simd.splat64(u64::MAX << 32);
        let rough = x.sub32((even | odd).mul32(value));
        rough.min32(rough.sub32(value)).store()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hash::mix;

    #[test]
    fn matches_division() {
        let varied = |i: u64| (mix(i) >> (1 + i % 63)).max(1);
        for divisor in (1..300).chain((0..64).map(|shift| 1 << shift)).chain((0..2000).map(varied))
        {
            let last_multiple = u64::MAX / divisor * divisor;
            let edges = [0, divisor - 1, divisor, last_multiple - 1, last_multiple, u64::MAX];
            for x in edges.into_iter().chain((0..200).map(mix)) {
                assert_eq!(Divisor::new(divisor).remainder(x), x % divisor, "{x} % {divisor}");
            }
        }
    }
}
