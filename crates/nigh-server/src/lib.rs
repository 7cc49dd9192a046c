//! The standalone server: RESP, connections, the keyspace, the write log and snapshots.
//!
//! Internal to nigh: nothing here is a stable API.

mod batch;
mod changes;
mod chores;
mod clients;
mod clock;
mod commands;
mod config;
mod engine;
mod error;
mod glob;
mod net;
mod persist;
mod pipeline;
mod replay;
mod resp;
pub mod rig;
mod server;
mod session;
mod stats;
mod store;

pub use commands::specs;
pub use config::{Config, Fsync, Limits, TlsFiles, parse_size};
pub use error::{Damage, Error};
pub use persist::{CheckReport, check};
pub use server::Server;
