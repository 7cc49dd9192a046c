//! The server as clients see it.

mod access;
mod buffers;
mod decoders;
mod durability;
mod effects;
mod folder;
mod health;
mod images;
mod kinds;
mod limits;
mod metrics;
mod pause;
mod pipelines;
mod protocol;
mod rates;
mod reference;
mod scan;
mod slow;
#[path = "../support/mod.rs"]
mod support;
mod templates;
mod trouble;
mod windows;
