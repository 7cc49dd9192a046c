//! Union, intersection and difference. Each samples below the lower of the two thresholds.

use super::bounds::{self, Similarity};
use super::sample::Sample;
use super::{Theta, capacity, share};
use crate::Result;

impl Theta {
    /// Adds the items of `other`. Their entries may differ, and this one keeps its own. The result
    /// does not depend on the order in which sketches are merged.
    ///
    /// # Errors
    ///
    /// [`Mismatch`](crate::ErrorKind::Mismatch) unless they have the same [`ItemRule`](crate::ItemRule), and
    /// [`OutOfMemory`](crate::ErrorKind::OutOfMemory) if the memory is refused. Neither changes anything.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        self.merge_all(std::slice::from_ref(other))
    }

    /// Whether the two merge, in either order, to the same sketch.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        (self.entries, self.rule) == (other.entries, other.rule)
    }

    /// As a [`merge`](Self::merge) with each of `others`, but it rebuilds the table only once.
    pub(crate) fn merge_all(&mut self, others: &[Self]) -> Result<()> {
        others.iter().try_for_each(|other| self.rule.require_same(other.rule))?;
        let mut threshold = others.iter().map(|it| it.threshold).fold(self.threshold, u64::min);
        let mut hashes = Vec::from_iter(others.iter().flat_map(|it| it.sample.below(threshold)));
        hashes.retain(|hash| !self.sample.contains(*hash));
        if others.len() > 1 {
            hashes.sort_unstable();
            hashes.dedup();
        }
        hashes.extend(self.sample.below(threshold));
        let most = capacity(self.entries);
        if hashes.len() > most {
            threshold = *hashes.select_nth_unstable(most).1;
            hashes.truncate(most);
        }
        self.replace(threshold, &hashes)
    }

    /// The sketch of all their items, with the most entries among them.
    ///
    /// # Errors
    ///
    /// As [`merge`](Self::merge).
    pub fn union(sketches: &[&Self]) -> Result<Self> {
        let entries = sketches.iter().map(|sketch| sketch.entries).max();
        let mut union =
            entries.map_or_else(Self::default, |entries| sketches[0].blank_like(entries));
        sketches.iter().try_for_each(|sketch| union.merge(sketch)).map(|()| union)
    }

    /// Keeps the items that `other` has too.
    ///
    /// # Errors
    ///
    /// As [`merge`](Self::merge).
    pub fn intersect(&mut self, other: &Self) -> Result<()> {
        self.rule.require_same(other.rule)?;
        if other.is_empty() {
            self.clear();
        }
        self.retain(other, true)
    }

    /// Drops the items that `other` has.
    ///
    /// # Errors
    ///
    /// As [`merge`](Self::merge).
    pub fn subtract(&mut self, other: &Self) -> Result<()> {
        self.rule.require_same(other.rule)?;
        self.retain(other, false)
    }

    /// The Jaccard similarity: the share of the items of either sketch that both have. Two empty
    /// sketches have 1. Nothing is known of two whose [rules](crate::ItemRule) differ, so their estimate
    /// is NaN: [`try_jaccard`](Self::try_jaccard) gives an error instead.
    pub fn jaccard(&self, other: &Self) -> Similarity {
        self.try_jaccard(other).unwrap_or(Similarity { estimate: f64::NAN, low: 0.0, high: 1.0 })
    }

    /// [`jaccard`](Self::jaccard), for sketches that may not be made alike.
    ///
    /// # Errors
    ///
    /// [`Mismatch`](crate::ErrorKind::Mismatch) unless they have the same [`ItemRule`](crate::ItemRule).
    pub fn try_jaccard(&self, other: &Self) -> Result<Similarity> {
        self.rule.require_same(other.rule)?;
        let threshold = self.threshold.min(other.threshold);
        let [ours, theirs] = [self, other].map(|sketch| sketch.sample.below(threshold));
        let shared = ours.iter().filter(|hash| other.sample.contains(**hash)).count();
        // Nothing is shared with an empty set, however little is known of the other.
        let theta = if self.is_empty() || other.is_empty() { 1.0 } else { share(threshold) };
        let either = ours.len() + theirs.len() - shared;
        Ok(bounds::similarity(
            shared,
            either.max((self.is_empty() != other.is_empty()).into()),
            theta,
        ))
    }

    fn retain(&mut self, other: &Self, shared: bool) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let threshold = self.threshold.min(other.threshold);
        let mut hashes = self.sample.below(threshold);
        hashes.retain(|hash| other.sample.contains(*hash) == shared);
        self.replace(threshold, &hashes)
    }

    pub(super) fn replace(&mut self, threshold: u64, hashes: &[u64]) -> Result<()> {
        (self.sample, self.threshold) = (Sample::of(hashes, capacity(self.entries))?, threshold);
        Ok(())
    }
}
