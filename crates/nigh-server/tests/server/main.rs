//! The server as clients see it.

mod access;
mod decoders;
mod durability;
mod effects;
mod kinds;
mod limits;
mod pipelines;
mod protocol;
mod reference;
#[path = "../support/mod.rs"]
mod support;
