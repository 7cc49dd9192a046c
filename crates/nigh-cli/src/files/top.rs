use anyhow::Result;
use nigh::host::Either;
use nigh::{Kind, Sketch, TopK, redis};

use super::rate;
use super::summarize::{Group, Report, Summarize};
use crate::items::Request;
use crate::message::{escaped, note};
use crate::output::{Cell, Table};
use crate::sketch::kinds::{Parameters, list_length};

/// List the heaviest items, with bounds that always hold
#[derive(clap::Args)]
#[command(after_help = "Examples:
  nigh top -f 7 access.log
  nigh top -k 20 -c page --weight bytes visits.csv
  nigh top -k 3 -c page --by country --json visits.csv
  tail -f app.log | nigh top -f 7 --window 5m --every 10s")]
pub(crate) struct Top {
    /// The number of items to list [default: 10, or all of a loaded sketch's]
    #[arg(short, value_name = "COUNT", value_parser = list_length())]
    k: Option<u32>,
    /// Add up this column of whole numbers, instead of counting rows
    #[arg(long, value_name = "COLUMN", allow_negative_numbers = true)]
    weight: Option<String>,
    /// The most that a count may be off, as a share of the total [default: 0.0005 or less]
    #[arg(long, value_parser = rate)]
    error: Option<f64>,
    #[command(flatten)]
    summarize: Summarize,
}

impl Top {
    pub(super) fn run(self) -> Result<()> {
        let parameters = Parameters { k: self.k, ..Parameters::native(Kind::TopK, self.error) };
        let request = Request { amount: self.weight.as_deref(), ..Request::default() };
        self.summarize.run(parameters, request, &self)
    }

    fn shown(&self) -> usize {
        self.k.map_or(usize::MAX, |k| k as usize)
    }
}

impl Report for Top {
    fn columns(&self, _: bool) -> Vec<String> {
        let item = self.summarize.output.key_columns("item", &self.summarize.input.item_columns());
        item.into_iter().chain(["count", "low", "high"].map(String::from)).collect()
    }

    fn rows(&self, groups: &[Group<'_>], _: bool, table: &mut Table) -> Result<()> {
        let cell =
            if self.summarize.input.item_columns().len() > 1 { Cell::Parts } else { Cell::Text };
        for group in groups {
            let rows = listed(&group.sketch);
            let most = rows.first().map_or(0, |(_, count, _)| *count);
            for (item, count, [low, high]) in rows.into_iter().take(self.shown()) {
                table.row(group.row([
                    cell(item),
                    Cell::Count(count),
                    low,
                    high,
                    Cell::bar(count, most),
                ]))?;
            }
        }
        Ok(())
    }

    fn note(&self, groups: &[Group<'_>]) {
        let doubts =
            groups.iter().filter_map(|group| Some((doubt(&group.sketch, self.shown())?, group)));
        let doubts = Vec::from_iter(doubts);
        if let Some((bound, group)) = doubts.iter().max_by_key(|(bound, _)| *bound) {
            let place = group.name.map_or(String::new(), |name| match doubts.len() {
                1 => format!("in the group {}, ", escaped(name)),
                groups => format!("in {groups} groups, such as {}, ", escaped(name)),
            });
            note(format!(
                "{place}an item that is not listed may have a count of up to {bound}: a lower --error would tell"
            ));
        }
    }
}

/// The most that an item outside the first `shown` can have, if that could outrank one of them.
fn doubt(sketch: &Sketch, shown: usize) -> Option<u64> {
    let Sketch::TopK(sketch) = sketch else { return None };
    let top = sketch.top();
    let (listed, hidden) = top.split_at(shown.min(top.len()));
    let bound = hidden.iter().map(|row| row.high).fold(sketch.unlisted_bound(), u64::max);
    (bound > listed.last()?.low).then_some(bound)
}

/// Each item with its count and bounds, of which the Redis layout has none.
fn listed(sketch: &Sketch) -> Vec<(&[u8], u64, [Cell<'static>; 2])> {
    match Either::<&TopK, &redis::TopK>::of(sketch).expect("the kind has been checked") {
        Either::Native(top) => {
            let rows = top.top().into_iter();
            rows.map(|row| (row.item, row.count, [row.low, row.high].map(Cell::Count))).collect()
        }
        Either::Redis(top) => {
            top.top().into_iter().map(|(item, count)| (item, count, [Cell::Null; 2])).collect()
        }
    }
}
