use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use jiff::tz::TimeZone;
use nigh::host::{Sighting, parse_span};
use nigh::{Parameter, RecentFilter, ScalableBloom, Sketch, Window, sizing};

use super::{item_count, rate};
use crate::items::paced::{self, Pace, Subject};
use crate::items::{self, Batch, Consumer, Request};
use crate::message::note;
use crate::options::{Input, Windowing};
use crate::output::{self, RowWriter};
use crate::sketch::file::{self, Loader};
use crate::time;

const DEFAULT_ERROR: f64 = 1e-6;

/// Print the first line with each item, in order and in a few bytes for each
///
/// A repeat is never printed. A new line is wrongly dropped with a chance of at most the error.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  nigh dedup urls.txt
  nigh dedup -c email contacts.csv
  tail -f app.log | nigh dedup -f 3 --window 1h
  nigh dedup --state seen.nigh today.txt > new.txt")]
pub(crate) struct Dedup {
    /// Also drop what earlier runs with this file printed; it is saved after a complete run
    #[arg(long, value_name = "SKETCH")]
    state: Option<PathBuf>,
    /// The share of new lines that may be dropped [default: 1e-6]
    #[arg(long, value_parser = rate)]
    error: Option<f64>,
    /// The distinct items to make room for at first; it grows past that
    #[arg(long, value_name = "COUNT", default_value = "1M", value_parser = item_count)]
    capacity: u64,
    #[command(flatten)]
    windowing: Windowing,
    /// Print an item that keeps repeating once a window, and not only after a pause that long
    #[arg(long, requires = "span")]
    no_refresh: bool,
    /// Say so often on standard error how many items there are, such as 10s
    #[arg(long, value_name = "SPAN", value_parser = parse_span)]
    every: Option<Duration>,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    loader: Loader,
}

impl Dedup {
    pub(super) fn run(self) -> Result<()> {
        let (window, error) =
            (self.windowing.window(&self.input)?, self.error.unwrap_or(DEFAULT_ERROR));
        let seen = match (self.saved(window)?, window) {
            (Some(seen), _) => seen,
            (None, Some(window)) => {
                let filter = RecentFilter::new(self.capacity, error, window)?;
                if self.no_refresh { filter.without_refresh() } else { filter }.into()
            }
            (None, None) => ScalableBloom::new(self.capacity, error)?.into(),
        };
        let (timeline, request) =
            (seen.timeline(), Request { streaming: true, filters: true, ..Request::default() });
        let mut state = State {
            zone: self.input.timezone.clone(),
            seen,
            new: Vec::new(),
            out: RowWriter::new(),
        };
        if timeline.is_some() || self.every.is_some() {
            let (window, start) =
                (timeline.map(|it| it.window()), timeline.map_or(0, |it| it.time()));
            let pace = Pace { window, every: self.every, max_gap: self.windowing.max_gap, start };
            paced::read(&self.input, request, pace, &mut state)?;
        } else {
            items::read(&self.input, request, &Hasher { seed: state.seed() }, &mut state)?;
        }
        let Some(path) = &self.state else { return Ok(()) };
        // The state must never hold a row that was not delivered, even after a power cut.
        output::sync()?;
        file::save(path, &state.seen)
    }

    fn saved(&self, window: Option<Window>) -> Result<Option<Sketch>> {
        let Some(path) = &self.state else { return Ok(None) };
        file::require_destination_for(&self.input, path)?;
        // An empty file is what `mktemp` makes. A saved state is never one.
        if !path.try_exists()? || path.metadata()?.len() == 0 {
            return Ok(None);
        }
        let name = path.display();
        // A state with room for many more items than it holds is a small file.
        let planned =
            sizing::bloom_bytes(self.capacity, self.error.unwrap_or(DEFAULT_ERROR) / 2.0)?;
        let seen =
            self.loader.load_allowing(path, usize::try_from(planned).unwrap_or(usize::MAX))?;
        if !matches!(seen, Sketch::ScalableBloom(_) | Sketch::RecentFilter(_)) {
            bail!(
                "{name} is not the state of a dedup: it holds a {} {} sketch",
                seen.layout(),
                seen.kind()
            );
        }
        let shape = |it: Window| (it.span(), it.panes());
        let kept = seen.timeline().map(|timeline| shape(timeline.window()));
        ensure!(
            window.is_none() || window.map(shape) == kept,
            "{name} was not made with that --window and --panes"
        );
        for parameter in seen.summary().parameters {
            if let (("target-error", Parameter::Real(kept)), Some(asked)) = (parameter, self.error)
            {
                ensure!(
                    kept <= asked,
                    "{name} was made for an error of {kept}, which cannot be lowered"
                );
            }
        }
        Ok(Some(seen))
    }
}

struct State {
    zone: TimeZone,
    /// A scalable or a recent filter.
    seen: Sketch,
    new: Vec<bool>,
    out: RowWriter,
}

impl State {
    fn seed(&self) -> u64 {
        match &self.seen {
            Sketch::ScalableBloom(filter) => filter.seed(),
            Sketch::RecentFilter(filter) => filter.seed(),
            _ => unreachable!("the kind has been checked"),
        }
    }

    /// Keeps the rows that are new, and those without an item. `hashes` are of all these rows.
    fn take(
        &mut self,
        batch: &Batch<'_>,
        rows: Range<usize>,
        mut hashes: Vec<u64>,
        time: u64,
    ) -> Result<()> {
        let items = &batch.values().items[rows.clone()];
        if batch.has_keyless() {
            let mut items = items.iter();
            hashes.retain(|_| items.next().is_some_and(|item| !item.is_empty()));
        }
        self.new.clear();
        match &mut self.seen {
            Sketch::ScalableBloom(filter) => {
                filter.insert_hashes_each(&hashes, |new| self.new.push(new))?
            }
            Sketch::RecentFilter(filter) => {
                filter
                    .insert_hashes_each(time, &hashes, |it| self.new.push(it == Sighting::New))?;
            }
            _ => unreachable!("the kind has been checked"),
        }
        if batch.has_keyless() {
            let mut new = self.new.iter();
            self.new = items.iter().map(|it| it.is_empty() || new.next() == Some(&true)).collect();
        }
        self.out.rows(batch, rows.zip(&self.new).filter_map(|(row, new)| new.then_some(row)));
        Ok(())
    }
}

impl Subject for State {
    fn rows(&mut self, batch: &Batch<'_>, rows: Range<usize>, time: u64, _: u64) -> Result<()> {
        let hashes = nigh::hash_many(&batch.values().items[rows.clone()], self.seed());
        self.take(batch, rows, hashes, time)
    }

    fn step(&mut self, time: u64) -> Result<()> {
        let label = time::label(time.cast_signed(), &self.zone);
        let items = self.seen.summary_at(time).items.unwrap_or(0);
        self.out.flush().map(|()| note(format!("{label}: {items} distinct items")))
    }

    fn end_batch(&mut self) -> Result<()> {
        self.out.flush()
    }

    fn header(&mut self, row: &[u8]) -> Result<()> {
        self.out.header(row)
    }
}

struct Hasher {
    seed: u64,
}

impl Consumer for Hasher {
    type Prepared = Vec<u64>;
    type State = State;

    fn prepare(&self, batch: &Batch<'_>) -> Result<Vec<u64>> {
        Ok(batch.values().hashes(self.seed))
    }

    fn commit(&self, state: &mut State, batch: &Batch<'_>, hashes: Vec<u64>) -> Result<()> {
        state.take(batch, 0..hashes.len(), hashes, 0)?;
        state.out.flush()
    }

    fn header(&self, state: &mut State, row: &[u8]) -> Result<()> {
        state.out.header(row)
    }
}
