use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, bail};
use nigh::{CellValue, ColumnChunk};
use nigh_arrow::CellReader;

use super::doubt::Doubt;
use crate::columns::{Column, require_few_columns};
use crate::items::{self, Batch, Consumer, Request};
use crate::message::quoted;
use crate::number::{self, Decimal};
use crate::options::Input;
use crate::output::{Cell, Output};
use crate::sketch::file::{self, Loader, SizeLimit};
use crate::sketch::lock::Lock;

const QUANTILES: [(&str, f64); 6] =
    [("min", 0.0), ("p25", 0.25), ("p50", 0.5), ("p75", 0.75), ("p99", 0.99), ("max", 1.0)];

/// Describe every column: its type, nulls, distinct count, quantiles and commonest values
#[derive(clap::Args)]
#[command(after_help = "Examples:
  nigh profile visits.csv
  nigh profile --json --null NA -c user -c page visits.csv
  nigh profile visits.csv --save today.nigh")]
pub(crate) struct Profile {
    /// Keep every column's sketches in this file, for compare and merge
    #[arg(long, value_name = "PROFILE")]
    save: Option<PathBuf>,
    /// Answer from this saved profile, together with any files named (`-` for standard input)
    #[arg(long, value_name = "PROFILE")]
    load: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    limit: SizeLimit,
}

#[derive(Default)]
struct Profiled {
    profile: nigh::Profile,
    doubts: BTreeMap<Vec<u8>, Doubt>,
}

impl Profile {
    pub(super) fn run(self) -> Result<()> {
        if let Some(path) = &self.save {
            file::require_destination_for(&self.input, path)?;
        }
        let _lock = Lock::on_update(self.save.as_deref(), self.load.as_slice())?;
        let loaded = self
            .load
            .as_deref()
            .map(|path| Loader::from(self.limit).load_profile(path))
            .transpose()?;
        let mut table = Profiled { profile: loaded.unwrap_or_default(), ..Profiled::default() };
        if self.load.is_none() || self.input.is_named() {
            let request = Request { profiles: true, ..Request::default() };
            items::read(&self.input, request, &Profiler(&self.input), &mut table)?;
        }
        for (name, doubt) in &table.doubts {
            if let Doubt { has_numbers: true, has_text: false, advice: Some(advice) } = doubt {
                bail!("the column {} has numbers, {advice}", quoted(name));
            }
        }
        self.save.as_deref().map_or(Ok(()), |path| file::save_profile(path, &table.profile))?;
        self.print(&table.profile)
    }

    fn print(&self, profile: &nigh::Profile) -> Result<()> {
        // A terminal has no room for them all.
        let has_room = !self.output.is_for_people();
        let is_shown = |(name, _): &&(&str, f64)| has_room || !matches!(*name, "p25" | "p75");
        let quantiles = Vec::from_iter(QUANTILES.iter().filter(is_shown));
        let shows_nans = has_room || profile.columns().iter().any(|column| column.nans() > 0);
        let names = ["column", "type", "rows", "nulls", "distinct"].into_iter();
        let names = names.chain(quantiles.iter().map(|it| it.0)).chain(["top"]);
        let mut table = self.output.table(names.chain(shows_nans.then_some("nan")));
        for column in profile.columns() {
            let counts = [profile.rows(), column.nulls(), column.distinct().estimate];
            let quantile =
                |(_, q): &&(&str, f64)| column.quantile(*q).map_or(Cell::Null, Cell::from);
            let commonest = column.commonest();
            let cells = [Cell::Text(column.name()), column.column_type().name().into()]
                .into_iter()
                .chain(counts.map(Cell::Count))
                .chain(quantiles.iter().map(quantile))
                .chain([Cell::Ranking(&commonest)]);
            table.row(cells.chain(shows_nans.then(|| Cell::Count(column.nans()))))?;
        }
        table.finish()
    }
}

struct Profiler<'a>(&'a Input);

impl Profiler<'_> {
    /// As `--decimal` and `--unit` say.
    #[inline]
    fn number(&self, cell: &[u8]) -> Option<f64> {
        let Input { decimal, unit, .. } = *self.0;
        let is_plain = |number: &f64| decimal != Some(Decimal::Comma) || !number.is_finite();
        fast_float2::parse(cell).ok().filter(is_plain).or_else(|| match unit {
            _ if !cell.strip_prefix(b"-").unwrap_or(cell).first()?.is_ascii_digit() => None,
            Some(unit) => unit.read(cell, decimal).ok(),
            None => number::respelled_real(cell, decimal).or_else(|| CellReader::seconds(cell)),
        })
    }
}

impl Consumer for Profiler<'_> {
    type Prepared = Vec<(ColumnChunk, Doubt)>;
    type State = Profiled;

    fn prepare(&self, batch: &Batch<'_>) -> Result<Self::Prepared> {
        let prepare = |(_, column): (_, &Column<'_>)| {
            let (mut reader, mut doubt) = (CellReader::default(), Doubt::default());
            let chunk = ColumnChunk::new(&column.cells, column.rows(), |cell| {
                let value = reader.read_with(cell, |cell| self.number(cell));
                match value {
                    _ if doubt.has_text => {}
                    CellValue::Integer(_) | CellValue::Number(_) => doubt.has_numbers = true,
                    CellValue::Text | CellValue::Quantity(_) => doubt.note(cell, self.0.decimal),
                    _ => doubt.has_text = true,
                }
                value
            })?;
            Ok((chunk, doubt))
        };
        batch.columns().1.map(prepare).collect()
    }

    fn commit(
        &self,
        table: &mut Profiled,
        batch: &Batch<'_>,
        chunks: Self::Prepared,
    ) -> Result<()> {
        let ((rows, columns), profile) = (batch.columns(), &mut table.profile);
        profile.add_rows(rows as u64)?;
        for ((name, _), (chunk, doubt)) in columns.zip(chunks) {
            if profile.column(name).is_none() {
                require_few_columns(profile.columns().len() + 1).map_err(anyhow::Error::msg)?;
            }
            table.doubts.entry(name.into()).or_default().merge(doubt);
            profile.add_cells(name, chunk)?;
        }
        Ok(())
    }
}
