//! `nigh check`: verifies a data folder, and repairs it on request.

use std::io;
use std::path::PathBuf;
use std::sync::atomic::AtomicU64;

use super::disk::Disk;
use super::findings::Findings;
use super::names::{self, Name, Role};
use super::recovery::{self, Apply};
use super::segment::Segment;
use super::snapshot;
use crate::store::{ALL_SHARDS, DATABASES, Store, View};
use crate::{Damage, Error};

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

/// Loads the folder into `store`, which must be empty.
pub(crate) fn check(
    disk: &dyn Disk,
    store: &Store,
    apply: Apply<'_>,
    repair: bool,
) -> Result<CheckReport, Error> {
    let mut findings = Findings::Collect(Vec::new());
    let loaded = recovery::load(disk, store, apply, &mut findings)?;
    let newest = loaded.names.last().ok_or_else(|| Error::NoData(disk.path("")))?;
    let Findings::Collect(damage) = findings else { unreachable!("loading keeps the mode") };

    let mut set_aside = Vec::new();
    if repair && !damage.is_empty() {
        let replaced = replace(disk, store, &loaded.names, newest.generation + 1);
        set_aside = replaced.map_err(|cause| Error::File { path: disk.path(""), cause })?;
    }
    let torn = loaded.logs.last().filter(|log| log.torn_len > 0);
    let torn_tail = torn.map(|log| (disk.path(&log.name.to_string()), log.torn_len));
    Ok(CheckReport { keys: count_keys(store), damage, torn_tail, set_aside })
}

fn replace(
    disk: &dyn Disk,
    store: &Store,
    old: &[Name],
    generation: u64,
) -> io::Result<Vec<PathBuf>> {
    let capture = store.capture(&store.detachments.forbid(), || io::Result::Ok(()))?;
    snapshot::write(disk, generation, capture, &AtomicU64::new(0))?;
    let rename = |name: &Name| {
        let aside = format!("{name}.set-aside");
        disk.rename(&name.to_string(), &aside).map(|()| disk.path(&aside))
    };
    let set_aside =
        old.iter().filter(|name| name.role != Role::Head).map(rename).collect::<io::Result<_>>()?;
    Segment::create(disk, generation)?;
    names::remove_obsolete(disk, generation)?;
    Ok(set_aside)
}

pub(super) fn count_keys(store: &Store) -> usize {
    let mut view = View::new(store, 0, 0);
    view.lock(ALL_SHARDS);
    (0..DATABASES).map(|db| view.count(db).0).sum()
}
