//! The two forms in which a batch reaches a native sketch: as items, or as their hashes.

use crate::cpu;
use crate::hash::hash;
use crate::hash::lanes::Hasher;

/// How the elements of a batch become hashes.
pub(crate) trait Source<T>: Copy {
    fn one(self, item: &T) -> u64;

    /// Fills `hashes`, which must be as long as `items`.
    #[inline(always)]
    fn all(self, items: &[T], hashes: &mut [u64]) {
        hashes.iter_mut().zip(items).for_each(|(hash, item)| *hash = self.one(item));
    }

    /// Starts fetching what the hash of `item` will read.
    #[inline(always)]
    fn prefetch(self, _item: &T) {}
}

/// Items, to be hashed with this seed.
#[derive(Clone, Copy)]
pub(crate) struct Seeded(pub(crate) u64);

impl<T: AsRef<[u8]>> Source<T> for Seeded {
    #[inline(always)]
    fn one(self, item: &T) -> u64 {
        hash(item, self.0)
    }

    #[inline(always)]
    fn all(self, items: &[T], hashes: &mut [u64]) {
        Hasher::Xxh3(self.0).all(items, T::as_ref, hashes);
    }

    #[inline(always)]
    fn prefetch(self, item: &T) {
        cpu::prefetch(item.as_ref(), 0);
    }
}

/// Hashes that the caller took.
#[derive(Clone, Copy)]
pub(crate) struct Hashed;

impl Source<u64> for Hashed {
    #[inline(always)]
    fn one(self, hash: &u64) -> u64 {
        *hash
    }
}
