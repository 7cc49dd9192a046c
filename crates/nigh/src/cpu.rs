//! Chooses vector instructions at run time, so that one binary suits any CPU.

#![allow(unsafe_code)]

use std::cell::Cell;

/// A set of instructions. Every level must give the same bytes and answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// Whatever the compilation target promises.
    Portable,
    /// AVX2, BMI1, BMI2, LZCNT and POPCNT.
    Avx2,
    /// Those, and AVX-512 F, BW, CD, DQ, VL, IFMA, VBMI, VBMI2 and VPOPCNTDQ: Ice Lake, Zen 4
    /// and later. Earlier AVX-512 processors slow their clock for it.
    Avx512,
}

thread_local! {
    static LEVEL: Cell<Option<Level>> = const { Cell::new(None) };
}

/// The level to use on this thread. It is never above what the CPU supports.
#[inline]
pub(crate) fn level() -> Level {
    LEVEL.get().unwrap_or_else(|| {
        let best = detect();
        LEVEL.set(Some(best));
        best
    })
}

#[cold]
fn detect() -> Level {
    #[cfg(target_arch = "x86_64")]
    {
        macro_rules! has {
            ($($feature:tt)+) => { $(is_x86_feature_detected!($feature))&&+ };
        }
        if has!("avx2" "bmi1" "bmi2" "lzcnt" "popcnt") {
            let wide = has!("avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl" "avx512ifma")
                && has!("avx512vbmi" "avx512vbmi2" "avx512vpopcntdq");
            return if wide { Level::Avx512 } else { Level::Avx2 };
        }
    }
    Level::Portable
}

/// The levels that this CPU can run, lowest first.
pub fn supported_levels() -> impl Iterator<Item = Level> {
    let best = detect();
    [Level::Portable, Level::Avx2, Level::Avx512].into_iter().filter(move |level| *level <= best)
}

/// Runs `work` using no instructions above `level`, so that tests can compare the paths.
pub fn with_level<T>(level: Level, work: impl FnOnce() -> T) -> T {
    let before = LEVEL.replace(Some(level.min(detect())));
    let result = work();
    LEVEL.set(before);
    result
}

/// Runs portable code compiled for the best level. Only what is inlined into `work` benefits, so
/// mark the closure and the functions that it calls `#[inline(always)]`.
#[inline(always)]
pub(crate) fn vectorized<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
        fn avx2<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt,avx512f,avx512bw,avx512cd,avx512dq")]
        #[target_feature(enable = "avx512vl,avx512ifma,avx512vbmi,avx512vbmi2,avx512vpopcntdq")]
        fn avx512<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        match level() {
            // SAFETY: `level` gives only what the CPU supports.
            Level::Avx512 => return unsafe { avx512(work) },
            // SAFETY: as above.
            Level::Avx2 => return unsafe { avx2(work) },
            Level::Portable => {}
        }
    }
    work()
}

/// Starts fetching `slice[index]` into the cache. An index past the end is harmless.
#[inline(always)]
pub(crate) fn prefetch<T>(slice: &[T], index: usize) {
    let address = slice.as_ptr().wrapping_add(index);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, whatever the address.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults, whatever the address.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let _ = address;
}
