use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::atomic_file;
use crate::sketch::file::{self, Loader};

/// Convert a sketch to or from the format of Apache DataSketches
///
/// HLL, Theta and t-digest go both ways. KLL becomes a t-digest, and frequent items a top-k. The other
/// commands read those images too. An image has no window, so it holds what a window covers.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  nigh convert buyers.nigh --format datasketches -o buyers.bin
  nigh convert from-druid.bin --items text -o from-druid.nigh")]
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
        let sketch = self.loader.load(&self.sketch)?;
        match self.format {
            Format::Nigh => file::save(&self.output, &sketch),
            Format::Datasketches => {
                let image = file::plain(sketch)?
                    .to_datasketches()
                    .with_context(|| format!("cannot convert {}", self.sketch.display()))?;
                atomic_file::replace(&self.output, |mut file| file.write_all(&image))
            }
        }
    }
}
