use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use nigh::{Kind, Sketch};

use super::quantiles::Ranked;
use super::sketch_file;
use crate::input::{Batch, Consumer, Input, Request, Values};
use crate::output::{Cell, Output, RowWriter, Table};

/// Look up each item in a sketch file
///
/// A filter tells whether the item is present, a counting sketch its count, a Bloomier map its
/// value, and a t-digest its quantile. The exit code is 1 if nothing was found.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  echo 203.0.113.9 | nigh query blocked.nigh
  nigh query blocked.nigh --matching -f 1 access.log
  nigh query seen.nigh --missing -c email signups.csv")]
pub(crate) struct Query {
    /// The sketch file
    sketch: PathBuf,
    /// Print the lines whose item is in the sketch, as grep does
    #[arg(long, conflicts_with = "json")]
    matching: bool,
    /// Print the lines whose item is not
    #[arg(long, conflicts_with_all = ["json", "matching"])]
    missing: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    input: Input,
}

impl Query {
    /// Whether an item was found, or under `--missing` whether one was not.
    pub(super) fn run(self) -> Result<bool> {
        let sketch = sketch_file::load(&self.sketch)?;
        let (name, kind) = (self.sketch.display(), sketch.kind());
        let column = match &sketch {
            Sketch::Bloomier(map) if map.value_bits() > 0 => "value",
            _ => match kind {
                Kind::CountingBloom | Kind::CountMin | Kind::TopK => "count",
                Kind::TDigest => "quantile",
                Kind::HyperLogLog => {
                    bail!(
                        "a {kind} cannot tell which items it saw; try `nigh distinct --load {name}`"
                    )
                }
                _ => "present",
            },
        };
        let request =
            Request { numeric: kind == Kind::TDigest, streaming: true, ..Request::default() };
        if self.matching || self.missing {
            ensure!(kind != Kind::TDigest, "a {kind} cannot tell which values it saw");
            let mut out = RowWriter::new();
            self.input.read(request, &Filter { sketch, wanted: self.matching }, &mut out)?;
            return Ok(out.wrote_rows());
        }
        let mut state = (self.output.table(["item", column]), false);
        self.input.read(request, &Lookup { sketch }, &mut state)?;
        state.0.finish()?;
        Ok(state.1)
    }
}

fn answers(sketch: &Sketch, values: &Values<'_>) -> Result<Vec<Cell<'static>>> {
    let items = &values.items[..];
    let flags = |flags: Vec<bool>| flags.into_iter().map(Cell::Flag).collect();
    let counts = |counts: Vec<u64>| counts.into_iter().map(Cell::Count).collect();
    Ok(match sketch {
        Sketch::Bloom(filter) => flags(filter.contains_many(items)),
        Sketch::ScalableBloom(filter) => flags(filter.contains_many(items)),
        Sketch::RedisBloom(filter) => flags(filter.contains_many(items)),
        Sketch::Cuckoo(filter) => flags(filter.contains_many(items)),
        Sketch::RedisCuckoo(filter) => flags(filter.contains_many(items)),
        Sketch::Bloomier(filter) if filter.value_bits() == 0 => flags(filter.contains_many(items)),
        Sketch::Bloomier(map) => {
            let values = map.get_many(items).into_iter();
            values.map(|value| value.map_or(Cell::Null, Cell::Count)).collect()
        }
        Sketch::CountingBloom(filter) => counts(filter.count_many(items)),
        Sketch::CountMin(table) => counts(table.count_many(items)),
        Sketch::RedisCountMin(table) => counts(table.count_many(items)),
        Sketch::TopK(top) => counts(items.iter().map(|item| top.count(item)).collect()),
        Sketch::RedisTopK(top) => counts(items.iter().map(|item| top.count(item)).collect()),
        Sketch::TDigest(_) | Sketch::RedisTDigest(_) => {
            let ranked = Ranked::of(sketch);
            let shares = values.numbers.iter().map(|number| ranked.cdf(*number));
            shares.map(|share| share.map_or(Cell::Null, Cell::Real)).collect()
        }
        other => bail!("a {} cannot be queried", other.kind()),
    })
}

fn is_found(sketch: &Sketch, item: &[u8], answer: Cell<'_>) -> bool {
    match (sketch, answer) {
        // These count more items than they list.
        (Sketch::TopK(top), _) => top.contains(item),
        (Sketch::RedisTopK(top), _) => top.contains(item),
        (Sketch::Bloomier(_), Cell::Count(_)) => true,
        (_, answer) => !matches!(answer, Cell::Flag(false) | Cell::Count(0) | Cell::Null),
    }
}

struct Lookup {
    sketch: Sketch,
}

impl Consumer for Lookup {
    type Prepared = Vec<Cell<'static>>;
    /// The output, and whether any item was found.
    type State = (Table, bool);

    fn prepare(&self, batch: &Batch<'_>) -> Result<Self::Prepared> {
        answers(&self.sketch, batch.values())
    }

    fn commit(
        &self,
        (table, found): &mut Self::State,
        batch: &Batch<'_>,
        answers: Self::Prepared,
    ) -> Result<()> {
        for (item, answer) in batch.values().items.iter().zip(answers) {
            *found = *found || is_found(&self.sketch, item, answer);
            table.row([Cell::Text(item), answer])?;
        }
        table.flush()
    }
}

struct Filter {
    sketch: Sketch,
    wanted: bool,
}

impl Consumer for Filter {
    type Prepared = Vec<bool>;
    type State = RowWriter;

    fn prepare(&self, batch: &Batch<'_>) -> Result<Vec<bool>> {
        let answered = batch.values().items.iter().zip(answers(&self.sketch, batch.values())?);
        Ok(answered
            .map(|(item, answer)| is_found(&self.sketch, item, answer) == self.wanted)
            .collect())
    }

    fn commit(&self, out: &mut RowWriter, batch: &Batch<'_>, chosen: Vec<bool>) -> Result<()> {
        out.rows(batch, &chosen)
    }

    fn header(&self, out: &mut RowWriter, row: &[u8]) -> Result<()> {
        out.header(row)
    }
}
