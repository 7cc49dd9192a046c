use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};

/// Verify a stopped server's data folder, or a backup
///
/// Exits with 0 if it is intact or has been repaired, 1 if it is damaged, and 2 if it cannot be read.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  nigh check nigh-data\n  nigh check nigh-data --repair\n  nigh check monday.backup"
)]
pub(crate) struct Check {
    /// The data folder, or a file from `nigh backup`
    path: PathBuf,
    /// Keep what is intact in a new snapshot, and set the old files aside
    #[arg(long)]
    repair: bool,
}

impl Check {
    pub(crate) fn run(self) -> Result<ExitCode> {
        let is_backup = self.path.is_file();
        ensure!(
            !(is_backup && self.repair),
            "--repair works on a folder: copy the file into an empty one, and `nigh check` it there"
        );
        let report = match is_backup {
            true => nigh_server::check_backup(&self.path)?,
            false => nigh_server::check(&self.path, self.repair)?,
        };
        let mut out = std::io::stdout().lock();
        for damage in &report.damage {
            writeln!(out, "{damage}")?;
        }
        if let Some((path, bytes)) = &report.torn_tail {
            writeln!(
                out,
                "{} ends in a torn write of {bytes} bytes, which a start cuts off",
                path.display()
            )?;
        }
        for path in &report.set_aside {
            writeln!(out, "set aside {}", path.display())?;
        }
        let (verdict, code) = match (report.damage.is_empty(), self.repair) {
            (true, _) => ("sound", ExitCode::SUCCESS),
            (false, true) => ("repaired", ExitCode::SUCCESS),
            (false, false) if is_backup => ("damaged, but still readable", ExitCode::FAILURE),
            (false, false) => ("damaged, and --repair would keep", ExitCode::FAILURE),
        };
        writeln!(out, "{verdict}: {} keys", report.keys)?;
        Ok(code)
    }
}
