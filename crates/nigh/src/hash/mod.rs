//! How items become numbers. Stored sketches depend on every function here.

pub(crate) mod lanes;
pub(crate) mod murmur;

/// The seed of every native sketch that is not given another.
pub const DEFAULT_SEED: u64 = 0;

/// 2^64 divided by the golden ratio: the step between the inputs of [`mix`].
pub(crate) const GOLDEN: u64 = 0x9E37_79B9_7F4A_7C15;

/// The hash that native sketches take of an item: 64-bit XXH3.
///
/// The methods that end in `_hash` or `_hashes` take this in place of the item, so one hash can serve
/// several sketches of the same seed.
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

/// [`mulhi`] in the 32-bit multiplications that vectors have.
#[inline(always)]
pub(crate) fn scale(hash: u64, range: u32) -> u64 {
    let range = u64::from(range);
    ((hash >> 32) * range + ((u64::from(hash as u32) * range) >> 32)) >> 32
}
