//! Narrows a run down to the keys that need another probe.

use crate::hash::RUN;

/// The keys of a run that are still undecided, in order, and their places in it.
pub(super) struct Sieve<K> {
    keys: [K; RUN],
    places: [u8; RUN],
    len: usize,
}

impl<K: Copy + Default> Sieve<K> {
    #[inline(always)]
    pub(super) fn new(run: &[K]) -> Self {
        let mut keys = [K::default(); RUN];
        keys[..run.len()].copy_from_slice(run);
        Self { keys, places: std::array::from_fn(|place| place as u8), len: run.len() }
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
        for index in 0..self.len.min(RUN) {
            self.keys[kept % RUN] = self.keys[index];
            self.places[kept % RUN] = self.places[index];
            kept += usize::from(keep(index));
        }
        self.len = kept;
    }

    /// Gives the keys that are left the flags `left`, and the rest of the run the flag `rest`.
    #[inline(always)]
    pub(super) fn report(&self, flags: &mut [bool], rest: bool, left: impl Fn(usize) -> bool) {
        flags.fill(rest);
        for (index, place) in self.places[..self.len].iter().enumerate() {
            flags[usize::from(*place)] = left(index);
        }
    }
}
