//! Redis's HyperLogLog, which is a string:
//!
//! ```text
//! "HYLL" | 0 dense, 1 sparse | 3 unused bytes | cached estimate u64, top bit set if stale | body
//! ```
//!
//! The body is 16,384 packed registers, or `runs`. A dense string never turns sparse again.

pub mod hyll;
mod runs;
mod skip;

use std::fmt;

use super::entropy;
use super::estimator;
use super::packed::Registers;
use crate::batch::iterators;
use crate::codec::Body;
use crate::codec::{Reader, Writer};
use crate::error::require_valid;
use crate::state::State;
use crate::{Cardinality, Error, Insert, Merge, Parameter, Result};

const HEADER_LEN: usize = 16;
const PRECISION: u8 = 14;
const REGISTERS: usize = 1 << PRECISION;
/// Redis's default for `hll-sparse-max-bytes`.
const MAX_SPARSE_BYTES: usize = 3000;

const STORED_STRING: u8 = 0;
const STORED_CODED: u8 = 1;

/// How many distinct items were there? The bytes and answers of Redis's `PFADD`, `PFCOUNT` and
/// `PFMERGE` at their default settings.
///
/// **Guarantee.** A standard error of 0.81%. A merge has the registers of both streams.
///
/// **Cost.** 12,304 bytes, or about two bytes an item up to 3,000. While it is that small, an
/// insert takes time in proportion to its size.
///
/// ```
/// use nigh::redis::HyperLogLog;
///
/// let mut visitors = HyperLogLog::new();
/// visitors.insert_many(&["ann", "bob", "ann"])?;
/// // What GET gives, and what SET takes.
/// let value = visitors.into_redis_value();
/// assert_eq!(HyperLogLog::from_redis_value(value)?.estimate(), 2);
/// # Ok::<(), nigh::Error>(())
/// ```
#[derive(Clone, PartialEq)]
pub struct HyperLogLog {
    /// Valid, and if sparse, its runs cover the registers.
    string: Vec<u8>,
}

impl Default for HyperLogLog {
    fn default() -> Self {
        Self::new()
    }
}

impl HyperLogLog {
    /// An empty sketch.
    pub fn new() -> Self {
        Self { string: hyll::EMPTY.to_vec() }
    }

    /// Takes the value of a Redis key, and refuses any that is not a whole HyperLogLog.
    ///
    /// # Errors
    ///
    /// [`Corrupt`](crate::ErrorKind::Corrupt) if it is not.
    pub fn from_redis_value(string: Vec<u8>) -> Result<Self> {
        require_valid(hyll::is_valid(&string), "the string is not a HyperLogLog")?;
        if !hyll::is_dense(&string) {
            runs::for_each_ranked(&string, |_, _| {})?;
        }
        Ok(Self { string })
    }

    /// The value as Redis holds it.
    pub fn as_redis_value(&self) -> &[u8] {
        &self.string
    }

    /// The value as Redis holds it.
    pub fn into_redis_value(self) -> Vec<u8> {
        self.string
    }

    /// The standard deviation of a large estimate, as a share of the true count.
    pub fn standard_error(&self) -> f64 {
        estimator::standard_error(REGISTERS)
    }

    /// Whether it has seen no item.
    pub fn is_empty(&self) -> bool {
        self.estimate() == 0
    }

    /// Forgets every item, and frees the memory.
    pub fn clear(&mut self) {
        *self = Self::new();
    }

    /// Adds an item, and tells whether the sketch changed. If it did, the item is certainly new.
    ///
    /// # Errors
    ///
    /// [`OutOfMemory`](crate::ErrorKind::OutOfMemory) if the memory is refused, which can happen
    /// only while the sketch is small.
    #[inline]
    pub fn insert(&mut self, item: impl AsRef<[u8]>) -> Result<bool> {
        self.insert_many(&[item])
    }

    /// Adds all of the items, or on failure none, and tells whether the sketch changed.
    ///
    /// # Errors
    ///
    /// As [`insert`](Self::insert).
    #[inline]
    pub fn insert_many<T: AsRef<[u8]>>(&mut self, items: &[T]) -> Result<bool> {
        hyll::insert_many(&mut self.string, items, MAX_SPARSE_BYTES)
    }

    /// [`insert_many`](Self::insert_many), given an iterator. See [`items`](crate::items).
    /// On failure, earlier items may have been added.
    ///
    /// # Errors
    ///
    /// As [`insert`](Self::insert).
    pub fn insert_iter(&mut self, items: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<bool> {
        let mut changed = false;
        iterators::try_slices(items, |items| self.insert_many(items).map(|any| changed |= any))?;
        Ok(changed)
    }

    /// The number of distinct items.
    pub fn estimate(&self) -> u64 {
        hyll::cached(&self.string)
            .unwrap_or_else(|| hyll::estimate(&self.string).expect("the runs have been checked"))
    }

    /// The number of distinct items, with its 95% interval.
    pub fn cardinality(&self) -> Cardinality {
        Cardinality::around(self.estimate() as f64, REGISTERS)
    }

    /// Adds the items of `other`.
    ///
    /// # Errors
    ///
    /// [`OutOfMemory`](crate::ErrorKind::OutOfMemory) if the memory is refused, which can happen
    /// only while the sketch is small.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        let mut union = hyll::Union::default();
        union.include(&self.string)?;
        union.include(&other.string)?;
        union.store(&mut self.string, MAX_SPARSE_BYTES)
    }

    /// The number of items that are in every one of two to eight `sketches`, with the limits of
    /// [the native one](crate::HyperLogLog::intersection).
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for fewer than two or more than
    /// eight.
    pub fn intersection(sketches: &[&Self]) -> Result<Cardinality> {
        hyll::intersection(
            &sketches.iter().map(|sketch| sketch.as_redis_value()).collect::<Vec<_>>(),
        )
    }

    fn encoding(&self) -> &'static str {
        if hyll::is_dense(&self.string) { "dense" } else { "sparse" }
    }
}

impl Insert for HyperLogLog {
    fn insert_items(&mut self, items: &[&[u8]]) -> Result<()> {
        self.insert_many(items).map(drop)
    }
}

impl Merge for HyperLogLog {
    fn merge_from(&mut self, other: &Self) -> Result<()> {
        self.merge(other)
    }

    fn empty_like(&self) -> Result<Self> {
        Ok(Self::new())
    }
}

impl fmt::Debug for HyperLogLog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HyperLogLog")
            .field("encoding", &self.encoding())
            .field("estimate", &self.estimate())
            .finish_non_exhaustive()
    }
}

impl Body for HyperLogLog {
    fn write_body(&self, out: &mut Writer<'_>) {
        let (header, body) = self.string.split_at(HEADER_LEN);
        if out.compresses()
            && hyll::is_dense(header)
            && let Some(code) = entropy::encode(Registers(body))
        {
            out.u8(STORED_CODED);
            return out.bytes(&[header, &code].concat());
        }
        out.u8(STORED_STRING);
        out.bytes(&self.string);
    }

    fn read_body(input: &mut Reader<'_>) -> Result<Self> {
        match (input.u8()?, input.bytes()?) {
            (STORED_STRING, string) => Self::from_redis_value(string),
            (STORED_CODED, stored) if stored.len() >= HEADER_LEN && hyll::is_dense(&stored) => {
                let mut string = hyll::blank_dense(&stored)?;
                entropy::decode(&stored[HEADER_LEN..], &mut string[HEADER_LEN..])?;
                Self::from_redis_value(string)
            }
            _ => Err(Error::corrupt("a HyperLogLog has an unknown form")),
        }
    }

    fn heap_bytes(&self) -> usize {
        self.string.capacity()
    }

    fn state(&self) -> State {
        State {
            items: Some(self.estimate()),
            fill: None,
            error: Some(self.standard_error()),
            parameters: vec![
                ("precision", Parameter::Integer(PRECISION.into())),
                ("encoding", Parameter::Word(self.encoding())),
            ],
        }
    }
}
