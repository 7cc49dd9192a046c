//! An item in sixteen bytes, so that most compare and hash as two words.
//!
//! ```text
//! up to 15 bytes   the item, zeros, and its length in the last byte
//! longer           its XXH3, where it starts in the store (7 bytes), and 0xFF
//! ```
//!
//! No stored byte or answer depends on a hash: counters are told apart by their whole item. So
//! the hashes are keyed at random, and nobody can choose items that collide in the index.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use crate::hash::{GOLDEN, folded_product, hash};
use crate::vector::{self, Portable, Simd};
use crate::{Result, budget};

pub(super) const LONGEST_INLINE: usize = 15;
const LONG: u64 = 0xFF << 56;
/// In the store, each item follows its length.
const PREFIX: usize = size_of::<u64>();

/// The same throughout a process, so that a merge can take over the other table's keys.
#[derive(Clone, Copy)]
pub(super) struct Secret([u64; 2]);

impl Secret {
    #[inline(always)]
    pub(super) fn get() -> Self {
        static SECRET: LazyLock<Secret> =
            LazyLock::new(|| Secret([0, 1].map(|word| RandomState::new().hash_one(word))));
        *SECRET
    }

    /// For the XXH3 of a long item.
    #[inline(always)]
    pub(super) fn seed(self) -> u64 {
        self.0[0]
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Key([u64; 2]);

impl Key {
    /// The key to search for. That of a long item is not yet in any store.
    #[inline(always)]
    pub(super) fn of(item: &[u8]) -> Self {
        Self::inline(Portable, item).unwrap_or_else(|| Self::long(hash(item, Secret::get().seed())))
    }

    /// [`of`](Self::of), given the item's hash under the secret seed.
    #[inline(always)]
    pub(super) fn hashed(item: &[u8], hash: u64) -> Self {
        Self::inline(Portable, item).unwrap_or(Self::long(hash))
    }

    #[inline(always)]
    pub(super) fn long(hash: u64) -> Self {
        Self([hash, LONG])
    }

    /// The key of a short item.
    #[inline(always)]
    pub(super) fn inline(simd: impl Simd, item: &[u8]) -> Option<Self> {
        if item.len() > LONGEST_INLINE {
            return None;
        }
        let [first, second] = simd.load_short(item);
        Some(Self([first, second | (item.len() as u64) << 56]))
    }

    /// Whether they are equal, in one branch.
    #[inline(always)]
    pub(super) fn is(&self, other: Self) -> bool {
        (self.0[0] ^ other.0[0]) | (self.0[1] ^ other.0[1]) == 0
    }

    #[inline(always)]
    pub(super) fn is_long(self) -> bool {
        self.0[1] >= LONG
    }

    #[inline(always)]
    pub(super) fn hash(self, secret: Secret) -> u64 {
        Self([self.0[0], self.0[1].min(LONG)]).inline_hash(secret)
    }

    /// [`hash`](Self::hash), for the key of a short item.
    #[inline(always)]
    pub(super) fn inline_hash(self, Secret(secret): Secret) -> u64 {
        folded_product(folded_product(self.0[0] ^ secret[0], self.0[1] ^ secret[1]), GOLDEN)
    }

    fn start(self) -> usize {
        (self.0[1] & !LONG) as usize
    }

    fn moved_to(self, start: usize) -> Self {
        Self([self.0[0], LONG | start as u64])
    }
}

/// The bytes of long items, in the order of their counters.
#[derive(Clone, Default)]
pub(super) struct Store(Vec<u8>);

impl Store {
    #[inline(always)]
    pub(super) fn item<'a>(&'a self, key: &'a Key) -> &'a [u8] {
        if !key.is_long() {
            return &bytemuck::bytes_of(&key.0)[..(key.0[1] >> 56) as usize];
        }
        let (len, rest) = self.0[key.start()..].split_first_chunk().expect("a length leads");
        &rest[..u64::from_le_bytes(*len) as usize]
    }

    /// Starts fetching the first `len` bytes of a long item. Any other key is harmless.
    #[inline(always)]
    pub(super) fn prefetch(&self, key: Key, len: usize) {
        for offset in [0, (PREFIX + len) / 2, PREFIX + len] {
            vector::prefetch(&self.0, key.start() + offset);
        }
    }

    /// Whether the `stored` key stands for `item`, whose own key is `sought`.
    #[inline(always)]
    pub(super) fn matches(&self, stored: &Key, sought: Key, item: &[u8]) -> bool {
        match sought.is_long() {
            true => stored.0[0] == sought.0[0] && self.item(stored) == item,
            false => stored.is(sought),
        }
    }

    /// The room that `item` takes here.
    #[inline(always)]
    pub(super) fn room_for(item: &[u8]) -> usize {
        if item.len() > LONGEST_INLINE { PREFIX + item.len() } else { 0 }
    }

    #[inline(always)]
    pub(super) fn reserve(&mut self, bytes: usize) -> Result<()> {
        if bytes <= self.0.capacity() - self.0.len() {
            return Ok(());
        }
        let additional = bytes.max(self.0.len() / 2);
        budget::reserve(&mut self.0, additional)
    }

    /// Gives the key to keep for `item`.
    #[inline(always)]
    pub(super) fn add(&mut self, key: Key, item: &[u8]) -> Key {
        if !key.is_long() {
            return key;
        }
        let start = self.0.len();
        self.0.extend_from_slice(&(item.len() as u64).to_le_bytes());
        self.0.extend_from_slice(item);
        key.moved_to(start)
    }

    /// Drops every item but those of `keys`, which must come in the order that they were added.
    pub(super) fn keep_only<'a>(&mut self, keys: impl Iterator<Item = &'a mut Key>) {
        let (before, mut end) = (self.0.len(), 0);
        if before == 0 {
            return;
        }
        for key in keys.filter(|key| key.is_long()) {
            let room = PREFIX + self.item(key).len();
            if key.start() > end {
                self.0.copy_within(key.start()..key.start() + room, end);
            }
            *key = key.moved_to(end);
            end += room;
        }
        self.0.truncate(end);
        self.0.shrink_to(2 * before);
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.0.capacity()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_that_collide_under_one_secret_are_spread_by_another() {
        const SLOTS: u64 = 4096;
        let slot = |key: &Key, secret| key.hash(secret) % SLOTS;
        let keys = (0..4_000_000u32).map(|number| Key::of(&number.to_le_bytes()));
        let chosen = Vec::from_iter(keys.filter(|key| slot(key, Secret([GOLDEN, !GOLDEN])) == 0));
        let slots = std::collections::HashSet::<_>::from_iter(
            chosen.iter().map(|key| slot(key, Secret::get())),
        );
        assert!(chosen.len() > 800 && slots.len() > chosen.len() / 2, "{} slots", slots.len());
    }

    #[test]
    fn a_key_gives_back_its_item_at_every_length() {
        let (bytes, mut store) = (Vec::from_iter(216..=255), Store::default());
        for len in 0..=bytes.len() {
            let item = &bytes[..len];
            let key = store.add(Key::of(item), item);
            assert_eq!(store.item(&key), item);
            if len <= LONGEST_INLINE {
                let padding = &bytemuck::bytes_of(&key.0)[len..LONGEST_INLINE];
                assert!(padding.iter().all(|byte| *byte == 0), "{len} bytes");
            }
        }
    }
}
