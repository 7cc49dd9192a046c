//! What the batch calls of different sketches share.
//!
//! A batch gives the result that one-at-a-time order would, and overlaps the items' cache misses.

pub(crate) mod ahead;
pub(crate) mod groups;
mod source;

pub(crate) use self::source::{Hashed, Seeded, Source};

/// A sink for runs of answers, which passes them to `each` one by one.
#[inline(always)]
pub(crate) fn in_turn<A: Copy>(mut each: impl FnMut(A)) -> impl FnMut(&[A]) {
    #[inline(always)]
    move |answers| answers.iter().for_each(|answer| each(*answer))
}

/// The `len` answers that `ask` appends.
#[inline(always)]
pub(crate) fn collect<A>(len: usize, ask: impl FnOnce(&mut Vec<A>)) -> Vec<A> {
    let mut answers = Vec::with_capacity(len);
    ask(&mut answers);
    answers
}
