//! Austin Appleby's public-domain MurmurHash2 and MurmurHash64A, which the Redis layouts use.

pub(crate) const M64: u64 = 0xC6A4_A793_5BD1_E995;
pub(crate) const M32: u32 = 0x5BD1_E995;

/// The last `len % 8` bytes as a little-endian number, read without a loop over them.
#[inline(always)]
pub(crate) fn tail64(bytes: &[u8]) -> u64 {
    let len = bytes.len();
    if let Some(last) = bytes.last_chunk::<8>() {
        // Two shifts, since an empty tail needs a shift of 64.
        return u64::from_le_bytes(*last) >> 1 >> (63 - 8 * (len % 8));
    }
    if let (Some(low), Some(high)) = (bytes.first_chunk::<4>(), bytes.last_chunk::<4>()) {
        let (low, high) = (u32::from_le_bytes(*low), u32::from_le_bytes(*high));
        return u64::from(low) | u64::from(high) << (8 * (len - 4));
    }
    if len == 0 {
        return 0;
    }
    let at = |index: usize| u64::from(bytes[index]) << (8 * index);
    at(0) | at(len / 2) | at(len - 1)
}

#[inline(always)]
pub(crate) fn murmur64a(bytes: &[u8], seed: u64) -> u64 {
    let mut h = seed ^ (bytes.len() as u64).wrapping_mul(M64);
    let (words, tail) = bytes.as_chunks::<8>();
    for word in words {
        let k = u64::from_le_bytes(*word).wrapping_mul(M64);
        h = (h ^ (k ^ (k >> 47)).wrapping_mul(M64)).wrapping_mul(M64);
    }
    if !tail.is_empty() {
        h = (h ^ tail64(bytes)).wrapping_mul(M64);
    }
    h = (h ^ (h >> 47)).wrapping_mul(M64);
    h ^ (h >> 47)
}

#[inline(always)]
pub(crate) fn murmur2(bytes: &[u8], seed: u32) -> u32 {
    murmur2_lanes(bytes, [seed])[0]
}

/// MurmurHash2 under several seeds at once. A word is mixed once for all of them, and inside
/// [`vectorized`](crate::cpu::vectorized) eight or sixteen lanes are one vector.
#[inline(always)]
pub(crate) fn murmur2_lanes<const N: usize>(bytes: &[u8], seeds: [u32; N]) -> [u32; N] {
    let mut lanes = seeds;
    for h in &mut lanes {
        *h ^= bytes.len() as u32;
    }
    let (words, tail) = bytes.as_chunks::<4>();
    for word in words {
        let k = u32::from_le_bytes(*word).wrapping_mul(M32);
        let k = (k ^ (k >> 24)).wrapping_mul(M32);
        for h in &mut lanes {
            *h = h.wrapping_mul(M32) ^ k;
        }
    }
    let (k, factor) = (tail64(tail) as u32, if tail.is_empty() { 1 } else { M32 });
    for h in &mut lanes {
        *h = (*h ^ k).wrapping_mul(factor);
        *h = (*h ^ (*h >> 13)).wrapping_mul(M32);
        *h ^= *h >> 15;
    }
    lanes
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn gives_the_values_recorded_from_redis() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../conformance/vectors.json");
        let vectors: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        let number = |hex: &Value| u64::from_str_radix(hex.as_str().unwrap(), 16).unwrap();
        let cases = vectors["hashes"].as_array().unwrap();
        assert_eq!(cases.len(), 15);
        for case in cases {
            let item = case["item"].as_str().map(Vec::from).unwrap_or_else(|| {
                let hex = case["item"]["hex"].as_str().unwrap();
                (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect()
            });
            let wide = [("hll", 0xADC8_3B19), ("bloom_a", M64), ("bloom_b", number(&case["bloom_a"])), ("cuckoo", 0)];
            for (name, seed) in wide {
                assert_eq!(murmur64a(&item, seed), number(&case[name]), "{case}");
            }
            let narrow = [("bloom32_a", 0x9747_B28C), ("bloom32_b", number(&case["bloom32_a"])), ("topk_fingerprint", 1919)];
            for (name, seed) in narrow {
                assert_eq!(u64::from(murmur2(&item, seed as u32)), number(&case[name]), "{case}");
            }
            let rows = [0, 1, 2].map(|row| number(&case["rows_0_1_2"][row]) as u32);
            assert_eq!(murmur2_lanes(&item, [0, 1, 2]), rows, "{case}");

            let mut counter = crate::redis::HyperLogLog::new();
            counter.insert(&item).unwrap();
            let (register, rank) = (case["hll_register"].as_u64().unwrap(), case["hll_rank"].as_u64().unwrap());
            let skip = [0x40 | ((register - 1) >> 8) as u8, (register - 1) as u8];
            assert_eq!(counter.as_string()[16..19], [skip[0], skip[1], 0x80 | (rank as u8 - 1) << 2], "{case}");
        }
    }
}
