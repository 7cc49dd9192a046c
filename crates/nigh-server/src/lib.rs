//! The standalone server: RESP, connections, the keyspace, the write log and snapshots.
//!
//! Its modules are layers, which `scripts/layers.py` lists and checks.
//!
//! Internal to nigh: nothing here is a stable API.

mod allocator;
mod background;
mod clock;
mod commands;
mod config;
mod engine;
mod error;
pub mod glob;
mod net;
mod persist;
mod recovery;
mod resp;
mod server;
mod session;
mod stats;
mod store;
pub mod testing;

pub use commands::specs;
pub use config::{Config, Fsync, Limits, TlsFiles, parse_size};
pub use error::{Damage, Error};
pub use persist::CheckReport;
pub use recovery::check;
pub use server::Server;
