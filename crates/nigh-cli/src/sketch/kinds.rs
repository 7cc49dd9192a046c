//! All that differs between kinds: their defaults, flags, constructors and sizes.

#![warn(clippy::wildcard_enum_match_arm)]

use anyhow::{Context, Result, bail, ensure};
use clap::builder::{PossibleValuesParser, RangedI64ValueParser, TypedValueParser};
use nigh::host::ExhaustiveKind as K;
use nigh::{
    Bloom, CountMin, CountingBloom, Cuckoo, DEFAULT_SEED, HyperLogLog, Kind, Layout, RecentFilter,
    ScalableBloom, Sketch, TDigest, Theta, TopK, Window, Windowed, redis, sizing,
};

use crate::message::note;

const FILTER_ERROR: f64 = 0.001;
const COUNT_MIN_ERROR: f64 = 0.0001;
/// The chance that a count exceeds its error.
pub(super) const COUNT_MIN_PROBABILITY: f64 = 0.01;
pub(crate) const DEFAULT_K: u32 = 10;
/// Finer than the library's default, since files are merged from many chunks and 56 KB is cheap.
pub(super) const RANK_ERROR: f64 = 0.01;
/// Where a filter that grows starts.
const FIRST_CAPACITY: u64 = 1_000_000;

pub(crate) fn kind() -> impl TypedValueParser<Value = Kind> {
    // That one is another kind with --window.
    one_of(
        Vec::from_iter(Kind::ALL.iter().copied().filter(|kind| *kind != Kind::Windowed)),
        Kind::name,
    )
}

pub(crate) fn layout() -> impl TypedValueParser<Value = Layout> {
    one_of(Layout::ALL.to_vec(), Layout::name)
}

fn one_of<T: Copy + Send + Sync + 'static>(
    all: Vec<T>,
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(all.iter().map(|choice| name(*choice))).map(move |chosen| {
        *all.iter()
            .find(|choice| name(**choice).eq_ignore_ascii_case(&chosen))
            .expect("clap checked")
    })
}

pub(crate) fn list_length() -> RangedI64ValueParser<u32> {
    clap::value_parser!(u32).range(1..=1_000_000)
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Question {
    /// Has this item been seen?
    #[value(alias = "seen")]
    Membership,
    /// How many distinct items are there?
    Distinct,
    /// How many items do sets share, or not share?
    #[value(aliases = ["overlaps", "intersection"])]
    Overlap,
    /// How often did this item come?
    #[value(alias = "count")]
    Frequency,
    /// Which items are the heaviest?
    Top,
    /// What is the median, or p99?
    Quantiles,
    /// What number belongs to this item?
    Lookup,
}

/// What the commands need to know of a kind.
#[derive(Clone, Copy)]
pub(crate) struct Profile {
    /// The options of `build` that apply to it.
    pub(crate) options: &'static [&'static str],
    /// The heading of what `query` says of an item, if it can say anything.
    pub(crate) answer: Option<&'static str>,
    /// Its items are numbers.
    pub(crate) numeric: bool,
    /// The questions for which `plan` offers it, each with its place in the list and a note.
    pub(crate) uses: &'static [(Question, u8, &'static str)],
}

pub(crate) fn profile(kind: Kind) -> Profile {
    use Question::{Distinct, Frequency, Lookup, Membership, Overlap, Quantiles, Top};
    const OF_TOTAL: &str = "the error is a share of the total of all counts";
    let filter = Profile {
        options: &["--capacity", "--seed"],
        answer: Some("present"),
        numeric: false,
        uses: &[],
    };
    let counts = Profile { answer: Some("count"), ..filter };
    match kind.exhaustive() {
        K::Bloom => Profile {
            uses: &[(Membership, 1, "items are only added; merges and intersects")],
            ..filter
        },
        K::ScalableBloom => filter,
        K::RecentFilter => Profile { uses: &[(Membership, 4, "items are forgotten")], ..filter },
        K::Windowed => counts,
        K::CountingBloom => counts,
        K::Cuckoo => Profile { uses: &[(Membership, 2, "items are also removed")], ..filter },
        K::Bloomier => Profile {
            options: &["--value", "--seed"],
            uses: &[
                (Membership, 3, "the set never changes"),
                (Lookup, 1, "the error is the chance of a value for an absent item"),
            ],
            ..filter
        },
        K::HyperLogLog => Profile {
            options: &["--seed"],
            answer: None,
            numeric: false,
            uses: &[(Distinct, 1, "the error is a share of the count")],
        },
        K::Theta => Profile {
            options: &[],
            answer: None,
            numeric: false,
            uses: &[(
                Overlap,
                1,
                "the error is a share of a whole set, and more of a small overlap",
            )],
        },
        K::CountMin => Profile {
            options: &["--weight", "--seed", "--conservative"],
            uses: &[(Frequency, 1, OF_TOTAL)],
            ..counts
        },
        K::TopK => Profile { options: &["-k", "--weight"], uses: &[(Top, 1, OF_TOTAL)], ..counts },
        K::TDigest => Profile {
            options: &["--weight"],
            answer: Some("quantile"),
            numeric: true,
            uses: &[(Quantiles, 1, "the error is in rank, and far less in the tails")],
        },
    }
}

pub(crate) fn default_error(kind: Kind) -> Result<f64> {
    Ok(match kind.exhaustive() {
        K::Bloom | K::ScalableBloom | K::CountingBloom | K::Bloomier | K::Cuckoo => FILTER_ERROR,
        K::RecentFilter => FILTER_ERROR,
        K::Windowed => bail!("a window has the error of its panes"),
        K::HyperLogLog => HyperLogLog::default().standard_error(),
        K::Theta => Theta::default().standard_error(),
        K::CountMin => COUNT_MIN_ERROR,
        K::TopK => 2.0 / f64::from(TopK::with_k(DEFAULT_K)?.counters()),
        K::TDigest => RANK_ERROR,
    })
}

/// The error that a filter of `items` has when it is asked for `error`, with a note if that is more.
pub(crate) fn note_reachable_error(items: u64, error: f64) -> f64 {
    let least = sizing::least_filter_error(items);
    // Less would not show in the digits that are printed.
    if least <= error / 100.0 {
        return error;
    }
    let reached = error + least;
    note(format!(
        "{items} items share 64-bit hashes with others, so the error is up to {reached:.2e} and not {error:e}"
    ));
    reached
}

/// What the flags say of a new sketch.
#[derive(Clone, Copy)]
pub(crate) struct Parameters {
    pub(crate) kind: Kind,
    pub(crate) layout: Layout,
    pub(crate) error: Option<f64>,
    pub(crate) capacity: Option<u64>,
    pub(crate) k: Option<u32>,
    pub(crate) seed: Option<u64>,
    pub(crate) conservative: bool,
    pub(crate) window: Option<Window>,
}

impl Parameters {
    pub(crate) fn native(kind: Kind, error: Option<f64>) -> Self {
        let layout = Layout::Native;
        Self {
            kind,
            layout,
            error,
            capacity: None,
            k: None,
            seed: None,
            conservative: false,
            window: None,
        }
    }

    pub(crate) fn error(&self) -> Result<f64> {
        self.error.map_or_else(|| default_error(self.kind), Ok)
    }

    pub(crate) fn seed(&self) -> u64 {
        self.seed.unwrap_or(DEFAULT_SEED)
    }

    pub(crate) fn empty(&self) -> Result<Sketch> {
        let pane =
            if self.layout == Layout::Redis { self.empty_redis() } else { self.empty_native() }?;
        Ok(match self.window.filter(|_| self.kind != Kind::RecentFilter) {
            Some(window) => Windowed::new(pane, window)?.into(),
            None => pane,
        })
    }

    fn empty_native(&self) -> Result<Sketch> {
        let (error, seed) = (self.error()?, self.seed());
        let (capacity, k) = (self.capacity.unwrap_or(FIRST_CAPACITY), self.k.unwrap_or(DEFAULT_K));
        Ok(match self.kind.exhaustive() {
            K::Bloom => Bloom::new(capacity, error)?.seeded(seed)?.into(),
            K::ScalableBloom => ScalableBloom::new(capacity, error)?.seeded(seed)?.into(),
            K::CountingBloom => CountingBloom::new(capacity, error)?.seeded(seed)?.into(),
            K::Cuckoo => Cuckoo::new(capacity, error)?.seeded(seed)?.into(),
            K::HyperLogLog => HyperLogLog::new(error)?.seeded(seed)?.into(),
            K::Theta => Theta::new(error)?.into(),
            K::CountMin => {
                let counts = CountMin::new(error, COUNT_MIN_PROBABILITY)?.seeded(seed)?;
                if self.conservative { counts.conservative()? } else { counts }.into()
            }
            K::TopK if self.error.is_none() => TopK::with_k(k)?.into(),
            K::TopK => TopK::new(k, error)?.into(),
            K::TDigest => TDigest::new(error)?.into(),
            K::RecentFilter => {
                let window = self.window.context("a recent-filter needs --window")?;
                RecentFilter::new(capacity, error, window)?.seeded(seed)?.into()
            }
            K::Windowed => bail!("a window needs the kind of its panes"),
            K::Bloomier => bail!("a {} is built from all of its items at once", self.kind),
        })
    }

    fn empty_redis(&self) -> Result<Sketch> {
        let (kind, error) = (self.kind, self.error()?);
        let (capacity, k) = (self.capacity.unwrap_or(FIRST_CAPACITY), self.k.unwrap_or(DEFAULT_K));
        ensure!(self.seed.is_none(), "the Redis layout has no --seed");
        ensure!(!self.conservative, "the Redis layout has no --conservative");
        let fixed_error = matches!(kind, Kind::Cuckoo | Kind::HyperLogLog | Kind::TopK);
        ensure!(
            self.error.is_none() || !fixed_error,
            "a {kind} of the Redis layout cannot be sized by --error"
        );
        Ok(match kind.exhaustive() {
            K::Bloom | K::ScalableBloom => redis::Bloom::new(capacity, error)?.into(),
            // Its capacity counts slots, and it may grow once just over half are filled.
            K::Cuckoo => redis::Cuckoo::new((2 * capacity).max(4))?.into(),
            K::HyperLogLog => redis::HyperLogLog::new().into(),
            K::CountMin => redis::CountMin::new(error, COUNT_MIN_PROBABILITY)?.into(),
            K::TopK => redis::TopK::as_accurate_as_native(k)?.into(),
            K::TDigest => {
                redis::TDigest::with_compression(TDigest::new(error)?.compression())?.into()
            }
            K::CountingBloom | K::Bloomier | K::Theta | K::Windowed | K::RecentFilter => {
                bail!("Redis has no {kind}: leave out --layout")
            }
        })
    }
}
