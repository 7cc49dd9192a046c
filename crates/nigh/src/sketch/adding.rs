//! Adds rows to a sketch whose type is learnt at run time.

use super::{Either, Sketch};
use crate::{Error, Result, TDigest, either, redis};

/// Some rows, column by column. A t-digest takes the numbers, and any other sketch the items.
#[derive(Clone, Copy, Default)]
pub struct Rows<'a> {
    /// The bytes of each.
    pub items: &'a [&'a [u8]],
    /// The value of each.
    pub numbers: &'a [f64],
    /// How often each counts. Without any, each counts once.
    pub weights: &'a [u64],
}

impl Rows<'_> {
    /// Those at these places.
    #[must_use]
    pub fn slice(self, rows: std::ops::Range<usize>) -> Self {
        Self {
            items: self.items.get(rows.clone()).unwrap_or_default(),
            numbers: self.numbers.get(rows.clone()).unwrap_or_default(),
            weights: self.weights.get(rows).unwrap_or_default(),
        }
    }

    /// Their number.
    pub fn count(self) -> usize {
        self.items.len().max(self.numbers.len())
    }
}

fn weighted<T: Copy>(values: &[T], weights: &[u64]) -> Vec<(T, u64)> {
    values.iter().copied().zip(weights.iter().copied()).collect()
}

impl Sketch {
    /// Adds rows that came at `time`, which matters only to a window.
    #[doc(hidden)]
    pub fn add_rows(&mut self, time: u64, rows: Rows<'_>) -> Result<()> {
        let Rows { items, numbers, weights } = rows;
        let (layout, kind) = (self.layout(), self.kind());
        let refusal = |what| Error::invalid(format!("a {layout} {kind} sketch takes no {what}"));
        match self {
            Self::Windowed(ring) => {
                return ring.update(time, rows.count() as u64, |pane| pane.add_rows(time, rows));
            }
            Self::RecentFilter(filter) if weights.is_empty() => {
                return filter.insert_many(time, items);
            }
            _ => {}
        }
        match (Either::<&mut TDigest, &mut redis::TDigest>::of_mut(self), weights.is_empty()) {
            (Some(digest), true) => either!(digest, digest => digest.insert_many(numbers)),
            (Some(Either::Native(digest)), false) => {
                digest.insert_weighted_many(&weighted(numbers, weights))
            }
            (Some(Either::Redis(_)), false) => Err(refusal("weights")),
            (None, true) => {
                self.as_insert().ok_or_else(|| refusal("more items"))?.insert_items(items)
            }
            (None, false) => self
                .as_insert()
                .ok_or_else(|| refusal("weights"))?
                .insert_weighted_items(&weighted(items, weights)),
        }
    }
}
