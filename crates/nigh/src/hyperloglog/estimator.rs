//! From registers to a count: algorithm 6 of Otmar Ertl, "New cardinality estimation algorithms
//! for HyperLogLog sketches" (arXiv:1702.01284), which needs no tables or range corrections.
//!
//! The Redis layout's answers depend on the order of these operations.

use super::kernels::Histogram;
use crate::cardinality::{Cardinality, Z_95};

/// 1 / (2 ln 2).
const ALPHA: f64 = 0.721_347_520_444_481_7;
/// The standard error times the root of the number of registers: sqrt(3 ln 2 - 1), rounded up.
const SPREAD: f64 = 1.04;

impl Cardinality {
    /// Every count from which `estimate` would be an ordinary result.
    pub(super) fn around(estimate: f64, registers: usize) -> Self {
        let margin = Z_95 * standard_error(registers);
        Self::new(estimate, estimate / (1.0 + margin), estimate / (1.0 - margin))
    }

    pub(super) fn at_least(self, least: Self) -> Self {
        Self {
            estimate: self.estimate.max(least.estimate),
            low: self.low.max(least.low),
            high: self.high.max(least.high),
        }
    }
}

pub(super) fn standard_error(registers: usize) -> f64 {
    SPREAD / (registers as f64).sqrt()
}

/// At most 2^64, the number of hashes. Ranks that no hash gives are in no term.
pub(super) fn estimate(histogram: &Histogram, registers: usize) -> f64 {
    let m = registers as f64;
    let top = 65 - registers.ilog2() as usize;
    let mut z = m * tau((m - f64::from(histogram[top])) / m);
    for count in histogram[1..top].iter().rev() {
        z = (z + f64::from(*count)) * 0.5;
    }
    z += m * sigma(f64::from(histogram[0]) / m);
    (ALPHA * m * m / z).min(u64::MAX as f64)
}

/// Stands in for the empty registers, a share `x` of all.
fn sigma(mut x: f64) -> f64 {
    if x == 1.0 {
        return f64::INFINITY;
    }
    let (mut weight, mut sum) = (1.0, x);
    loop {
        x *= x;
        let next = sum + x * weight;
        if next == sum {
            return sum;
        }
        (weight, sum) = (weight * 2.0, next);
    }
}

/// Stands in for the registers at the top rank, a share `1 - x` of all.
fn tau(mut x: f64) -> f64 {
    if x == 0.0 || x == 1.0 {
        return 0.0;
    }
    let (mut weight, mut sum) = (0.5, 1.0 - x);
    loop {
        x = x.sqrt();
        let next = sum - (1.0 - x) * (1.0 - x) * weight;
        if next == sum {
            return sum / 3.0;
        }
        (weight, sum) = (weight * 0.5, next);
    }
}
