//! Remainders by a fixed divisor, without a division per item.

use crate::hash::mulhi;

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
