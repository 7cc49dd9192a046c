use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use crate::output;

/// Make a new data folder from a backup
///
/// It loads every key first, so it needs the memory that the server will. It replaces no data.
#[derive(clap::Args)]
#[command(after_help = "Example:
  nigh restore monday.backup restored && nigh serve --dir restored")]
pub(crate) struct Restore {
    /// A file from `nigh backup`, or a snapshot from a data folder
    file: PathBuf,
    /// The data folder to create
    dir: PathBuf,
}

impl Restore {
    pub(crate) fn run(self) -> Result<ExitCode> {
        let keys = nigh_server::restore_backup(&self.file, &self.dir)?;
        output::print(format!("restored: {keys} keys\n").as_bytes())?;
        Ok(ExitCode::SUCCESS)
    }
}
