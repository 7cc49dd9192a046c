//! Durability: a write log, and snapshots that replace it. `docs/formats.md` describes the files.

pub(crate) mod backup;
mod changes;
mod check;
pub(crate) mod disk;
mod findings;
mod folder;
mod log;
mod names;
pub(crate) mod record;
mod recovery;
mod room;
mod segment;
mod snapshot;
#[cfg(test)]
mod tests;

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use parking_lot::Mutex;

pub(crate) use self::changes::{Changes, Recorder, Request, log_failure};
pub use self::check::CheckReport;
pub(crate) use self::check::check;
use self::disk::{Disk, DiskFile};
use self::findings::Findings;
pub(crate) use self::folder::Folder;
use self::log::Log;
use self::names::Role;
use self::record::FILE_HEADER_LEN;
pub(crate) use self::recovery::{Apply, Refusal};
pub(crate) use self::room::Purpose;
use crate::store::Store;
use crate::{Error, clock};

/// A snapshot is due once a replay would take this long, and a further microsecond for each 200 bytes
/// of data. That is half of what the docs allow, since the log grows until the snapshot is done.
const REPLAY_MICROS: u64 = 5_000_000;
const BYTES_PER_REPLAY_MICRO: u64 = 200;
/// What a replay costs beyond the writes' own time: it reads the log, and runs each change singly.
const LOG_BYTES_PER_MICRO: u64 = 500;
const CHANGES_PER_MICRO: u64 = 4;

pub(crate) struct Persistence {
    disk: Arc<dyn Disk>,
    pub(crate) log: Log,
    /// Held for the whole of a save.
    saving: Mutex<()>,
    status: Mutex<SaveStatus>,
    /// Changing commands since the last snapshot, and the time that writes took.
    pub(crate) changes: AtomicU64,
    pub(crate) write_micros: AtomicU64,
}

#[derive(Clone, Copy)]
pub(crate) struct SaveStatus {
    pub(crate) running: bool,
    pub(crate) failed: bool,
    pub(crate) saves: u64,
    /// Seconds since 1970.
    pub(crate) last_save: u64,
    pub(crate) last_seconds: Option<u64>,
    pub(crate) snapshot_bytes: u64,
    /// What the logs held at the start, until a snapshot replaces them.
    inherited_log_bytes: u64,
    /// Such a log may hold items, so a snapshot should replace it at once.
    has_outdated_log: bool,
    /// The log's position at the last snapshot.
    position: u64,
}

impl Persistence {
    /// Loads the folder into `store`, which must be empty.
    pub(crate) fn open(
        disk: Arc<dyn Disk>,
        store: &Store,
        apply: Apply<'_>,
    ) -> Result<Self, Error> {
        let mut replay_micros = 0;
        let timed = &mut |record: &[u8]| {
            let start = Instant::now();
            apply(record).inspect(|()| replay_micros += start.elapsed().as_micros() as u64)
        };
        let loaded = recovery::load(&*disk, store, timed, &mut Findings::Refuse)?;
        let log = loaded
            .resume(&disk, &store.memory)
            .map_err(|cause| Error::File { path: disk.path(""), cause })?;
        // New entries must not go to a log of an earlier format. If no new one can be begun, writes
        // wait for a snapshot, and reads go on.
        if loaded.logs.last().is_some_and(|log| log.outdated)
            && let Err(cause) = log.rotate(|switch| switch())
        {
            log.abandon(&cause);
        }
        let status = SaveStatus {
            has_outdated_log: loaded.logs.iter().any(|log| log.outdated),
            running: false,
            failed: false,
            saves: 0,
            last_save: clock::micros() / 1_000_000,
            last_seconds: None,
            snapshot_bytes: loaded.snapshot_bytes,
            inherited_log_bytes: loaded
                .logs
                .iter()
                .map(|log| log.valid_len - FILE_HEADER_LEN)
                .sum(),
            position: 0,
        };
        let (changes, write_micros) = (AtomicU64::new(0), AtomicU64::new(replay_micros));
        Ok(Self {
            disk,
            log,
            saving: Mutex::new(()),
            status: Mutex::new(status),
            changes,
            write_micros,
        })
    }

    pub(crate) fn status(&self) -> SaveStatus {
        *self.status.lock()
    }

    pub(crate) fn free_bytes(&self) -> io::Result<u64> {
        self.disk.free_bytes()
    }

    /// The newest snapshot file, if there is one.
    pub(crate) fn open_snapshot(&self) -> io::Result<Option<Arc<dyn DiskFile>>> {
        let open = || {
            let newest =
                names::list(&*self.disk)?.into_iter().rfind(|name| name.role == Role::Snapshot);
            newest.map(|name| self.disk.open(&name.to_string(), false)).transpose()
        };
        // A newer one may replace it between the listing and the opening.
        open().or_else(|_| open())
    }

    /// Marks a save as running ahead of its start, and tells whether one already was.
    pub(crate) fn announce_save(&self) -> bool {
        std::mem::replace(&mut self.status.lock().running, true)
    }

    /// The bytes logged since the last snapshot.
    pub(crate) fn log_bytes(&self) -> u64 {
        let status = self.status();
        status.inherited_log_bytes + self.log.position() - status.position
    }

    /// Whether the files, or the time to replay them, are out of proportion to the data. A merge
    /// is short to log and slow to repeat, so size alone would not do.
    pub(crate) fn needs_snapshot(&self, store: &Store, slack: u64) -> bool {
        let (data, log_bytes) = (store.memory.dataset() as u64, self.log_bytes());
        let large = self.status().snapshot_bytes + log_bytes > 2 * data + slack;
        let replay_micros = self.write_micros.load(Relaxed)
            + log_bytes / LOG_BYTES_PER_MICRO
            + self.changes.load(Relaxed) / CHANGES_PER_MICRO;
        let slow = replay_micros > REPLAY_MICROS + data / BYTES_PER_REPLAY_MICRO;
        // The log has taken half of the room that a snapshot leaves.
        let spare = || self.log.room.beyond_snapshot(self.disk.free_bytes().ok()?);
        let crowded = || spare().is_some_and(|spare| log_bytes > spare);
        self.log.is_abandoned()
            || self.status().has_outdated_log
            || (log_bytes > 0 && (large || slow || crowded()))
    }

    /// Gives up the log if the folder is no longer as we left it.
    pub(crate) fn verify_folder(&self) {
        if let Err(cause) = self.disk.verify() {
            self.log.abandon(&cause);
        }
    }

    /// Writes a snapshot while clients go on, and removes the files that it replaces.
    pub(crate) fn save(&self, store: &Store) -> io::Result<()> {
        let _saving = self.saving.lock();
        self.announce_save();
        let start = Instant::now();
        let result = self.write_snapshot(store);
        self.log.room.snapshot_progress.store(0, Relaxed);
        let mut status = self.status.lock();
        (status.running, status.failed) = (false, result.is_err());
        match &result {
            Ok(()) => {
                status.saves += 1;
                status.last_save = clock::micros() / 1_000_000;
                status.last_seconds = Some(start.elapsed().as_secs());
                tracing::info!(
                    "saved a snapshot of {} bytes in {:.2?}",
                    status.snapshot_bytes,
                    start.elapsed()
                );
            }
            Err(cause) => tracing::error!("could not save a snapshot: {cause}"),
        }
        result
    }

    fn write_snapshot(&self, store: &Store) -> io::Result<()> {
        self.verify_folder();
        let generation = self.log.generation() + 1;
        let abandoned = self.log.is_abandoned();
        if abandoned {
            self.disk.reclaim()?;
        }
        let none_detached = store.detachments.forbid();
        let mut covered = [0; 3];
        let mut capture_with = |switch: &mut dyn FnMut() -> io::Result<()>| {
            store.capture(&none_detached, || {
                covered = [
                    self.log.position(),
                    self.changes.load(Relaxed),
                    self.write_micros.load(Relaxed),
                ];
                switch()
            })
        };
        // An abandoned log takes no writes, so the snapshot can come first and the new log after.
        let capture =
            if abandoned { capture_with(&mut || Ok(())) } else { self.log.rotate(capture_with) }?;
        drop(none_detached);
        let progress = &self.log.room.snapshot_progress;
        let snapshot_bytes = snapshot::write(&*self.disk, generation, capture, progress)?;
        if abandoned {
            self.log.restart(generation)?;
        }
        let [position, changes, write_micros] = covered;
        self.changes.fetch_sub(changes, Relaxed);
        self.write_micros.fetch_sub(write_micros, Relaxed);
        let mut status = self.status.lock();
        *status = SaveStatus { snapshot_bytes, inherited_log_bytes: 0, position, ..*status };
        drop(status);
        self.disk.verify()?;
        names::remove_obsolete(&*self.disk, generation)?;
        self.status.lock().has_outdated_log = false;
        Ok(())
    }

    /// Leaves a snapshot and an empty log if `snapshot` is set, and otherwise a synced log. No
    /// client may be left.
    pub(crate) fn close(&self, store: &Store, snapshot: bool) -> Result<(), Error> {
        self.verify_folder();
        let mut result = self.log.retry().and_then(|()| self.log.sync());
        if let Err(cause) = &result {
            self.log.abandon(cause);
        }
        let SaveStatus { snapshot_bytes, has_outdated_log, .. } = self.status();
        let unsaved = self.log_bytes() > 0 || snapshot_bytes == 0 || has_outdated_log;
        if result.is_err() || (snapshot && unsaved) {
            result = self.save(store);
        }
        result.map_err(|cause| Error::File { path: self.disk.path(""), cause })
    }
}
