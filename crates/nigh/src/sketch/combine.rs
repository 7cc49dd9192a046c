//! Merging and intersecting sketches whose type is learnt at run time.

use super::Sketch;
use crate::error::require_same;
use crate::{Bloom, Error, Merge, Result};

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
        self.try_merge(other).unwrap_or_else(|| self.combine_blooms(other, Bloom::merge, "merged"))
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
        match (self, other) {
            (Self::RedisBloom(ours), Self::RedisBloom(theirs)) => ours.intersect(theirs),
            (Self::Theta(ours), Self::Theta(theirs)) => ours.intersect(theirs),
            (ours, theirs) => ours.combine_blooms(theirs, Bloom::intersect, "intersected"),
        }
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
        require_same("layout", layout, other.layout())?;
        require_same("kind", kind, other.kind())?;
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

    /// Also [`InvalidArgument`](crate::ErrorKind::InvalidArgument), for a type that cannot be merged.
    fn empty_like(&self) -> Result<Self> {
        let (layout, kind) = (self.layout(), self.kind());
        let refused = || Err(Error::invalid(format!("{layout} {kind} sketches cannot be merged")));
        self.try_empty_like().unwrap_or_else(refused)
    }
}
