//! The errors of an estimate and its interval, over many trials.

use std::ops::RangeInclusive;

use nigh::Cardinality;

use crate::support::SIGMAS;

#[derive(Default)]
pub(crate) struct Trials {
    pub(crate) runs: f64,
    pub(crate) errors: f64,
    squares: f64,
    covered: f64,
    pub(crate) widths: f64,
}

impl Trials {
    pub(crate) fn record(&mut self, found: Cardinality, truth: u64) {
        self.record_interval(
            [found.estimate, found.low, found.high].map(|n| n as f64),
            truth as f64,
        );
    }

    pub(crate) fn record_interval(&mut self, found @ [estimate, low, high]: [f64; 3], truth: f64) {
        assert!(low <= estimate && estimate <= high, "{found:?}");
        let error = estimate - truth;
        self.runs += 1.0;
        self.errors += error;
        self.squares += error * error;
        self.covered += f64::from((low..=high).contains(&truth));
        self.widths += high - low;
    }

    pub(crate) fn spread(&self) -> f64 {
        (self.squares / self.runs).sqrt()
    }

    pub(crate) fn coverage(&self) -> f64 {
        self.covered / self.runs
    }

    /// What the measured spread may be, as a multiple of the true one.
    pub(crate) fn spread_tolerance(&self) -> RangeInclusive<f64> {
        let slack = SIGMAS / (2.0 * self.runs).sqrt();
        1.0 - slack..=1.0 + slack
    }

    pub(crate) fn covers_95_in_100(&self) -> bool {
        self.coverage() >= 0.95 - SIGMAS * (0.95 * 0.05 / self.runs).sqrt()
    }
}
