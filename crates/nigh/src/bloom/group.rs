//! Batches are worked in groups, so that the cache misses of many items overlap.

use std::convert::Infallible;

/// Enough to hide the wait for the first miss. A place in a group fits a byte.
pub(super) const GROUP: usize = 256;
/// Up to this many items, setting up a group costs more than it saves.
pub(super) const FEW: usize = 2;

/// Hands `work` the keys of each group of `items`, and a flag for each to use as it likes.
#[inline(always)]
pub(super) fn try_groups<T, K: Copy + Default, E>(
    items: &[T],
    key_of: impl Fn(&T) -> K,
    mut work: impl FnMut(&[K], &mut [bool]) -> Result<(), E>,
) -> Result<(), E> {
    let (mut keys, mut flags) = ([K::default(); GROUP], [false; GROUP]);
    for group in items.chunks(GROUP) {
        for (key, item) in keys.iter_mut().zip(group) {
            *key = key_of(item);
        }
        work(&keys[..group.len()], &mut flags[..group.len()])?;
    }
    Ok(())
}

/// Tells `each` the flags that `work` gives to each group of `items`.
#[inline(always)]
pub(super) fn answer_groups<T, K: Copy + Default>(
    items: &[T],
    key_of: impl Fn(&T) -> K,
    mut work: impl FnMut(&[K], &mut [bool]),
    mut each: impl FnMut(bool),
) {
    let Ok(()) = try_groups::<_, _, Infallible>(items, key_of, |keys, flags| {
        work(keys, flags);
        flags.iter().for_each(|flag| each(*flag));
        Ok(())
    });
}

/// The keys of a group that are still undecided, in order, and their places in it.
pub(super) struct Sieve<K> {
    keys: [K; GROUP],
    places: [u8; GROUP],
    len: usize,
}

impl<K: Copy + Default> Sieve<K> {
    #[inline(always)]
    pub(super) fn new(group: &[K]) -> Self {
        let mut keys = [K::default(); GROUP];
        keys[..group.len()].copy_from_slice(group);
        Self { keys, places: std::array::from_fn(|place| place as u8), len: group.len() }
    }

    #[inline(always)]
    pub(super) fn keys(&self) -> &[K] {
        &self.keys[..self.len]
    }

    /// Keeps the keys at whose index in [`keys`](Self::keys) `keep` holds. It has no branch, since
    /// the answers cannot be predicted.
    #[inline(always)]
    pub(super) fn retain(&mut self, keep: impl Fn(usize) -> bool) {
        let mut kept = 0;
        for index in 0..self.len.min(GROUP) {
            self.keys[kept % GROUP] = self.keys[index];
            self.places[kept % GROUP] = self.places[index];
            kept += usize::from(keep(index));
        }
        self.len = kept;
    }

    /// Gives the keys that are left the flags `left`, and the rest of the group the flag `rest`.
    #[inline(always)]
    pub(super) fn report(&self, flags: &mut [bool], rest: bool, left: impl Fn(usize) -> bool) {
        flags.fill(rest);
        for (index, place) in self.places[..self.len].iter().enumerate() {
            flags[usize::from(*place)] = left(index);
        }
    }
}

/// Collects what a call in the style of `contains_each` reports.
pub(super) struct Answers(Vec<bool>);

impl Answers {
    pub(super) fn new(len: usize) -> Self {
        Self(vec![false; len])
    }

    /// Writing through an iterator keeps the position in a register, which `push` does not.
    #[inline(always)]
    pub(super) fn recorder(&mut self) -> impl FnMut(bool) {
        let mut slots = self.0.iter_mut();
        #[inline(always)]
        move |answer| {
            if let Some(slot) = slots.next() {
                *slot = answer;
            }
        }
    }

    pub(super) fn finish(self) -> Vec<bool> {
        self.0
    }
}
