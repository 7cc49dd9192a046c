//! A progress bar on standard error, which appears only on a terminal and once a run proves long.

use std::fs;
use std::io::{self, IsTerminal, Read};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::message;
use crate::options::STANDARD_INPUT;

const DELAY: Duration = Duration::from_secs(1);

pub(crate) struct Progress {
    bar: ProgressBar,
    wanted: bool,
}

impl Progress {
    /// Fails for a missing file, before time is spent on those ahead of it.
    pub(crate) fn new(paths: &[&Path], streaming: bool) -> Result<Self> {
        let mut total = Some(0);
        for path in paths {
            let metadata = (*path != Path::new(STANDARD_INPUT)).then(|| fs::metadata(path));
            let metadata =
                metadata.transpose().with_context(|| format!("cannot read {}", path.display()))?;
            let size = metadata.filter(fs::Metadata::is_file).map(|metadata| metadata.len());
            total = total.zip(size).map(|(total, size)| total + size);
        }
        let template = match total {
            Some(_) => "{wide_bar} {bytes} of {total_bytes}, {eta} left",
            None => "{bytes} read, {bytes_per_sec}",
        };
        let bar = ProgressBar::with_draw_target(total, ProgressDrawTarget::hidden())
            .with_style(ProgressStyle::with_template(template)?);
        let shares_screen = streaming && io::stdout().is_terminal();
        Ok(Self { bar, wanted: io::stderr().is_terminal() && !shares_screen })
    }

    pub(crate) fn counting<R: Read>(&self, reader: R) -> impl Read + use<R> {
        self.bar.wrap_read(reader)
    }

    pub(crate) fn show_if_due(&self) {
        if self.wanted && self.bar.is_hidden() && self.bar.elapsed() > DELAY {
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
    }

    pub(crate) fn note(&self, message: String) {
        self.bar.suspend(|| message::note(message));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
