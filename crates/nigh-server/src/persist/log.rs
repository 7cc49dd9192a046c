//! The write log: the commands and effects that repeat every change, in the order in which they were made.
//!
//! A writer claims space, changes its keys, and appends while it still holds their locks. Before
//! any reply leaves, all that was appended is written as one record. A position counts appended
//! bytes since the server started.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use parking_lot::Mutex;
use tokio::sync::watch;

use super::disk::Disk;
use super::record::{self, FILE_HEADER_LEN, HEADER_LEN};
use super::room::{Purpose, Room};
use super::segment::Segment;

/// Room for framing, which claims leave out.
const MARGIN: u64 = 4 << 10;
/// A buffer that one huge command has grown past this is let go.
const KEPT_BUFFER: usize = 4 << 20;
/// A disk with this much room takes writes again, even if not the largest that it has refused.
const LARGEST_PROBE: u64 = 1 << 20;

pub(crate) struct Log {
    disk: Arc<dyn Disk>,
    pub(super) room: Room,
    /// The next record: a spare header, then entries.
    pending: Mutex<Vec<u8>>,
    writer: Mutex<Writer>,
    /// Held while syncing, and while a new file depends on an unsynced one.
    syncing: Mutex<()>,
    appended: AtomicU64,
    written: AtomicU64,
    durable: watch::Sender<Durable>,
    /// The current file's length, how much of it is reserved, and the bytes promised to writers.
    len: AtomicU64,
    reserved: AtomicU64,
    claimed: AtomicU64,
    /// Whether `fault` holds one, for a check without a lock.
    faulty: AtomicBool,
    fault: Mutex<Option<Fault>>,
    /// The claim that last found no room, or 0 if one has found some since.
    refused: AtomicU64,
}

struct Writer {
    segment: Segment,
    /// A sealed record and the position of its end. It stays here until it has been written.
    record: Vec<u8>,
    record_end: u64,
}

#[derive(Clone, Copy, Default)]
struct Durable {
    position: u64,
    abandoned: bool,
}

struct Fault {
    cause: String,
    /// The file can no longer be trusted, and only a snapshot ends the fault. Otherwise a write
    /// failed, and repeating it does.
    abandoned: bool,
}

impl Log {
    pub(super) fn new(disk: Arc<dyn Disk>, room: Room, segment: Segment, len: u64) -> Self {
        Self {
            disk,
            room,
            pending: Mutex::new(vec![0; HEADER_LEN]),
            writer: Mutex::new(Writer { segment, record: Vec::new(), record_end: 0 }),
            syncing: Mutex::new(()),
            appended: AtomicU64::new(0),
            written: AtomicU64::new(0),
            durable: watch::Sender::default(),
            len: AtomicU64::new(len),
            reserved: AtomicU64::new(len),
            claimed: AtomicU64::new(0),
            faulty: AtomicBool::new(false),
            fault: Mutex::new(None),
            refused: AtomicU64::new(0),
        }
    }

    pub(crate) fn position(&self) -> u64 {
        self.appended.load(Acquire)
    }

    pub(crate) fn generation(&self) -> u64 {
        self.writer.lock().segment.generation
    }

    pub(crate) fn is_writable(&self) -> bool {
        !self.faulty.load(Relaxed) && self.refused.load(Relaxed) == 0
    }

    pub(crate) fn is_abandoned(&self) -> bool {
        self.fault.lock().as_ref().is_some_and(|fault| fault.abandoned)
    }

    /// A writer checks this under its keys' locks, so that none is under way once a snapshot of an
    /// abandoned log has begun.
    #[inline]
    pub(crate) fn check(&self) -> io::Result<()> {
        if !self.faulty.load(Acquire) {
            return Ok(());
        }
        self.fault
            .lock()
            .as_ref()
            .map_or(Ok(()), |fault| Err(io::Error::other(fault.cause.clone())))
    }

    /// Makes sure that the disk has room for `bytes` more.
    pub(crate) fn claim(&self, bytes: u64, purpose: Purpose) -> io::Result<()> {
        let claimed = self.claimed.fetch_add(bytes, Relaxed) + bytes;
        if self.len.load(Relaxed) + claimed + MARGIN <= self.reserved.load(Relaxed) {
            return Ok(());
        }
        self.reserve_claim(bytes, purpose)
    }

    /// Looks for room after a refusal. A server that reports itself unready may get no write that would.
    pub(crate) fn probe(&self) {
        if let bytes @ 1.. = self.refused.load(Relaxed).min(LARGEST_PROBE) {
            self.claimed.fetch_add(bytes, Relaxed);
            if self.reserve_claim(bytes, Purpose::Change).is_ok() {
                self.release(bytes);
            }
        }
    }

    /// Gives the claim up if there is no room.
    fn reserve_claim(&self, bytes: u64, purpose: Purpose) -> io::Result<()> {
        let result = self.reserve(purpose);
        let refused = if result.is_err() { bytes.max(1) } else { 0 };
        match (&result, self.refused.swap(refused, Relaxed) > 0) {
            (Err(cause), false) => tracing::error!("refusing writes: the log has no room: {cause}"),
            (Ok(()), true) => tracing::info!("the log has room again"),
            _ => {}
        }
        result.inspect_err(|_| self.release(bytes))
    }

    fn reserve(&self, purpose: Purpose) -> io::Result<()> {
        let writer = self.writer.lock();
        let len = self.len.load(Relaxed);
        let needed = self.claimed.load(Relaxed) + MARGIN;
        let lacking = (len + needed).saturating_sub(self.reserved.load(Relaxed));
        let ahead = self.room.ahead(lacking, self.disk.free_bytes()?, purpose)?;
        let attempt = |bytes| writer.segment.file.reserve(len, bytes).map(|()| len + bytes);
        let end = attempt(needed + ahead).or_else(|_| attempt(needed))?;
        self.reserved.fetch_max(end, Relaxed);
        Ok(())
    }

    /// Gives back what was claimed and not appended.
    pub(crate) fn release(&self, bytes: u64) {
        self.claimed.fetch_sub(bytes, Relaxed);
    }

    /// Appends whole entries, which land in one record, and takes what it can of them from `claim`.
    pub(crate) fn append(&self, entries: &[u8], claim: &mut u64) {
        let mut pending = self.pending.lock();
        pending.extend_from_slice(entries);
        self.advance(entries.len() as u64, claim);
    }

    /// With `pending` locked.
    #[inline]
    fn advance(&self, len: u64, claim: &mut u64) {
        if len > *claim {
            self.claimed.fetch_add(len - *claim, Relaxed);
        }
        *claim = claim.saturating_sub(len);
        self.appended.store(self.appended.load(Relaxed) + len, Release);
    }

    /// The same for entries that are too large to copy, which are written at once. The client learns
    /// of a failure when it commits.
    pub(crate) fn append_large(&self, parts: &[&[u8]], claim: &mut u64) {
        let mut writer = self.writer.lock();
        if self.check().is_err() {
            return self.append(&parts.concat(), claim);
        }
        let mut pending = self.pending.lock();
        let earlier = pending.split_off(HEADER_LEN);
        self.advance(parts.iter().map(|part| part.len() as u64).sum(), claim);
        writer.record_end = self.position();
        drop(pending);

        let (parts, offset) = ([&[&earlier[..]], parts].concat(), self.len.load(Relaxed));
        let (header, trailer) = record::framing(&parts, offset);
        let parts = [&[&header[..]], &parts[..], &[&trailer]].concat();
        let end = parts.iter().try_fold(offset, |at, part| {
            writer.segment.file.write(part, at).map(|()| at + part.len() as u64)
        });
        match end {
            Ok(end) => self.note_written(&writer, end),
            Err(cause) => {
                writer.record = parts.concat();
                self.fail(&cause, false);
            }
        }
    }

    fn note_written(&self, writer: &Writer, len: u64) {
        self.len.store(len, Relaxed);
        self.release(writer.record_end - self.written.swap(writer.record_end, Release));
    }

    /// Hands everything before `position` to the operating system. After a failure only
    /// [`Log::retry`] tries again, so that readers do not each wait for a broken disk.
    pub(crate) fn write_through(&self, position: u64) -> io::Result<()> {
        if self.written.load(Acquire) >= position {
            return Ok(());
        }
        let mut writer = self.writer.lock();
        if self.written.load(Acquire) < position {
            self.check()?;
        }
        self.write(&mut writer, position)
    }

    /// Writes all that is pending, a record that failed before included.
    pub(crate) fn retry(&self) -> io::Result<()> {
        let mut writer = self.writer.lock();
        if self.is_abandoned() {
            return self.check();
        }
        self.write(&mut writer, self.position())?;
        let mut fault = self.fault.lock();
        if fault.take_if(|fault| !fault.abandoned).is_some() {
            self.faulty.store(false, Release);
            tracing::info!("the log can be written again");
        }
        Ok(())
    }

    fn write(&self, writer: &mut Writer, position: u64) -> io::Result<()> {
        while self.written.load(Acquire) < position {
            let offset = self.len.load(Relaxed);
            if writer.record.is_empty() {
                writer.record.resize(HEADER_LEN, 0);
                let mut pending = self.pending.lock();
                std::mem::swap(&mut writer.record, &mut *pending);
                writer.record_end = self.position();
                drop(pending);
                record::seal(&mut writer.record, offset);
            }
            writer
                .segment
                .file
                .write(&writer.record, offset)
                .inspect_err(|cause| self.fail(cause, false))?;
            self.note_written(writer, offset + writer.record.len() as u64);
            writer.record.clear();
            writer.record.shrink_to(KEPT_BUFFER);
        }
        Ok(())
    }

    /// Makes all that is written survive a power cut.
    pub(crate) fn sync(&self) -> io::Result<()> {
        let _syncing = self.syncing.lock();
        if self.is_abandoned() {
            return self.check();
        }
        let writer = self.writer.lock();
        let (file, position) = (Arc::clone(&writer.segment.file), self.written.load(Acquire));
        drop(writer);
        if position > self.durable.borrow().position {
            // The kernel may drop the pages that it failed to write, and report success next time.
            file.sync().inspect_err(|cause| self.abandon(cause))?;
            self.durable.send_modify(|durable| durable.position = position);
        }
        Ok(())
    }

    /// Waits for whoever syncs to pass `position`.
    pub(crate) async fn synced(&self, position: u64) -> io::Result<()> {
        let mut updates = self.durable.subscribe();
        let reached =
            updates.wait_for(|durable| durable.position >= position || durable.abandoned).await;
        match reached {
            Ok(durable) if durable.position >= position => Ok(()),
            _ => Err(io::Error::other("the log could not be synced")),
        }
    }

    /// Refuses writes until a snapshot has replaced the log.
    pub(crate) fn abandon(&self, cause: &io::Error) {
        self.fail(cause, true);
        self.durable.send_modify(|durable| durable.abandoned = true);
    }

    fn fail(&self, cause: &io::Error, abandoned: bool) {
        let mut fault = self.fault.lock();
        if fault.as_ref().is_none_or(|earlier| abandoned && !earlier.abandoned) {
            tracing::error!("refusing writes: the log has failed: {cause}");
            *fault = Some(Fault { cause: cause.to_string(), abandoned });
            self.faulty.store(true, Release);
        }
    }

    /// Goes on in the next generation's file. `paused` must call its argument while no command
    /// runs; that takes two small writes, and the slow syncs come before and after.
    pub(super) fn rotate<T>(
        &self,
        paused: impl FnOnce(&mut dyn FnMut() -> io::Result<()>) -> io::Result<T>,
    ) -> io::Result<T> {
        let _syncing = self.syncing.lock();
        self.check()?;
        let mut other = Segment::prepare(&*self.disk, self.generation() + 1)?;
        let result = paused(&mut || {
            let mut writer = self.writer.lock();
            self.check()?;
            self.write(&mut writer, self.position())?;
            let end = self.len.load(Relaxed);
            writer
                .segment
                .file
                .write(&record::end_record(end), end)
                .inspect_err(|cause| self.abandon(cause))?;
            std::mem::swap(&mut writer.segment, &mut other);
            self.start_file();
            Ok(())
        })?;
        // Space that was reserved beyond its end would stay taken if the snapshot failed.
        let _ = other.file.len().and_then(|len| other.file.truncate(len));
        let confirmed =
            other.file.sync().and_then(|()| Segment::confirm(&*self.disk, other.generation + 1));
        confirmed.inspect_err(|cause| self.abandon(cause)).map(|()| result)
    }

    /// Replaces an abandoned log, once a snapshot of `generation` holds all that was appended.
    pub(super) fn restart(&self, generation: u64) -> io::Result<()> {
        let segment = Segment::create(&*self.disk, generation)?;
        let _syncing = self.syncing.lock();
        let mut writer = self.writer.lock();
        let position = self.position();
        *writer = Writer { segment, record: Vec::new(), record_end: position };
        self.pending.lock().truncate(HEADER_LEN);
        self.release(position - self.written.swap(position, Release));
        self.start_file();
        self.durable.send_replace(Durable { position, abandoned: false });
        let mut fault = self.fault.lock();
        *fault = None;
        self.faulty.store(false, Release);
        tracing::info!("a snapshot has replaced the failed log: accepting writes again");
        Ok(())
    }

    fn start_file(&self) {
        self.len.store(FILE_HEADER_LEN, Relaxed);
        self.reserved.store(FILE_HEADER_LEN, Relaxed);
    }
}
