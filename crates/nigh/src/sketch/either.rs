//! The one way to handle a kind in both of its layouts.

use super::{Layout, Sketch, Variant};

/// A value of the native layout, or its counterpart in Redis's.
#[derive(Clone, Copy, Debug)]
pub enum Either<N, R> {
    /// A type at the top of the crate.
    Native(N),
    /// A type in [`redis`](crate::redis).
    Redis(R),
}

impl<N, R> Either<N, R> {
    /// Which of the two it is.
    pub fn layout(&self) -> Layout {
        match self {
            Self::Native(_) => Layout::Native,
            Self::Redis(_) => Layout::Redis,
        }
    }
}

impl<'a, N: Variant, R: Variant> Either<&'a N, &'a R> {
    /// The sketch, if it is of either type.
    #[inline]
    pub fn of(sketch: &'a Sketch) -> Option<Self> {
        R::of(sketch).map(Self::Redis).or_else(|| N::of(sketch).map(Self::Native))
    }
}

impl<'a, N: Variant, R: Variant> Either<&'a mut N, &'a mut R> {
    /// The sketch, if it is of either type.
    #[inline]
    pub fn of_mut(sketch: &'a mut Sketch) -> Option<Self> {
        match sketch.layout() {
            Layout::Native => N::of_mut(sketch).map(Self::Native),
            Layout::Redis => R::of_mut(sketch).map(Self::Redis),
            Layout::DataSketches => None,
        }
    }
}

/// Evaluates the same expression for whichever layout an [`Either`] holds.
#[doc(hidden)]
#[macro_export]
macro_rules! either {
    ($value:expr, $sketch:pat => $work:expr) => {
        match $value {
            $crate::host::Either::Native($sketch) => $work,
            $crate::host::Either::Redis($sketch) => $work,
        }
    };
}
