use std::path::PathBuf;

use anyhow::{Result, ensure};
use nigh::host::Rows;
use nigh::{Bloomier, Kind, Layout, Sketch};

use super::{item_count, rate};
use crate::items::paced::Pace;
use crate::items::{self, Batch, Consumer, Request};
use crate::options::{Input, Windowing};
use crate::sketch::file;
use crate::sketch::fill;
use crate::sketch::kinds::{self, Parameters};

/// Build a sketch file of any kind
#[derive(clap::Args)]
#[command(after_help = "Examples:
  nigh build bloom -o blocked.nigh addresses.txt
  nigh build bloom --capacity 10M --error 1% --layout redis -o seen.nigh -c email users.csv
  nigh build bloomier -o stock.nigh -c sku --value quantity stock.csv
  nigh build theta -o visitors.nigh -c user visits.csv
  nigh build count-min -o hits.nigh -f 7 access.log")]
pub(crate) struct Build {
    /// The kind of sketch; `nigh plan` helps to choose
    #[arg(value_parser = kinds::kind(), ignore_case = true)]
    kind: Kind,
    /// The sketch file to write
    #[arg(short, long, value_name = "SKETCH")]
    output: PathBuf,
    /// The kind's error [default: 0.001 for filters, 0.0001 for count-min, 0.016 for theta, and for
    /// the others as in distinct, top and quantiles]
    #[arg(long, value_parser = rate)]
    error: Option<f64>,
    /// The distinct items that a filter has room for; filters merge only if it is the same
    /// [default: as many as the input has]
    #[arg(long, value_name = "COUNT", value_parser = item_count)]
    capacity: Option<u64>,
    /// The items that a top-k lists [default: 10]
    #[arg(short, value_name = "COUNT", value_parser = kinds::list_length())]
    k: Option<u32>,
    /// A column of whole numbers to count each row by, in a count-min, top-k or t-digest
    #[arg(long, value_name = "COLUMN", allow_negative_numbers = true)]
    weight: Option<String>,
    /// A column of whole numbers for a bloomier to map each item to
    #[arg(long, value_name = "COLUMN", allow_negative_numbers = true)]
    value: Option<String>,
    /// Give a count-min closer counts, at the cost of looser merges
    #[arg(long)]
    conservative: bool,
    /// `redis` hashes as Redis does, so that the sketch can be pushed to plain Redis
    #[arg(long, default_value = "native", value_parser = kinds::layout(), ignore_case = true)]
    layout: Layout,
    /// The seed of the hash
    #[arg(long, value_name = "NUMBER")]
    seed: Option<u64>,
    #[command(flatten)]
    windowing: Windowing,
    #[command(flatten)]
    input: Input,
}

impl Build {
    pub(super) fn run(self) -> Result<()> {
        let Self { kind, layout, error, capacity, k, seed, conservative, .. } = self;
        let window = self.windowing.window(&self.input)?;
        let parameters =
            Parameters { kind, layout, error, capacity, k, seed, conservative, window };
        self.require_fitting_flags()?;
        file::require_destination_for(&self.input, &self.output)?;
        let amount = self.weight.as_deref().or(self.value.as_deref());
        let request =
            Request { numeric: kinds::profile(kind).numeric, amount, ..Request::default() };
        let sketch = if window.is_some() {
            let takes_window = !self.takes("--capacity") || kind == Kind::RecentFilter;
            ensure!(
                takes_window && kind != Kind::Bloomier,
                "a {kind} cannot have a window: build a recent-filter"
            );
            let pace = Pace { window, every: None, max_gap: self.windowing.max_gap, start: 0 };
            fill::one(parameters.empty()?, &self.input, request, Some(pace))?
        } else if kind == Kind::Bloomier {
            self.bloomier(parameters, request)?
        } else if self.takes("--capacity") && capacity.is_none() {
            self.fitted_filter(parameters, request)?
        } else {
            fill::one(parameters.empty()?, &self.input, request, None)?
        };
        if capacity.is_some() {
            file::warn_if_overfull(&sketch, Some(parameters.error()?));
        }
        if layout == Layout::Native
            && sketch.as_membership().is_some()
            && let Some(error) = error
        {
            let items = capacity.or_else(|| sketch.summary().items).unwrap_or(0);
            kinds::note_reachable_error(items, error);
        }
        file::save(&self.output, &sketch)
    }

    fn takes(&self, option: &str) -> bool {
        kinds::profile(self.kind).options.contains(&option)
    }

    fn require_fitting_flags(&self) -> Result<()> {
        let kind = self.kind;
        let options = [
            ("--capacity", self.capacity.is_some()),
            ("-k", self.k.is_some()),
            ("--weight", self.weight.is_some()),
            ("--value", self.value.is_some()),
            ("--seed", self.seed.is_some()),
            ("--conservative", self.conservative),
        ];
        for (option, given) in options {
            ensure!(!given || self.takes(option), "{option} does not apply to a {kind}");
        }
        ensure!(
            self.layout != Layout::Redis || kind != Kind::Bloomier,
            "--layout redis does not apply to a {kind}"
        );
        Ok(())
    }

    /// Holds the input until its size is known: as hashes, where the filter can take those.
    fn gather(&self, parameters: Parameters, request: Request<'_>) -> Result<Gathered> {
        let keeps_items = parameters.layout == Layout::Redis || request.amount.is_some();
        let keeps_repeats = parameters.kind == Kind::CountingBloom;
        let mut gathered = Gathered::default();
        let gather = Gather { seed: parameters.seed(), keeps_items, keeps_repeats };
        items::read(&self.input, request, &gather, &mut gathered)?;
        Ok(gathered)
    }

    fn bloomier(&self, parameters: Parameters, request: Request<'_>) -> Result<Sketch> {
        let (error, seed) = (parameters.error()?, parameters.seed());
        Bloomier::from_hashes(&[], error, seed)?;
        let gathered = self.gather(parameters, request)?;
        if request.amount.is_none() {
            return Ok(Bloomier::from_hashes(&gathered.hashes, error, seed)?.into());
        }
        let entries = Vec::from_iter(gathered.items().zip(gathered.values.iter().copied()));
        Ok(Bloomier::with_seed(&entries, error, seed)?.into())
    }

    fn fitted_filter(&self, parameters: Parameters, request: Request<'_>) -> Result<Sketch> {
        // Refuses bad parameters before the input is read.
        Parameters { capacity: Some(1), ..parameters }.empty()?;
        let mut gathered = self.gather(parameters, request)?;
        gathered.hashes.sort_unstable();
        let distinct = gathered.hashes.chunk_by(u64::eq).count() as u64;
        let mut sketch = Parameters { capacity: Some(distinct.max(1)), ..parameters }.empty()?;
        if parameters.kind != Kind::CountingBloom {
            gathered.hashes.dedup();
        }
        match &mut sketch {
            Sketch::Bloom(filter) => filter.insert_hashes(&gathered.hashes),
            Sketch::ScalableBloom(filter) => filter.insert_hashes(&gathered.hashes)?,
            Sketch::CountingBloom(filter) => filter.insert_hashes(&gathered.hashes),
            Sketch::Cuckoo(filter) => filter.insert_hashes(&gathered.hashes)?,
            other => fill::insert(
                other,
                Rows { items: &Vec::from_iter(gathered.items()), ..Rows::default() },
            )?,
        }
        Ok(sketch)
    }
}

struct Gather {
    seed: u64,
    keeps_items: bool,
    keeps_repeats: bool,
}

#[derive(Default)]
struct Gathered {
    hashes: Vec<u64>,
    /// The items end to end, and where each one ends.
    bytes: Vec<u8>,
    ends: Vec<usize>,
    values: Vec<u64>,
}

impl Gathered {
    fn items(&self) -> impl Iterator<Item = &[u8]> {
        let starts = [0].iter().chain(&self.ends);
        starts.zip(&self.ends).map(|(start, end)| &self.bytes[*start..*end])
    }
}

impl Consumer for Gather {
    type Prepared = Vec<u64>;
    type State = Gathered;

    fn prepare(&self, batch: &Batch<'_>) -> Result<Vec<u64>> {
        Ok(batch.values().hashes(self.seed))
    }

    fn commit(&self, all: &mut Gathered, batch: &Batch<'_>, hashes: Vec<u64>) -> Result<()> {
        // Dropping repeats before growing keeps the memory in proportion to the distinct items.
        if !self.keeps_repeats && all.hashes.len() + hashes.len() > all.hashes.capacity() {
            all.hashes.sort_unstable();
            all.hashes.dedup();
            all.hashes.try_reserve(all.hashes.len() + hashes.len())?;
        }
        all.hashes.extend(hashes);
        if self.keeps_items {
            for item in &batch.values().items {
                all.bytes.try_reserve(item.len())?;
                all.bytes.extend_from_slice(item);
                all.ends.push(all.bytes.len());
            }
            all.values.extend(&batch.values().amounts);
        }
        Ok(())
    }
}
