//! The error that came with values from another system's sketch, which no centroid shows.

use crate::Result;
use crate::codec::{Reader, Writer};
use crate::error::require_valid;
use crate::t_digest::nodes::{MAX_WEIGHT, real};

/// By how many ranks any value may be out of place. Ranks add up in a merge, and later values add
/// none. It is rounded up to an `f32`, which fits into a digest's padding.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Inherited(f32);

impl Inherited {
    pub(super) fn of(ranks: f64) -> Self {
        let ranks = ranks.min(real(MAX_WEIGHT));
        let nearest = ranks as f32;
        Self(if f64::from(nearest) < ranks { nearest.next_up() } else { nearest })
    }

    #[inline]
    pub(super) fn plus(self, other: Self) -> Self {
        if other.is_some() { Self::of(f64::from(self.0) + f64::from(other.0)) } else { self }
    }

    #[inline]
    pub(super) fn is_some(self) -> bool {
        self.0 > 0.0
    }

    pub(super) fn share_of(self, weight: u64) -> f64 {
        f64::from(self.0) / real(weight.max(1))
    }

    pub(super) fn write(self, out: &mut Writer<'_>) {
        out.f64(self.0.into());
    }

    pub(super) fn read(input: &mut Reader<'_>, weight: u64) -> Result<Self> {
        let ranks = input.f64()?;
        require_valid(ranks > 0.0 && weight > 0, "a t-digest has an impossible error")?;
        Ok(Self::of(ranks))
    }
}
