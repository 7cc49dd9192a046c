//! The answer of a sketch that counts distinct items.

/// The standard deviations within which 95% of a normal distribution lies.
pub(crate) const Z_95: f64 = 1.96;

/// An estimated number of distinct items, with an interval that holds the true number at least
/// about 95 times in 100.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cardinality {
    /// The best estimate.
    pub estimate: u64,
    /// The lower end of the interval.
    pub low: u64,
    /// The upper end of the interval.
    pub high: u64,
}

impl Cardinality {
    /// Rounds, and holds each number within the range of `u64`.
    pub(crate) fn new(estimate: f64, low: f64, high: f64) -> Self {
        let [estimate, low, high] = [estimate, low, high].map(|value| value.round() as u64);
        Self { estimate, low, high }
    }
}
