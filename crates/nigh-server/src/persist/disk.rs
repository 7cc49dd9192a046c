//! The data folder behind a trait, so that tests can fail any operation and cut the power.

use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::sync::Arc;

pub(crate) trait Disk: Send + Sync {
    /// For messages.
    fn path(&self, name: &str) -> PathBuf;
    fn list(&self) -> io::Result<Vec<String>>;
    /// Empties the file if it exists.
    fn create(&self, name: &str) -> io::Result<Arc<dyn DiskFile>>;
    fn open(&self, name: &str, writable: bool) -> io::Result<Arc<dyn DiskFile>>;
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    fn remove(&self, name: &str) -> io::Result<()>;
    /// Makes creations, renames and removals survive a power cut.
    fn sync(&self) -> io::Result<()>;
    fn free_bytes(&self) -> io::Result<u64>;

    /// Fails if someone else has removed, moved or replaced the folder or its files.
    fn verify(&self) -> io::Result<()> {
        Ok(())
    }

    /// After that, makes the folder fit for a fresh snapshot, unless it may now be someone else's.
    fn reclaim(&self) -> io::Result<()> {
        Ok(())
    }
}

pub(crate) trait DiskFile: Send + Sync {
    fn len(&self) -> io::Result<u64>;
    fn read(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;
    /// May have written a part when it fails.
    fn write(&self, bytes: &[u8], offset: u64) -> io::Result<()>;
    /// Sets space aside for later writes, and leaves the length alone.
    fn reserve(&self, offset: u64, len: u64) -> io::Result<()>;
    fn truncate(&self, len: u64) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;
}

/// Reads a [`DiskFile`] in order.
pub(crate) struct Cursor {
    pub(crate) file: Arc<dyn DiskFile>,
    pub(crate) offset: u64,
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.file.read(buffer, self.offset)?;
        self.offset += len as u64;
        Ok(len)
    }
}

impl Seek for Cursor {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.offset = match to {
            SeekFrom::Start(offset) => offset,
            SeekFrom::Current(change) => self.offset.saturating_add_signed(change),
            SeekFrom::End(change) => self.file.len()?.saturating_add_signed(change),
        };
        Ok(self.offset)
    }
}
