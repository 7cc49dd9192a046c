use anyhow::Result;
use foldhash::HashMap;

use crate::columns::require_few_columns;
use crate::items::{self, Batch, Consumer, Request};
use crate::message::{note, quoted};
use crate::options::Input;
use crate::output::{Cell, Output};
use crate::sketch::profile::{self, Part, Type};

const QUANTILES: [(&str, f64); 6] =
    [("min", 0.0), ("p25", 0.25), ("p50", 0.5), ("p75", 0.75), ("p99", 0.99), ("max", 1.0)];

/// Describe every column: its type, nulls, distinct count, quantiles and commonest values
#[derive(clap::Args)]
#[command(after_help = "Examples:
  nigh profile visits.csv
  nigh profile --json --null NA -c user -c page visits.csv")]
pub(crate) struct Profile {
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    input: Input,
}

/// In the order in which they first came.
#[derive(Default)]
pub(super) struct Columns {
    rows: u64,
    profiles: Vec<(Vec<u8>, profile::Profile)>,
    places: HashMap<Vec<u8>, usize>,
}

impl Profile {
    pub(super) fn run(self) -> Result<()> {
        let mut columns = Columns::default();
        let request = Request { profiles: true, ..Request::default() };
        items::read(&self.input, request, &Profiler(&self.input), &mut columns)?;
        // A terminal has no room for them all.
        let is_shown = |(name, _): &&(&str, f64)| {
            !self.output.is_for_people() || !matches!(*name, "p25" | "p75")
        };
        let quantiles = Vec::from_iter(QUANTILES.iter().filter(is_shown));
        let names = ["column", "type", "rows", "nulls", "distinct"].into_iter();
        let mut table =
            self.output.table(names.chain(quantiles.iter().map(|it| it.0)).chain(["top"]));
        for (name, column) in &columns.profiles {
            let counts = [
                columns.rows,
                column.empty + columns.rows - column.rows,
                column.distinct.estimate(),
            ];
            let quantile = |(_, q): &&(&str, f64)| {
                column
                    .numbers
                    .quantile(*q)
                    .filter(|_| column.type_ <= Type::Number)
                    .map_or(Cell::Null, Cell::Real)
            };
            let (cells, commonest) =
                ([Cell::Text(name), column.type_.name().into()], column.commonest());
            let cells = cells
                .into_iter()
                .chain(counts.map(Cell::Count))
                .chain(quantiles.iter().map(quantile));
            table.row(cells.chain([Cell::Ranking(&commonest)]))?;
        }
        table.finish()?;
        if let Some((name, _)) =
            columns.profiles.iter().find(|(_, column)| column.has_other_decimals)
        {
            note(format!(
                "{} may hold numbers with commas: pass --decimal comma or --decimal point",
                quoted(name)
            ));
        }
        Ok(())
    }
}

struct Profiler<'a>(&'a Input);

impl Consumer for Profiler<'_> {
    type Prepared = Vec<Part>;
    type State = Columns;

    fn prepare(&self, batch: &Batch<'_>) -> Result<Vec<Part>> {
        batch
            .columns()
            .1
            .map(|(_, column)| Part::of(&column.cells, column.rows(), self.0))
            .collect()
    }

    fn commit(&self, all: &mut Columns, batch: &Batch<'_>, parts: Vec<Part>) -> Result<()> {
        let (rows, columns) = batch.columns();
        all.rows += rows as u64;
        for ((name, column), part) in columns.zip(parts) {
            if !all.places.contains_key(name) {
                require_few_columns(all.profiles.len() + 1).map_err(anyhow::Error::msg)?;
                all.places.insert(name.into(), all.profiles.len());
                all.profiles.push((name.into(), profile::Profile::new()?));
            }
            all.profiles[all.places[name]].1.add(&column.cells, part)?;
        }
        Ok(())
    }
}
