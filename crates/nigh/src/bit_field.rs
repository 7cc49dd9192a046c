//! Fields of any width, packed least significant bit first, and reached by one unaligned load.

use std::ops::{BitAnd, BitOr, BitXor, Not, Shl, Shr};

use crate::cells::Edit;

/// The length of an array of `bits` bits, with the zero bytes that let any [`BitField`] be loaded at
/// its last field.
pub(crate) fn padded_bytes(bits: u64) -> u64 {
    bits.div_ceil(8) + size_of::<u128>() as u64
}

/// An integer that holds a field and the up to seven bits before it in its first byte.
pub(crate) trait BitField:
    Copy
    + Ord
    + From<u64>
    + Not<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
{
    const ZERO: Self;

    /// The field that starts at `bit`, below whatever follows it.
    fn load(bytes: &[u8], bit: u64) -> Self;
    /// XORs `self` into the field that starts at `bit`.
    fn toggle(self, bytes: &mut Edit<'_, u8>, bit: u64);
    /// The low `len` bits set, from 1 to all of them.
    fn ones(len: u32) -> Self;
    fn low_u64(self) -> u64;
    fn wrapping_sub(self, other: Self) -> Self;
    fn wrapping_mul(self, other: Self) -> Self;
}

macro_rules! bit_fields {
    ($($type:ty),+) => {$(
        impl BitField for $type {
            const ZERO: Self = 0;

            #[inline(always)]
            fn load(bytes: &[u8], bit: u64) -> Self {
                let start = (bit / 8) as usize;
                bytemuck::pod_read_unaligned::<Self>(&bytes[start..start + size_of::<Self>()])
                    >> (bit % 8)
            }

            #[inline(always)]
            fn toggle(self, bytes: &mut Edit<'_, u8>, bit: u64) {
                let start = (bit / 8) as usize;
                let window = bytes.range(start..start + size_of::<Self>());
                let toggled = bytemuck::pod_read_unaligned::<Self>(window) ^ (self << (bit % 8));
                window.copy_from_slice(&toggled.to_le_bytes());
            }

            #[inline(always)]
            fn ones(len: u32) -> Self {
                Self::MAX >> (Self::BITS - len)
            }

            #[inline(always)]
            fn low_u64(self) -> u64 {
                self as u64
            }

            #[inline(always)]
            fn wrapping_sub(self, other: Self) -> Self {
                <$type>::wrapping_sub(self, other)
            }

            #[inline(always)]
            fn wrapping_mul(self, other: Self) -> Self {
                <$type>::wrapping_mul(self, other)
            }
        }
    )+};
}

bit_fields!(u64, u128);
