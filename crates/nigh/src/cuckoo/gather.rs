//! Loads many packed fields at once.

#![allow(unsafe_code)]

use super::packed::Window;

pub(crate) const LANES: usize = 8;

/// Sets each of `windows` to [`Window::load`] at the matching bit offset.
#[inline(always)]
pub(crate) fn gather(bytes: &[u8], offsets: &[[u64; LANES]], windows: &mut [[u64; LANES]]) {
    #[cfg(target_arch = "x86_64")]
    if crate::cpu::level() == crate::cpu::Level::Avx512 {
        // SAFETY: `level` gives only what the CPU supports.
        return unsafe { gather_avx512(bytes, offsets, windows) };
    }
    for (window, offset) in windows.as_flattened_mut().iter_mut().zip(offsets.as_flattened()) {
        *window = u64::load(bytes, *offset);
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f")]
#[inline]
fn gather_avx512(bytes: &[u8], offsets: &[[u64; LANES]], windows: &mut [[u64; LANES]]) {
    use std::arch::x86_64::*;
    use std::mem::transmute;

    let last = bytes.len().checked_sub(size_of::<u64>()).expect("a packed array is padded");
    let (last, seven) = (_mm512_set1_epi64(last as i64), _mm512_set1_epi64(7));
    for (windows, offsets) in windows.iter_mut().zip(offsets) {
        // SAFETY: any 64 bytes are both a vector and eight integers, and no load starts after
        // `last`, so each lies within `bytes`.
        unsafe {
            let bits = transmute::<[u64; LANES], __m512i>(*offsets);
            let starts = _mm512_min_epu64(_mm512_srli_epi64::<3>(bits), last);
            let words = _mm512_i64gather_epi64::<1>(starts, bytes.as_ptr().cast());
            let fields = _mm512_srlv_epi64(words, _mm512_and_si512(bits, seven));
            *windows = transmute::<__m512i, [u64; LANES]>(fields);
        }
    }
}
