//! How items become numbers. Stored sketches depend on every function here.

pub(crate) mod murmur;

/// The seed of every native sketch that is not given another.
pub const DEFAULT_SEED: u64 = 0;

/// 2^64 divided by the golden ratio: the step between the inputs of [`mix`].
pub(crate) const GOLDEN: u64 = 0x9E37_79B9_7F4A_7C15;

/// The hash that native sketches take of an item: 64-bit XXH3.
///
/// Hash once and call the `_hash` methods to offer one item to several sketches of the same seed.
#[inline(always)]
pub fn hash(item: impl AsRef<[u8]>, seed: u64) -> u64 {
    xxhash_rust::xxh3::xxh3_64_with_seed(item.as_ref(), seed)
}

/// SplitMix64's finalizer, a bijection whose output bits each depend on every input bit.
#[inline(always)]
pub(crate) fn mix(mut x: u64) -> u64 {
    x = (x ^ (x >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    x = (x ^ (x >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    x ^ (x >> 31)
}

/// The high half of the product, which maps a uniform `hash` onto `0..range`.
#[inline(always)]
pub(crate) fn mulhi(hash: u64, range: u64) -> u64 {
    ((u128::from(hash) * u128::from(range)) >> 64) as u64
}
