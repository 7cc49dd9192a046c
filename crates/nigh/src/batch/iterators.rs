//! Turns an iterator into slices, which is all that the batch calls take.

use std::convert::Infallible;

use crate::hash::RUN;

/// Long enough to spread the cost of a batch call, and short enough to stay in the cache.
const SLICE: usize = 2 * RUN;

/// Hands `work` the items in order, a slice at a time, until it fails.
#[inline]
pub(crate) fn try_slices<T, E>(
    items: impl IntoIterator<Item = T>,
    mut work: impl FnMut(&[T]) -> Result<(), E>,
) -> Result<(), E> {
    let (mut items, mut slice) = (items.into_iter(), Vec::new());
    loop {
        slice.extend(items.by_ref().take(SLICE));
        work(&slice)?;
        if slice.len() < SLICE {
            return Ok(());
        }
        slice.clear();
    }
}

/// [`try_slices`] for work that cannot fail.
#[inline]
pub(crate) fn slices<T>(items: impl IntoIterator<Item = T>, mut work: impl FnMut(&[T])) {
    let Ok(()) = try_slices::<_, Infallible>(items, |slice| {
        work(slice);
        Ok(())
    });
}

/// The answers that `ask` appends for each slice of the items.
#[inline]
pub(crate) fn answers<T, A>(
    items: impl IntoIterator<Item = T>,
    mut ask: impl FnMut(&[T], &mut Vec<A>),
) -> Vec<A> {
    let items = items.into_iter();
    let mut answers = Vec::with_capacity(items.size_hint().0);
    slices(items, |slice| ask(slice, &mut answers));
    answers
}
