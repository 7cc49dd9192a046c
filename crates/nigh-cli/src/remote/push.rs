//! `nigh push`.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use nigh::{Layout, Sketch};

use super::flags::ConnectionFlags;
use super::payload;
use super::policy::{Action, OnConflict, Policy};
use super::report::{show_transfer, transfer_bar};
use super::target::Target;
use crate::message::escaped;
use crate::sketch::file::Loader;

/// Send a sketch file to a server or cluster
///
/// The key appears complete or not at all, and has no expiry. Redis 8 without the nigh module takes
/// a sketch in the Redis layout, and a native t-digest, which is converted for it.
#[derive(clap::Args)]
#[command(after_help = "NIGH_PASSWORD keeps the password off the command line.

Examples:
  nigh push seen.nigh redis://localhost seen
  nigh push --replace --tls-ca ca.pem seen.nigh rediss://app@cache:6380/2 seen")]
pub(crate) struct Push {
    /// The sketch file
    file: PathBuf,
    /// redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE], or rediss:// for TLS
    url: String,
    /// The key to create
    key: OsString,
    /// Overwrite the key if it has another value, or an expiry
    #[arg(long)]
    replace: bool,
    #[command(flatten)]
    connection: ConnectionFlags,
    #[command(flatten)]
    loader: Loader,
}

impl Push {
    pub(crate) fn run(self) -> Result<()> {
        // The URL comes first, so that one given in the file's place is never quoted as a path.
        let server = self.connection.connect(&self.url)?;
        let sketch = self.loader.load(&self.file)?;
        let (key, progress) = (self.key.as_bytes(), transfer_bar());
        let shape = payload::shape_of(&sketch);
        if shape.is_large() {
            show_transfer(&progress, key, shape.bytes);
        }
        let on_conflict = if self.replace { OnConflict::Replace } else { OnConflict::Keep };
        let policy = Policy { on_conflict, action: Action::Write, deletes: false };
        let mut target = Target::new(server, policy, progress.clone())?;
        let stored = store(&mut target, key, sketch);
        progress.finish_and_clear();
        stored.with_context(|| format!("cannot push to the key {}", escaped(key)))
    }
}

fn store(target: &mut Target, key: &[u8], sketch: Sketch) -> Result<()> {
    let layout = sketch.layout();
    let sketch = target.fit_sketch(sketch).map_err(|skip| match layout {
        Layout::Native => anyhow::anyhow!("{skip}: load it, or build with --layout redis"),
        Layout::DataSketches => anyhow::anyhow!("{skip}: load it"),
        _ => skip.into(),
    })?;
    target.store_sketch(key, sketch, None).map(drop)
}
