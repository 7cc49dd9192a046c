//! Overlaps the cache misses of a batch without changing its order.

use std::convert::Infallible;

/// Enough items to cover a trip to memory, and few enough that their lines stay in the first cache.
const AHEAD: usize = 16;

/// Calls `start`, which hashes and prefetches, some items ahead of `finish`, which uses the memory.
/// What `start` returns must stay true whatever `finish` does to `state`.
#[inline(always)]
pub(crate) fn try_each<S, T, K: Copy + Default, E>(
    state: &mut S,
    items: &[T],
    start: impl Fn(&S, &T) -> K,
    mut finish: impl FnMut(&mut S, K) -> Result<(), E>,
) -> Result<(), E> {
    if let [item] = items {
        let started = start(state, item);
        return finish(state, started);
    }
    let mut ring = [K::default(); AHEAD];
    let (head, rest) = items.split_at(items.len().min(AHEAD));
    for (slot, item) in ring.iter_mut().zip(head) {
        *slot = start(state, item);
    }
    for (index, item) in rest.iter().enumerate() {
        let due = std::mem::replace(&mut ring[index % AHEAD], start(state, item));
        finish(state, due)?;
    }
    for index in rest.len()..items.len() {
        finish(state, ring[index % AHEAD])?;
    }
    Ok(())
}

/// [`try_each`] for reads.
#[inline(always)]
pub(crate) fn each<T, K: Copy + Default>(
    items: &[T],
    start: impl Fn(&T) -> K,
    mut finish: impl FnMut(K),
) {
    let Ok(()) = try_each(
        &mut (),
        items,
        #[inline(always)]
        |_, item| start(item),
        #[inline(always)]
        |_, started| {
            finish(started);
            Ok::<(), Infallible>(())
        },
    );
}
