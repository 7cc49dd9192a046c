use std::path::PathBuf;

use anyhow::{Result, ensure};
use nigh::{Kind, Layout, Repeats, Spec};

use super::{item_count, rate};
use crate::items::Request;
use crate::items::paced::Pace;
use crate::options::{Input, Windowing};
use crate::sketch::file;
use crate::sketch::fill;
use crate::sketch::kinds::{self, ItemsFlag, advised};

/// Build a sketch file of any kind
#[derive(clap::Args)]
#[command(after_help = "Examples:
  nigh build bloom -o blocked.nigh addresses.txt
  nigh build bloom --capacity 10M --error 1% --layout redis -o seen.nigh -c email users.csv
  nigh build bloomier -o stock.nigh -c sku --value quantity stock.csv
  nigh build theta -o visitors.nigh -c user visits.csv
  nigh build hyperloglog --layout datasketches --items integers -o ids.nigh -c id visits.csv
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
    /// The base-2 logarithm of a hyperloglog's registers, instead of its error
    #[arg(long, value_name = "BITS", conflicts_with = "error")]
    precision: Option<u8>,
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
    /// Store an item in a cuckoo filter once, and not once for each row, as without --capacity
    #[arg(long)]
    once: bool,
    /// `redis` hashes as Redis does, so that the sketch can be pushed to plain Redis, and
    /// `datasketches` gives a hyperloglog the hash of Spark, Snowflake and Druid
    #[arg(long, default_value = "native", value_parser = kinds::layout(), ignore_case = true)]
    layout: Layout,
    #[command(flatten)]
    items: ItemsFlag,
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
        let Self { kind, layout, error, capacity, ref input, .. } = self;
        let window = self.windowing.window(input)?;
        let spec = (Spec::new(kind).layout(layout).error(error).capacity(capacity).window(window))
            .k(self.k)
            .precision(self.precision)
            .items(self.items.rule)
            .seed(self.seed)
            .conservative(self.conservative);
        ensure!(window.is_some() || kind != Kind::RecentFilter, "a {kind} needs --window");
        let require = |flag: &str, is_given: bool, applies: bool| {
            ensure!(applies || !is_given, "{flag} does not apply to a {layout} {kind}");
            Ok(())
        };
        require("--value", self.value.is_some(), spec.takes("value_bits"))?;
        require("--once", self.once, kind == Kind::Cuckoo)?;
        file::require_destination_for(input, &self.output)?;
        let request = Request {
            amount: self.weight.as_deref().or(self.value.as_deref()),
            is_kept: true,
            ..Request::default()
        };
        let fits_input = spec.takes("capacity") && capacity.is_none() && window.is_none();
        let sketch = if fits_input || kind == Kind::Bloomier {
            require("--weight", self.weight.is_some(), false)?;
            fill::fitted(spec.collector().map_err(advised)?, input, request)?.into()
        } else {
            let empty = spec.build().map_err(advised)?;
            require("--weight", self.weight.is_some(), empty.takes_weights())?;
            let request = Request { numeric: empty.takes_numbers(), ..request };
            // One of Redis's layout would grow for the copies until it was useless.
            let usual =
                if layout == Layout::Native { Repeats::StoreIfRoom } else { Repeats::Store };
            let repeats = if self.once { Repeats::Skip } else { usual };
            let (mut sketch, feed) = (empty.into(), self.windowing.feed().repeats(repeats));
            let pace = Pace { feed, every: None };
            fill::all(&mut sketch, (input, request, pace), &mut |_, _| Ok(()), None)?;
            sketch
        };
        let built = sketch.example();
        if capacity.is_some() {
            file::warn_if_overfull(built, Some(spec.target_error()));
        }
        if let Some(error) =
            error.filter(|_| layout == Layout::Native && built.as_membership().is_some())
        {
            kinds::note_reachable_error(
                capacity.or_else(|| built.summary().items).unwrap_or(0),
                error,
            );
        }
        file::save_any(&self.output, &sketch)
    }
}
