use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use nigh::{Contents, Kind, Parameter, Sketch, SketchView};

use crate::items::{self, Batch, Consumer, Request, Values};
use crate::options::Input;
use crate::output::{Cell, Output, RowWriter, Table};
use crate::sketch::file::{Loader, Mapped, plain};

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
    #[command(flatten)]
    loader: Loader,
}

impl Query {
    /// Whether an item was found, or under `--missing` whether one was not.
    pub(super) fn run(self) -> Result<bool> {
        let file = Mapped::open(&self.sketch, self.loader)?;
        let view = file.view()?;
        let (name, mut kind) = (self.sketch.display(), view.kind());
        let (sketch, column) = if !view.is_filter() {
            let Contents::Sketch(sketch) = file.load(self.loader)? else {
                bail!("{name} holds groups")
            };
            let sketch = plain(sketch)?;
            kind = sketch.kind();
            match (sketch.as_frequency(), sketch.as_quantiles()) {
                (Some(_), _) => (Queried::Loaded(sketch), "count"),
                (_, Some(_)) => (Queried::Loaded(sketch), "quantile"),
                _ => {
                    let is_counter = sketch.as_distinct_count().is_some();
                    let command = if is_counter { "distinct --load" } else { "inspect" };
                    bail!(
                        "a {kind} sketch cannot tell which items it saw; try `nigh {command} {name}`"
                    )
                }
            }
        } else if kind == Kind::Bloomier
            && view.summary().parameter("value-bits") != Some(Parameter::Integer(0))
        {
            (Queried::Values(view), "value")
        } else if kind == Kind::CountingBloom {
            (Queried::Copies(view), "count")
        } else {
            (Queried::Presence(view), "present")
        };
        let numeric = matches!(&sketch, Queried::Loaded(sketch) if sketch.takes_numbers());
        let request = Request { numeric, streaming: true, is_kept: true, ..Request::default() };
        if self.matching || self.missing {
            ensure!(!numeric, "a {kind} cannot tell which values it saw");
            let (request, mut out) = (Request { filters: true, ..request }, RowWriter::new());
            items::read(&self.input, request, &Filter { sketch, wanted: self.matching }, &mut out)?;
            return Ok(out.wrote_rows());
        }
        let cells = self.input.item_columns();
        let columns = self.output.key_columns("item", &cells).into_iter().chain([column.into()]);
        let mut state = (self.output.table(columns), false);
        items::read(
            &self.input,
            request,
            &Lookup { sketch, is_compound: cells.len() > 1 },
            &mut state,
        )?;
        state.0.finish()?;
        Ok(state.1)
    }
}

/// A filter stays in its file.
enum Queried<'a> {
    Presence(SketchView<'a>),
    Copies(SketchView<'a>),
    Values(SketchView<'a>),
    Loaded(Sketch),
}

impl Queried<'_> {
    fn answers(&self, values: &Values<'_>) -> Result<Vec<Cell<'static>>> {
        let items = &values.items[..];
        let counts = |counts: Vec<u64>| counts.into_iter().map(Cell::Count).collect();
        Ok(match self {
            Self::Presence(filter) => {
                filter.contains_many(items)?.into_iter().map(Cell::Flag).collect()
            }
            Self::Copies(filter) => counts(filter.count_many(items)?),
            Self::Values(map) => {
                let values = map.get_many(items)?.into_iter();
                values.map(|value| value.map_or(Cell::Null, Cell::Count)).collect()
            }
            Self::Loaded(sketch) => match sketch.as_quantiles() {
                Some(digest) => {
                    let shares = values.numbers.iter().map(|number| digest.cdf(*number));
                    shares.map(|share| share.map_or(Cell::Null, Cell::Real)).collect()
                }
                None => counts(sketch.count_at(items, 0, None)?),
            },
        })
    }

    fn is_found(&self, item: &[u8], answer: Cell<'_>) -> bool {
        // A Top-K counts more items than it lists.
        if let Self::Loaded(sketch) = self
            && let Some(top) = sketch.as_ranked_items()
        {
            return top.lists(item);
        }
        match answer {
            Cell::Count(0) => matches!(self, Self::Values(_)),
            answer => !matches!(answer, Cell::Flag(false) | Cell::Null),
        }
    }
}

struct Lookup<'a> {
    sketch: Queried<'a>,
    is_compound: bool,
}

impl Consumer for Lookup<'_> {
    type Prepared = Vec<Cell<'static>>;
    /// The output, and whether any item was found.
    type State = (Table, bool);

    fn prepare(&self, batch: &Batch<'_>) -> Result<Self::Prepared> {
        self.sketch.answers(batch.values())
    }

    fn commit(
        &self,
        (table, found): &mut Self::State,
        batch: &Batch<'_>,
        answers: Self::Prepared,
    ) -> Result<()> {
        for (item, answer) in batch.values().items.iter().zip(answers) {
            *found = *found || self.sketch.is_found(item, answer);
            table.row([
                if self.is_compound { Cell::Parts(item) } else { Cell::Text(item) },
                answer,
            ])?;
        }
        table.flush()
    }
}

struct Filter<'a> {
    sketch: Queried<'a>,
    wanted: bool,
}

impl Consumer for Filter<'_> {
    type Prepared = Vec<bool>;
    type State = RowWriter;

    fn prepare(&self, batch: &Batch<'_>) -> Result<Vec<bool>> {
        let answered = batch.values().items.iter().zip(self.sketch.answers(batch.values())?);
        Ok(answered
            .map(|(item, answer)| {
                (!item.is_empty() && self.sketch.is_found(item, answer)) == self.wanted
            })
            .collect())
    }

    fn commit(&self, out: &mut RowWriter, batch: &Batch<'_>, chosen: Vec<bool>) -> Result<()> {
        out.rows(batch, (0..chosen.len()).filter(|value| chosen[*value]));
        out.flush()
    }

    fn header(&self, out: &mut RowWriter, row: &[u8]) -> Result<()> {
        out.header(row)
    }
}
