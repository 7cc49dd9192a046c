//! Counts, by the estimators of the other layouts. This one may have as few as 16 registers, where their
//! terms in 1 / m show.

use super::{Form, HyperLogLog, PRECISIONS};
use crate::cardinality::Z_95;
use crate::hyperloglog::coupons::Coupons;
use crate::hyperloglog::kernels::{self, Histogram};
use crate::hyperloglog::packed::{self, Registers};
use crate::hyperloglog::{estimator, intersection};
use crate::{Cardinality, Error, Result, budget};

/// The kernels take registers by so many.
pub(super) const LEAST_PACKED: usize = 64;

/// An estimate from m registers is too high by so many m-ths of itself: while nearly all are empty, as
/// in linear counting, and once none is (Flajolet et al., "HyperLogLog", 2007, whose alpha has it).
const BIAS: [f64; 2] = [0.5, 1.079];

/// Below precision 8 it follows the same paper's 1.106, 1.070, 1.054 and 1.046 in the place of 1.04.
pub(crate) fn standard_error(precision: u8) -> f64 {
    let registers = 1usize << precision.min(31);
    let excess = if precision < 8 { 1.05 / registers as f64 } else { 0.0 };
    estimator::standard_error(registers) * (1.0 + excess)
}

/// The least standard error of registers that fit in `bytes`.
pub(crate) fn error_within(bytes: u64) -> Result<f64> {
    let precision = PRECISIONS.into_iter().rfind(|precision| 1 << precision <= bytes);
    precision.map(standard_error).ok_or_else(|| {
        let least = 1 << PRECISIONS.start();
        Error::invalid(format!("a HyperLogLog needs at least {least} bytes, not {bytes}"))
    })
}

pub(super) fn histogram(ranks: &[u8]) -> Histogram {
    let mut histogram = [0; 64];
    match ranks.len() < LEAST_PACKED {
        true => ranks.iter().for_each(|rank| histogram[usize::from(*rank)] += 1),
        false => kernels::tally(ranks, &mut histogram),
    }
    histogram
}

/// The estimators know no higher rank, and take this one for all from it on.
fn top_rank(precision: u8) -> u8 {
    65 - precision
}

pub(super) fn of_histogram(mut histogram: Histogram, precision: u8) -> f64 {
    let (top, registers) = (usize::from(top_rank(precision)), 1usize << precision);
    histogram[top] = histogram[top..].iter().sum();
    let (m, [sparse_bias, full_bias]) = (registers as f64, BIAS);
    let bias = full_bias + (sparse_bias - full_bias) * f64::from(histogram[0]) / m;
    estimator::estimate(&histogram, registers) / (1.0 + bias / m)
}

impl HyperLogLog {
    /// The standard deviation of a large estimate, as a share of the true count.
    pub fn standard_error(&self) -> f64 {
        standard_error(self.precision)
    }

    /// The number of distinct items.
    pub fn estimate(&self) -> u64 {
        self.cardinality().estimate
    }

    /// The number of distinct items, with its 95% interval.
    pub fn cardinality(&self) -> Cardinality {
        let cells = match &self.form {
            Form::Sparse(coupons) => return coupons.cardinality(),
            Form::Dense(cells) => cells,
        };
        let (histogram, margin) = (histogram(cells), Z_95 * self.standard_error());
        let estimate = of_histogram(histogram, self.precision);
        // An image may be dense from its first item, so only the registers in use are certain.
        let used = (cells.len() - histogram[0] as usize) as f64;
        Cardinality::new(estimate, estimate / (1.0 + margin), estimate / (1.0 - margin))
            .at_least(Cardinality::new(used, used, used))
    }

    /// As [`HyperLogLog::intersection`](crate::HyperLogLog::intersection), for sketches of one
    /// [`ItemRule`](crate::ItemRule).
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a wrong number of sketches or a
    /// precision below 6, [`Mismatch`](crate::ErrorKind::Mismatch) if their rules differ, and
    /// [`OutOfMemory`](crate::ErrorKind::OutOfMemory) if the memory is refused.
    pub fn intersection(sketches: &[&Self]) -> Result<Cardinality> {
        intersection::require_operands(sketches.len())?;
        let precision = Self::common_precision(sketches)?;
        let len = 1 << precision;
        if len < LEAST_PACKED {
            return Err(Error::invalid("an intersection needs a precision of at least 6"));
        }
        if let Some(sets) = sketches.iter().map(|it| it.coupons()).collect::<Option<Vec<_>>>() {
            return Ok(Coupons::intersection(&sets));
        }
        let mut arrays = budget::vec_with_capacity(sketches.len() * packed::byte_len(len))?;
        arrays.resize(sketches.len() * packed::byte_len(len), 0);
        for (sketch, array) in sketches.iter().zip(arrays.chunks_mut(packed::byte_len(len))) {
            let mut ranks = sketch.registers_at(precision).into_owned();
            ranks.iter_mut().for_each(|rank| *rank = top_rank(precision).min(*rank));
            kernels::pack(&ranks, array);
        }
        let sets = Vec::from_iter(arrays.chunks(packed::byte_len(len)).map(Registers));
        Ok(intersection::of_registers(&sets, len))
    }
}
