//! Makes a short item's key with one masked load.

#![allow(unsafe_code)]

use std::arch::x86_64::{_bzhi_u32, _mm_maskz_loadu_epi8};

use super::key::{Key, LONGEST_INLINE};
use crate::cpu::{self, Level};

/// Holding one proves that the CPU has AVX-512.
#[derive(Clone, Copy)]
pub(super) struct WideKeys(());

impl WideKeys {
    #[inline(always)]
    pub(super) fn detect() -> Option<Self> {
        (cpu::level() == Level::Avx512).then_some(Self(()))
    }

    /// As [`Key::inline`]. It is fast only inside [`cpu::vectorized`].
    #[inline(always)]
    pub(super) fn inline(self, item: &[u8]) -> Option<Key> {
        if item.len() > LONGEST_INLINE {
            return None;
        }
        // SAFETY: `self` proves the instructions, and the mask covers only the item's bytes.
        let padded = unsafe {
            _mm_maskz_loadu_epi8(_bzhi_u32(!0, item.len() as u32) as u16, item.as_ptr().cast())
        };
        Some(Key::padded(bytemuck::cast(padded), item.len()))
    }
}
