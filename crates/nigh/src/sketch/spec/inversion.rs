//! Finds what was chosen from the size that it led to.

use std::f64::consts::E;

use crate::{Layout, Sketch};

/// A row has this many counters over the error, and fails one time in this many.
pub(super) fn count_min_base(sketch: &Sketch) -> f64 {
    match sketch.layout() {
        Layout::Native | Layout::DataSketches => E,
        Layout::Redis => 2.0,
    }
}

/// A sketch keeps its size and not the rate that it was made for. Of the rates that give this size,
/// the one with the fewest digits is the likeliest to have been typed.
pub(super) fn roundest(size: u64, size_for: impl Fn(f64) -> Option<u64>) -> Option<f64> {
    let (mut too_low, mut least) = (1e-19_f64, 0.999_f64);
    for _ in 0..48 {
        let middle = (too_low * least).sqrt();
        let fits = size_for(middle).is_some_and(|needed| needed <= size);
        *(if fits { &mut least } else { &mut too_low }) = middle;
    }
    let exponent = libm::log10(too_low).floor() as i32;
    let rounded_up = |place: i32| {
        let digits = (too_low / libm::pow(10.0, place.into())).ceil();
        format!("{digits}e{place}").parse::<f64>().ok()
    };
    let mut candidates = (exponent - 3..=exponent + 1).rev().filter_map(rounded_up);
    candidates.find(|rate| size_for(*rate) == Some(size)).or_else(|| rounded_up(exponent - 1))
}
