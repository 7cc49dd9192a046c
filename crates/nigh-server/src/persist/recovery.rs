//! Reads a data folder back into memory. [`load`] changes nothing; [`Loaded::resume`] then cleans
//! up what a crash has left.

use std::io::{self, Read};
use std::sync::Arc;

use super::disk::Disk;
use super::findings::Findings;
use super::log::Log;
use super::names::{self, FIRST_GENERATION, Name, Role};
use super::record::{self, FILE_HEADER_LEN, RecordReader, Step, VERSION};
use super::room::Room;
use super::segment::Segment;
use super::snapshot;
use crate::store::{Memory, Store};
use crate::{Damage, Error};

/// Applies a log record to the store that is being loaded.
pub(crate) type Apply<'a> = &'a mut dyn FnMut(&[u8]) -> Result<(), Refusal>;

pub(crate) enum Refusal {
    OutOfMemory,
    /// It is malformed, or a write in it fails.
    Unusable(String),
    /// It holds a command that this release lacks.
    Unknown(String),
}

pub(super) struct Loaded {
    pub(super) names: Vec<Name>,
    /// The generation of the snapshot.
    base: u64,
    pub(super) snapshot_bytes: u64,
    /// Those that were replayed, in order.
    pub(super) logs: Vec<ReplayedLog>,
    /// A provisional log that nothing durable leads to.
    void: Option<Name>,
}

pub(super) struct ReplayedLog {
    pub(super) name: Name,
    /// Where its valid records stop.
    pub(super) valid_len: u64,
    /// The bytes after that, of a write that a crash cut short.
    pub(super) torn_len: u64,
    /// Whether it is of an earlier format.
    pub(super) outdated: bool,
    ended: bool,
}

pub(super) fn load(
    disk: &dyn Disk,
    store: &Store,
    apply: Apply<'_>,
    findings: &mut Findings,
) -> Result<Loaded, Error> {
    let names = names::list(disk).map_err(|cause| Error::File { path: disk.path(""), cause })?;
    let newest = names.iter().rfind(|name| name.role == Role::Snapshot).map(|name| name.generation);
    if newest.is_none() && !names.iter().any(|name| name.role.is_log()) {
        refuse_misnamed(disk)?;
    }
    let snapshot_bytes =
        newest.map_or(Ok(0), |base| snapshot::load(disk, base, store, findings))?;
    let base = newest.unwrap_or(FIRST_GENERATION);
    let damage = |name: Name, offset, reason: &str| Damage {
        path: disk.path(&name.to_string()),
        offset,
        reason: reason.into(),
    };

    let (mut logs, mut void) = (Vec::<ReplayedLog>::new(), None);
    for &name in names.iter().filter(|name| name.role.is_log() && name.generation >= base) {
        let expected = logs.last().map_or(base, |log| log.name.generation + 1);
        let unended = logs.last().filter(|log| !log.ended);
        let mut reader = RecordReader::open(disk, name)?;
        let valid_header = reader.has_valid_header()?;
        let never_used = !valid_header && reader.len <= FILE_HEADER_LEN && logs.is_empty();
        if name.role == Role::NewLog && (unended.is_some() || never_used) {
            void = Some(name);
            continue;
        }
        if let Some(log) = unended {
            findings.report(damage(log.name, log.valid_len, "the file is cut off"))?;
        }
        if name.generation != expected {
            let from_nothing = newest.is_none() && logs.is_empty();
            let missing = if from_nothing {
                Role::Snapshot.of(name.generation)
            } else {
                Role::Log.of(expected)
            };
            findings.report(damage(missing, 0, "the file is missing"))?;
        }
        if !valid_header {
            findings.report(reader.damage("the file's header is wrong"))?;
        }
        let ended = replay(&mut reader, apply, findings)?;
        let torn_len = if ended { 0 } else { reader.len.saturating_sub(reader.start) };
        let (valid_len, outdated) = (reader.len - torn_len, reader.version < VERSION);
        logs.push(ReplayedLog { name, valid_len, torn_len, outdated, ended });
    }
    let next = logs.last().map_or(base, |log| log.name.generation + 1);
    let head = names.iter().rfind(|name| name.role == Role::Head).map_or(0, |name| name.generation);
    if head >= next || logs.last().is_some_and(|log| log.ended) {
        findings.report(damage(Role::Log.of(next.max(head)), 0, "the file is missing"))?;
    }
    Ok(Loaded { names, base, snapshot_bytes, logs, void })
}

/// For a folder with nothing to load. Starting empty beside a renamed backup would look like success.
fn refuse_misnamed(disk: &dyn Disk) -> Result<(), Error> {
    for file in disk.list().map_err(|cause| Error::File { path: disk.path(""), cause })? {
        let mut start = [0; FILE_HEADER_LEN as usize];
        // What cannot be read, such as a folder, is no data of ours.
        let _ = disk.open(&file, false).and_then(|file| file.read(&mut start, 0));
        let advice = match record::name_in(&start) {
            Some(name) => format!("rename it to {name}"),
            None if file.starts_with("snapshot-") => "unpack it, if it is compressed".into(),
            None => continue,
        };
        return Err(Error::Misnamed { path: disk.path(&file), advice });
    }
    Ok(())
}

/// Tells whether the log has its end record.
fn replay(
    reader: &mut RecordReader<'_>,
    apply: Apply<'_>,
    findings: &mut Findings,
) -> Result<bool, Error> {
    let mut commands = Vec::new();
    loop {
        commands.clear();
        match reader.step(|payload| payload.read_to_end(&mut commands))? {
            Step::Record(read) => match read.map(|_| apply(&commands))? {
                Ok(()) => {}
                Err(Refusal::OutOfMemory) => return Err(Error::OutOfMemory(reader.path())),
                Err(Refusal::Unknown(what)) => {
                    return Err(
                        reader.newer(format!("its record at offset {} holds {what}", reader.start))
                    );
                }
                Err(Refusal::Unusable(reason)) => findings.report(reader.damage(reason))?,
            },
            Step::Damaged(reason) => findings.report(reader.damage(reason))?,
            Step::Stop => return Ok(false),
            Step::End => return Ok(true),
        }
    }
}

impl Loaded {
    /// Makes what was loaded durable, and opens the log for more.
    pub(super) fn resume(&self, disk: &Arc<dyn Disk>, memory: &Arc<Memory>) -> io::Result<Log> {
        if let Some(name) = self.void {
            tracing::warn!(
                "removing {}, which a crash left unconfirmed",
                disk.path(&name.to_string()).display()
            );
            disk.remove(&name.to_string())?;
        }
        disk.sync()?;
        let mut last = None;
        for log in &self.logs {
            let file = disk.open(&log.name.to_string(), true)?;
            if log.torn_len > 0 {
                let path = disk.path(&log.name.to_string());
                tracing::warn!(
                    "cutting a torn tail of {} bytes off {} at offset {}",
                    log.torn_len,
                    path.display(),
                    log.valid_len
                );
            }
            // This also gives back the space that was reserved beyond its end.
            file.truncate(log.valid_len)?;
            file.sync()?;
            if log.name.role == Role::NewLog {
                Segment::confirm(&**disk, log.name.generation)?;
            }
            last = Some((Segment { file, generation: log.name.generation }, log.valid_len));
        }
        let (segment, len) = match last {
            Some(last) => last,
            None => (Segment::create(&**disk, self.base)?, FILE_HEADER_LEN),
        };
        if !names::list(&**disk)?.contains(&Role::Head.of(segment.generation)) {
            Segment::mark_as_head(&**disk, segment.generation)?;
        }
        names::remove_obsolete(&**disk, self.base)?;
        Ok(Log::new(Arc::clone(disk), Room::new(memory), segment, len))
    }
}
