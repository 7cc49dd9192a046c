//! Austin Appleby's public-domain MurmurHash2 and MurmurHash64A, which the Redis layouts use.

use crate::vector::tail64;

pub(crate) const M64: u64 = 0xC6A4_A793_5BD1_E995;
pub(crate) const M32: u32 = 0x5BD1_E995;

/// MurmurHash64A.
#[inline(always)]
pub fn murmur64a(bytes: &[u8], seed: u64) -> u64 {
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

/// MurmurHash2.
#[inline(always)]
pub fn murmur2(bytes: &[u8], seed: u32) -> u32 {
    murmur2_lanes(bytes, [seed])[0]
}

/// MurmurHash2 under several seeds at once. A word is mixed once for all of them, and inside
/// [`vectorized`](crate::vector::vectorized) eight or sixteen lanes are one vector.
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
pub(super) mod tests {
    use super::*;

    /// SMHasher's check: the hash of the hashes of 0 to 255 bytes, each under a seed of its own.
    pub(crate) fn verification<const N: usize>(hash: impl Fn(&[u8], u32) -> [u8; N]) -> u32 {
        let bytes = Vec::from_iter(0..=255);
        let hashes = (0..256).flat_map(|len| hash(&bytes[..len], 256 - len as u32));
        u32::from_le_bytes(*hash(&Vec::from_iter(hashes), 0).first_chunk().unwrap())
    }

    #[test]
    fn gives_the_published_verification_values() {
        assert_eq!(verification(|bytes, seed| murmur2(bytes, seed).to_le_bytes()), 0x2786_4C1E);
        assert_eq!(
            verification(|bytes, seed| murmur64a(bytes, seed.into()).to_le_bytes()),
            0x1F0D_3804
        );
    }
}
