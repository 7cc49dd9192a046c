//! The settings that shape new sketches, under Redis's names.

use std::ops::RangeInclusive;

use nigh::Layout;
use nigh::host::Loading;

use crate::{args, double};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    /// `None` is `auto`: Redis's layout wherever its answers are right.
    pub default_layout: Option<Layout>,
    pub bf_error_rate: f64,
    pub bf_initial_size: u64,
    pub bf_expansion_factor: u16,
    pub cf_initial_size: u64,
    pub cf_bucket_size: u8,
    pub cf_max_iterations: u16,
    pub cf_expansion_factor: u16,
    pub cf_max_expansions: u32,
    pub hll_sparse_max_bytes: usize,
}

const AUTO: &str = "auto";

pub(crate) const MAX_CAPACITY: i64 = 1 << 30;
pub const MAX_EXPANSION: i64 = 1 << 15;
/// Redis treats any higher Bloom error rate as this one.
pub(crate) const MAX_BLOOM_ERROR: f64 = 0.25;

impl Settings {
    pub const DEFAULT: Self = Self {
        default_layout: None,
        bf_error_rate: 0.01,
        bf_initial_size: 100,
        bf_expansion_factor: 2,
        cf_initial_size: 1024,
        cf_bucket_size: 2,
        cf_max_iterations: 20,
        cf_expansion_factor: 1,
        cf_max_expansions: 32,
        hll_sparse_max_bytes: 3000,
    };

    /// What RedisBloom's fields of the given encoding version need to load.
    pub fn loading(&self, version: u16) -> Loading {
        Loading {
            version,
            cuckoo_bucket_size: self.cf_bucket_size,
            cuckoo_max_iterations: self.cf_max_iterations,
            cuckoo_expansion: self.cf_expansion_factor,
        }
    }
}

/// One setting, as CONFIG GET and SET see it.
pub struct Setting {
    pub name: &'static str,
    pub summary: &'static str,
    pub get: fn(&Settings) -> String,
    /// Gives the reason for refusing a value.
    pub set: fn(&mut Settings, &[u8]) -> Result<(), String>,
}

macro_rules! whole_number {
    ($name:literal, $settings:ident . $field:ident, $range:expr, $summary:literal) => {
        Setting {
            name: $name,
            summary: $summary,
            get: |settings| settings.$field.to_string(),
            set: |$settings, word| {
                within($name, word, $range).map(|value| $settings.$field = value as _)
            },
        }
    };
}

#[rustfmt::skip]
pub const SETTINGS: &[Setting] = &[
    Setting {
        name: "default-layout",
        summary: "The layout of a key created without `LAYOUT`: `auto`, `redis` or `native`",
        get: |settings| settings.default_layout.map_or(AUTO, Layout::name).into(),
        set: set_default_layout,
    },
    Setting {
        name: "bf-error-rate",
        summary: "The error rate of a Bloom filter created by an add",
        get: |settings| double::format(settings.bf_error_rate),
        set: set_bf_error_rate,
    },
    whole_number!("bf-initial-size", it.bf_initial_size, 1..=MAX_CAPACITY,
        "Its capacity"),
    whole_number!("bf-expansion-factor", it.bf_expansion_factor, 0..=MAX_EXPANSION,
        "How much larger each new Bloom sub-filter is; 0 for none"),
    whole_number!("cf-initial-size", it.cf_initial_size, (2 * i64::from(it.cf_bucket_size)).max(4)..=MAX_CAPACITY,
        "The capacity of a cuckoo filter created by an add"),
    whole_number!("cf-bucket-size", it.cf_bucket_size, 1..=(it.cf_initial_size as i64 / 2).min(255),
        "Fingerprints in each cuckoo bucket"),
    whole_number!("cf-max-iterations", it.cf_max_iterations, 1..=65535,
        "Evictions that a cuckoo filter tries before it grows"),
    whole_number!("cf-expansion-factor", it.cf_expansion_factor, 0..=MAX_EXPANSION,
        "How much larger each new cuckoo sub-filter is; 0 for none"),
    whole_number!("cf-max-expansions", it.cf_max_expansions, 1..=65536,
        "The number of cuckoo sub-filters at which adds are refused"),
    whole_number!("hll-sparse-max-bytes", it.hll_sparse_max_bytes, 0..=i64::MAX,
        "The size at which a PF* key turns dense"),
];

impl Setting {
    /// Whether PF* commands or the RESTORE of an old cuckoo filter read it. Unlike a creation,
    /// they cannot be logged with it resolved, so the server logs the setting beside them.
    pub fn affects_replay(&self) -> bool {
        matches!(
            self.name,
            "hll-sparse-max-bytes" | "cf-bucket-size" | "cf-max-iterations" | "cf-expansion-factor"
        )
    }
}

pub fn find(name: &[u8]) -> Option<&'static Setting> {
    SETTINGS.iter().find(|setting| args::is(name, setting.name))
}

fn within(name: &str, word: &[u8], range: RangeInclusive<i64>) -> Result<i64, String> {
    let value = args::integer(word).ok_or_else(|| format!("Invalid value for `{name}`"))?;
    if !range.contains(&value) {
        return Err(format!(
            "Value for `{name}` must be in the range [{}, {}]",
            range.start(),
            range.end()
        ));
    }
    Ok(value)
}

fn set_default_layout(settings: &mut Settings, word: &[u8]) -> Result<(), String> {
    let complaint = "argument(s) must be one of the following: auto, redis, native";
    let named = (!args::is(word, AUTO)).then(|| args::layout(word));
    settings.default_layout = named.transpose().map_err(|_| complaint)?;
    Ok(())
}

fn set_bf_error_rate(settings: &mut Settings, word: &[u8]) -> Result<(), String> {
    let rate = args::double(word).ok_or("Invalid value for `bf-error-rate`")?;
    if rate <= 0.0 || rate >= 1.0 {
        return Err("Value for `bf-error-rate` must be in the range (0.000000, 1.000000)".into());
    }
    settings.bf_error_rate = rate.min(MAX_BLOOM_ERROR);
    Ok(())
}
