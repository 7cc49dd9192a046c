//! What the benchmarks share. `docs/performance.md` has their commands and results.

pub mod client;
pub mod items;
pub mod process;
pub mod race;
