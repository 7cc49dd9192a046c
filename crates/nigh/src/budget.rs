//! A cap on what sketches allocate, for callers whose parameters and bytes come from strangers.

use std::cell::Cell;

use crate::{Error, Result};

const UNLIMITED: usize = usize::MAX;

thread_local! {
    static REMAINING: Cell<usize> = const { Cell::new(UNLIMITED) };
}

/// Runs `work`, and lets the sketches that it creates, grows or decodes on this thread allocate
/// `bytes` in all. Past that they fail with [`OutOfMemory`](crate::ErrorKind::OutOfMemory) before
/// allocating. A nested budget draws on the outer one.
///
/// A few hundred compressed bytes can describe a huge, nearly empty sketch, so decode untrusted
/// files under a budget.
///
/// ```
/// let huge = nigh::with_memory_budget(1 << 20, || nigh::Bloom::new(100_000_000, 0.01));
/// assert_eq!(huge.unwrap_err().kind(), nigh::ErrorKind::OutOfMemory);
/// ```
#[inline]
pub fn with_memory_budget<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    struct Restore {
        outer: usize,
        granted: usize,
    }
    impl Drop for Restore {
        #[inline]
        fn drop(&mut self) {
            let spent = self.granted - REMAINING.get();
            REMAINING.set(if self.outer == UNLIMITED { UNLIMITED } else { self.outer - spent });
        }
    }

    let outer = REMAINING.get();
    let restore = Restore { outer, granted: bytes.min(outer) };
    REMAINING.set(restore.granted);
    work()
}

/// Takes `bytes` from the budget. Call it before any allocation whose size a caller controls.
pub fn charge(bytes: usize) -> Result<()> {
    match REMAINING.get() {
        UNLIMITED => Ok(()),
        remaining => {
            REMAINING.set(remaining.checked_sub(bytes).ok_or_else(|| Error::out_of_memory(bytes))?);
            Ok(())
        }
    }
}

/// Makes room for exactly `additional` more elements, within the budget.
pub(crate) fn reserve<T>(vec: &mut Vec<T>, additional: usize) -> Result<()> {
    let bytes =
        additional.saturating_sub(vec.capacity() - vec.len()).saturating_mul(size_of::<T>());
    charge(bytes)?;
    vec.try_reserve_exact(additional).map_err(|_| Error::out_of_memory(bytes))
}

/// An empty vector with room for `capacity` elements, within the budget.
pub(crate) fn vec_with_capacity<T>(capacity: usize) -> Result<Vec<T>> {
    let mut vec = Vec::new();
    reserve(&mut vec, capacity)?;
    Ok(vec)
}

/// A copy of `slice`, within the budget.
pub fn copy_of<T: Copy>(slice: &[T]) -> Result<Vec<T>> {
    let mut vec = vec_with_capacity(slice.len())?;
    vec.extend_from_slice(slice);
    Ok(vec)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nested_budget_draws_on_the_outer_one() {
        with_memory_budget(100, || {
            with_memory_budget(1000, || {
                assert!(charge(101).is_err());
                charge(60).unwrap();
            });
            assert!(charge(41).is_err());
            charge(40).unwrap();
        });
        charge(usize::MAX).unwrap();
    }
}
