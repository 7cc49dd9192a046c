//! What a migration tells: skipped keys on standard output, the rest on standard error.

use std::fmt::Write as _;
use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use indicatif::{HumanBytes, HumanCount, MultiProgress, ProgressBar, ProgressStyle};

use super::PerKey;
use super::target::Outcome;
use crate::message::escaped;

/// Between lines of progress where there is no terminal to draw on.
const LOG_INTERVAL: Duration = Duration::from_secs(10);
const TICK: Duration = Duration::from_millis(200);

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the template is valid").progress_chars("=> ")
}

/// Counts the bytes of a large key that are sent or checked. It shows nothing before [`show_transfer`].
pub(super) fn transfer_bar() -> ProgressBar {
    ProgressBar::no_length().with_style(style(""))
}

pub(super) fn show_transfer(bar: &ProgressBar, key: &[u8], bytes: u64) {
    bar.reset();
    bar.set_message(format!("{} ({})", escaped(key), HumanBytes(bytes)));
    bar.set_style(style("{spinner} {bytes} sent or checked of {wide_msg}"));
}

pub(super) struct Report {
    /// The database in the source.
    pub(super) database: u32,
    dry_run: bool,
    copied: u64,
    already_there: u64,
    vanished: u64,
    skipped: u64,
    unprinted: String,
    last_logged: Instant,
    bars: MultiProgress,
    keys: ProgressBar,
    transfer: ProgressBar,
}

impl Report {
    /// `expected` is the number of keys, if that is known.
    pub(super) fn new(expected: Option<u64>, dry_run: bool) -> Self {
        let bars = MultiProgress::new();
        let keys = bars.add(match expected {
            Some(len) => ProgressBar::new(len)
                .with_style(style("[{bar:30}] {human_pos} of {human_len} keys, {elapsed}")),
            None => {
                ProgressBar::no_length().with_style(style("{spinner} {human_pos} keys, {elapsed}"))
            }
        });
        keys.enable_steady_tick(TICK);
        Self {
            database: 0,
            dry_run,
            copied: 0,
            already_there: 0,
            vanished: 0,
            skipped: 0,
            unprinted: String::new(),
            last_logged: Instant::now(),
            transfer: bars.add(transfer_bar()),
            bars,
            keys,
        }
    }

    pub(super) fn transfer(&self) -> ProgressBar {
        self.transfer.clone()
    }

    pub(super) fn begin_large(&mut self, key: &[u8], bytes: u64) {
        self.flush();
        show_transfer(&self.transfer, key, bytes);
    }

    pub(super) fn end_large(&mut self) {
        self.transfer.set_style(style(""));
        self.transfer.tick();
    }

    pub(super) fn record(&mut self, key: &[u8], outcome: PerKey<Outcome>) {
        match outcome {
            Ok(Outcome::Copied) => self.copied += 1,
            Ok(Outcome::AlreadyThere) => self.already_there += 1,
            Ok(Outcome::Vanished) => self.vanished += 1,
            Err(reason) => {
                self.skipped += 1;
                _ = writeln!(self.unprinted, "{}\t{}\t{reason}", self.database, escaped(key));
            }
        }
    }

    /// Shows what has been recorded. A closed pipe must not stop a migration half-way.
    pub(super) fn flush(&mut self) {
        self.keys.set_position(self.copied + self.already_there + self.vanished + self.skipped);
        if !self.unprinted.is_empty() {
            _ = self.bars.suspend(|| io::stdout().write_all(self.unprinted.as_bytes()));
            self.unprinted.clear();
        }
        if self.last_logged.elapsed() >= LOG_INTERVAL && !io::stderr().is_terminal() {
            _ = writeln!(io::stderr(), "so far: {}", self.totals());
            self.last_logged = Instant::now();
        }
    }

    /// Prints the totals, and tells whether any key was skipped.
    pub(super) fn finish(mut self) -> bool {
        self.last_logged = Instant::now();
        self.flush();
        self.transfer.finish_and_clear();
        self.keys.finish_and_clear();
        _ = writeln!(io::stderr(), "{}", self.totals());
        self.skipped > 0
    }

    fn totals(&self) -> String {
        let copied = if self.dry_run { "to copy" } else { "copied" };
        format!(
            "{} {copied}, {} already there, {} vanished, {} skipped",
            HumanCount(self.copied),
            HumanCount(self.already_there),
            HumanCount(self.vanished),
            HumanCount(self.skipped)
        )
    }
}
