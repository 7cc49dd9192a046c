//! The data folder behind a trait, so that tests can fail any operation and cut the power.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::Error;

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

/// A real folder, locked against other processes for as long as this lives.
pub(crate) struct Folder {
    path: PathBuf,
    handle: File,
}

impl Folder {
    pub(crate) fn create_or_open(path: &Path) -> Result<Self, Error> {
        let create = || {
            if !path.exists() {
                fs::DirBuilder::new().recursive(true).mode(0o700).create(path)?;
                File::open(path.join(".."))?.sync_all()?;
            }
            Ok(())
        };
        create().map_err(|cause| Error::File { path: path.into(), cause })?;
        Self::open(path)
    }

    pub(crate) fn open(path: &Path) -> Result<Self, Error> {
        let failed = |cause| Error::File { path: path.into(), cause };
        let handle = File::open(path).map_err(failed)?;
        match handle.try_lock() {
            Ok(()) => Ok(Self { path: path.into(), handle }),
            Err(TryLockError::WouldBlock) => Err(Error::FolderInUse(path.into())),
            Err(TryLockError::Error(cause)) => Err(failed(cause)),
        }
    }
}

impl Disk for Folder {
    fn path(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    fn list(&self) -> io::Result<Vec<String>> {
        fs::read_dir(&self.path)?
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into()))
            .collect()
    }

    fn create(&self, name: &str) -> io::Result<Arc<dyn DiskFile>> {
        let mut options = OpenOptions::new();
        Ok(Arc::new(
            options.write(true).create(true).truncate(true).mode(0o600).open(self.path(name))?,
        ))
    }

    fn open(&self, name: &str, writable: bool) -> io::Result<Arc<dyn DiskFile>> {
        Ok(Arc::new(OpenOptions::new().read(true).write(writable).open(self.path(name))?))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.path(from), self.path(to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        fs::remove_file(self.path(name))
    }

    fn sync(&self) -> io::Result<()> {
        self.handle.sync_all()
    }
}

impl DiskFile for File {
    fn len(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn read(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.read_at(buffer, offset)
    }

    fn write(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.write_all_at(bytes, offset)
    }

    /// Where space cannot be reserved, a full disk shows as a failed write, which is also survived.
    #[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
    fn reserve(&self, offset: u64, len: u64) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        {
            use nix::fcntl::{FallocateFlags, fallocate};
            use nix::sys::resource::{Resource, getrlimit};

            // Reserving beyond the length escapes the limit on file size that writing will meet.
            if offset + len > getrlimit(Resource::RLIMIT_FSIZE)?.0 {
                return Err(nix::Error::EFBIG.into());
            }
            match fallocate(self, FallocateFlags::FALLOC_FL_KEEP_SIZE, offset as _, len as _) {
                Ok(()) | Err(nix::Error::EOPNOTSUPP) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    fn truncate(&self, len: u64) -> io::Result<()> {
        self.set_len(len)
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }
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
