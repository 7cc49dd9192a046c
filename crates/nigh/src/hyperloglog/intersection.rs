//! The size of an intersection by inclusion-exclusion: the sum of the unions of every odd number of
//! the sets, less the unions of every even number.
//!
//! Those unions err together, so adding up their errors would give a useless interval. A register
//! behaves as the least of exponential variables, one for each item, and the correlation of two
//! such minima is the Jaccard index of their sets. That gives the covariance of every two terms.

use super::estimator::estimate;
use super::kernels;
use super::packed::{BLOCK, Registers};
use crate::cardinality::{Cardinality, Z_95};
use crate::{Error, Result, vector};

/// There are 2^n - 1 unions of n sets, and the error grows with their number.
const MAX_SETS: usize = 8;

/// One more item adds this much variance to an estimate n from m registers, in units of n / m:
/// (10/21) (7 / (4 ln 2)) (2 ln 2)^2. It is 7% above what continuous registers would give, so using
/// it for every covariance errs on the wide side.
const VARIANCE_STEP: f64 = 2.311;

pub(super) fn require_operands(count: usize) -> Result<()> {
    if (2..=MAX_SETS).contains(&count) {
        return Ok(());
    }
    Err(Error::invalid(format!("an intersection takes 2 to {MAX_SETS} sketches, not {count}")))
}

/// Takes each of `sets` as if it had only `len` registers.
pub(super) fn of_registers(sets: &[Registers<'_>], len: usize) -> Cardinality {
    let unions = unions(sets, len);
    let sign = |subset: usize| if subset.count_ones() % 2 == 1 { 1.0 } else { -1.0 };
    let smallest = (0..sets.len()).map(|set| unions[1 << set]).fold(f64::INFINITY, f64::min);
    if smallest == 0.0 {
        return Cardinality::new(0.0, 0.0, 0.0);
    }

    let (mut sum, mut covariances) = (0.0, 0.0);
    for (a, size_a) in unions.iter().enumerate().skip(1) {
        sum += sign(a) * size_a;
        for (b, size_b) in unions.iter().enumerate().skip(1) {
            let jaccard = (size_a + size_b) / unions[a | b] - 1.0;
            covariances += sign(a) * sign(b) * size_a * size_b * jaccard;
        }
    }
    let variance = covariances.max(0.0) * VARIANCE_STEP / 2.0 / len as f64;

    // That is the variance if the estimates are right. But a few items outside a much larger set
    // may raise none of its registers, and then look like a subset that is known exactly. So, as in
    // Wilson's interval, let each item of error add its variance: d^2 = z^2 (variance + step d).
    let step = VARIANCE_STEP * unions[unions.len() - 1] / len as f64;
    let unseen = Z_95 * Z_95 * step / 2.0;
    let margin = unseen + (Z_95 * Z_95 * variance + unseen * unseen).sqrt();

    let best = sum.clamp(0.0, smallest);
    let ceiling = Cardinality::around(smallest, len).high as f64;
    Cardinality::new(best, best - margin, (best + margin).min(ceiling))
}

/// The estimate of each union, indexed by the bits of the sets in it.
fn unions(sets: &[Registers<'_>], len: usize) -> Vec<f64> {
    let block = len.min(BLOCK);
    let mut histograms = vec![[0; 64]; 1 << sets.len()];
    let mut own = vec![0; sets.len() * block];
    // Row n holds the latest union whose lowest set is n. The last row is the union of none.
    let mut latest = vec![0; (sets.len() + 1) * block];
    for start in (0..len).step_by(block) {
        own.fill(0);
        for (set, ranks) in sets.iter().zip(own.chunks_mut(block)) {
            set.fold_into(len, start, ranks);
        }
        let lowest = |subset: usize| (subset.trailing_zeros() as usize).min(sets.len());
        for (subset, histogram) in histograms.iter_mut().enumerate().skip(1) {
            let (set, others) = (lowest(subset), lowest(subset & (subset - 1)));
            let (below, others) = latest.split_at_mut(others * block);
            let union = &mut below[set * block..][..block];
            vector::vectorized(
                #[inline(always)]
                || {
                    for ((union, a), b) in union.iter_mut().zip(&own[set * block..]).zip(&*others) {
                        *union = *a.max(b);
                    }
                },
            );
            kernels::tally(union, histogram);
        }
    }
    histograms[0][0] = len as u32;
    histograms.iter().map(|histogram| estimate(histogram, len)).collect()
}
