//! t-digests, which summarize a distribution as a list of centroids that is finest at its ends.
//!
//! Both layouts keep the same [`Nodes`]. They differ in how they group them into centroids, and in
//! how they interpolate.

mod convert;
pub(crate) mod datasketches;
mod error;
pub(crate) mod kll;
mod native;
mod nodes;
pub(crate) mod redis;
mod sort;

use once_cell::race::OnceBox;

pub use self::native::{Distribution, TDigest};
pub(crate) use self::native::{Unbounded, rank_of_share, rounded_share, sizing};
use self::nodes::{Centroid, Nodes, real};
use crate::state::State;
use crate::{Error, Parameter, Result};

const DEFAULT_COMPRESSION: u32 = 100;

/// What a layout supplies.
trait Digest {
    fn blank(compression: u32) -> Self;
    fn parts(&self) -> (u32, &Nodes);
}

/// What the queries since the last write have made of a digest. It is no part of the digest's state.
/// It is one word, where a `OnceLock` would take a full digest over its stated size.
struct Cached<T>(OnceBox<T>);

impl<T> Cached<T> {
    fn none() -> Self {
        Self(OnceBox::new())
    }

    fn get(&self, make: impl FnOnce() -> T) -> &T {
        self.0.get_or_init(|| Box::new(make()))
    }

    #[inline(always)]
    fn forget(&mut self) {
        if self.0.get().is_some() {
            *self = Self::none();
        }
    }
}

impl<T> Clone for Cached<T> {
    fn clone(&self) -> Self {
        Self::none()
    }
}

impl<T> PartialEq for Cached<T> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// The public methods and traits of a [`Digest`].
macro_rules! shared_methods {
    ($type:ty) => {
        impl $type {
            /// See [`with_compression`](Self::with_compression).
            pub fn compression(&self) -> u32 {
                self.parts().0
            }

            /// The number of values, with their weights.
            pub fn len(&self) -> u64 {
                self.parts().1.weight()
            }

            /// Whether it has no value.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// The least value.
            pub fn min(&self) -> Option<f64> {
                self.parts().1.min()
            }

            /// The greatest value.
            pub fn max(&self) -> Option<f64> {
                self.parts().1.max()
            }

            /// Forgets every value.
            pub fn clear(&mut self) {
                *self = Self::blank(self.compression());
            }
        }

        impl $crate::Merge for $type {
            fn merge_from(&mut self, other: &Self) -> Result<()> {
                self.merge(other)
            }

            fn empty_like(&self) -> Result<Self> {
                Ok(Self::blank(self.compression()))
            }
        }
    };
}

use shared_methods;

fn require_compression(compression: u32) -> Result<()> {
    if compression == 0 {
        return Err(Error::invalid("the compression must be at least 1"));
    }
    Ok(())
}

/// The nodes that Redis makes room for.
fn redis_capacity(compression: u32) -> u64 {
    6 * u64::from(compression) + 10
}

/// The memory that Redis takes for them, which is also the most that a native digest takes.
fn redis_bytes(compression: u32) -> u64 {
    80 + 16 * redis_capacity(compression)
}

/// What TDIGEST.INFO reports, under its names.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug)]
pub struct Occupancy {
    pub compression: u32,
    pub capacity: u64,
    pub merged_nodes: u64,
    pub unmerged_nodes: u64,
    pub merged_weight: u64,
    pub unmerged_weight: u64,
    pub compressions: u64,
}

impl Occupancy {
    fn of(nodes: &Nodes, compression: u32, compressions: u64, capacity: u64) -> Self {
        let unmerged_weight = nodes.buffered().map(Centroid::weight).sum();
        Self {
            compression,
            capacity,
            merged_nodes: nodes.centroids.len() as u64,
            unmerged_nodes: nodes.buffered_nodes() as u64,
            merged_weight: nodes.weight() - unmerged_weight,
            unmerged_weight,
            compressions,
        }
    }

    /// The memory for which the compression stands.
    pub fn nominal_bytes(&self) -> u64 {
        redis_bytes(self.compression)
    }

    /// `centroids` counts the buffer as if it had been merged.
    fn state(&self, centroids: usize, error: f64) -> State {
        let parameters = vec![
            ("compression", Parameter::Integer(self.compression.into())),
            ("centroids", Parameter::Integer(centroids as u64)),
        ];
        let items = Some(self.merged_weight + self.unmerged_weight);
        State { items, fill: None, error: Some(error), parameters }
    }
}

/// The mean of the part of `centroids` between two quantiles, widened to whole ranks.
fn trimmed_mean(centroids: &[Centroid], weight: u64, low: f64, high: f64) -> Option<f64> {
    let (first, last) = (centroids.first()?, centroids.last()?);
    if !(0.0 <= low && low < high && high <= 1.0) {
        return None;
    }
    if centroids.len() == 1 {
        return Some(first.mean);
    }
    let from = ((real(weight) * low).floor() as u64).min(weight - 1);
    let to = ((real(weight) * high).ceil() as u64).clamp(from + 1, weight);
    // If both cuts fall in one centroid, Redis counts too much of it, which shows only in rounding.
    let counted = || {
        centroids.iter().scan(0, |before, centroid| {
            let (start, end) = (*before, *before + centroid.weight());
            *before = end;
            Some((centroid.mean, end.saturating_sub(start.max(from)).min(to.saturating_sub(start))))
        })
    };
    let total = real(counted().map(|(_, weight)| weight).sum());
    let sum_in_units_of =
        |unit: f64| counted().fold(0.0, |sum, (mean, weight)| sum + mean * (real(weight) / unit));
    // Redis sums first and divides last, which can overflow.
    let mean = sum_in_units_of(1.0) / total;
    let safely = || sum_in_units_of(total).max(first.mean).min(last.mean);
    Some(if mean.is_finite() { mean } else { safely() })
}
