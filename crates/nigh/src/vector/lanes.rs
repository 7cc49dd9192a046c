//! The arithmetic that a vector shares with a plain `u64`, so that one function serves a run of
//! hashes and a single one.

use std::ops::{BitAnd, BitOr, BitXor};

/// One or more 64-bit lanes. Arithmetic wraps.
pub(crate) trait Lanes64:
    Copy + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self>
{
    /// As many lanes, each holding `value`.
    fn splat(self, value: u64) -> Self;
    fn add64(self, other: Self) -> Self;
    fn mul64(self, other: Self) -> Self;
    /// The whole product of the lanes' low halves.
    fn mul_low_halves64(self, other: Self) -> Self;
    fn shl64(self, bits: u32) -> Self;
    fn shr64(self, bits: u32) -> Self;

    /// `self ^ self >> bits`.
    #[inline(always)]
    fn xor_shifted64(self, bits: u32) -> Self {
        self ^ self.shr64(bits)
    }

    /// The high half of the 128-bit product, which maps a uniform hash onto `0..range`.
    #[inline(always)]
    fn scale64(self, range: u32) -> Self {
        let range = self.splat(range.into());
        let carry = self.mul_low_halves64(range).shr64(32);
        self.shr64(32).mul_low_halves64(range).add64(carry).shr64(32)
    }
}

impl Lanes64 for u64 {
    #[inline(always)]
    fn splat(self, value: u64) -> Self {
        value
    }

    #[inline(always)]
    fn add64(self, other: Self) -> Self {
        self.wrapping_add(other)
    }

    #[inline(always)]
    fn mul64(self, other: Self) -> Self {
        self.wrapping_mul(other)
    }

    #[inline(always)]
    fn mul_low_halves64(self, other: Self) -> Self {
        u64::from(self as u32) * u64::from(other as u32)
    }

    #[inline(always)]
    fn shl64(self, bits: u32) -> Self {
        self << bits
    }

    #[inline(always)]
    fn shr64(self, bits: u32) -> Self {
        self >> bits
    }

    #[inline(always)]
    fn scale64(self, range: u32) -> Self {
        mulhi(self, range.into())
    }
}

/// The high half of the product, which maps a uniform `hash` onto `0..range`.
#[inline(always)]
pub(crate) fn mulhi(hash: u64, range: u64) -> u64 {
    ((u128::from(hash) * u128::from(range)) >> 64) as u64
}

/// The two halves of the 128-bit product, XORed.
#[inline(always)]
pub(crate) fn folded_product(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    product as u64 ^ (product >> 64) as u64
}
