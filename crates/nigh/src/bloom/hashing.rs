//! The two forms in which a batch reaches a native filter: as items, or as their hashes.

use super::lanes::STEP;
use crate::cpu;
use crate::hash::{GOLDEN, hash, mix};
use crate::hyperloglog::lanes::Hasher;

pub(super) trait Hashing<T>: Copy {
    fn one(self, item: &T) -> u64;
    fn step(self, items: &[T; STEP], hashes: &mut [u64; STEP]);
    /// Starts fetching whatever `item` points to.
    fn prefetch(self, item: &T);
}

/// Items, and the seed to hash them under.
#[derive(Clone, Copy)]
pub(super) struct Seeded(pub(super) u64);

impl<T: AsRef<[u8]>> Hashing<T> for Seeded {
    #[inline(always)]
    fn one(self, item: &T) -> u64 {
        hash(item, self.0)
    }

    #[inline(always)]
    fn step(self, items: &[T; STEP], hashes: &mut [u64; STEP]) {
        Hasher::Xxh3(self.0).all(items, T::as_ref, hashes);
    }

    #[inline(always)]
    fn prefetch(self, item: &T) {
        cpu::prefetch(item.as_ref(), 0);
    }
}

/// Hashes, and the blocked slice to derive new ones for.
#[derive(Clone, Copy)]
pub(super) struct ForSlice(pub(super) usize);

/// The first slice takes hashes as they are, since XXH3 has mixed them enough.
pub(super) const AS_GIVEN: ForSlice = ForSlice(0);

impl Hashing<u64> for ForSlice {
    #[inline(always)]
    fn one(self, hash: &u64) -> u64 {
        if self.0 == 0 { *hash } else { mix(hash.wrapping_add(GOLDEN.wrapping_mul(self.0 as u64))) }
    }

    #[inline(always)]
    fn step(self, given: &[u64; STEP], hashes: &mut [u64; STEP]) {
        *hashes = *given;
        if self.0 > 0 {
            hashes.iter_mut().for_each(|hash| *hash = self.one(hash));
        }
    }

    #[inline(always)]
    fn prefetch(self, _: &u64) {}
}
