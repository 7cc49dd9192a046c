//! Times contenders in turns, so that a noisy machine treats them alike.

use std::time::{Duration, Instant};

type Run<'a> = Box<dyn FnMut(&mut Stopwatch) + 'a>;

/// Lets a contender set up and check its answers outside the timing.
#[derive(Default)]
pub struct Stopwatch(Duration);

impl Stopwatch {
    pub fn time<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = std::hint::black_box(work());
        self.0 += start.elapsed();
        result
    }
}

/// Contenders that do the same work.
pub struct Race<'a> {
    items: usize,
    contenders: Vec<(String, Run<'a>)>,
}

/// A contender's nanoseconds an item, in each round.
pub struct Times {
    pub name: String,
    pub nanos: Vec<f64>,
}

impl<'a> Race<'a> {
    /// Each run of a contender handles `items` items.
    pub fn new(items: usize) -> Self {
        Self { items, contenders: Vec::new() }
    }

    pub fn enter(
        &mut self,
        name: impl Into<String>,
        run: impl FnMut(&mut Stopwatch) + 'a,
    ) -> &mut Self {
        self.contenders.push((name.into(), Box::new(run)));
        self
    }

    pub fn run(&mut self, rounds: usize) -> Vec<Times> {
        let untimed = |(name, _): &(String, _)| Times { name: name.clone(), nanos: Vec::new() };
        let mut all: Vec<_> = self.contenders.iter().map(untimed).collect();
        for _ in 0..rounds {
            for ((_, run), times) in self.contenders.iter_mut().zip(&mut all) {
                let mut stopwatch = Stopwatch::default();
                run(&mut stopwatch);
                times.nanos.push(stopwatch.0.as_nanos() as f64 / self.items as f64);
            }
        }
        all
    }
}

impl Times {
    pub fn median(&self) -> f64 {
        median(self.nanos.iter().copied())
    }

    /// The median of its time over `other`'s in the same round.
    pub fn over(&self, other: &Self) -> f64 {
        median(self.nanos.iter().zip(&other.nanos).map(|(own, other)| own / other))
    }
}

pub fn geometric_mean(values: &[f64]) -> f64 {
    (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

/// The value that the share `rank` of them do not exceed.
pub fn percentile(values: &mut [f64], rank: f64) -> f64 {
    let index = ((values.len() as f64 * rank).ceil() as usize).clamp(1, values.len()) - 1;
    *values.select_nth_unstable_by(index, f64::total_cmp).1
}
