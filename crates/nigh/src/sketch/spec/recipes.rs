//! How each kind is made and sized from a [`Spec`].

use super::Spec;
use super::inversion::{count_min_base, roundest};
use crate::hyperloglog::datasketches::{error_within, standard_error};
use crate::{
    Bloom, CountMin, CountingBloom, Cuckoo, Error, HyperLogLog, Kind, Layout, RecentFilter, Result,
    ScalableBloom, Sketch, Summary, Theta, TopK, datasketches, redis, sizing,
};

const FILTER_ERROR: f64 = 0.001;
const COUNT_MIN_ERROR: f64 = 0.0001;
/// Finer than Redis's default, since digests are often merged and 56 KB is cheap.
const RANK_ERROR: f64 = 0.01;

#[derive(Clone, Copy)]
pub(super) struct Recipe {
    pub(super) native: Form,
    pub(super) redis: Option<Form>,
    pub(super) default_error: fn(&Spec) -> f64,
    pub(super) bytes: fn(&Spec) -> Result<u64>,
    pub(super) error_within: fn(&Spec, u64) -> Result<f64>,
    /// The error that a sketch was made for, where another makes it unable to merge.
    pub(super) chosen_error: fn(&Sketch, &Summary) -> Option<f64>,
}

/// A kind in one layout.
#[derive(Clone, Copy)]
pub(super) struct Form {
    /// The setters of [`Spec`] that apply.
    pub(super) settings: &'static [&'static str],
    pub(super) build: fn(&Spec) -> Result<Sketch>,
}

pub(super) fn of(kind: Kind) -> Recipe {
    match kind {
        Kind::Bloom => BLOOM,
        Kind::ScalableBloom => SCALABLE_BLOOM,
        Kind::CountingBloom => COUNTING_BLOOM,
        Kind::Bloomier => BLOOMIER,
        Kind::Cuckoo => CUCKOO,
        Kind::HyperLogLog => HYPERLOGLOG,
        Kind::CountMin => COUNT_MIN,
        Kind::TopK => TOP_K,
        Kind::TDigest => T_DIGEST,
        Kind::Theta => THETA,
        Kind::Windowed => WINDOWED,
        Kind::RecentFilter => RECENT_FILTER,
        Kind::RateLimiter => RATE_LIMITER,
    }
}

/// A Theta sketch always hashes as DataSketches does.
pub(super) fn of_datasketches(kind: Kind) -> Option<Form> {
    let forms = [(Kind::HyperLogLog, DATASKETCHES_HYPERLOGLOG), (Kind::Theta, THETA.native)];
    forms.into_iter().find(|(known, _)| *known == kind).map(|(_, form)| form)
}

const FILTER: &[&str] = &["error", "capacity", "seed"];

const BLOOM: Recipe = Recipe {
    native: Form {
        settings: FILTER,
        build: |it| {
            Ok(Bloom::new(it.target_capacity(), it.target_error())?.seeded(it.hash_seed())?.into())
        },
    },
    redis: Some(Form {
        settings: &["error", "capacity"],
        build: |it| Ok(redis::Bloom::new(it.target_capacity(), it.target_error())?.into()),
    }),
    default_error: |_| FILTER_ERROR,
    bytes: |it| sizing::bloom_bytes(it.target_capacity(), it.target_error()),
    error_within: |it, bytes| sizing::bloom_error(it.target_capacity(), bytes),
    chosen_error: |_, summary| {
        let capacity = summary.integer("capacity")?;
        roundest(summary.integer("bits")? / 8, |error| sizing::bloom_bytes(capacity, error).ok())
    },
};

/// Its first sub-filter has half of the error.
const SCALABLE_BLOOM: Recipe = Recipe {
    native: Form {
        settings: FILTER,
        build: |it| {
            Ok(ScalableBloom::new(it.target_capacity(), it.target_error())?
                .seeded(it.hash_seed())?
                .into())
        },
    },
    bytes: |it| sizing::bloom_bytes(it.target_capacity(), it.target_error() / 2.0),
    error_within: |it, bytes| Ok(2.0 * sizing::bloom_error(it.target_capacity(), bytes)?),
    chosen_error: |sketch, summary| match sketch.downcast_ref::<redis::Bloom>() {
        Some(filter) => {
            Some(filter.parts().next()?.error * filter.expansion().map_or(1.0, |_| 2.0))
        }
        None => summary.real("target-error"),
    },
    ..BLOOM
};

const COUNTING_BLOOM: Recipe = Recipe {
    native: Form {
        settings: FILTER,
        build: |it| {
            Ok(CountingBloom::new(it.target_capacity(), it.target_error())?
                .seeded(it.hash_seed())?
                .into())
        },
    },
    redis: None,
    default_error: |_| FILTER_ERROR,
    bytes: |it| sizing::counting_bloom_bytes(it.target_capacity(), it.target_error()),
    error_within: |it, bytes| sizing::counting_bloom_error(it.target_capacity(), bytes),
    chosen_error: |_, summary| {
        let (capacity, bytes) = (summary.integer("capacity")?, summary.integer("counters")? / 2);
        roundest(bytes, |error| sizing::counting_bloom_bytes(capacity, error).ok())
    },
};

const BLOOMIER: Recipe = Recipe {
    native: Form {
        settings: &["error", "capacity", "seed", "value_bits"],
        build: |_| Err(Error::invalid("a bloomier is built from all of its items at once")),
    },
    redis: None,
    default_error: |_| FILTER_ERROR,
    bytes: |it| {
        sizing::bloomier_bytes(it.target_capacity(), it.target_error(), it.value_bits.unwrap_or(0))
    },
    error_within: |it, bytes| {
        sizing::bloomier_error(it.target_capacity(), bytes, it.value_bits.unwrap_or(0))
    },
    chosen_error: |_, _| None,
};

/// One that grows has one more bit an item, as it would for half of the error.
const CUCKOO: Recipe = Recipe {
    native: Form {
        settings: &["error", "capacity", "seed", "grows"],
        build: |it| {
            let new = if it.grows { Cuckoo::growing } else { Cuckoo::new };
            Ok(new(it.target_capacity(), it.target_error())?.seeded(it.hash_seed())?.into())
        },
    },
    redis: Some(Form {
        settings: &["capacity", "grows"],
        // Its capacity counts slots, and it may grow once just over half are filled.
        build: |it| Ok(redis::Cuckoo::new(it.target_capacity().saturating_mul(2).max(4))?.into()),
    }),
    default_error: |_| FILTER_ERROR,
    bytes: |it| {
        sizing::cuckoo_bytes(it.target_capacity(), it.target_error() / (1.0 + f64::from(it.grows)))
    },
    error_within: |it, bytes| {
        Ok(sizing::cuckoo_error(it.target_capacity(), bytes)? * (1.0 + f64::from(it.grows)))
    },
    chosen_error: |_, _| None,
};

const HYPERLOGLOG: Recipe = Recipe {
    native: Form {
        settings: &["error", "precision", "seed", "window"],
        build: |it| Ok(it.counter()?.seeded(it.hash_seed())?.into()),
    },
    redis: Some(Form { settings: &[], build: |_| Ok(redis::HyperLogLog::new().into()) }),
    default_error: |it| match (it.precision, it.layout) {
        (Some(precision), _) => standard_error(precision),
        (None, Layout::DataSketches) => datasketches::HyperLogLog::default().standard_error(),
        (None, Layout::Native | Layout::Redis) => HyperLogLog::default().standard_error(),
    },
    bytes: |it| match it.layout {
        Layout::DataSketches => Ok(1 << it.datasketches_counter()?.precision()),
        Layout::Native | Layout::Redis => sizing::hyperloglog_bytes(it.counter()?.standard_error()),
    },
    error_within: |it, bytes| match it.layout {
        Layout::DataSketches => error_within(bytes),
        Layout::Native | Layout::Redis => sizing::hyperloglog_error(bytes),
    },
    chosen_error: |sketch, _| {
        let size = |error| sizing::hyperloglog_bytes(error).ok();
        roundest(size(sketch.downcast_ref::<HyperLogLog>()?.standard_error())?, size)
    },
};

const DATASKETCHES_HYPERLOGLOG: Form = Form {
    settings: &["error", "precision", "items", "window"],
    build: |it| Ok(it.datasketches_counter()?.with_items(it.items.unwrap_or_default())?.into()),
};

const THETA: Recipe = Recipe {
    native: Form {
        settings: &["error", "items", "window"],
        build: |it| {
            Ok(Theta::new(it.target_error())?.with_items(it.items.unwrap_or_default())?.into())
        },
    },
    redis: None,
    default_error: |_| Theta::default().standard_error(),
    bytes: |it| sizing::theta_bytes(it.target_error()),
    error_within: |_, bytes| sizing::theta_error(bytes),
    chosen_error: |_, summary| {
        roundest(summary.integer("entries")?, |error| {
            Some(Theta::new(error).ok()?.entries().into())
        })
    },
};

const COUNT_MIN: Recipe = Recipe {
    native: Form {
        settings: &["error", "probability", "seed", "conservative", "window"],
        build: |it| {
            let counts = CountMin::new(it.target_error(), it.target_probability())?;
            let counts = counts.seeded(it.hash_seed())?;
            Ok(if it.conservative { counts.conservative()? } else { counts }.into())
        },
    },
    redis: Some(Form {
        settings: &["error", "probability"],
        build: |it| Ok(redis::CountMin::new(it.target_error(), it.target_probability())?.into()),
    }),
    default_error: |_| COUNT_MIN_ERROR,
    bytes: |it| sizing::count_min_bytes(it.target_error(), it.target_probability()),
    error_within: |it, bytes| sizing::count_min_error(bytes, it.target_probability()),
    chosen_error: |sketch, summary| {
        let base = count_min_base(sketch);
        roundest(summary.integer("width")?, |error| Some((base / error).ceil() as u64))
    },
};

const TOP_K: Recipe = Recipe {
    native: Form {
        settings: &["error", "k", "window"],
        build: |it| {
            let sized = |error| TopK::new(it.target_k(), error);
            Ok(it.error.map_or_else(|| TopK::with_k(it.target_k()), sized)?.into())
        },
    },
    redis: Some(Form {
        settings: &["k"],
        build: |it| Ok(redis::TopK::as_accurate_as_native(it.target_k())?.into()),
    }),
    default_error: |it| {
        TopK::with_k(it.target_k()).map_or(1.0, |top| 2.0 / f64::from(top.counters()))
    },
    bytes: |it| sizing::top_k_bytes(it.target_k(), it.target_error()),
    error_within: |it, bytes| sizing::top_k_error(it.target_k(), bytes),
    chosen_error: |_, summary| {
        roundest(summary.integer("counters")?, |error| Some(2 * (1.0 / error).ceil() as u64))
    },
};

const T_DIGEST: Recipe = Recipe {
    native: Form {
        settings: &["error", "compression", "window"],
        build: |it| Ok(it.digest()?.into()),
    },
    redis: Some(Form {
        settings: &["error", "compression"],
        build: |it| Ok(redis::TDigest::with_compression(it.digest()?.compression())?.into()),
    }),
    default_error: |_| RANK_ERROR,
    bytes: |it| Ok(it.digest()?.occupancy().nominal_bytes()),
    error_within: |_, bytes| sizing::t_digest_error(bytes),
    chosen_error: |_, summary| {
        let compression = |error| Some(crate::TDigest::new(error).ok()?.compression().into());
        roundest(summary.integer("compression")?, compression)
    },
};

const RECENT_FILTER: Recipe = Recipe {
    native: Form {
        settings: &["error", "capacity", "seed", "window", "refresh"],
        build: |it| {
            let filter =
                RecentFilter::new(it.target_capacity(), it.target_error(), it.own_window()?)?;
            let filter = filter.seeded(it.hash_seed())?;
            Ok(if it.refresh { filter } else { filter.without_refresh() }.into())
        },
    },
    redis: None,
    default_error: |_| FILTER_ERROR,
    bytes: |it| {
        sizing::recent_filter_bytes(it.target_capacity(), it.target_error(), it.own_window()?)
    },
    error_within: |it, bytes| {
        sizing::recent_filter_error(it.target_capacity(), bytes, it.own_window()?)
    },
    chosen_error: |_, _| None,
};

/// Its size does not depend on its quota, so only that is found here.
const RATE_LIMITER: Recipe = Recipe {
    native: Form {
        settings: &["error", "capacity"],
        build: |_| {
            Err(Error::invalid("a rate-limiter needs a quota: make it with RateLimiter::new"))
        },
    },
    redis: None,
    default_error: |it| {
        let bytes = crate::rate::sizing::usual_bytes(it.target_capacity());
        bytes
            .and_then(|bytes| sizing::rate_limiter_error(it.target_capacity(), bytes))
            .unwrap_or(f64::NAN)
    },
    bytes: |it| sizing::rate_limiter_bytes(it.target_capacity(), it.target_error()),
    error_within: |it, bytes| sizing::rate_limiter_error(it.target_capacity(), bytes),
    chosen_error: |_, _| None,
};

const WINDOWED: Recipe = Recipe {
    native: Form { settings: &["window"], build: |_| Err(needs_panes()) },
    redis: None,
    default_error: |_| f64::NAN,
    bytes: |_| Err(needs_panes()),
    error_within: |_, _| Err(needs_panes()),
    chosen_error: |_, _| None,
};

fn needs_panes() -> Error {
    Error::invalid("choose the kind of the panes, and give that a window")
}
