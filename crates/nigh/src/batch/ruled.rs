//! The hash of a sketch that has an [`ItemRule`]. Unlike a [`Hasher`], it may refuse an item.

use super::iterators;
use crate::hash::{self, Hasher, Murmur3, RUN, try_runs};
use crate::items::rule::{integer_bits, not_an_integer};
use crate::items::{Decimal, Integers};
use crate::{Error, ItemRule, Result};

/// Stands among hashes for an item that has none. No [`Murmur3`] hash has its top bit.
pub(crate) const REFUSED: u64 = u64::MAX;

/// DataSketches' hash, of an item's bytes or of the integer that it spells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RuledHasher {
    pub(crate) function: Murmur3,
    pub(crate) rule: ItemRule,
}

impl RuledHasher {
    #[inline(always)]
    pub(crate) fn one(self, item: impl AsRef<[u8]>) -> Result<u64> {
        if self.rule == ItemRule::Text {
            // Making an integer's text again here lets the other rules do without it.
            return Ok(match Decimal::of_item(&item) {
                Some(it) => {
                    self.function.one(Decimal::new(it.magnitude(), it.is_negative()).as_ref())
                }
                None => self.function.one(item.as_ref()),
            });
        }
        self.rule.require_known()?;
        let bits = integer_bits(&item).ok_or_else(|| not_an_integer(item.as_ref()))?;
        Ok(self.function.of_word(bits))
    }

    /// Fills `hashes`, which must be as long as `items`.
    ///
    /// # Errors
    ///
    /// Names the first item that the rule refuses. The others have their hashes even then.
    #[inline]
    pub fn all<T: AsRef<[u8]>>(self, items: &[T], hashes: &mut [u64]) -> Result<()> {
        if self.rule == ItemRule::Text {
            self.function.all(items, hashes);
            return Ok(());
        }
        self.rule.require_known().inspect_err(|_| hashes.fill(REFUSED))?;
        let mut are_integers = true;
        for (item, word) in items.iter().zip(&mut *hashes) {
            let bits = integer_bits(item);
            (*word, are_integers) = (bits.unwrap_or(0), are_integers && bits.is_some());
        }
        self.function.hash_words(hashes);
        if are_integers { Ok(()) } else { Err(mark_refused(items, hashes)) }
    }

    /// As [`all`](Self::all).
    pub(crate) fn of_integers(self, integers: Integers<'_>) -> (Vec<u64>, Result<()>) {
        let mut words = match integers {
            _ if self.rule == ItemRule::Text => {
                return (hash::of_integers(self.function, integers), Ok(()));
            }
            Integers::Signed(all) => bytemuck::cast_slice(all).to_vec(),
            Integers::Unsigned(all) => all.to_vec(),
        };
        self.function.hash_words(&mut words);
        let outcome = self.rule.require_known().inspect_err(|_| words.fill(REFUSED));
        (words, outcome)
    }

    /// Hands `work` the hashes of `items` in order, until it fails. It gets none if the rule refuses one.
    #[inline]
    pub(crate) fn try_runs<T: AsRef<[u8]>>(
        self,
        items: &[T],
        mut work: impl FnMut(&[u64]) -> Result<()>,
    ) -> Result<()> {
        if self.rule == ItemRule::Text {
            return try_runs(self.function, items, work);
        }
        let mut hashes = vec![0; items.len()];
        self.all(items, &mut hashes)?;
        hashes.chunks(RUN).try_for_each(&mut work)
    }

    /// The same for an iterator, of which `work` gets all that comes before a refused item.
    #[inline]
    pub(crate) fn try_hashes<T: AsRef<[u8]>>(
        self,
        items: impl IntoIterator<Item = T>,
        mut work: impl FnMut(&[u64]) -> Result<()>,
    ) -> Result<()> {
        if self.rule == ItemRule::Text {
            return iterators::try_hashes(self.function, items, work);
        }
        self.rule.require_known()?;
        let (mut items, mut words) = (items.into_iter(), [0; RUN]);
        loop {
            let (mut len, mut refusal) = (0, None);
            while len < RUN {
                let Some(item) = items.next() else { break };
                match integer_bits(&item) {
                    Some(bits) => (words[len], len) = (bits, len + 1),
                    // Without the guard, the text of each `Decimal` would be made.
                    None if Decimal::is::<T>() => unreachable!("it is an integer"),
                    None => {
                        refusal = Some(not_an_integer(item.as_ref()));
                        break;
                    }
                }
            }
            self.function.hash_words(&mut words[..len]);
            work(&words[..len])?;
            if len < RUN {
                return refusal.map_or(Ok(()), Err);
            }
        }
    }
}

#[cold]
fn mark_refused<T: AsRef<[u8]>>(items: &[T], hashes: &mut [u64]) -> Error {
    let mut first = None;
    for (item, hash) in items.iter().zip(hashes).filter(|(item, _)| integer_bits(*item).is_none()) {
        (*hash, first) = (REFUSED, first.or(Some(item.as_ref())));
    }
    not_an_integer(first.unwrap_or_default())
}
