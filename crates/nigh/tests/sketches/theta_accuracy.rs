//! The errors and bounds of Theta sketches, over many trials.

use nigh::Theta;

use crate::support::SIGMAS;
use crate::theta::{combined, sketch};
use crate::trials::Trials;

/// Gives the root mean square error.
fn check(trials: &Trials, name: &str) -> f64 {
    let error = trials.spread();
    println!("{name}: off by {error:.4}, covered {:.3}", trials.coverage());
    assert!((trials.errors / trials.runs).abs() <= SIGMAS * error / trials.runs.sqrt(), "{name}");
    assert!(trials.covers_95_in_100(), "{name}");
    error
}

#[test]
fn two_sets_of_100_000_that_share_1000_overlap_to_within_180() {
    let mut trials = <[Trials; 5]>::default();
    for trial in 0..1000 {
        let (a, b) = (sketch(4096, trial, 0..100_000), sketch(4096, trial, 99_000..199_000));
        trials[0].record(combined(&a, Theta::intersect, &b).cardinality(), 1000);
        trials[1].record(a.cardinality(), 100_000);
        trials[2].record(combined(&a, Theta::merge, &b).cardinality(), 199_000);
        trials[3].record(combined(&a, Theta::subtract, &b).cardinality(), 99_000);
        let share = a.jaccard(&b);
        trials[4].record_interval([share.estimate, share.low, share.high], 1.0 / 199.0);
    }
    assert!(check(&trials[0], "intersection") < 180.0);
    assert!(check(&trials[1], "count") < 100_000.0 / 64.0);
    assert!(check(&trials[2], "union") < 199_000.0 / 64.0);
    assert!(check(&trials[3], "difference") < 100_000.0 / 64.0);
    check(&trials[4], "Jaccard");
}

#[test]
fn bounds_hold_for_small_samples_and_results_that_are_combined_again() {
    for (entries, len, shared) in
        [(16, 31, 5), (16, 1000, 20), (16, 1000, 500), (64, 5000, 10), (256, 500, 499)]
    {
        let mut trials = <[Trials; 4]>::default();
        for trial in 0..3000 {
            let [a, b, c] = [0..len, len - shared..2 * len, len - 1..3 * len]
                .map(|ids| sketch(entries, trial, ids));
            let both = combined(&a, Theta::intersect, &b);
            trials[0].record(a.cardinality(), len);
            trials[1].record(both.cardinality(), shared);
            let rest = combined(&combined(&both, Theta::merge, &c), Theta::subtract, &b);
            trials[2].record(rest.cardinality(), len);
            let share = a.jaccard(&b);
            trials[3].record_interval(
                [share.estimate, share.low, share.high],
                shared as f64 / (2 * len) as f64,
            );
        }
        for (trials, name) in trials.iter().zip(["count", "both", "three steps", "Jaccard"]) {
            check(trials, &format!("{entries} entries, {shared} of {len}, {name}"));
        }
    }
}
