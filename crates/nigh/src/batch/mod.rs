//! What the batch calls of different sketches share.
//!
//! A batch becomes runs of hashes in `hash::runs`, and a sketch works on one run at a time. That
//! gives the result of one-at-a-time order, and overlaps the items' cache misses.

pub(crate) mod ahead;
pub(crate) mod fields;
pub(crate) mod iterators;
pub(crate) mod ruled;

use crate::hash::RUN;

/// Gives `sink` the answers that `ask` writes for each run of `hashes`.
#[inline(always)]
pub(crate) fn answer_runs<H, A: Copy + Default>(
    hashes: &[H],
    mut ask: impl FnMut(&[H], &mut [A]),
    mut sink: impl FnMut(&[A]),
) {
    if hashes.len() == 1 {
        let answer = &mut [A::default()];
        ask(hashes, answer);
        return sink(answer);
    }
    let mut answers = [A::default(); RUN];
    for run in hashes.chunks(RUN) {
        ask(run, &mut answers[..run.len()]);
        sink(&answers[..run.len()]);
    }
}

/// The answers that `ask` writes for each run of `hashes`.
#[inline(always)]
pub(crate) fn answers<H, A: Copy + Default>(hashes: &[H], ask: impl Fn(&[H], &mut [A])) -> Vec<A> {
    let mut answers = vec![A::default(); hashes.len()];
    hashes.chunks(RUN).zip(answers.chunks_mut(RUN)).for_each(|(run, answers)| ask(run, answers));
    answers
}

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
