//! Intervals for what a sample says. Each item is in it with the chance theta, so its size is
//! binomial. Both are Wilson's score interval with a continuity correction, which keeps its coverage
//! down to an empty sample.

use crate::Cardinality;
use crate::cardinality::Z_95;

/// An estimated share from 0 to 1, with an interval that holds the true one at least about 95 times
/// in 100.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Similarity {
    /// The best estimate.
    pub estimate: f64,
    /// The lower end of the interval.
    pub low: f64,
    /// The upper end of the interval.
    pub high: f64,
}

pub(super) fn cardinality(retained: usize, theta: f64) -> Cardinality {
    let (count, z2) = (retained as f64, Z_95 * Z_95 * (1.0 - theta));
    if theta == 1.0 {
        return Cardinality::new(count, count, count);
    }
    // The n for which (seen - n theta)^2 = z^2 n theta (1 - theta).
    let end = |side: f64| {
        let seen = (count + side / 2.0).max(0.0);
        (seen + z2 / 2.0 + side * (z2 * (seen + z2 / 4.0)).sqrt()) / theta
    };
    Cardinality::new(count / theta, end(-1.0).max(count), end(1.0))
}

/// For `shared` of a sample of `either`.
pub(super) fn similarity(shared: usize, either: usize, theta: f64) -> Similarity {
    let (hits, len, z2) = (shared as f64, either as f64, Z_95 * Z_95 * (1.0 - theta));
    if theta == 1.0 {
        let exact = if either == 0 { 1.0 } else { hits / len };
        return Similarity { estimate: exact, low: exact, high: exact };
    }
    let end = |side: f64| {
        let seen = hits + side / 2.0;
        (seen + z2 / 2.0 + side * (z2 * (seen * (1.0 - seen / len) + z2 / 4.0)).sqrt()) / (len + z2)
    };
    Similarity {
        estimate: hits / len.max(1.0),
        low: if shared == 0 { 0.0 } else { end(-1.0) },
        high: if shared == either { 1.0 } else { end(1.0) },
    }
}
