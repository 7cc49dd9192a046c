//! The server as clients see it.

mod access;
mod decoders;
mod durability;
mod kinds;
mod limits;
mod protocol;
mod reference;
#[path = "../support/mod.rs"]
mod support;
