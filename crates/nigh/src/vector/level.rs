//! Chooses vector instructions at run time, so that one binary suits any CPU.

use std::cell::Cell;

/// A set of instructions. Every level must give the same bytes and answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// Whatever the compilation target promises, such as SSE2 or NEON.
    Portable,
    /// AVX2, BMI1, BMI2, LZCNT and POPCNT.
    Avx2,
    /// Those, and AVX-512 F, BW, CD, DQ and VL.
    Avx512,
}

thread_local! {
    /// 0 until the first use, and then one more than the level. It is never above what the CPU has.
    static CHOSEN: Cell<u8> = const { Cell::new(0) };
}

/// Whether this thread may use `level`. A yes takes one comparison.
#[inline(always)]
pub(crate) fn reaches(level: Level) -> bool {
    #[cold]
    fn choose() -> u8 {
        CHOSEN.set(best_level() as u8 + 1);
        CHOSEN.get()
    }
    let chosen = CHOSEN.get();
    chosen > level as u8 || (chosen == 0 && choose() > level as u8)
}

fn highest_supported() -> Level {
    #[cfg(target_arch = "x86_64")]
    {
        macro_rules! has {
            ($($feature:tt)+) => { $(is_x86_feature_detected!($feature))&&+ };
        }
        if has!("avx2" "bmi1" "bmi2" "lzcnt" "popcnt") {
            let wide = has!("avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl");
            return if wide { Level::Avx512 } else { Level::Avx2 };
        }
    }
    Level::Portable
}

/// The level that is used unless [`with_level`] says otherwise.
pub fn best_level() -> Level {
    // Processors before Ice Lake and Zen 4, which brought VBMI2, slow their clock for AVX-512.
    #[cfg(target_arch = "x86_64")]
    if !is_x86_feature_detected!("avx512vbmi2") {
        return highest_supported().min(Level::Avx2);
    }
    highest_supported()
}

/// The levels that this CPU can run, lowest first.
pub fn supported_levels() -> impl Iterator<Item = Level> {
    let levels = [Level::Portable, Level::Avx2, Level::Avx512];
    levels.into_iter().filter(|level| *level <= highest_supported())
}

/// Runs `work` at `level`, or the highest that is supported, so that tests can compare the paths.
pub fn with_level<T>(level: Level, work: impl FnOnce() -> T) -> T {
    let before = CHOSEN.replace(level.min(highest_supported()) as u8 + 1);
    let result = work();
    CHOSEN.set(before);
    result
}
