//! The framing that logs and snapshots share. Numbers are little-endian.
//!
//! ```text
//! file:   magic (8) | version u32 | generation u64 | CRC-32 of those | records
//! record: length u64 | CRC-32 of the length and the record's offset | payload | its CRC-32
//! ```
//!
//! An empty record ends a file. The offset in the checksum keeps a client's bytes from passing for
//! a record when a damaged file is searched.

use std::io::{self, BufReader, Read, Seek, SeekFrom};

use super::disk::{Cursor, Disk};
use super::names::{Name, Role};
use crate::{Damage, Error};

/// Version 1 differs only in that its logs have no effects, so one reader serves both.
pub(super) const VERSION: u32 = 2;
pub(crate) const FILE_HEADER_LEN: u64 = 24;
pub(crate) const HEADER_LEN: usize = 12;
const TRAILER_LEN: u64 = 4;
/// Small enough to be in the cache still when it is checksummed.
const READ_LEN: usize = 256 << 10;
const SECTOR: u64 = 512;

pub(super) fn file_header(name: Name) -> Vec<u8> {
    header_of_version(name, VERSION)
}

/// The name that a file with this start should have.
pub(super) fn name_in(start: &[u8; FILE_HEADER_LEN as usize]) -> Option<Name> {
    let generation = u64::from_le_bytes(*start[12..].first_chunk()?);
    let names = [Role::Snapshot, Role::Log].map(|role| role.of(generation));
    names.into_iter().find(|name| file_header(*name)[..8] == start[..8])
}

fn header_of_version(name: Name, version: u32) -> Vec<u8> {
    let magic = if name.role.is_log() { b"NIGH-LOG" } else { b"NIGHSNAP" };
    let mut header = [&magic[..], &version.to_le_bytes(), &name.generation.to_le_bytes()].concat();
    header.extend(crc32fast::hash(&header).to_le_bytes());
    header
}

pub(super) fn header(len: u64, offset: u64) -> [u8; HEADER_LEN] {
    let checksum = crc32fast::hash(&(u128::from(len) | u128::from(offset) << 64).to_le_bytes());
    let mut header = [0; HEADER_LEN];
    header[..8].copy_from_slice(&len.to_le_bytes());
    header[8..].copy_from_slice(&checksum.to_le_bytes());
    header
}

/// Frames a payload that stands after [`HEADER_LEN`] spare bytes.
pub(crate) fn seal(record: &mut Vec<u8>, offset: u64) {
    let (spare, payload) = record.split_at_mut(HEADER_LEN);
    spare.copy_from_slice(&header(payload.len() as u64, offset));
    let checksum = crc32fast::hash(payload);
    record.extend(checksum.to_le_bytes());
}

/// What comes before and after a payload that is in several parts.
pub(super) fn framing(parts: &[&[u8]], offset: u64) -> ([u8; HEADER_LEN], [u8; 4]) {
    let mut hasher = crc32fast::Hasher::new();
    parts.iter().for_each(|part| hasher.update(part));
    let len = parts.iter().map(|part| part.len() as u64).sum();
    (header(len, offset), hasher.finalize().to_le_bytes())
}

pub(super) fn end_record(offset: u64) -> Vec<u8> {
    let mut record = vec![0; HEADER_LEN];
    seal(&mut record, offset);
    record
}

/// What stood at some offset.
pub(super) enum Step<T> {
    Record(T),
    /// The empty record, with nothing after it.
    End,
    /// The file stops here, or in a record that a crash cut short.
    Stop,
    /// The reader has moved on to the next valid record, if there is one.
    Damaged(&'static str),
}

pub(super) struct RecordReader<'a> {
    disk: &'a dyn Disk,
    name: Name,
    input: BufReader<Cursor>,
    pub(super) len: u64,
    /// Known once the header has been read.
    pub(super) version: u32,
    /// Where the last step began.
    pub(super) start: u64,
    next: u64,
}

/// A record's payload, checksummed as it is read.
pub(super) struct Payload<'a> {
    pub(super) input: io::Take<&'a mut BufReader<Cursor>>,
    hasher: crc32fast::Hasher,
}

impl Read for Payload<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = buffer.len().min(READ_LEN);
        let len = self.input.read(&mut buffer[..len])?;
        self.hasher.update(&buffer[..len]);
        Ok(len)
    }
}

impl<'a> RecordReader<'a> {
    pub(super) fn open(disk: &'a dyn Disk, name: Name) -> Result<Self, Error> {
        let failed = |cause| Error::File { path: disk.path(&name.to_string()), cause };
        let file = disk.open(&name.to_string(), false).map_err(failed)?;
        let len = file.len().map_err(failed)?;
        let input = BufReader::with_capacity(64 << 10, Cursor { file, offset: 0 });
        Ok(Self { disk, name, input, len, version: VERSION, start: 0, next: FILE_HEADER_LEN })
    }

    /// Reads the file's header, which must come first, and tells whether it is right.
    pub(super) fn has_valid_header(&mut self) -> Result<bool, Error> {
        let mut found = Vec::new();
        let read = self.input.by_ref().take(FILE_HEADER_LEN).read_to_end(&mut found);
        read.map_err(|cause| self.failed(cause))?;
        let expected = file_header(self.name);
        // Only the magic and the version are promised to stay where they are.
        let version = found.strip_prefix(&expected[..8]).and_then(|rest| rest.first_chunk());
        match version.map(|version| u32::from_le_bytes(*version)) {
            Some(version) if version > VERSION => Err(self.newer(format!(
                "its format version is {version}, and this release reads {VERSION}"
            ))),
            Some(version @ 1..) => {
                self.version = version;
                Ok(found == header_of_version(self.name, version))
            }
            _ => Ok(false),
        }
    }

    pub(super) fn path(&self) -> std::path::PathBuf {
        self.disk.path(&self.name.to_string())
    }

    pub(super) fn damage(&self, reason: impl Into<String>) -> Damage {
        Damage { path: self.path(), offset: self.start, reason: reason.into() }
    }

    pub(super) fn newer(&self, detail: String) -> Error {
        Error::NewerFormat { path: self.path(), detail }
    }

    fn failed(&self, cause: io::Error) -> Error {
        Error::File { path: self.path(), cause }
    }

    /// `decode` sees the payload before its checksum does, and is believed only if that holds.
    pub(super) fn step<T>(
        &mut self,
        decode: impl FnOnce(&mut Payload<'_>) -> T,
    ) -> Result<Step<T>, Error> {
        self.try_step(decode).map_err(|cause| self.failed(cause))
    }

    fn try_step<T>(&mut self, decode: impl FnOnce(&mut Payload<'_>) -> T) -> io::Result<Step<T>> {
        self.start = self.next;
        let Some(room) = self.len.checked_sub(self.start + HEADER_LEN as u64 + TRAILER_LEN) else {
            return Ok(Step::Stop);
        };
        let mut found = [0; HEADER_LEN];
        self.input.read_exact(&mut found)?;
        let Some(len) = valid_length(&found, self.start) else {
            return self.after_bad_header(&found, room);
        };
        if len > room {
            return Ok(Step::Stop);
        }
        self.next = self.len - (room - len);
        Ok(match self.read_payload(len, decode)? {
            None if self.has_unwritten_sector_before(self.next)?
                && self.find_record(self.next)?.is_none() =>
            {
                Step::Stop
            }
            None => {
                self.input.seek(SeekFrom::Start(self.next))?;
                Step::Damaged("a record's checksum is wrong")
            }
            Some(decoded) if len > 0 => Step::Record(decoded),
            Some(_) if room == 0 => Step::End,
            Some(_) => Step::Damaged("there are bytes after the end of the file"),
        })
    }

    fn read_payload<T>(
        &mut self,
        len: u64,
        decode: impl FnOnce(&mut Payload<'_>) -> T,
    ) -> io::Result<Option<T>> {
        let mut payload =
            Payload { input: self.input.by_ref().take(len), hasher: crc32fast::Hasher::new() };
        let decoded = decode(&mut payload);
        if payload.input.limit() > 0 {
            io::copy(&mut payload, &mut io::sink())?;
        }
        let checksum = payload.hasher.finalize();
        let mut trailer = [0; TRAILER_LEN as usize];
        self.input.read_exact(&mut trailer)?;
        Ok((trailer == checksum.to_le_bytes()).then_some(decoded))
    }

    /// Junk at the end is a torn write, unless it is a whole record whose header was hit.
    fn after_bad_header<T>(&mut self, found: &[u8; HEADER_LEN], room: u64) -> io::Result<Step<T>> {
        let whole = header(room, self.start);
        let was_whole = room > 0 && (found[..8] == whole[..8] || found[8..] == whole[8..]);
        match self.find_record(self.start + 1)? {
            Some(next) => self.next = next,
            None if was_whole && !self.has_unwritten_sector_before(self.len)? => {
                self.next = self.len
            }
            None => return Ok(Step::Stop),
        }
        self.input.seek(SeekFrom::Start(self.next))?;
        Ok(Step::Damaged("a record's header is wrong"))
    }

    /// A power cut can leave zeros in place of sectors that never arrived.
    fn has_unwritten_sector_before(&mut self, end: u64) -> io::Result<bool> {
        let mut offset = self.start.next_multiple_of(SECTOR);
        self.input.seek(SeekFrom::Start(offset))?;
        let mut sector = [0; SECTOR as usize];
        while offset < end {
            let sector = &mut sector[..SECTOR.min(self.len - offset) as usize];
            self.input.read_exact(sector)?;
            if sector.iter().all(|byte| *byte == 0) {
                return Ok(true);
            }
            offset += SECTOR;
        }
        Ok(false)
    }

    /// The offset of the first valid record header at or after `from`.
    fn find_record(&mut self, from: u64) -> io::Result<Option<u64>> {
        let mut window = Vec::new();
        for base in (from..self.len).step_by(READ_LEN) {
            window.clear();
            self.input.seek(SeekFrom::Start(base))?;
            self.input
                .by_ref()
                .take((READ_LEN + HEADER_LEN - 1) as u64)
                .read_to_end(&mut window)?;
            let plausible = |bytes: &[u8]| bytes[6..8] == [0, 0] && bytes != [0; HEADER_LEN];
            let mut candidates =
                (base..).zip(window.windows(HEADER_LEN)).filter(|(_, bytes)| plausible(bytes));
            if let Some((offset, _)) = candidates.find(|(offset, bytes)| {
                valid_length(bytes, *offset).is_some_and(|len| len < self.len)
            }) {
                return Ok(Some(offset));
            }
        }
        Ok(None)
    }
}

fn valid_length(found: &[u8], offset: u64) -> Option<u64> {
    let len = u64::from_le_bytes(*found.first_chunk()?);
    (found == header(len, offset)).then_some(len)
}
