//! Joins a data folder to the commands that replay it: for a start, and for `nigh check`.

use std::path::Path;
use std::sync::Arc;

use crate::engine::Engine;
use crate::persist::disk::Disk;
use crate::persist::{self, CheckReport, Folder, Persistence};
use crate::session::Replayer;
use crate::{Config, Error, commands};

pub(crate) fn empty_engine(config: Config) -> Engine {
    Engine::new(config, commands::rows().len())
}

/// Loads what `disk` holds into an empty engine, which logs to it from then on.
pub(crate) fn load(engine: &Engine, disk: Arc<dyn Disk>) -> Result<(), Error> {
    let mut replayer = Replayer::new(engine);
    engine.finish_loading(Persistence::open(disk, &engine.store, &mut |record| {
        replayer.run(record)
    })?);
    Ok(())
}

/// Verifies a data folder. A repair keeps every intact key of the snapshot and every intact record of
/// the logs, those after the damage too, in a new snapshot.
pub fn check(dir: &Path, repair: bool) -> Result<CheckReport, Error> {
    check_disk(&Folder::open(dir)?, repair)
}

pub(crate) fn check_disk(disk: &dyn Disk, repair: bool) -> Result<CheckReport, Error> {
    let engine = empty_engine(Config { max_memory: Some(0), ..Config::default() });
    let mut replayer = Replayer::new(&engine);
    persist::check(disk, &engine.store, &mut |record| replayer.run(record), repair)
}
