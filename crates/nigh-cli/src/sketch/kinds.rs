//! From the flags to an empty sketch, with the defaults of every kind.

use anyhow::{Result, bail, ensure};
use clap::builder::{PossibleValuesParser, RangedI64ValueParser, TypedValueParser};
use nigh::{
    Bloom, CountMin, CountingBloom, Cuckoo, DEFAULT_SEED, HyperLogLog, Kind, Layout, ScalableBloom,
    Sketch, TDigest, TopK, redis,
};

const FILTER_ERROR: f64 = 0.001;
const COUNT_MIN_ERROR: f64 = 0.0001;
/// The chance that a count passes its error.
pub(super) const COUNT_MIN_PROBABILITY: f64 = 0.01;
pub(super) const DEFAULT_K: u32 = 10;
/// Finer than the library's default, since files are merged from many chunks and 56 KB is cheap.
const RANK_ERROR: f64 = 0.01;
/// Where a filter that grows starts.
const FIRST_CAPACITY: u64 = 1_000_000;
/// Redis's default width of 8 loses most of any real top list.
const REDIS_TOP_DEPTH: u32 = 5;

const KINDS: [Kind; 9] = [
    Kind::Bloom,
    Kind::ScalableBloom,
    Kind::CountingBloom,
    Kind::Cuckoo,
    Kind::Bloomier,
    Kind::HyperLogLog,
    Kind::CountMin,
    Kind::TopK,
    Kind::TDigest,
];

pub(super) fn kind() -> impl TypedValueParser<Value = Kind> {
    one_of(&KINDS, Kind::name)
}

pub(super) fn layout() -> impl TypedValueParser<Value = Layout> {
    one_of(&[Layout::Native, Layout::Redis], Layout::name)
}

fn one_of<T: Copy + Send + Sync>(
    all: &'static [T],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(all.iter().map(|choice| name(*choice))).map(move |chosen| {
        *all.iter()
            .find(|choice| name(**choice).eq_ignore_ascii_case(&chosen))
            .expect("clap checked")
    })
}

pub(super) fn list_length() -> RangedI64ValueParser<u32> {
    clap::value_parser!(u32).range(1..=1_000_000)
}

pub(super) fn default_error(kind: Kind) -> Result<f64> {
    Ok(match kind {
        Kind::HyperLogLog => HyperLogLog::default().standard_error(),
        Kind::CountMin => COUNT_MIN_ERROR,
        Kind::TopK => 2.0 / f64::from(TopK::with_k(DEFAULT_K)?.counters()),
        Kind::TDigest => RANK_ERROR,
        _ => FILTER_ERROR,
    })
}

#[derive(Clone, Copy)]
pub(super) struct Recipe {
    pub(super) kind: Kind,
    pub(super) layout: Layout,
    pub(super) error: Option<f64>,
    pub(super) capacity: Option<u64>,
    pub(super) k: Option<u32>,
    pub(super) seed: Option<u64>,
}

impl Recipe {
    pub(super) fn native(kind: Kind, error: Option<f64>) -> Self {
        Self { kind, layout: Layout::Native, error, capacity: None, k: None, seed: None }
    }

    pub(super) fn error(&self) -> Result<f64> {
        self.error.map_or_else(|| default_error(self.kind), Ok)
    }

    pub(super) fn seed(&self) -> u64 {
        self.seed.unwrap_or(DEFAULT_SEED)
    }

    pub(super) fn empty(&self) -> Result<Sketch> {
        if self.layout == Layout::Redis { self.empty_redis() } else { self.empty_native() }
    }

    fn empty_native(&self) -> Result<Sketch> {
        let (error, seed) = (self.error()?, self.seed());
        let (capacity, k) = (self.capacity.unwrap_or(FIRST_CAPACITY), self.k.unwrap_or(DEFAULT_K));
        Ok(match self.kind {
            Kind::Bloom => Bloom::new(capacity, error)?.seeded(seed)?.into(),
            Kind::ScalableBloom => ScalableBloom::new(capacity, error)?.seeded(seed)?.into(),
            Kind::CountingBloom => CountingBloom::new(capacity, error)?.seeded(seed)?.into(),
            Kind::Cuckoo => Cuckoo::new(capacity, error)?.seeded(seed)?.into(),
            Kind::HyperLogLog => HyperLogLog::new(error)?.seeded(seed)?.into(),
            Kind::CountMin => CountMin::new(error, COUNT_MIN_PROBABILITY)?.seeded(seed)?.into(),
            Kind::TopK if self.error.is_none() => TopK::with_k(k)?.into(),
            Kind::TopK => TopK::new(k, error)?.into(),
            Kind::TDigest => TDigest::new(error)?.into(),
            kind => bail!("a {kind} is built from all of its items at once"),
        })
    }

    fn empty_redis(&self) -> Result<Sketch> {
        let (kind, error) = (self.kind, self.error()?);
        let (capacity, k) = (self.capacity.unwrap_or(FIRST_CAPACITY), self.k.unwrap_or(DEFAULT_K));
        ensure!(self.seed.is_none(), "the Redis layout has no --seed");
        let fixed_error = matches!(kind, Kind::Cuckoo | Kind::HyperLogLog | Kind::TopK);
        ensure!(
            self.error.is_none() || !fixed_error,
            "a {kind} of the Redis layout cannot be sized by --error"
        );
        Ok(match kind {
            Kind::Bloom | Kind::ScalableBloom => redis::Bloom::new(capacity, error)?.into(),
            // Its capacity counts slots, and it may grow once just over half are filled.
            Kind::Cuckoo => redis::Cuckoo::new((2 * capacity).max(4))?.into(),
            Kind::HyperLogLog => redis::HyperLogLog::new().into(),
            Kind::CountMin => redis::CountMin::new(error, COUNT_MIN_PROBABILITY)?.into(),
            Kind::TopK => {
                let width = TopK::with_k(k)?.counters() / 2;
                redis::TopK::with_dimensions(k, width, REDIS_TOP_DEPTH, 0.9)?.into()
            }
            Kind::TDigest => {
                redis::TDigest::with_compression(TDigest::new(error)?.compression())?.into()
            }
            kind => bail!("Redis has no {kind}: leave out --layout"),
        })
    }
}
