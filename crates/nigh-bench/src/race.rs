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

/// The first contender is the one that the others are compared with.
pub struct Race<'a> {
    title: String,
    items: usize,
    contenders: Vec<(String, Run<'a>)>,
}

impl<'a> Race<'a> {
    /// Each run of a contender handles `items` items.
    pub fn new(title: impl Into<String>, items: usize) -> Self {
        Self { title: title.into(), items, contenders: Vec::new() }
    }

    pub fn enter(
        &mut self,
        name: impl Into<String>,
        run: impl FnMut(&mut Stopwatch) + 'a,
    ) -> &mut Self {
        self.contenders.push((name.into(), Box::new(run)));
        self
    }

    /// Prints a tab-separated line for each contender: title, name, median nanoseconds an item, and
    /// the median of its time over the first contender's in the same round.
    pub fn run(&mut self, rounds: usize) {
        let mut nanos = vec![Vec::new(); self.contenders.len()];
        for _ in 0..rounds {
            for ((_, run), nanos) in self.contenders.iter_mut().zip(&mut nanos) {
                let mut stopwatch = Stopwatch::default();
                run(&mut stopwatch);
                nanos.push(stopwatch.0.as_nanos() as f64 / self.items as f64);
            }
        }
        for ((name, _), own) in self.contenders.iter().zip(&nanos) {
            let ratio = median(own.iter().zip(&nanos[0]).map(|(own, first)| own / first));
            println!("{}\t{name}\t{:.2} ns\t{ratio:.2}x", self.title, median(own.iter().copied()));
        }
    }
}

/// Prints a line of the same four fields for what a race leaves out: an error, and its memory.
pub fn report_error(title: &str, name: &str, error: f64, (memory, unit): (f64, &str)) {
    println!("{title}\t{name}\t{:.3} %\t{memory:.2} {unit}", 100.0 * error);
}

/// The memory of a filter, for [`report_error`].
pub fn bits_each(bytes: usize, items: usize) -> (f64, &'static str) {
    (8.0 * bytes as f64 / items as f64, "bits an item")
}

/// Whether the command line names this part of a benchmark, or names none.
pub fn wanted(part: &str) -> bool {
    let mut parts = std::env::args().skip(1);
    parts.len() == 0 || parts.any(|named| named == part)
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
