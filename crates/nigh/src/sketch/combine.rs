//! Merging and intersecting sketches whose type is learnt at run time.

use crate::error::require_same;
use crate::{Bloom, Error, Result, Sketch};

impl Sketch {
    /// Adds the items of `other`, as the `merge` of its type does. Cuckoo filters, Bloomier filters
    /// and the Redis layout's Top-K cannot be merged. A refused merge changes nothing.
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
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        match (self, other) {
            (Self::CountingBloom(ours), Self::CountingBloom(theirs)) => ours.merge(theirs),
            (Self::HyperLogLog(ours), Self::HyperLogLog(theirs)) => ours.merge(theirs),
            (Self::CountMin(ours), Self::CountMin(theirs)) => ours.merge(theirs),
            (Self::TopK(ours), Self::TopK(theirs)) => ours.merge(theirs),
            (Self::TDigest(ours), Self::TDigest(theirs)) => ours.merge(theirs),
            (Self::RedisBloom(ours), Self::RedisBloom(theirs)) => ours.merge(theirs),
            (Self::RedisHyperLogLog(ours), Self::RedisHyperLogLog(theirs)) => ours.merge(theirs),
            (Self::RedisCountMin(ours), Self::RedisCountMin(theirs)) => ours.merge(theirs),
            (Self::RedisTDigest(ours), Self::RedisTDigest(theirs)) => ours.merge(theirs),
            (ours, theirs) => ours.combine_blooms(theirs, Bloom::merge, "merged"),
        }
    }

    /// Keeps the items that `other` holds too. Only Bloom filters intersect to a sketch; for
    /// counters, see [`HyperLogLog::intersection`](crate::HyperLogLog::intersection).
    pub fn intersect(&mut self, other: &Self) -> Result<()> {
        match (self, other) {
            (Self::RedisBloom(ours), Self::RedisBloom(theirs)) => ours.intersect(theirs),
            (ours, theirs) => ours.combine_blooms(theirs, Bloom::intersect, "intersected"),
        }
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
            (ours, theirs) => {
                let (layout, kind) = (ours.layout(), ours.kind());
                require_same("layout", layout, theirs.layout())?;
                require_same("kind", kind, theirs.kind())?;
                Err(Error::invalid(format!("{layout} {kind} sketches cannot be {done}")))
            }
        }
    }
}
