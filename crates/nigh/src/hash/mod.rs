//! How items become numbers. Stored sketches depend on every function here.

mod integers;
pub(crate) mod murmur;
mod murmur3;
pub(crate) mod murmur_groups;
mod read_ahead;
mod runs;
#[cfg(test)]
mod tests;
mod xxh3;

pub use self::murmur_groups::{Murmur, MurmurPair};
pub(crate) use self::murmur3::Murmur3;
pub use self::runs::Hasher;
pub(crate) use self::runs::{FEW, run_bytes, runs, try_each_run, try_integer_runs, try_runs};
pub use self::xxh3::Xxh3;
use crate::items::{Integers, with_decimals};
use crate::vector::{LANES, Lanes64};
pub(crate) use crate::vector::{folded_product, mulhi};

/// The most items in a run. A place in it fits a byte.
pub(crate) const RUN: usize = 256;

/// The items that are hashed in one vector.
type Group<'a> = [&'a [u8]; LANES];

/// The seed of every native sketch that is not given another.
pub const DEFAULT_SEED: u64 = 0;

/// 2^64 divided by the golden ratio: the step between the inputs of [`mix`].
pub(crate) const GOLDEN: u64 = 0x9E37_79B9_7F4A_7C15;

/// The hash that native sketches take of an item: 64-bit XXH3.
///
/// The methods that end in `_hash` or `_hashes` take this in place of the item, so one hash can serve
/// several sketches of the same seed. They need well-mixed bits: give them ids or row numbers as they
/// are, and a filter finds every item. For those, see [`items::integers`](crate::items::integers).
///
/// ```
/// let (mut seen, mut distinct) = (nigh::Bloom::new(1000, 0.01)?, nigh::HyperLogLog::default());
/// let hash = nigh::hash("apple", nigh::DEFAULT_SEED);
/// seen.insert_hash(hash);
/// distinct.insert_hash(hash)?;
/// assert!(seen.contains("apple") && !distinct.insert("apple")?);
/// # Ok::<(), nigh::Error>(())
/// ```
#[inline(always)]
pub fn hash(item: impl AsRef<[u8]>, seed: u64) -> u64 {
    Xxh3(seed).of(item.as_ref())
}

/// The [`hash`] of each item, by the path that the batch calls take.
pub fn hash_many<T: AsRef<[u8]>>(items: &[T], seed: u64) -> Vec<u64> {
    of_texts(Xxh3(seed), items)
}

pub(crate) fn of_texts<T: AsRef<[u8]>>(hasher: impl Hasher<Hash = u64>, items: &[T]) -> Vec<u64> {
    let mut hashes = vec![0; items.len()];
    hasher.all(items, &mut hashes);
    hashes
}

pub(crate) fn of_integers(hasher: impl Hasher<Hash = u64>, integers: Integers<'_>) -> Vec<u64> {
    let mut hashes = Vec::with_capacity(integers.len());
    let keep = |run: &[u64]| {
        hashes.extend_from_slice(run);
        Ok::<(), std::convert::Infallible>(())
    };
    let Ok(()) = with_decimals!(integers, |all| try_integer_runs(hasher, all, keep));
    hashes
}

/// SplitMix64's finalizer, a bijection whose output bits each depend on every input bit.
#[inline(always)]
pub(crate) fn mix(x: u64) -> u64 {
    mix_lanes(x)
}

/// [`mix`] in each lane.
#[inline(always)]
pub(crate) fn mix_lanes<L: Lanes64>(x: L) -> L {
    let x = x.xor_shifted64(30).mul64(x.splat(0xBF58_476D_1CE4_E5B9));
    x.xor_shifted64(27).mul64(x.splat(0x94D0_49BB_1331_11EB)).xor_shifted64(31)
}

/// [`mulhi`] in 32-bit multiplications, so that the compiler can vectorize a loop of it.
#[inline(always)]
pub(crate) fn scale(hash: u64, range: u32) -> u64 {
    let range = u64::from(range);
    ((hash >> 32) * range + ((u64::from(hash as u32) * range) >> 32)) >> 32
}
