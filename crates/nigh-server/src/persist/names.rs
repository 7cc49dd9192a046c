//! The files of a data folder. `snapshot-N` holds the state from which `log-N` starts, and
//! `log-N+1` goes on from the end of `log-N`. Generation 1 starts empty and needs no snapshot.
//! `head-N` is empty, and says that there has been a `log-N`.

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
    /// Without it, a folder that has lost its log would pass for a restored snapshot.
    Head,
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
        let (stem, suffix) = match self.role {
            Role::Snapshot => ("snapshot", ""),
            Role::UnfinishedSnapshot => ("snapshot", ".new"),
            Role::Log => ("log", ""),
            Role::NewLog => ("log", ".new"),
            Role::Head => ("head", ""),
        };
        write!(f, "{stem}-{:08}{suffix}", self.generation)
    }
}

impl Name {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let generation = text.trim_matches(|c: char| !c.is_ascii_digit()).parse::<u32>().ok()?;
        let roles = [Role::Snapshot, Role::UnfinishedSnapshot, Role::Log, Role::NewLog, Role::Head];
        let names = roles.map(|role| role.of(generation.into()));
        names.into_iter().find(|name| name.to_string() == text)
    }
}

/// Our files, oldest first. Any others are left alone.
pub(super) fn list(disk: &dyn Disk) -> io::Result<Vec<Name>> {
    let mut names: Vec<Name> = disk.list()?.iter().filter_map(|text| Name::parse(text)).collect();
    names.sort();
    Ok(names)
}

/// Removes what a durable snapshot of `generation` has replaced, and any unfinished snapshot.
pub(super) fn remove_obsolete(disk: &dyn Disk, generation: u64) -> io::Result<()> {
    let obsolete =
        |name: &Name| name.generation < generation || name.role == Role::UnfinishedSnapshot;
    list(disk)?.into_iter().filter(obsolete).try_for_each(|name| disk.remove(&name.to_string()))
}
