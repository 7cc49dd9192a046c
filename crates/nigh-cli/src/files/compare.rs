use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use nigh::{Contents, Kind, Layout, Profile, Sketch, Theta};

use super::{distinct, drifts};
use crate::message::{note, quoted};
use crate::number::share;
use crate::options::Format;
use crate::output::{Cell, Output};
use crate::sketch::file::{Loader, Saved, plain};

/// Show how far two profiles or t-digests differ, or how two Theta sketches overlap
///
/// For profiles it lists the columns by their drift, which is from 0 to 1. For t-digests it gives the
/// Kolmogorov-Smirnov distance. With --max-drift, the exit code is 1 if that is exceeded.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  nigh compare last-week.nigh today.nigh
  nigh compare last-week.nigh today.nigh --max-drift 0.1 --ignore user
  nigh compare --json buyers.nigh from-druid.bin --items text")]
pub(crate) struct Compare {
    /// The earlier profile or t-digest, or a Theta sketch
    first: PathBuf,
    /// The later one, or another Theta sketch
    second: PathBuf,
    /// Exit with 1 if a drift is above this, such as 0.1 or 10%
    #[arg(long, value_name = "DRIFT", value_parser = drift)]
    max_drift: Option<f64>,
    /// Leave out this column of the profiles, such as an id that always grows
    #[arg(long, value_name = "COLUMN")]
    ignore: Vec<String>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    loader: Loader,
}

fn drift(text: &str) -> Result<f64, &'static str> {
    share(text)
        .filter(|drift| (0.0..1.0).contains(drift))
        .ok_or("expected a drift from 0 to below 1, such as 0.1 or 10%")
}

/// What can be compared.
enum Side {
    Profile(Profile),
    Digest(Sketch),
    Theta(Box<Theta>),
}

impl Side {
    fn name(&self) -> &'static str {
        match self {
            Self::Profile(_) => "a profile",
            Self::Digest(_) => "a t-digest",
            Self::Theta(_) => "a theta sketch",
        }
    }
}

impl Compare {
    /// Tells whether no drift is above `--max-drift`.
    pub(super) fn run(self) -> Result<bool> {
        let sides = (self.load(&self.first)?, self.load(&self.second)?);
        let has_columns = matches!(sides.0, Side::Profile(_));
        ensure!(has_columns || self.ignore.is_empty(), "--ignore is for the columns of profiles");
        match sides {
            (Side::Profile(before), Side::Profile(after)) => self.profiles(&before, &after),
            (Side::Digest(before), Side::Digest(after)) => self.digests(&before, &after),
            (Side::Theta(first), Side::Theta(second)) => {
                ensure!(self.max_drift.is_none(), "--max-drift is for profiles and t-digests");
                self.overlap(&first, &second).map(|()| true)
            }
            (first, second) => {
                let ([one, other], [ours, theirs]) = (
                    [&self.first, &self.second].map(|it| it.display()),
                    [first.name(), second.name()],
                );
                bail!("cannot compare them: {one} holds {ours}, and {other} {theirs}")
            }
        }
    }

    fn load(&self, path: &Path) -> Result<Side> {
        let name = path.to_string_lossy();
        let saved = self.loader.load_saved(path).map_err(|error| {
            match path.is_file() && (Format::of(&name).is_some() || name.ends_with(".parquet")) {
                true => {
                    anyhow!("{error:#}; to compare tables, first run `nigh profile --save` on each")
                }
                false => error,
            }
        });
        let held = match saved? {
            Saved::Profile(profile) => return Ok(Side::Profile(profile)),
            Saved::Sketches(Contents::Sketch(sketch)) => match plain(sketch)? {
                Sketch::Theta(sketch) => return Ok(Side::Theta(sketch)),
                digest if digest.kind() == Kind::TDigest => return Ok(Side::Digest(digest)),
                other => format!("a {} sketch", other.kind()),
            },
            Saved::Sketches(Contents::Groups(_)) => "a sketch for each group".into(),
        };
        bail!(
            "{} holds {held}, and this needs a file from `nigh profile --save`, `nigh quantiles --save` or `nigh build theta`",
            path.display()
        )
    }

    fn is_excessive(&self, drift: f64) -> bool {
        self.max_drift.is_some_and(|most| drift > most)
    }

    fn profiles(&self, before: &Profile, after: &Profile) -> Result<bool> {
        let mut columns = before.compare(after);
        for name in self.ignore.iter().map(String::as_bytes) {
            let is_known = before.column(name).or(after.column(name)).is_some();
            ensure!(is_known, "neither profile has the column {}", quoted(name));
            columns.retain(|column| column.name != name);
        }
        drifts::print(&self.output, &columns)?;
        let excessive = columns.iter().filter(|column| self.is_excessive(column.drift)).count();
        if excessive > 0 {
            let (furthest, others) = (quoted(columns[0].name), excessive - 1);
            let others = if others > 0 { format!(" and {others} more") } else { String::new() };
            note(format!("the drift is above --max-drift for the column {furthest}{others}"));
        }
        Ok(excessive == 0)
    }

    fn digests(&self, before: &Sketch, after: &Sketch) -> Result<bool> {
        let distance = before.ks_distance(after).with_context(|| {
            format!("cannot compare {} and {}", self.first.display(), self.second.display())
        })?;
        let sides = [before, after].into_iter().filter_map(Sketch::as_quantiles);
        let quantiles =
            |q| sides.clone().map(move |it| it.quantile(q).map_or(Cell::Null, Cell::Real));
        let cells = [Cell::Real(distance)]
            .into_iter()
            .chain(sides.clone().map(|it| Cell::Count(it.count())));
        let mut table = self.output.table([
            "ks",
            "count_before",
            "count_after",
            "p50_before",
            "p50_after",
            "p99_before",
            "p99_after",
        ]);
        table.row(cells.chain(quantiles(0.5)).chain(quantiles(0.99)))?;
        table.finish()?;
        if [before, after].iter().any(|it| it.layout() == Layout::Redis) {
            note(
                "the redis layout blurs repeated values, so the distance may be off by their share",
            );
        }
        if self.is_excessive(distance) {
            note("the distance is above --max-drift");
        }
        Ok(!self.is_excessive(distance))
    }

    fn overlap(&self, first: &Theta, second: &Theta) -> Result<()> {
        let combined =
            |ours: &Theta, combine: fn(&mut Theta, &Theta) -> nigh::Result<()>, theirs| {
                let mut result = ours.try_clone()?;
                combine(&mut result, theirs).map(|()| result.cardinality())
            };
        let counts = [
            ("first", first.cardinality()),
            ("second", second.cardinality()),
            ("either", Theta::union(&[first, second])?.cardinality()),
            ("both", combined(first, Theta::intersect, second)?),
            ("only_first", combined(first, Theta::subtract, second)?),
            ("only_second", combined(second, Theta::subtract, first)?),
        ];
        let mut table = self.output.table(["measure"].into_iter().chain(distinct::COLUMNS));
        for (name, count) in counts {
            table.row([name.into()].into_iter().chain(distinct::cells(count)))?;
        }
        let share = first.try_jaccard(second)?;
        let cells = [share.estimate, share.low, share.high].map(Cell::Real);
        table.row(["jaccard".into()].into_iter().chain(cells))?;
        table.finish()
    }
}
