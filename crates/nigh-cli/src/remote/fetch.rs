//! Reads one sketch from a server into memory.

use anyhow::Result;
use indicatif::ProgressBar;
use nigh::Sketch;

use super::abilities::Abilities;
use super::chunks::{Chunks, Dialect, Reading};
use super::payload;
use super::server::Server;
use super::values::{self, Shape};

/// `None` for a missing key.
pub(super) fn sketch(
    server: &mut Server,
    abilities: &Abilities,
    key: &[u8],
    shape: &Shape,
    reading: Reading,
    progress: &ProgressBar,
) -> Result<Option<Sketch>> {
    if shape.is_large()
        && let Some(dialect) = Dialect::of(&shape.key_type, abilities)
        && let Some(sketch) = Chunks::Key(server, key, dialect).assemble(reading, progress)?
    {
        return Ok(Some(sketch));
    }
    // Unlike chunks, DUMP holds up the server's other clients, so it works on a busy key too.
    Ok(values::dump(server, key)?.map(|dump| payload::to_sketch(&dump.payload)).transpose()?)
}
