//! What the native and DataSketches layouts hold: coupons while they are few, and then registers.

use std::ops::RangeInclusive;

use super::coupons::Coupons;
use crate::cells::Cells;
use crate::{Error, Result};

#[derive(Clone, PartialEq)]
pub(super) enum Form {
    Sparse(Coupons),
    /// Six bits for each register in the native layout, and a byte in that of DataSketches.
    Dense(Cells<u8>),
}

impl Form {
    #[inline]
    pub(super) fn coupons(&self) -> Option<&Coupons> {
        match self {
            Self::Sparse(coupons) => Some(coupons),
            Self::Dense(_) => None,
        }
    }

    pub(super) fn heap_bytes(&self) -> usize {
        match self {
            Self::Sparse(coupons) => coupons.heap_bytes(),
            Self::Dense(cells) => cells.len(),
        }
    }

    /// Its `encoding` in a summary.
    pub(super) fn name(&self) -> &'static str {
        if self.coupons().is_some() { "sparse" } else { "dense" }
    }
}

pub(super) fn require_precision(precision: u8, range: RangeInclusive<u8>) -> Result<()> {
    let (least, most) = (range.start(), range.end());
    let refusal = || format!("the precision must be from {least} to {most}, not {precision}");
    range.contains(&precision).then_some(()).ok_or_else(|| Error::invalid(refusal()))
}
