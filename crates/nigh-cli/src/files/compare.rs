use std::path::PathBuf;

use anyhow::Result;
use nigh::Theta;

use super::distinct;
use crate::output::{Cell, Output};
use crate::sketch::file::Loader;

/// Show how two Theta sketches overlap, with 95% intervals
#[derive(clap::Args)]
#[command(after_help = "Examples:
  nigh compare visitors.nigh buyers.nigh
  nigh compare --json buyers.nigh from-druid.bin")]
pub(crate) struct Compare {
    /// A Theta sketch file
    first: PathBuf,
    /// Another
    second: PathBuf,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    loader: Loader,
}

impl Compare {
    pub(super) fn run(self) -> Result<()> {
        let first = self.loader.load_theta(&self.first)?;
        let second = self.loader.load_theta(&self.second)?;
        let combined =
            |ours: &Theta, combine: fn(&mut Theta, &Theta) -> nigh::Result<()>, theirs| {
                let mut result = ours.try_clone()?;
                combine(&mut result, theirs).map(|()| result.cardinality())
            };
        let counts = [
            ("first", first.cardinality()),
            ("second", second.cardinality()),
            ("either", Theta::union(&[&first, &second])?.cardinality()),
            ("both", combined(&first, Theta::intersect, &second)?),
            ("only_first", combined(&first, Theta::subtract, &second)?),
            ("only_second", combined(&second, Theta::subtract, &first)?),
        ];
        let mut table = self.output.table(["measure"].into_iter().chain(distinct::COLUMNS));
        for (name, count) in counts {
            table.row([name.into()].into_iter().chain(distinct::cells(count)))?;
        }
        let share = first.jaccard(&second);
        let cells = [share.estimate, share.low, share.high].map(Cell::Real);
        table.row(["jaccard".into()].into_iter().chain(cells))?;
        table.finish()
    }
}
