//! The errors and bounds of Theta sketches, over many trials.

use nigh::{Cardinality, Theta};

use crate::support::SIGMAS;
use crate::theta::{combined, sketch};

#[derive(Default)]
struct Trials {
    runs: f64,
    errors: f64,
    squares: f64,
    covered: f64,
}

impl Trials {
    fn add(&mut self, [estimate, low, high]: [f64; 3], truth: f64) {
        assert!(low <= estimate && estimate <= high);
        self.runs += 1.0;
        self.errors += estimate - truth;
        self.squares += (estimate - truth).powi(2);
        self.covered += f64::from((low..=high).contains(&truth));
    }

    fn count(&mut self, count: Cardinality, truth: u64) {
        self.add([count.estimate, count.low, count.high].map(|n| n as f64), truth as f64);
    }

    /// Gives the root mean square error.
    fn check(&self, name: &str) -> f64 {
        let (error, coverage) = ((self.squares / self.runs).sqrt(), self.covered / self.runs);
        println!("{name}: off by {error:.4}, covered {coverage:.3}");
        assert!((self.errors / self.runs).abs() <= SIGMAS * error / self.runs.sqrt(), "{name}");
        assert!(coverage >= 0.95 - SIGMAS * (0.95 * 0.05 / self.runs).sqrt(), "{name}");
        error
    }
}

#[test]
fn two_sets_of_100_000_that_share_1000_overlap_to_within_180() {
    let mut trials = <[Trials; 5]>::default();
    for trial in 0..1000 {
        let (a, b) = (sketch(4096, trial, 0..100_000), sketch(4096, trial, 99_000..199_000));
        trials[0].count(combined(&a, Theta::intersect, &b).cardinality(), 1000);
        trials[1].count(a.cardinality(), 100_000);
        trials[2].count(combined(&a, Theta::merge, &b).cardinality(), 199_000);
        trials[3].count(combined(&a, Theta::subtract, &b).cardinality(), 99_000);
        let share = a.jaccard(&b);
        trials[4].add([share.estimate, share.low, share.high], 1.0 / 199.0);
    }
    assert!(trials[0].check("intersection") < 180.0);
    assert!(trials[1].check("count") < 100_000.0 / 64.0);
    assert!(trials[2].check("union") < 199_000.0 / 64.0);
    assert!(trials[3].check("difference") < 100_000.0 / 64.0);
    trials[4].check("Jaccard");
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
            trials[0].count(a.cardinality(), len);
            trials[1].count(both.cardinality(), shared);
            let rest = combined(&combined(&both, Theta::merge, &c), Theta::subtract, &b);
            trials[2].count(rest.cardinality(), len);
            let share = a.jaccard(&b);
            trials[3]
                .add([share.estimate, share.low, share.high], shared as f64 / (2 * len) as f64);
        }
        for (trials, name) in trials.iter().zip(["count", "both", "three steps", "Jaccard"]) {
            trials.check(&format!("{entries} entries, {shared} of {len}, {name}"));
        }
    }
}
