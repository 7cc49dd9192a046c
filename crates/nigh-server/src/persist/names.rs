//! The files of a data folder. `snapshot-N` holds the state from which `log-N` starts, and
//! `log-N+1` goes on from the end of `log-N`. Generation 1 starts empty and needs no snapshot.

use std::fmt;
use std::io;

use super::disk::Disk;

pub(super) const FIRST_GENERATION: u64 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    Snapshot,
    /// Still being written, and ignored on start.
    UnfinishedSnapshot,
    Log,
    /// A log that is void unless the one before it is whole. It is renamed once that one is synced.
    NewLog,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Name {
    pub(super) generation: u64,
    pub(super) role: Role,
}

impl Role {
    pub(super) fn of(self, generation: u64) -> Name {
        Name { generation, role: self }
    }

    pub(super) fn is_log(self) -> bool {
        matches!(self, Self::Log | Self::NewLog)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let stem = if self.role.is_log() { "log" } else { "snapshot" };
        let suffix = if matches!(self.role, Role::Snapshot | Role::Log) { "" } else { ".new" };
        write!(f, "{stem}-{:08}{suffix}", self.generation)
    }
}

/// Our files, oldest first. Any others are left alone.
pub(super) fn list(disk: &dyn Disk) -> io::Result<Vec<Name>> {
    let parse = |text: &String| {
        let generation = text.trim_matches(|c: char| !c.is_ascii_digit()).parse::<u32>().ok()?;
        let roles = [Role::Snapshot, Role::UnfinishedSnapshot, Role::Log, Role::NewLog];
        roles
            .map(|role| role.of(generation.into()))
            .into_iter()
            .find(|name| name.to_string() == *text)
    };
    let mut names: Vec<Name> = disk.list()?.iter().filter_map(parse).collect();
    names.sort();
    Ok(names)
}

/// Removes what a durable snapshot of `generation` has replaced, and any unfinished snapshot.
pub(super) fn remove_obsolete(disk: &dyn Disk, generation: u64) -> io::Result<()> {
    let obsolete =
        |name: &Name| name.generation < generation || name.role == Role::UnfinishedSnapshot;
    list(disk)?.into_iter().filter(obsolete).try_for_each(|name| disk.remove(&name.to_string()))
}
