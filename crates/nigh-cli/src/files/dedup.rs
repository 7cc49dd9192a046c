use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use nigh::{Feed, Kind, Parameter, Rows, Sketch, Spec, Window};

use super::{item_count, rate};
use crate::items::Request;
use crate::items::paced::{self, Pace, Places, Subject};
use crate::message::note;
use crate::options::{Input, Windowing};
use crate::output::{self, RowWriter};
use crate::sketch::file::{self, Loader, SizeLimit};
use crate::sketch::lock::Lock;
use crate::time::{self, Period, Zone};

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
    /// Also drop what earlier runs with this file printed; it is saved after a complete run,
    /// and runs that share it take turns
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
    /// Look up a row that is older than the window, instead of stopping; its repeats are printed too
    #[arg(long, requires = "time")]
    allow_late: bool,
    /// Say so often on standard error how many items there are, such as 10s
    #[arg(long, value_name = "SPAN", value_parser = Period::named)]
    every: Option<Period>,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    limit: SizeLimit,
}

impl Dedup {
    pub(super) fn run(self) -> Result<()> {
        let window = self.windowing.window(&self.input)?;
        let spec =
            Spec::new(if window.is_some() { Kind::RecentFilter } else { Kind::ScalableBloom })
                .capacity(self.capacity)
                .error(self.error.unwrap_or(DEFAULT_ERROR))
                .window(window)
                .refresh(!self.no_refresh);
        let lock = |path: &Path| {
            file::require_destination_for(&self.input, path).and_then(|()| Lock::on(path))
        };
        let _lock = self.state.as_deref().map(lock).transpose()?;
        let seen = self.saved(&spec, window)?.map_or_else(|| spec.build(), Ok)?;
        let is_kept = self.state.is_some();
        let request = Request { streaming: true, filters: true, is_kept, ..Request::default() };
        let zone = self.input.timezone.clone();
        let mut state = State { zone, seen, new: Vec::new(), out: RowWriter::new() };
        let feed = self.windowing.feed().allow_late(self.allow_late);
        let read = paced::read(&self.input, request, Pace { feed, every: self.every }, &mut state);
        read.map(drop).and(state.out.flush())?;
        let Some(path) = &self.state else { return Ok(()) };
        // The state must never hold a row that was not delivered, even after a power cut.
        output::sync()?;
        file::save(path, &state.seen)
    }

    fn saved(&self, spec: &Spec, window: Option<Window>) -> Result<Option<Sketch>> {
        let Some(path) = &self.state else { return Ok(None) };
        // An empty file is what `mktemp` makes. A saved state is never one.
        if !path.try_exists()? || path.metadata()?.len() == 0 {
            return Ok(None);
        }
        let name = path.display();
        // A state with room for many more items than it holds is a small file.
        let planned = usize::try_from(spec.bytes()?).unwrap_or(usize::MAX);
        let seen = Loader::from(self.limit).load_allowing(path, planned)?;
        let (layout, kind) = (seen.layout(), seen.kind());
        let is_state =
            matches!(kind, Kind::ScalableBloom | Kind::RecentFilter) && seen.item_seed().is_some();
        ensure!(is_state, "{name} is not the state of a dedup: it holds a {layout} {kind} sketch");
        file::require_window(path, &seen, window)?;
        if let (Some(Parameter::Real(kept)), Some(asked)) =
            (seen.summary().parameter("target-error"), self.error)
        {
            ensure!(
                kept <= asked,
                "{name} was made for an error of {kept}, which cannot be lowered"
            );
        }
        Ok(Some(seen))
    }
}

struct State {
    zone: Zone,
    /// A scalable or a recent filter.
    seen: Sketch,
    new: Vec<bool>,
    out: RowWriter,
}

impl Subject for State {
    fn example(&self) -> &Sketch {
        &self.seen
    }

    /// Keeps the rows that are new, also before one that is refused.
    fn add(
        &mut self,
        feed: &mut Feed,
        rows: Rows<'_>,
        (batch, places): Places<'_, '_>,
    ) -> Result<()> {
        self.new.clear();
        let added = feed.add_each(&mut self.seen, rows, &mut self.new);
        self.out.rows(batch, places.zip(&self.new).filter_map(|(row, new)| new.then_some(row)));
        Ok(added?)
    }

    fn pass(&mut self, (batch, places): Places<'_, '_>) {
        self.out.rows(batch, places);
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
