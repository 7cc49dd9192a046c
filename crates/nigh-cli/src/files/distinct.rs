use anyhow::Result;
use nigh::{Cardinality, Kind, Layout, Sketch, Spec};

use super::rate;
use super::summarize::{Group, Report, Summarize};
use crate::items::Request;
use crate::output::{Cell, Table};
use crate::sketch::kinds;

/// Count distinct items, with a 95% interval
#[derive(clap::Args)]
#[command(after_help = "Examples:
  nigh distinct -f 1 access.log.gz
  nigh distinct -c user --by day visits.csv
  nigh distinct -c user -c page --by day,country visits.csv
  nigh distinct --format combined -c ip --time time --bucket 1h access.log
  nigh distinct -c user.id --save monday.nigh events.jsonl")]
pub(crate) struct Distinct {
    /// The standard error, as a share of the count [default: 0.0082, and 0.017 for datasketches]
    #[arg(long, value_parser = rate)]
    error: Option<f64>,
    /// The base-2 logarithm of the sketch's registers, instead of its error
    #[arg(long, value_name = "BITS", conflicts_with_all = ["error", "load"])]
    precision: Option<u8>,
    /// `datasketches` hashes as Spark, Snowflake and Druid do, and `redis` as PFADD [default: native]
    #[arg(long, value_parser = kinds::layout(), ignore_case = true, conflicts_with = "load")]
    layout: Option<Layout>,
    #[command(flatten)]
    summarize: Summarize,
}

pub(super) const COLUMNS: [&str; 3] = ["estimate", "low", "high"];

pub(super) fn cells(count: Cardinality) -> [Cell<'static>; 3] {
    [count.estimate, count.low, count.high].map(Cell::Count)
}

impl Distinct {
    pub(super) fn run(self) -> Result<()> {
        let spec = Spec::new(Kind::HyperLogLog).layout(self.layout.unwrap_or(Layout::Native));
        let spec = spec.error(self.error).precision(self.precision);
        self.summarize.run(spec, Request::default(), &self)
    }
}

impl Report for Distinct {
    fn columns(&self, _: bool) -> Vec<String> {
        COLUMNS.map(String::from).into()
    }

    fn can_ask(&self, sketch: &Sketch) -> bool {
        sketch.as_distinct_count().is_some()
    }

    fn rows(&self, groups: &[Group<'_>], _: bool, table: &mut Table) -> Result<()> {
        let counts = Vec::from_iter(
            groups.iter().filter_map(|it| Some(it.sketch.as_distinct_count()?.cardinality())),
        );
        let most = counts.iter().map(|count| count.estimate).max().unwrap_or(0);
        for (group, count) in groups.iter().zip(counts) {
            let bar = (groups.len() > 1).then_some(Cell::bar(count.estimate, most));
            table.row(group.row(cells(count)).chain(bar))?;
        }
        Ok(())
    }
}
