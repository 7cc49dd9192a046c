//! The library beside rival crates. Each line has six fields: the work, the items, the vector
//! level, the contender, its time for an item, and that time over nigh's in batches.

mod bloom;
mod bloomier;
mod count_min;
mod cuckoo;
mod datasketches_hll;
mod files;
mod hyperloglog;
mod input;
mod report;
mod t_digest;
mod theta;
mod top_k;
mod windows;

use clap::{Parser, ValueEnum};
use nigh::host::{Level, best_level, supported_levels, with_level};
use nigh_bench::items::Shape;

use self::input::{Input, Inputs, Texts};
use self::report::Report;

#[derive(Parser)]
struct Options {
    /// What to measure [default: all]
    parts: Vec<Part>,
    #[arg(long, value_delimiter = ',', default_value = "uuids,urls,names,integers,short-integers")]
    shapes: Vec<Shape>,
    /// Of portable, avx2 and avx512 [default: the one that nigh chooses, and avx2 if that is lower]
    #[arg(long, value_delimiter = ',', value_parser = level)]
    levels: Vec<Level>,
    /// The items of a round, which is also what the filters are sized for
    #[arg(long, default_value_t = 500_000)]
    items: u64,
    #[arg(long, default_value_t = 21)]
    rounds: usize,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Bloom,
    /// A Bloom filter far larger than the caches
    LargeBloom,
    Cuckoo,
    Bloomier,
    Hyperloglog,
    /// HyperLogLog in the DataSketches layout
    DatasketchesHll,
    Theta,
    CountMin,
    TopK,
    TDigest,
    /// Sketches with a window, whose times are over those of plain ones
    Windows,
    /// Sketch files, which have no rival: times are over that of a clone
    Files,
}

fn level(name: &str) -> Result<Level, &'static str> {
    let mut levels = supported_levels();
    levels.find(|level| format!("{level:?}").eq_ignore_ascii_case(name)).ok_or("not on this CPU")
}

fn main() {
    let mut options = Options::parse();
    if options.parts.is_empty() {
        options.parts = Part::value_variants().into();
    }
    if options.levels.is_empty() {
        options.levels = vec![best_level(), best_level().min(Level::Avx2)];
        options.levels.dedup();
    }
    for &level in &options.levels {
        let mut report = Report::new(level, options.rounds);
        with_level(level, || run(&options, &mut report));
        report.summarize();
    }
}

fn run(options: &Options, report: &mut Report) {
    for &shape in &options.shapes {
        report.shape = Some(shape);
        let texts = Texts::new(shape, options.items);
        match shape {
            Shape::Integers | Shape::ShortIntegers => {
                run_on::<u64>(&options.parts, &Inputs::new(&texts), report)
            }
            _ => run_on::<&[u8]>(&options.parts, &Inputs::new(&texts), report),
        }
        if options.parts.contains(&Part::Windows) {
            windows::compare(&Inputs::new(&texts), report);
        }
    }
    report.shape = None;
    if options.parts.contains(&Part::TDigest) {
        t_digest::compare(report);
    }
    if options.parts.contains(&Part::Files) {
        files::compare(options.items, report);
    }
}

fn run_on<'a, T: Input<'a>>(parts: &[Part], inputs: &Inputs<T>, report: &mut Report) {
    for part in parts {
        match part {
            Part::Bloom => bloom::compare(inputs, report),
            Part::LargeBloom => bloom::compare_large(inputs, report),
            Part::Cuckoo => cuckoo::compare(inputs, report),
            Part::Bloomier => bloomier::compare(inputs, report),
            Part::Hyperloglog => hyperloglog::compare(inputs, report),
            Part::DatasketchesHll => datasketches_hll::compare(inputs, report),
            Part::Theta => theta::compare(inputs, report),
            Part::CountMin => count_min::compare(inputs, report),
            Part::TopK => top_k::compare(inputs, report),
            Part::TDigest | Part::Windows | Part::Files => {}
        }
    }
}
