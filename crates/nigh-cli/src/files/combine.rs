//! `merge`, `intersect` and `subtract`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use nigh::{Cardinality, Contents, ErrorKind, Kind, Sketch, Spec};

use super::distinct;
use crate::output::Output;
use crate::sketch::file::{self, Loader, Saved};
use crate::sketch::lock::Lock;
use crate::time;

/// Merge sketch files into the sketch of all their items
#[derive(clap::Args)]
#[command(after_help = "Examples:
  nigh merge monday.nigh tuesday.nigh -o both.nigh
  nigh merge days/*.nigh -o year.nigh && nigh distinct --load year.nigh")]
pub(crate) struct Merge {
    /// Sketch files of one kind, built with the same options, or profiles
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
        let _lock = Lock::on_update(Some(&self.output), &self.sketches)?;
        let first = match self.loader.load_saved(&self.sketches[0])? {
            Saved::Sketches(first) => first,
            Saved::Profile(first) => return self.merge_profiles(first),
        };
        let load = |path: &Path| self.loader.load_any(path);
        let merged = fold(first, &self.sketches, load, "merge", Sketch::unite)?;
        file::warn_if_overfull(merged.example(), None);
        file::save_any(&self.output, &merged)
    }

    fn merge_profiles(&self, mut whole: nigh::Profile) -> Result<()> {
        for path in &self.sketches[1..] {
            let merged = whole.merge(&self.loader.load_profile(path)?);
            merged.with_context(|| format!("cannot merge {}", path.display()))?;
        }
        file::save_profile(&self.output, &whole)
    }
}

/// Count or keep the items that sketches share
///
/// Theta sketches give a count, or with -o a sketch. HyperLogLogs give only a count, and Bloom
/// filters only a filter.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  nigh intersect monday.nigh tuesday.nigh
  nigh intersect customers.nigh subscribers.nigh -o both.nigh")]
pub(crate) struct Intersect {
    #[command(flatten)]
    operands: Operands,
}

/// Count or keep the items of the first Theta sketch that are in none of the others
#[derive(clap::Args)]
#[command(after_help = "Examples:
  nigh subtract visitors.nigh buyers.nigh
  nigh subtract visitors.nigh buyers.nigh staff.nigh -o prospects.nigh")]
pub(crate) struct Subtract {
    #[command(flatten)]
    operands: Operands,
}

#[derive(clap::Args)]
struct Operands {
    /// Sketch files of one kind, built with the same options
    #[arg(value_name = "SKETCH", required = true, num_args = 2..)]
    sketches: Vec<PathBuf>,
    /// The sketch file to write
    #[arg(short, long = "output", value_name = "SKETCH", conflicts_with = "json")]
    output_file: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    loader: Loader,
}

impl Intersect {
    pub(super) fn run(self) -> Result<()> {
        let operands = self.operands;
        let _lock = Lock::on_update(operands.output_file.as_deref(), &operands.sketches)?;
        let first = operands.loader.load_plain(&operands.sketches[0])?;
        if first.kind() == Kind::HyperLogLog {
            return operands.intersect_counters(first);
        }
        operands.combine(first, "intersect", Sketch::intersect)
    }
}

impl Subtract {
    pub(super) fn run(self) -> Result<()> {
        let _lock = Lock::on_update(self.operands.output_file.as_deref(), &self.operands.sketches)?;
        let first = self.operands.loader.load_theta(&self.operands.sketches[0])?;
        self.operands.combine(first.into(), "subtract", Sketch::subtract)
    }
}

impl Operands {
    fn combine(&self, first: Sketch, verb: &str, combine: Combine) -> Result<()> {
        let load = |path: &Path| self.loader.load_plain(path).map(Contents::from);
        let result = fold(first.into(), &self.sketches, load, verb, combine)?;
        match (result.example().as_distinct_count(), &self.output_file) {
            (_, Some(path)) => file::save_any(path, &result),
            (Some(counter), None) => self.print(counter.cardinality()),
            _ => bail!("name the filter to write with -o"),
        }
    }

    fn intersect_counters(&self, first: Sketch) -> Result<()> {
        ensure!(
            self.output_file.is_none(),
            "HyperLogLogs intersect to a count, and not to a sketch: leave out -o, or build theta sketches"
        );
        let others = self.sketches[1..].iter().map(|path| self.loader.load_plain(path));
        let others = others.collect::<Result<Vec<_>>>()?;
        let count = first.intersection_size(&Vec::from_iter(&others));
        self.print(count.with_context(|| {
            format!("cannot intersect {} with the others", self.sketches[0].display())
        })?)
    }

    fn print(&self, count: Cardinality) -> Result<()> {
        let mut table = self.output.table(distinct::COLUMNS);
        table.row(distinct::cells(count))?;
        table.finish()
    }
}

type Combine = fn(&mut Sketch, &Sketch) -> nigh::Result<()>;

/// Combines `whole`, which came from the first path, with the others, one in memory at a time.
fn fold(
    mut whole: Contents,
    paths: &[PathBuf],
    load: impl Fn(&Path) -> Result<Contents>,
    verb: &str,
    combine: Combine,
) -> Result<Contents> {
    for path in &paths[1..] {
        let other = load(path)?;
        if let Err(error) = whole.merge_by_clock(&other, time::now(), combine) {
            let (whole, other) = (whole.example(), other.example());
            let sized = Spec::new(whole.kind()).takes("capacity");
            let alike = (whole.kind(), whole.layout()) == (other.kind(), other.layout());
            let advice = match sized && alike && error.kind() == ErrorKind::Mismatch {
                true => {
                    "; build them with the same --error, and one --capacity that holds all items"
                }
                false => "",
            };
            let failed = format!("cannot {verb} {} and {}", paths[0].display(), path.display());
            ensure!(advice.is_empty(), "{failed}: {error}{advice}");
            return Err(error).context(failed);
        }
    }
    Ok(whole)
}
