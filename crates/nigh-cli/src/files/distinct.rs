use anyhow::Result;
use nigh::{Cardinality, Kind, Sketch};

use super::rate;
use super::summarize::Summarize;
use crate::items::Request;
use crate::output::Cell;
use crate::sketch::kinds::Parameters;

/// Count distinct items, with a 95% interval
#[derive(clap::Args)]
#[command(after_help = "Examples:
  nigh distinct -f 1 access.log.gz
  nigh distinct -c user --by day visits.csv
  nigh distinct -c user.id --save monday.nigh events.jsonl")]
pub(crate) struct Distinct {
    /// The standard error, as a share of the count [default: 0.0082]
    #[arg(long, value_parser = rate)]
    error: Option<f64>,
    #[command(flatten)]
    summarize: Summarize,
}

pub(super) const COLUMNS: [&str; 3] = ["estimate", "low", "high"];

pub(super) fn cells(count: Cardinality) -> [Cell<'static>; 3] {
    [count.estimate, count.low, count.high].map(Cell::Count)
}

fn cardinality(sketch: &Sketch) -> Cardinality {
    match sketch {
        Sketch::HyperLogLog(counter) => counter.cardinality(),
        Sketch::RedisHyperLogLog(counter) => counter.cardinality(),
        Sketch::Theta(counter) => counter.cardinality(),
        _ => unreachable!("the kind has been checked"),
    }
}

impl Distinct {
    pub(super) fn run(self) -> Result<()> {
        let empty = Parameters::native(Kind::HyperLogLog, self.error).empty()?;
        let groups = self.summarize.groups(empty, Request::default())?;
        let counts = Vec::from_iter(groups.iter().map(|group| cardinality(&group.sketch)));
        let most = counts.iter().map(|count| count.estimate).max().unwrap_or(0);
        let mut table = self.summarize.table(COLUMNS);
        for (group, count) in groups.iter().zip(counts) {
            let bar = (groups.len() > 1).then_some(Cell::bar(count.estimate, most));
            table.row(group.row(cells(count)).chain(bar))?;
        }
        table.finish()
    }
}
