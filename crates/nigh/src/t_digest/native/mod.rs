//! A merging t-digest (Dunning and Ertl, "Computing extremely accurate quantiles using t-digests")
//! that knows which of its centroids are a single repeated value.
//!
//! At compression c it fits in the memory that Redis takes for c, as 3.5c + 3 centroids and a buffer
//! of 5c + 12 words. [`sweep`] turns a full buffer into centroids. Reading sweeps a copy.

mod chasms;
mod distribution;
mod inherited;
pub(crate) mod sizing;
mod sweep;
mod unbounded;

use std::fmt;

pub use self::distribution::Distribution;
pub(crate) use self::distribution::rank_of_share;
use self::inherited::Inherited;
use self::sizing::{compression_for, rank_error};
pub(crate) use self::unbounded::{Unbounded, rounded_share};
use super::nodes::{Centroid, Nodes, require_finite};
use super::{Cached, DEFAULT_COMPRESSION, Digest, Occupancy, error, require_compression};
use crate::Result;
use crate::codec::Body;
use crate::codec::{Reader, Writer};
use crate::error::require_valid;
use crate::state::State;

/// What are the quantiles of these values?
///
/// **Guarantee.** The count, minimum and maximum are exact. So is every answer while there are at
/// most 3.5 × compression distinct values. Beyond that, a value that makes up 3% of the stream (at
/// the default compression) is still kept exactly, and the rest are grouped, most finely at the ends.
/// At the default, every quantile from p50 to p99.9 of a million log-normal values (sigma 1) is
/// within 0.5% of its true value. No answer falls deep inside a wide gap in the values. Like
/// every t-digest it has no proven bound, and values spread over
/// dozens of orders of magnitude defeat it, as its summary then shows: insert their logarithms. Reading never changes it.
///
/// **Cost.** It grows to at most 96 × compression + 240 bytes: 9,840 at the default of 100. An
/// insert takes constant time on average. The first query after a write takes time in proportion to
/// the compression, and keeps a [`Distribution`] of up to twice that size for the later ones.
///
/// ```
/// let (mut monday, mut tuesday) = (nigh::TDigest::default(), nigh::TDigest::default());
/// monday.insert_many(&[10.0, 10.0, 90.0])?;
/// tuesday.insert_weighted(30.0, 7)?;
/// monday.merge(&tuesday)?;
/// assert_eq!(monday.quantile(0.5), Some(30.0));
/// assert_eq!(monday.rank(50.0), Some(9));
/// # Ok::<(), nigh::Error>(())
/// ```
#[derive(Clone, PartialEq)]
pub struct TDigest {
    compression: u32,
    inherited: Inherited,
    sweeps: u64,
    nodes: Nodes,
    cached: Cached<Distribution>,
}

/// A digest this many times lighter is merged in whole centroids, whose errors are then small.
const MINOR: u64 = 32;

fn max_centroids(compression: u32) -> usize {
    usize::try_from(7 * u64::from(compression) / 2 + 3).unwrap_or(usize::MAX)
}

fn buffer_words(compression: u32) -> usize {
    usize::try_from(5 * u64::from(compression) + 12).unwrap_or(usize::MAX)
}

impl TDigest {
    /// An empty digest whose ranks should be off by less than `error`, as a share of all values.
    /// That allows for a sudden spike at the median. Smooth data errs tens of times less.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a parameter outside its range.
    pub fn new(error: f64) -> Result<Self> {
        Self::with_compression(compression_for(error)?)
    }

    /// An empty digest within the memory that Redis takes for `compression`.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a parameter outside its range.
    pub fn with_compression(compression: u32) -> Result<Self> {
        require_compression(compression)?;
        Ok(Self::blank(compression))
    }

    /// `nodes` may have any number of centroids, and several for one value.
    pub(super) fn of_nodes(compression: u32, nodes: Nodes) -> Self {
        let mut digest = Self { nodes, ..Self::blank(compression) };
        if !digest.is_empty() {
            digest.sweep();
        }
        digest
    }

    /// The same, for values that another system's sketch may have put so many `ranks` out of place.
    pub(super) fn inheriting(self, ranks: f64) -> Self {
        Self { inherited: Inherited::of(ranks), ..self }
    }

    /// Adds a finite value. -0 counts as 0.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a value that is not finite,
    /// [`Overflow`](crate::ErrorKind::Overflow) if the total weight would exceed 2^63 - 1, and
    /// [`OutOfMemory`](crate::ErrorKind::OutOfMemory) if the memory is refused.
    #[inline]
    pub fn insert(&mut self, value: f64) -> Result<()> {
        self.insert_weighted(value, 1)
    }

    /// Adds a finite value `weight` times. All weights together may come to 2^63 - 1.
    ///
    /// # Errors
    ///
    /// As [`insert`](Self::insert).
    #[inline]
    pub fn insert_weighted(&mut self, value: f64, weight: u64) -> Result<()> {
        require_finite(&[value])?;
        self.cached.forget();
        self.nodes.admit(weight)?;
        self.nodes.reserve(words_for(weight), buffer_words(self.compression))?;
        self.push(value, weight);
        Ok(())
    }

    /// Adds finite values: all of them, or on an error none.
    ///
    /// # Errors
    ///
    /// As [`insert`](Self::insert).
    pub fn insert_many(&mut self, mut values: &[f64]) -> Result<()> {
        require_finite(values)?;
        self.cached.forget();
        self.nodes.admit(values.len() as u64)?;
        self.nodes.reserve(values.len(), buffer_words(self.compression))?;
        while !values.is_empty() {
            let (now, later) = values.split_at(self.make_room(1).min(values.len()));
            self.nodes.push_values(now.iter().map(|value| without_negative_zero(*value)));
            values = later;
        }
        Ok(())
    }

    /// As [`insert_many`](Self::insert_many), with weights.
    ///
    /// # Errors
    ///
    /// As [`insert`](Self::insert).
    pub fn insert_weighted_many(&mut self, values: &[(f64, u64)]) -> Result<()> {
        let (mut total, mut words) = (0u64, 0);
        for &(value, weight) in values {
            require_finite(&[value])?;
            (total, words) = (total.saturating_add(weight), words + words_for(weight));
        }
        self.cached.forget();
        self.nodes.admit(total)?;
        self.nodes.reserve(words, buffer_words(self.compression))?;
        values.iter().for_each(|&(value, weight)| self.push(value, weight));
        Ok(())
    }

    /// Adds all that `other` has seen. Their compressions may differ, and this one keeps its own.
    ///
    /// # Errors
    ///
    /// [`Overflow`](crate::ErrorKind::Overflow) if the total weight would exceed 2^63 - 1, and
    /// [`OutOfMemory`](crate::ErrorKind::OutOfMemory) if the memory is refused.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        self.cached.forget();
        self.nodes.admit(other.len())?;
        if other.len() <= self.len() {
            return self.absorb(other);
        }
        // Centroids blur each time that they are absorbed, so the heavier digest's are kept as they are.
        // A value's digest is then absorbed only when its weight at least doubles.
        let mut merged = Self {
            inherited: other.inherited,
            sweeps: self.sweeps,
            nodes: other.nodes.try_clone()?,
            ..Self::blank(self.compression)
        };
        merged.absorb(self)?;
        *self = merged;
        Ok(())
    }

    fn absorb(&mut self, other: &Self) -> Result<()> {
        let (limit, theirs) = (buffer_words(self.compression), &other.nodes.centroids);
        let cut = other.len() > self.len() / MINOR;
        let nodes = theirs.len() * if cut { sweep::PARTS } else { 1 };
        let words = 2 * nodes + other.nodes.buffered_words();
        // All of it is swept at once, since each sweep blurs a little.
        self.nodes.reserve(words, limit.max(self.nodes.buffered_words() + words))?;
        if cut {
            let parts = (0..theirs.len()).flat_map(|index| sweep::parts(theirs, index));
            self.nodes.push_all(&other.nodes, parts);
        } else {
            self.nodes.push_all(&other.nodes, theirs.iter().copied());
        }
        if self.nodes.buffered_words() > limit
            || self.nodes.centroids.len() > max_centroids(self.compression)
        {
            self.sweep();
        }
        self.nodes.shrink_buffer(limit);
        self.inherited = self.inherited.plus(other.inherited);
        Ok(())
    }

    /// The values as they are now, ready for any number of questions.
    pub fn distribution(&self) -> Distribution {
        let mut copy = self.clone();
        if copy.nodes.buffered_words() > 0 {
            copy.sweep();
        }
        Distribution::of(copy.nodes, self.inherited.is_some())
    }

    fn cached(&self) -> &Distribution {
        self.cached.get(|| self.distribution())
    }

    /// See [`Distribution::quantile`].
    pub fn quantile(&self, q: f64) -> Option<f64> {
        self.cached().quantile(q)
    }

    /// See [`Distribution::cdf`].
    pub fn cdf(&self, value: f64) -> Option<f64> {
        self.cached().cdf(value)
    }

    /// See [`Distribution::rank`].
    pub fn rank(&self, value: f64) -> Option<u64> {
        self.cached().rank(value)
    }

    /// See [`Distribution::value_at_rank`].
    pub fn value_at_rank(&self, rank: u64) -> Option<f64> {
        self.cached().value_at_rank(rank)
    }

    /// See [`Distribution::trimmed_mean`].
    pub fn trimmed_mean(&self, low: f64, high: f64) -> Option<f64> {
        self.cached().trimmed_mean(low, high)
    }

    /// Whether a rank may be off by over a fifth more than its compression stands for. That takes
    /// values of dozens of orders of magnitude, or centroids from Redis's layout.
    pub fn is_past_error(&self) -> bool {
        let usual = rank_error(self.compression) + self.inherited.share_of(self.len());
        self.own_error(&self.distribution()) > error::TOLERANCE * usual
    }

    fn own_error(&self, distribution: &Distribution) -> f64 {
        if !distribution.is_grouped() {
            return 0.0;
        }
        error::of(&distribution.centroids, Centroid::is_spread).max(rank_error(self.compression))
    }

    #[doc(hidden)]
    pub fn occupancy(&self) -> Occupancy {
        let Self { compression, sweeps, ref nodes, .. } = *self;
        let capacity = max_centroids(compression) as u64 + buffer_words(compression) as u64;
        Occupancy::of(nodes, compression, sweeps, capacity)
    }

    #[inline(always)]
    fn push(&mut self, value: f64, weight: u64) {
        if weight > 0 {
            self.make_room(words_for(weight));
            self.nodes.push(Centroid::new(without_negative_zero(value), weight));
        }
    }

    /// Sweeps unless the buffer has `words` free, and gives the number that it then has.
    #[inline(always)]
    fn make_room(&mut self, words: usize) -> usize {
        let limit = buffer_words(self.compression);
        if self.nodes.buffered_words() + words > limit {
            self.sweep();
        }
        limit - self.nodes.buffered_words()
    }

    #[inline(never)]
    fn sweep(&mut self) {
        let (weight, most) = (self.len(), max_centroids(self.compression));
        self.nodes.condense(|sorted| sweep::sweep(&sorted, weight, most));
        self.sweeps = self.sweeps.saturating_add(1);
    }
}

impl Digest for TDigest {
    fn blank(compression: u32) -> Self {
        let (inherited, nodes) = (Inherited::default(), Nodes::empty());
        Self { compression, inherited, sweeps: 0, nodes, cached: Cached::none() }
    }

    fn parts(&self) -> (u32, &Nodes) {
        (self.compression, &self.nodes)
    }
}

super::shared_methods!(TDigest);

#[inline(always)]
fn words_for(weight: u64) -> usize {
    weight.min(2) as usize
}

#[inline(always)]
fn without_negative_zero(value: f64) -> f64 {
    value + 0.0
}

impl Default for TDigest {
    /// An empty digest of compression 100, which stays within 10 KB.
    fn default() -> Self {
        Self::blank(DEFAULT_COMPRESSION)
    }
}

impl Body for TDigest {
    fn write_body(&self, out: &mut Writer<'_>) {
        out.u32(self.compression);
        out.u64(self.sweeps);
        self.nodes.write(out);
    }

    fn read_body(input: &mut Reader<'_>) -> Result<Self> {
        let (compression, sweeps, nodes) = (input.u32()?, input.u64()?, Nodes::read(input)?);
        let fits = nodes.centroids.len() <= max_centroids(compression)
            && nodes.buffered_words() <= buffer_words(compression);
        require_valid(compression > 0 && fits, "a t-digest does not fit its compression")?;
        Ok(Self { sweeps, nodes, ..Self::blank(compression) })
    }

    fn heap_bytes(&self) -> usize {
        self.nodes.heap_bytes()
    }

    fn state(&self) -> State {
        let distribution = self.distribution();
        let error = self.own_error(&distribution) + self.inherited.share_of(self.len());
        self.occupancy().state(distribution.centroids.len(), error.min(1.0))
    }

    fn is_extended(&self) -> bool {
        self.inherited.is_some()
    }

    fn write_extension(&self, out: &mut Writer<'_>) {
        self.inherited.write(out);
    }

    fn read_extension(&mut self, input: &mut Reader<'_>) -> Result<()> {
        Inherited::read(input, self.len()).map(|inherited| self.inherited = inherited)
    }
}

impl fmt::Debug for TDigest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TDigest")
            .field("compression", &self.compression)
            .field("len", &self.len())
            .finish_non_exhaustive()
    }
}
