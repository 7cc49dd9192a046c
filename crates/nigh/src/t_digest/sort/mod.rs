//! Sorts a digest's buffer, which is most of the cost of an insert.

mod network;

use crate::vector::with_simd;

/// Below this, padding to the network's block costs more than the network saves.
const NETWORK_LENS: std::ops::RangeInclusive<usize> = 16..=1 << 16;

/// Sorts values that are not NaN, with -0 before 0.
pub(super) fn sort(values: &mut [f64]) {
    if NETWORK_LENS.contains(&values.len()) {
        let unsorted = &mut *values;
        with_simd!(|simd| network::sort(simd, unsorted));
        // The network takes the two zeros as equal.
        let zeros = values.partition_point(|x| *x < 0.0)..values.partition_point(|x| *x <= 0.0);
        return values[zeros].sort_unstable_by(f64::total_cmp);
    }
    // Integers sort faster. This mapping keeps the order, and is its own inverse.
    let keys: &mut [i64] = bytemuck::cast_slice_mut(values);
    let flip = |key: &mut i64| *key ^= (*key >> 63) & i64::MAX;
    keys.iter_mut().for_each(flip);
    keys.sort_unstable();
    keys.iter_mut().for_each(flip);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hash::mix;
    use crate::host::{supported_levels, with_level};

    #[test]
    fn every_level_gives_the_total_order() {
        let few = [-0.0, 0.0, 1.0, -1.0, f64::MAX, f64::MIN, 5e-324];
        let shapes: [&dyn Fn(u64) -> f64; 3] =
            [&|i| mix(i) as i64 as f64, &|i| few[mix(i) as usize % few.len()], &|i| -(i as f64)];
        for len in (0..700).chain([1023, 1024, 1025, 6009]) {
            for shape in shapes {
                let values: Vec<f64> = (len..2 * len).map(shape).collect();
                let mut expected = values.clone();
                expected.sort_by(f64::total_cmp);
                for level in supported_levels() {
                    let mut sorted = values.clone();
                    with_level(level, || sort(&mut sorted));
                    let bits = bytemuck::cast_slice::<f64, u64>;
                    assert!(bits(&sorted) == bits(&expected), "{len} values at {level:?}");
                }
            }
        }
    }
}
