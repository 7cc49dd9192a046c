//! nigh's sketches as functions of DuckDB, which `docs/duckdb.md` describes. A BLOB is a sketch file.
//!
//! `api` wraps DuckDB's C API, and has all the unsafe code. The other modules only translate: what a
//! value means is decided in `nigh-arrow`, and what a sketch does in `nigh`.

mod api;
mod arrays;
mod decoded;
mod filling;
mod group;
mod merging;
mod scalars;
mod settings;
mod values;

use nigh::Kind;

use self::api::{Catalog, Declared};
use self::filling::Filling;
use self::merging::Merging;

/// Every error ends as the text of an SQL error.
type Result<T = (), E = Box<dyn std::error::Error + Send + Sync>> = std::result::Result<T, E>;

/// Each aggregate that fills a sketch, and the settings that may follow its column, in their order.
const FILLINGS: [(&str, Kind, &[&str]); 6] = [
    ("nigh_hll", Kind::HyperLogLog, &["error"]),
    ("nigh_theta", Kind::Theta, &["error"]),
    ("nigh_tdigest", Kind::TDigest, &["error"]),
    ("nigh_topk", Kind::TopK, &["k", "error"]),
    ("nigh_countmin", Kind::CountMin, &["error", "probability"]),
    ("nigh_bloom", Kind::Bloom, &["capacity", "error"]),
];

fn register(catalog: &Catalog) -> Result {
    for (name, kind, settings) in FILLINGS {
        catalog.add_aggregate(name, Filling::overloads(kind, settings)?)?;
    }
    catalog.add_aggregate("nigh_merge", vec![(vec![Declared::Blob], Merging)])?;
    let mut overloads = scalars::ALL.chunk_by(|one, next| one.name == next.name);
    overloads.try_for_each(|overloads| catalog.add_scalar(overloads))
}
