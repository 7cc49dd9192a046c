//! `nigh check`: verifies a data folder, and repairs it on request.

use std::io;
use std::path::{Path, PathBuf};

use super::disk::{Disk, Folder};
use super::log::Segment;
use super::names::Name;
use super::recovery::{self, Findings};
use super::snapshot;
use crate::engine::Engine;
use crate::store::{ALL_SHARDS, DATABASES, View};
use crate::{Config, Damage, Error};

#[derive(Debug)]
pub struct CheckReport {
    /// The keys that could be read.
    pub keys: usize,
    pub damage: Vec<Damage>,
    /// A log that ends in a write cut short by a crash, and by how many bytes. That is no damage.
    pub torn_tail: Option<(PathBuf, u64)>,
    /// Where a repair has put the files that it replaced.
    pub set_aside: Vec<PathBuf>,
}

/// A repair keeps every sound key of the snapshot and every sound record of the logs, those after
/// the damage too, in a new snapshot.
pub fn check(dir: &Path, repair: bool) -> Result<CheckReport, Error> {
    check_disk(&Folder::open(dir)?, repair)
}

pub(super) fn check_disk(disk: &dyn Disk, repair: bool) -> Result<CheckReport, Error> {
    let engine = Engine::new(Config { max_memory: Some(0), ..Config::default() });
    let mut findings = Findings::Collect(Vec::new());
    let loaded = recovery::load(disk, &engine, &mut findings)?;
    let newest = loaded.names.last().ok_or_else(|| Error::NoData(disk.path("")))?;
    let Findings::Collect(damage) = findings else { unreachable!("loading keeps the mode") };

    let mut set_aside = Vec::new();
    if repair && !damage.is_empty() {
        let replaced = replace(disk, &engine, &loaded.names, newest.generation + 1);
        set_aside = replaced.map_err(|cause| Error::File { path: disk.path(""), cause })?;
    }
    let torn = loaded.logs.last().filter(|log| log.torn_len > 0);
    let torn_tail = torn.map(|log| (disk.path(&log.name.to_string()), log.torn_len));
    Ok(CheckReport { keys: count_keys(&engine), damage, torn_tail, set_aside })
}

fn replace(
    disk: &dyn Disk,
    engine: &Engine,
    old: &[Name],
    generation: u64,
) -> io::Result<Vec<PathBuf>> {
    snapshot::write(disk, generation, engine.store.capture(|| io::Result::Ok(()))?)?;
    let rename = |name: &Name| {
        let aside = format!("{name}.set-aside");
        disk.rename(&name.to_string(), &aside).map(|()| disk.path(&aside))
    };
    let set_aside = old.iter().map(rename).collect::<io::Result<_>>()?;
    Segment::create(disk, generation)?;
    Ok(set_aside)
}

fn count_keys(engine: &Engine) -> usize {
    let mut view = View::new(&engine.store, 0, 0);
    view.lock(ALL_SHARDS);
    let count = |db| {
        view.db = db;
        view.count().0
    };
    (0..DATABASES).map(count).sum()
}
