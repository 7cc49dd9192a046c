//! One file of the log, and how it comes to exist.

use std::io;
use std::sync::Arc;

use super::disk::{Disk, DiskFile};
use super::names::Role;
use super::record;

pub(super) struct Segment {
    pub(super) file: Arc<dyn DiskFile>,
    pub(super) generation: u64,
}

impl Segment {
    /// An empty file under its provisional name.
    pub(super) fn prepare(disk: &dyn Disk, generation: u64) -> io::Result<Self> {
        let name = Role::NewLog.of(generation);
        let file = disk.create(&name.to_string())?;
        file.write(&record::file_header(name), 0)?;
        file.sync()?;
        disk.sync()?;
        Ok(Self { file, generation })
    }

    pub(super) fn confirm(disk: &dyn Disk, generation: u64) -> io::Result<()> {
        disk.rename(
            &Role::NewLog.of(generation).to_string(),
            &Role::Log.of(generation).to_string(),
        )?;
        disk.sync()?;
        Self::mark_as_head(disk, generation)
    }

    /// Once the log is durable under its name. Earlier marks go with their generations.
    pub(super) fn mark_as_head(disk: &dyn Disk, generation: u64) -> io::Result<()> {
        disk.create(&Role::Head.of(generation).to_string())?;
        disk.sync()
    }

    /// An empty file that follows a durable snapshot.
    pub(super) fn create(disk: &dyn Disk, generation: u64) -> io::Result<Self> {
        let segment = Self::prepare(disk, generation)?;
        Self::confirm(disk, generation).map(|()| segment)
    }
}
