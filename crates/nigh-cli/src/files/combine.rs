//! `merge` and `intersect`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use nigh::{Cardinality, ErrorKind, HyperLogLog, Kind, Layout, Sketch, redis};

use super::distinct;
use crate::output::Output;
use crate::sketch::file::{self, Loader};

/// Merge sketch files into the sketch of all their items
#[derive(clap::Args)]
#[command(after_help = "Examples:
  nigh merge monday.nigh tuesday.nigh -o both.nigh
  nigh merge days/*.nigh -o year.nigh && nigh distinct --load year.nigh")]
pub(crate) struct Merge {
    /// Sketch files of one kind, built with the same options
    #[arg(value_name = "SKETCH", required = true)]
    sketches: Vec<PathBuf>,
    /// The sketch file to write, which may be one of those
    #[arg(short, long, value_name = "SKETCH")]
    output: PathBuf,
    #[command(flatten)]
    loader: Loader,
}

impl Merge {
    pub(super) fn run(self) -> Result<()> {
        let first = self.loader.load(&self.sketches[0])?;
        let merged = fold(first, (&self.sketches, self.loader), "merge", merge_as_equals)?;
        file::warn_if_overfull(&merged, None);
        file::save(&self.output, &merged)
    }
}

/// Keep the items that Bloom filters share, or count those that HyperLogLogs share
#[derive(clap::Args)]
#[command(after_help = "Examples:
  nigh intersect monday.nigh tuesday.nigh
  nigh intersect customers.nigh subscribers.nigh -o both.nigh")]
pub(crate) struct Intersect {
    /// Sketch files of one kind, built with the same options
    #[arg(value_name = "SKETCH", required = true, num_args = 2..)]
    sketches: Vec<PathBuf>,
    /// The Bloom filter to write
    #[arg(short, long = "output", value_name = "SKETCH", conflicts_with = "json")]
    output_file: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    loader: Loader,
}

impl Intersect {
    pub(super) fn run(self) -> Result<()> {
        let first = self.loader.load(&self.sketches[0])?;
        if first.kind() != Kind::HyperLogLog {
            let shared =
                fold(first, (&self.sketches, self.loader), "intersect", Sketch::intersect)?;
            let Some(path) = &self.output_file else { bail!("name the filter to write with -o") };
            return file::save(path, &shared);
        }
        ensure!(
            self.output_file.is_none(),
            "HyperLogLogs intersect to a count, and not to a sketch: leave out -o"
        );
        let count = match first.layout() {
            Layout::Redis => self.count(first, redis::HyperLogLog::intersection)?,
            _ => self.count(first, HyperLogLog::intersection)?,
        };
        let mut table = self.output.table(distinct::COLUMNS);
        table.row(distinct::cells(count))?;
        table.finish()
    }

    fn count<T: TryFrom<Sketch, Error = nigh::Error>>(
        &self,
        first: Sketch,
        intersection: fn(&[&T]) -> nigh::Result<Cardinality>,
    ) -> Result<Cardinality> {
        let mut counters = vec![T::try_from(first)?];
        for path in &self.sketches[1..] {
            let counter = T::try_from(self.loader.load(path)?);
            counters.push(counter.with_context(|| format!("cannot intersect {}", path.display()))?);
        }
        Ok(intersection(&Vec::from_iter(&counters))?)
    }
}

/// Combines `whole`, which came from the first path, with the others, one in memory at a time.
fn fold(
    mut whole: Sketch,
    (paths, loader): (&[PathBuf], Loader),
    verb: &str,
    combine: fn(&mut Sketch, &Sketch) -> nigh::Result<()>,
) -> Result<Sketch> {
    for path in &paths[1..] {
        let other = loader.load(path)?;
        if let Err(error) = combine(&mut whole, &other) {
            let sized =
                matches!(whole.kind(), Kind::Bloom | Kind::ScalableBloom | Kind::CountingBloom);
            let alike = (whole.kind(), whole.layout()) == (other.kind(), other.layout());
            let advice = match sized && alike && error.kind() == ErrorKind::Mismatch {
                true => {
                    "; build them with the same --error, and one --capacity that holds all items"
                }
                false => "",
            };
            bail!("cannot {verb} {} and {}: {error}{advice}", paths[0].display(), path.display());
        }
    }
    Ok(whole)
}

/// The first file is a source like the others, so an empty one does not set the precision.
fn merge_as_equals(merged: &mut Sketch, other: &Sketch) -> nigh::Result<()> {
    match (merged, other) {
        (Sketch::HyperLogLog(ours), Sketch::HyperLogLog(theirs)) if ours.is_empty() => {
            HyperLogLog::union(&[ours, theirs]).map(|union| **ours = union)
        }
        (merged, other) => merged.merge(other),
    }
}
