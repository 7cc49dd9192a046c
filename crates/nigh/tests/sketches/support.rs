//! Inputs and statistics that several families' tests use.

use std::ops::Range;

use nigh::{ErrorKind, Result};

/// Tolerances are this many standard deviations, which a correct sketch exceeds once in 30,000 tries.
pub(crate) const SIGMAS: f64 = 4.0;
/// Items from here on are never inserted.
pub(crate) const ABSENT: u64 = 1 << 40;

pub(crate) fn named(prefix: &str, numbers: Range<u64>) -> Vec<String> {
    numbers.map(|number| format!("{prefix}{number}")).collect()
}

pub(crate) fn users(numbers: Range<u64>) -> Vec<String> {
    named("user-", numbers)
}

pub(crate) fn numbered(numbers: Range<u64>) -> Vec<[u8; 8]> {
    numbers.map(u64::to_le_bytes).collect()
}

pub(crate) fn hits(answers: Vec<bool>) -> f64 {
    answers.into_iter().filter(|found| *found).count() as f64
}

pub(crate) fn refusal<T>(result: Result<T>) -> Option<ErrorKind> {
    result.err().map(|error| error.kind())
}

/// Checks that `hits` are a plausible binomial draw at `rate`, from both sides.
#[track_caller]
pub(crate) fn assert_drawn_at(rate: f64, hits: f64, probes: f64) {
    let deviation = (probes * rate * (1.0 - rate)).sqrt();
    assert!(
        (hits - probes * rate).abs() <= SIGMAS * deviation + 1.0,
        "{hits} of {probes} at {rate}"
    );
}
