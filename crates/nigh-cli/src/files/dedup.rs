use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use nigh::{Parameter, ScalableBloom, sizing};

use super::{item_count, rate};
use crate::items::{self, Batch, Consumer, Request};
use crate::options::Input;
use crate::output::{self, RowWriter};
use crate::sketch::file::{self, Loader};

const DEFAULT_ERROR: f64 = 1e-6;

/// Print the first line with each item, in order and in a few bytes for each
///
/// A repeat is never printed. A new line is wrongly dropped with a chance of at most the error.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  nigh dedup urls.txt
  nigh dedup -c email contacts.csv
  tail -f app.log | nigh dedup -f 3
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
    input: Input,
    #[command(flatten)]
    loader: Loader,
}

impl Dedup {
    pub(super) fn run(self) -> Result<()> {
        let seen = match self.saved()? {
            Some(seen) => seen,
            None => ScalableBloom::new(self.capacity, self.error.unwrap_or(DEFAULT_ERROR))?,
        };
        let hasher = Hasher { seed: seen.seed() };
        let mut state = State { seen, new: Vec::new(), out: RowWriter::new() };
        items::read(
            &self.input,
            Request { streaming: true, ..Request::default() },
            &hasher,
            &mut state,
        )?;
        let Some(path) = &self.state else { return Ok(()) };
        // The state must never hold a row that was not delivered, even after a power cut.
        output::sync()?;
        file::save(path, &state.seen.into())
    }

    fn saved(&self) -> Result<Option<ScalableBloom>> {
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
        let saved =
            self.loader.load_allowing(path, usize::try_from(planned).unwrap_or(usize::MAX))?;
        let seen = ScalableBloom::try_from(saved)
            .with_context(|| format!("{name} is not the state of a dedup"))?;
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

struct Hasher {
    seed: u64,
}

struct State {
    seen: ScalableBloom,
    new: Vec<bool>,
    out: RowWriter,
}

impl Consumer for Hasher {
    type Prepared = Vec<u64>;
    type State = State;

    fn prepare(&self, batch: &Batch<'_>) -> Result<Vec<u64>> {
        Ok(batch.values().hashes(self.seed))
    }

    fn commit(&self, state: &mut State, batch: &Batch<'_>, hashes: Vec<u64>) -> Result<()> {
        state.new.clear();
        state.seen.insert_hashes_each(&hashes, |new| state.new.push(new))?;
        state.out.rows(batch, &state.new)
    }

    fn header(&self, state: &mut State, row: &[u8]) -> Result<()> {
        state.out.header(row)
    }
}
