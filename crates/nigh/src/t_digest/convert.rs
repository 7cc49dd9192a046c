//! A digest has no hash, so either layout can take the other's centroids.

use std::borrow::Cow;
use std::cmp::Reverse;

use super::nodes::{Centroid, Nodes, sort_by_mean};
use super::{Digest, TDigest, redis, redis_capacity};
use crate::{Result, budget};

impl TDigest {
    /// The same values in Redis's layout, at the same compression.
    ///
    /// The count, minimum and maximum stay exact, and no centroids are joined, so the answers stay
    /// as close as they were. The next write groups them as coarsely as Redis does.
    ///
    /// ```
    /// let mut digest = nigh::TDigest::default();
    /// digest.insert_weighted_many(&[(10.0, 670), (30.0, 280), (90.0, 50)])?;
    /// let converted = digest.to_redis()?;
    /// assert_eq!([0.65, 0.94].map(|q| converted.quantile(q)), [Some(10.0), Some(30.0)]);
    /// # Ok::<(), nigh::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`OutOfMemory`](crate::ErrorKind::OutOfMemory) if the memory is refused.
    pub fn to_redis(&self) -> Result<redis::TDigest> {
        let (compression, nodes) = self.parts();
        // Redis keeps one node free, and compresses when only one more is.
        let most = usize::try_from(redis_capacity(compression) - 2).unwrap_or(usize::MAX);
        let centroids = fenced(self.distribution().centroids(), most)?;
        Ok(redis::TDigest::of_nodes(compression, Nodes::of_centroids(centroids, nodes.range())?))
    }

    /// The same values as `digest` holds, at the same compression.
    ///
    /// The count, minimum and maximum stay exact. What Redis's layout has grouped stays grouped,
    /// so only later values are kept more finely.
    ///
    /// ```
    /// let mut theirs = nigh::redis::TDigest::default();
    /// theirs.insert_many(&[10.0, 10.0, 90.0])?;
    /// let mut ours = nigh::TDigest::from_redis(&theirs)?;
    /// ours.insert_weighted(30.0, 7)?;
    /// assert_eq!((ours.len(), ours.quantile(0.5)), (10, Some(30.0)));
    /// # Ok::<(), nigh::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`OutOfMemory`](crate::ErrorKind::OutOfMemory) if the memory is refused.
    pub fn from_redis(digest: &redis::TDigest) -> Result<Self> {
        // Single values among heavy centroids would mislead, so they stay only in an exact digest.
        let nodes = digest.parts().1;
        let is_exact = (nodes.centroids.len() + nodes.buffered_nodes()) as u64 == nodes.weight();
        let digest = if is_exact { Cow::Borrowed(digest) } else { digest.compressed() };
        let (compression, nodes) = digest.parts();
        let mut centroids =
            budget::vec_with_capacity(nodes.centroids.len() + nodes.buffered_nodes())?;
        // Adding 0 turns -0 into 0, which is the only zero of the native layout.
        let all = nodes.centroids.iter().copied().chain(nodes.buffered());
        centroids.extend(all.map(|node| Centroid::new(node.mean + 0.0, node.weight())));
        sort_by_mean(&mut centroids);
        let (min, max) = nodes.range();
        mark_spread(&mut centroids, min, max);
        sort_by_mean(&mut centroids);
        Ok(Self::of_nodes(compression, Nodes::of_centroids(centroids, (min + 0.0, max + 0.0))?))
    }
}

/// At most `most` centroids for Redis. It interpolates across any centroid but one of weight 1, so
/// a repeated value gets one of those at each end, the heaviest values first.
pub(super) fn fenced(centroids: &[Centroid], most: usize) -> Result<Vec<Centroid>> {
    // Redis divides by zero in an outer centroid of weight 2.
    let is_outer_pair =
        |at: usize| centroids[at].weight() == 2 && (at == 0 || at == centroids.len() - 1);
    let is_repeated = |at: usize| centroids[at].weight() > 1 && !centroids[at].is_spread();
    let mut chosen =
        Vec::from_iter((0..centroids.len()).filter(|&at| is_repeated(at) || is_outer_pair(at)));
    chosen.sort_by_key(|&at| Reverse((is_outer_pair(at), centroids[at].weight())));
    chosen.truncate(most.saturating_sub(centroids.len()) / 2);
    chosen.sort_unstable();

    let mut out = budget::vec_with_capacity(centroids.len() + 2 * chosen.len())?;
    for (at, centroid) in centroids.iter().enumerate() {
        let whole = centroid.weight();
        let weights =
            if chosen.binary_search(&at).is_ok() { [1, whole - 2, 1] } else { [whole, 0, 0] };
        let parts = weights.into_iter().filter(|weight| *weight > 0);
        out.extend(parts.map(|weight| Centroid::new(centroid.mean, weight)));
    }
    Ok(out)
}

/// Redis does not record which centroids are one repeated value. One is if it lies at an extreme,
/// or between two others of the same mean.
pub(super) fn mark_spread(centroids: &mut [Centroid], min: f64, max: f64) {
    for at in 0..centroids.len() {
        let (mean, weight) = (centroids[at].mean, centroids[at].weight());
        let is_level = |other: usize| centroids.get(other).is_some_and(|other| other.mean == mean);
        let is_enclosed = is_level(at.wrapping_sub(1)) && is_level(at + 1);
        if weight > 1 && mean != min && mean != max && !is_enclosed {
            centroids[at] = Centroid::spread(mean, weight);
        }
    }
}
