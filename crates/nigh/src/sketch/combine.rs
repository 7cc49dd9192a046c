//! Merging and intersecting sketches whose type is learnt at run time.

use super::spec::difference::explained;
use super::{Sketch, Variant};
use crate::error::require_same;
use crate::{Bloom, Cardinality, Error, HyperLogLog, Merge, Result, Theta, datasketches, redis};

impl Sketch {
    /// Adds the items of `other`, as the `merge` of its type does. Cuckoo, Bloomier and recent
    /// filters and the Redis layout's Top-K cannot be merged. A refused merge changes nothing.
    ///
    /// ```
    /// use nigh::{HyperLogLog, Sketch};
    ///
    /// let mut counter = HyperLogLog::default();
    /// counter.insert_many(&["ada", "grace"])?;
    /// let mut total = Sketch::from(HyperLogLog::default());
    /// total.merge(&Sketch::from_bytes(&counter.to_bytes())?)?;
    /// assert_eq!(total.summary().items, Some(2));
    /// # Ok::<(), nigh::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Mismatch`](crate::ErrorKind::Mismatch) if they differ in kind, layout or parameters,
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a kind that cannot be combined
    /// so, and any error of the type's own method.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        self.try_merge(other)
            .unwrap_or_else(|| self.combine_blooms(other, Bloom::merge, "merged"))
            .map_err(|error| explained(error, self, other))
    }

    /// As [`merge`](Self::merge), but this sketch is a source like the other, and not a destination
    /// whose size the result keeps. So the order of the two does not matter.
    ///
    /// # Errors
    ///
    /// As [`merge`](Self::merge).
    pub fn unite(&mut self, other: &Self) -> Result<()> {
        match (self, other) {
            (Self::HyperLogLog(ours), Self::HyperLogLog(theirs)) if ours.is_empty() => {
                HyperLogLog::union(&[ours, theirs]).map(|union| **ours = union)
            }
            (Self::DataSketchesHyperLogLog(ours), Self::DataSketchesHyperLogLog(theirs))
                if ours.is_empty() =>
            {
                datasketches::HyperLogLog::union(&[ours, theirs]).map(|union| **ours = union)
            }
            (Self::Theta(ours), Self::Theta(theirs)) if ours.entries() < theirs.entries() => {
                Theta::union(&[ours, theirs]).map(|union| **ours = union)
            }
            (Self::TopK(ours), Self::TopK(theirs))
                if (ours.is_imported() || theirs.is_imported())
                    && (ours.k(), ours.counters()) < (theirs.k(), theirs.counters()) =>
            {
                crate::TopK::sum(ours, &[theirs]).map(|sum| **ours = sum)
            }
            (ours, theirs) => ours.merge(theirs),
        }
    }

    /// The number of items that it shares with one to seven other HyperLogLogs, by
    /// [`HyperLogLog::intersection`].
    ///
    /// # Errors
    ///
    /// As that, and [`Mismatch`](crate::ErrorKind::Mismatch) unless all are HyperLogLogs of one layout.
    pub fn intersection_size(&self, others: &[&Self]) -> Result<Cardinality> {
        fn all<'a, T: Variant>(first: &'a Sketch, others: &[&'a Sketch]) -> Option<Vec<&'a T>> {
            [first].iter().chain(others).map(|sketch| T::of(sketch)).collect()
        }
        others.iter().try_for_each(|other| self.require_same_type(other))?;
        (all(self, others).map(|all| HyperLogLog::intersection(&all)))
            .or_else(|| all(self, others).map(|all| redis::HyperLogLog::intersection(&all)))
            .or_else(|| all(self, others).map(|all| datasketches::HyperLogLog::intersection(&all)))
            .unwrap_or_else(|| Err(self.refusal("is no HyperLogLog")))
    }

    fn require_same_type(&self, other: &Self) -> Result<()> {
        require_same("layout", self.layout(), other.layout())?;
        require_same("kind", self.kind(), other.kind())
    }

    /// Keeps the items that `other` holds too. Bloom filters and Theta sketches intersect to a
    /// sketch; for HyperLogLogs, see [`HyperLogLog::intersection`](crate::HyperLogLog::intersection).
    ///
    /// # Errors
    ///
    /// [`Mismatch`](crate::ErrorKind::Mismatch) if they differ in kind, layout or parameters,
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a kind that cannot be combined
    /// so, and any error of the type's own method.
    pub fn intersect(&mut self, other: &Self) -> Result<()> {
        match (&mut *self, other) {
            (Self::RedisBloom(ours), Self::RedisBloom(theirs)) => ours.intersect(theirs),
            (Self::Theta(ours), Self::Theta(theirs)) => ours.intersect(theirs),
            (ours, theirs) => ours.combine_blooms(theirs, Bloom::intersect, "intersected"),
        }
        .map_err(|error| explained(error, self, other))
    }

    /// Drops the items that `other` holds. Only Theta sketches can.
    ///
    /// # Errors
    ///
    /// As [`intersect`](Self::intersect).
    pub fn subtract(&mut self, other: &Self) -> Result<()> {
        match (self, other) {
            (Self::Theta(ours), Self::Theta(theirs)) => ours.subtract(theirs),
            (ours, theirs) => ours.refuse(theirs, "subtracted"),
        }
    }

    /// The error for two sketches that cannot be combined so.
    fn refuse(&self, other: &Self, done: &str) -> Result<()> {
        let (layout, kind) = (self.layout(), self.kind());
        self.require_same_type(other)?;
        Err(Error::invalid(format!("{layout} {kind} sketches cannot be {done}")))
    }

    /// Combines native Bloom filters, fixed or not yet grown, and refuses everything else.
    fn combine_blooms(
        &mut self,
        other: &Self,
        operation: fn(&mut Bloom, &Bloom) -> Result<()>,
        done: &str,
    ) -> Result<()> {
        match (self, other) {
            (Self::Bloom(ours), Self::Bloom(theirs)) => operation(ours, theirs),
            (Self::Bloom(ours), Self::ScalableBloom(theirs)) => operation(ours, theirs.as_bloom()?),
            (Self::ScalableBloom(ours), Self::Bloom(theirs)) => ours.combine(theirs, operation),
            (Self::ScalableBloom(ours), Self::ScalableBloom(theirs)) => {
                ours.combine(theirs.as_bloom()?, operation)
            }
            (ours, theirs) => ours.refuse(theirs, done),
        }
    }
}

impl Merge for Sketch {
    fn merge_from(&mut self, other: &Self) -> Result<()> {
        self.merge(other)
    }

    fn empty_like(&self) -> Result<Self> {
        self.empty_like()
    }
}
