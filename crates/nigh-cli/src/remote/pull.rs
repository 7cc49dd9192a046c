//! `nigh pull`.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use nigh::Sketch;

use super::abilities::Abilities;
use super::chunks::{Chunks, Dialect};
use super::flags::ConnectionFlags;
use super::payload;
use super::report::{show_transfer, transfer_bar};
use super::server::Server;
use super::values::{self, KeyType};
use crate::message::escaped;
use crate::sketch::file;

const MISSING: &str = "there is no such key";

/// Save a key of a server or cluster as a sketch file
///
/// It reads any sketch of nigh or of Redis 8, PF* keys included, as it was at one moment.
#[derive(clap::Args)]
#[command(after_help = "NIGH_PASSWORD keeps the password off the command line.

Examples:
  nigh pull redis://localhost seen seen.nigh
  nigh pull --tls-ca ca.pem rediss://app@cache:6380/2 visitors visitors.nigh")]
pub(crate) struct Pull {
    /// redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE], or rediss:// for TLS
    url: String,
    /// The key to read
    key: OsString,
    /// The sketch file to write or replace
    file: PathBuf,
    #[command(flatten)]
    connection: ConnectionFlags,
}

impl Pull {
    pub(crate) fn run(self) -> Result<()> {
        let (mut server, key) = (self.connection.connect(&self.url)?, self.key.as_bytes());
        let sketch = fetch(&mut server, key)
            .with_context(|| format!("cannot pull the key {}", escaped(key)))?;
        file::save(&self.file, &sketch)
    }
}

fn fetch(server: &mut Server, key: &[u8]) -> Result<Sketch> {
    let shape = values::shape(server, key)?.context(MISSING)?;
    let may_be_sketch = matches!(shape.key_type, KeyType::String | KeyType::Module(_));
    ensure!(may_be_sketch, "its type is {}, which is not a sketch", shape.key_type.name());
    if shape.is_large()
        && let Some(dialect) = Dialect::of(&shape.key_type, &Abilities::of(server)?)
    {
        let progress = transfer_bar();
        show_transfer(&progress, key, shape.bytes);
        let assembled = Chunks::Key(server, key, dialect).assemble(&progress);
        progress.finish_and_clear();
        if let Some(sketch) = assembled? {
            return Ok(sketch);
        }
    }
    // Unlike chunks, DUMP holds up the server's other clients, so it works on a busy key too.
    Ok(payload::to_sketch(&values::dump(server, key)?.context(MISSING)?.payload)?)
}
