//! Reads a data folder back into memory. [`load`] changes nothing; [`Loaded::resume`] then cleans
//! up what a crash has left.

use std::io::{self, Read};
use std::sync::Arc;

use super::disk::Disk;
use super::findings::Findings;
use super::log::{Log, Segment};
use super::names::{self, FIRST_GENERATION, Name, Role};
use super::record::{FILE_HEADER_LEN, RecordReader, Step, VERSION};
use super::snapshot;
use crate::store::Store;
use crate::{Damage, Error};

/// Applies a log record to the store that is being loaded.
pub(crate) type Apply<'a> = &'a mut dyn FnMut(&[u8]) -> Result<(), Refusal>;

pub(crate) enum Refusal {
    OutOfMemory,
    Malformed(String),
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
    if let Some(log) = logs.last().filter(|log| log.ended) {
        findings.report(damage(Role::Log.of(log.name.generation + 1), 0, "the file is missing"))?;
    }
    Ok(Loaded { names, base, snapshot_bytes, logs, void })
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
                Err(Refusal::Malformed(reason)) => findings.report(reader.damage(reason))?,
            },
            Step::Damaged(reason) => findings.report(reader.damage(reason))?,
            Step::Stop => return Ok(false),
            Step::End => return Ok(true),
        }
    }
}

impl Loaded {
    /// Makes what was loaded durable, and opens the log for more.
    pub(super) fn resume(&self, disk: &Arc<dyn Disk>) -> io::Result<Log> {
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
                file.truncate(log.valid_len)?;
            }
            file.sync()?;
            if log.name.role == Role::NewLog {
                Segment::confirm(&**disk, log.name.generation)?;
            }
            last = Some((Segment { file, generation: log.name.generation }, log.valid_len));
        }
        names::remove_obsolete(&**disk, self.base)?;
        let (segment, len) = match last {
            Some(last) => last,
            None => (Segment::create(&**disk, self.base)?, FILE_HEADER_LEN),
        };
        Ok(Log::new(Arc::clone(disk), segment, len))
    }
}
