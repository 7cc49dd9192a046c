//! Batches are worked in groups, so that the cache misses of many items overlap. Answers go to
//! a sink, which takes a few at a time.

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

/// Gives `sink` the flags that `work` gives to each group of `items`.
#[inline(always)]
pub(super) fn answer_groups<T, K: Copy + Default>(
    items: &[T],
    key_of: impl Fn(&T) -> K,
    mut work: impl FnMut(&[K], &mut [bool]),
    mut sink: impl FnMut(&[bool]),
) {
    let Ok(()) = try_groups::<_, _, Infallible>(items, key_of, |keys, flags| {
        work(keys, flags);
        sink(flags);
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

/// A sink that raises each of `flags` in turn if its answer is true.
#[inline(always)]
pub(super) fn recorder(mut flags: &mut [bool]) -> impl FnMut(&[bool]) {
    #[inline(always)]
    move |answers| {
        if let Some(next) = flags.split_off_mut(..answers.len()) {
            next.iter_mut().zip(answers).for_each(|(flag, answer)| *flag |= answer);
        }
    }
}
