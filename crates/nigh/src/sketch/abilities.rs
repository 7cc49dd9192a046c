//! Which of the public traits a type has, so that a [`Sketch`](super::Sketch) can be asked.

use crate::cells::Cells;
use crate::{Frequency, Insert, Membership, Result};

/// Each method gives `None`, or does nothing, unless the type's row in the list says otherwise.
pub(super) trait Abilities: Sized {
    fn as_insert(&mut self) -> Option<&mut dyn Insert> {
        None
    }

    fn as_membership(&self) -> Option<&dyn Membership> {
        None
    }

    /// [`Probe::reads`](crate::methods::Probe::reads), for an item.
    fn item_reads(&self, _item: &[u8], _visit: impl FnMut(&Cells<u8>, usize)) {}

    fn as_frequency(&self) -> Option<&dyn Frequency> {
        None
    }

    fn try_merge(&mut self, _other: &Self) -> Option<Result<()>> {
        None
    }

    fn try_empty_like(&self) -> Option<Result<Self>> {
        None
    }
}

/// The methods of [`Abilities`] that one trait brings.
macro_rules! ability {
    (Insert) => {
        fn as_insert(&mut self) -> Option<&mut dyn Insert> {
            Some(self)
        }
    };
    (Membership) => {
        fn as_membership(&self) -> Option<&dyn Membership> {
            Some(self)
        }

        fn item_reads(&self, item: &[u8], visit: impl FnMut(&Cells<u8>, usize)) {
            let hasher = $crate::methods::Hashing::hasher(self);
            $crate::methods::Probe::reads(self, $crate::hash::Hasher::one(hasher, item), visit);
        }
    };
    (Frequency) => {
        fn as_frequency(&self) -> Option<&dyn Frequency> {
            Some(self)
        }
    };
    (Merge) => {
        fn try_merge(&mut self, other: &Self) -> Option<Result<()>> {
            Some($crate::Merge::merge_from(self, other))
        }

        fn try_empty_like(&self) -> Option<Result<Self>> {
            Some($crate::Merge::empty_like(self))
        }
    };
}

pub(super) use ability;
