use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;

use crate::atomic_file;
use crate::sketch::file::{self, Loader};

/// Convert a Theta sketch to or from the format of Apache DataSketches
///
/// Every command that reads a sketch file also reads DataSketches' compact and compressed images.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  nigh convert buyers.nigh --format datasketches -o buyers.bin
  nigh convert from-druid.bin -o from-druid.nigh")]
pub(crate) struct Convert {
    /// A sketch file, in either format
    sketch: PathBuf,
    /// The file to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The format to write
    #[arg(long, default_value = "nigh", ignore_case = true)]
    format: Format,
    #[command(flatten)]
    loader: Loader,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Nigh,
    Datasketches,
}

impl Convert {
    pub(super) fn run(self) -> Result<()> {
        match self.format {
            Format::Nigh => file::save(&self.output, &self.loader.load(&self.sketch)?),
            Format::Datasketches => {
                let image = self.loader.load_theta(&self.sketch)?.to_datasketches();
                atomic_file::replace(&self.output, |mut file| file.write_all(&image))
            }
        }
    }
}
