//! Probabilistic data structures, or *sketches*: they answer questions about more data than fits in
//! memory, with an error that you choose.
//!
//! | Question | Sketch | Memory |
//! |---|---|---|
//! | Has this item been seen? | [`Bloom`]; [`AtomicBloom`] for threads | 10.2 bits an item at 1% |
//! | The same, of an unknown number of items | [`ScalableBloom`] | From 11.8 bits an item at 1% |
//! | The same, with removals | [`Cuckoo`] or [`CountingBloom`] | 10.6 or 39 bits an item at 1% |
//! | What number belongs to this item of a fixed set? | [`Bloomier`] | 1.13 × (value + fingerprint) bits an item |
//! | How many distinct items were there? | [`HyperLogLog`] | 12 KiB at 0.81% |
//! | How many do several sets share, or not share? | [`Theta`] | 64 KiB at 1.6% |
//! | How often did this item come? | [`CountMin`] | 109 KB at 0.1% of the total |
//! | Which items are the most frequent? | [`TopK`] | 340 KB for the top 100 |
//! | What are the quantiles of these values? | [`TDigest`] | 10 KB |
//! | Has this item been seen in the last hour? | [`RecentFilter`] | 18 bits an item at 1% |
//! | Counts, top lists or quantiles of the last hour | [`Windowed`] | 14 times the plain sketch |
//! | May this client make another request? | [`RateLimiter`] | 48 bytes an active client |
//!
//! ```
//! use nigh::{Bloom, HyperLogLog};
//!
//! let visits: Vec<String> = (0..50_000).map(|n| format!("user-{}", n % 20_000)).collect();
//!
//! let mut seen = Bloom::new(20_000, 0.01)?;
//! seen.insert_many(&visits);
//! assert!(seen.contains("user-7"));
//!
//! let mut visitors = HyperLogLog::new(0.01)?;
//! visitors.insert_many(&visits)?;
//! let stored = visitors.to_bytes();
//! assert!(HyperLogLog::from_bytes(&stored)?.estimate().abs_diff(20_000) < 400);
//! # Ok::<(), nigh::Error>(())
//! ```
//!
//! # What the types share
//!
//! `new` takes the error to meet, and `with_…` takes a size or a choice instead. [`sizing`] converts
//! between error and memory beforehand. An item is bytes: text is its UTF-8, and an integer its
//! decimal text. [`items`] has the rule, and adapters for integers and for Arrow-style buffers.
//!
//! A call such as `insert`, `contains`, `count` or `get` comes in several forms:
//!
//! | Form | Takes | Gives |
//! |---|---|---|
//! | `contains` | one item | its answer |
//! | `contains_many` | a slice of items | a vector of answers, or for `insert_many` the overall outcome |
//! | `contains_iter` | an iterator of items | the same |
//! | `contains_each` | a slice of items and a closure | each answer to the closure, in order |
//! | `contains_hash`, `contains_hashes` | the [`hash()`] of an item, or a slice of them; not raw ids | as for items |
//!
//! A batch has the result of its items taken one at a time, and is several times as fast: it hashes
//! in vectors and overlaps cache misses. [`TopK`] keeps its items and [`Theta`] has a hash of its own, so
//! they take no hashes.
//!
//! `merge` adds another sketch's items. It refuses one that was made differently, says what differs,
//! and changes nothing. Bad parameters, damaged bytes and refused memory give an [`Error`], not a
//! panic.
//!
//! The types that take any item are also [`Extend`], and every type is `Send` and `Sync`.
//!
//! The default seed is public, so anyone can choose items that collide. Where that matters, give the
//! sketch a secret one with `seeded`. XXH3 is not a cryptographic hash even then.
//!
//! The types in [`redis`] hash and answer as Redis does, for data that moves to or from it. [`Theta`]
//! and the HyperLogLog in [`datasketches`] hash as Apache DataSketches does.
//!
//! # Kinds that are chosen at run time
//!
//! A [`Sketch`] holds any kind. The command line and the Python package are built on these alone, and
//! another binding can be too:
//!
//! | To decide | Use |
//! |---|---|
//! | What to make | A [`Spec`], which has every default |
//! | What goes in | [`Rows`], with `add_rows` or a [`Feed`], for a sketch or for [`Groups`] |
//! | What comes out | [`Membership`], [`Frequency`], [`DistinctCount`], [`RankedItems`], [`Quantiles`] and [`Lookup`], which a `Sketch` lends |
//! | What a value's item is | [`items`], or the `nigh-arrow` crate for Arrow arrays |
//!
//! Generic code also has [`Insert`], [`Remove`], [`Merge`] and [`Stored`].
//!
//! # Files
//!
//! Every kind has one versioned, checksummed file format, and the same calls give the same bytes on
//! every CPU.
//!
//! | To | Use |
//! |---|---|
//! | Keep the file in memory | `to_bytes` and `from_bytes`, or serde with the `serde` feature |
//! | Stream it, without a second copy | `write_to` and `read_from` |
//! | Keep a sketch for each key in one file | [`Groups`] |
//! | Read a file that may hold either | [`Contents`] |
//! | Exchange it with Apache DataSketches | [`Sketch::from_datasketches`] and [`Sketch::to_datasketches`] |
//! | Query a filter, or describe any kind, without loading it | [`SketchView`] |
//!
//! # Reading untrusted files
//!
//! A few dozen compressed bytes can describe a huge, nearly empty sketch. So by default a file may
//! expand to 256 MiB, or to 256 times its length if that is more, and is otherwise refused before
//! its array is allocated. Within [`with_memory_budget`] the budget is the limit instead, whether
//! it is higher or lower. That holds for serde too.
//!
//! ```
//! use nigh::{Bloom, ErrorKind, with_memory_budget};
//!
//! let file = Bloom::new(400_000_000, 0.01)?.to_bytes();
//! assert!(file.len() < 100);
//! assert_eq!(Bloom::from_bytes(&file).unwrap_err().kind(), ErrorKind::OutOfMemory);
//! assert!(with_memory_budget(1 << 30, || Bloom::from_bytes(&file))?.is_empty());
//! # Ok::<(), nigh::Error>(())
//! ```

#![warn(missing_docs, clippy::missing_errors_doc)]

#[cfg(target_endian = "big")]
compile_error!("nigh stores its arrays as they lie in memory, and needs a little-endian target");

mod batch;
mod bisect;
mod bit_field;
mod bloom;
mod bloomier;
mod budget;
mod cardinality;
mod cells;
mod codec;
mod count_min;
mod cuckoo;
mod divisor;
mod error;
mod exchange;
mod extend;
mod hash;
mod hyperloglog;
pub mod items;
mod methods;
mod profile;
mod questions;
mod rate;
mod recent;
mod sketch;
mod state;
mod t_digest;
mod theta;
mod top_k;
mod traits;
mod vector;
mod window;

pub use bloom::{AtomicBloom, Bloom, BloomStyle, CountingBloom, ScalableBloom};
pub use bloomier::Bloomier;
pub use budget::{require_free_memory, with_memory_budget};
pub use cardinality::Cardinality;
pub use count_min::CountMin;
pub use cuckoo::Cuckoo;
pub use error::{Error, ErrorDetail, ErrorKind, Result, TimeFault};
pub use exchange::ValueType;
pub use hash::{DEFAULT_SEED, hash, hash_many};
pub use hyperloglog::HyperLogLog;
pub use items::rule::ItemRule;
pub use profile::{
    CellValue, ColumnChunk, ColumnDrift, ColumnProfile, ColumnType, DriftCause, IntegerCounts,
    Number, Profile, WideIntegers,
};
pub use questions::{DistinctCount, Lookup, Quantiles, Ranked, RankedItems, Remove};
pub use rate::{Decision, Quota, RateLimiter};
pub use recent::RecentFilter;
pub use sketch::Union;
pub use sketch::{
    Collector, Contents, Feed, Groups, Hashed, Import, ItemHasher, Kind, Layout, Pane, Repeats,
    Rows, Sketch, SketchView, Spec, Stored, Summary, Target, Windowed,
};
pub use state::Parameter;
pub use t_digest::{Distribution, TDigest};
pub use theta::{Similarity, Theta};
pub use top_k::{TopItem, TopK};
pub use traits::{Frequency, Insert, Membership, Merge};
pub use window::{Clock, Window, parse_span};

pub mod datasketches {
    //! Sketches with the hash of Apache DataSketches, for data that moves to or from Spark, Databricks,
    //! Snowflake or Druid. A [`Theta`](crate::Theta) always has that hash.

    pub use crate::hyperloglog::datasketches::HyperLogLog;
}

pub mod redis {
    //! Sketches with the hashes, bytes and answers of Redis 8.8, for data that moves to or from it.
    //!
    //! They also keep Redis's accuracy. Prefer the types at the top of the crate for new data.

    pub use crate::bloom::redis::Bloom;
    pub use crate::count_min::redis::CountMin;
    pub use crate::cuckoo::redis::Cuckoo;
    pub use crate::hyperloglog::redis::HyperLogLog;
    pub use crate::t_digest::redis::TDigest;
    pub use crate::top_k::redis::TopK;
}

pub mod sizing {
    //! The memory for an error, and the error for a memory, without building a sketch.
    //!
    //! Memory here is what the sketch allocates. Its `memory_bytes` also counts the value itself,
    //! which is under 200 bytes.

    pub use crate::bloom::sizing::{
        bloom_bytes, bloom_error, counting_bloom_bytes, counting_bloom_error, least_filter_error,
    };
    pub use crate::bloomier::sizing::{bloomier_bytes, bloomier_error};
    pub use crate::count_min::sizing::{count_min_bytes, count_min_error};
    pub use crate::cuckoo::sizing::{cuckoo_bytes, cuckoo_error};
    pub use crate::hyperloglog::sizing::{hyperloglog_bytes, hyperloglog_error};
    pub use crate::rate::sizing::{rate_limiter_bytes, rate_limiter_error};
    pub use crate::recent::sizing::{recent_filter_bytes, recent_filter_error};
    pub use crate::t_digest::sizing::{t_digest_bytes, t_digest_error};
    pub use crate::theta::sizing::{theta_bytes, theta_error};
    pub use crate::top_k::sizing::{top_k_bytes, top_k_error};
}

#[doc(hidden)]
pub mod host {
    //! What nigh's own server, module and tests need. Like every hidden item, it may change in any
    //! release.

    pub use crate::batch::ruled::RuledHasher;
    pub use crate::bloom::FilterPart;
    pub use crate::budget::{Pool, charge, copy_of, draw_on, release_claims};
    pub use crate::cells::{Undo, allow_huge_pages, preserved_bytes};
    pub use crate::codec::fields::{FieldSink, FieldSource, Loading, RedisFields};
    pub use crate::codec::file::{CHECKSUM_LEN, HEADER_LEN, file_len};
    pub use crate::codec::image::Image;
    pub use crate::cuckoo::Insertion;
    pub use crate::hash::murmur::{murmur2, murmur64a};
    pub use crate::hash::{Hasher, Murmur, MurmurPair, Xxh3};
    pub use crate::hyperloglog::redis::hyll;
    pub use crate::items::decimal::{EIGHT_DIGITS_END, eight_digits};
    pub use crate::methods::Hashing;
    pub use crate::recent::Sighting;
    pub use crate::sketch::{Either, ExhaustiveKind, Variant, read_image};
    pub use crate::t_digest::Occupancy;
    pub use crate::vector::{
        Level, best_level, briefly_vectorized, prefetch, supported_levels, with_level,
    };
    pub use crate::window::{Doubt, Timeline, require_near_clock};
}
