//! What the benchmarks share. `docs/performance.md` has their commands and results.

pub mod items;
pub mod race;
