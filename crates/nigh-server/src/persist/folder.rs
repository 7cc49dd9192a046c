//! A real data folder.
//!
//! Files are reached through the folder's handle, so nothing that takes its path is ever touched.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nix::dir::Dir;
use nix::fcntl::{OFlag, openat, renameat};
use nix::sys::stat::Mode;
use nix::sys::statvfs::fstatvfs;
use nix::unistd::{UnlinkatFlags, unlinkat};
use parking_lot::Mutex;

use super::disk::{Disk, DiskFile};
use super::names::Name;
use crate::Error;

/// It is locked against other processes for as long as this lives.
pub(crate) struct Folder {
    path: PathBuf,
    state: Mutex<State>,
}

struct State {
    handle: Arc<File>,
    /// The inode of each of our files.
    files: BTreeMap<String, u64>,
}

fn is_same(a: &Metadata, b: &Metadata) -> bool {
    (a.dev(), a.ino()) == (b.dev(), b.ino())
}

impl State {
    fn lock(path: &Path) -> Result<Self, Error> {
        let failed = |cause| Error::File { path: path.into(), cause };
        let handle = Arc::new(File::open(path).map_err(failed)?);
        match handle.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Err(Error::FolderInUse(path.into())),
            Err(TryLockError::Error(cause)) => {
                return Err(Error::UnsuitableFolder {
                    path: path.into(),
                    operation: "lock",
                    cause,
                });
            }
        }
        let mut state = Self { handle, files: BTreeMap::new() };
        state.files = state.present().map_err(failed)?;
        Ok(state)
    }

    fn create_or_lock(path: &Path) -> Result<Self, Error> {
        let failed = |cause| Error::File { path: path.into(), cause };
        let sync = |folder: &File| {
            folder.sync_all().map_err(|cause| match cause.kind() {
                io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported => {
                    Error::UnsuitableFolder { path: path.into(), operation: "sync", cause }
                }
                _ => failed(cause),
            })
        };
        if !path.exists() {
            fs::DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(failed)?;
            sync(&File::open(path.join("..")).map_err(failed)?)?;
        }
        let state = Self::lock(path)?;
        sync(&state.handle).map(|()| state)
    }

    /// Without NONBLOCK, opening a stray pipe would hang.
    fn open(&self, name: &str, flags: OFlag) -> io::Result<File> {
        let flags = flags | OFlag::O_CLOEXEC | OFlag::O_NONBLOCK;
        Ok(openat(&self.handle, name, flags, Mode::S_IRUSR | Mode::S_IWUSR)?.into())
    }

    fn list(&self) -> io::Result<Vec<String>> {
        let mut folder = Dir::from_fd(self.open(".", OFlag::O_DIRECTORY)?.into())?;
        folder.iter().map(|entry| Ok(entry?.file_name().to_string_lossy().into())).collect()
    }

    /// The files that have names of ours.
    fn present(&self) -> io::Result<BTreeMap<String, u64>> {
        let ours = self.list()?.into_iter().filter(|name| Name::parse(name).is_some());
        let with_inode = |name: String| {
            let found =
                nix::sys::stat::fstatat(&self.handle, name.as_str(), nix::fcntl::AtFlags::empty());
            Some((name, found.ok()?.st_ino))
        };
        Ok(ours.filter_map(with_inode).collect())
    }
}

impl Folder {
    pub(crate) fn create_or_open(path: &Path) -> Result<Self, Error> {
        Ok(Self { state: State::create_or_lock(path)?.into(), path: path.into() })
    }

    pub(crate) fn open(path: &Path) -> Result<Self, Error> {
        Ok(Self { state: State::lock(path)?.into(), path: path.into() })
    }

    fn handle(&self) -> Arc<File> {
        Arc::clone(&self.state.lock().handle)
    }

    fn displaced(&self, how: &str) -> io::Error {
        io::Error::other(format!("the data folder {} {how}", self.path.display()))
    }

    /// Our files that are there, if the folder is in its place and holds nobody else's.
    fn remaining(&self, state: &State) -> io::Result<BTreeMap<String, u64>> {
        let own = state.handle.metadata()?;
        if own.nlink() == 0 {
            return Err(self.displaced("has been deleted"));
        }
        match fs::metadata(&self.path) {
            Ok(found) if is_same(&found, &own) => {}
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => return Err(cause),
            _ => return Err(self.displaced("has been moved, with its data: move it back")),
        }
        let present = state.present()?;
        match present.iter().find(|(name, inode)| state.files.get(*name) != Some(inode)) {
            Some((name, _)) => {
                Err(self.displaced(&format!("holds a {name} that this server did not write")))
            }
            None => Ok(present),
        }
    }
}

impl Disk for Folder {
    fn path(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    fn list(&self) -> io::Result<Vec<String>> {
        self.state.lock().list()
    }

    fn create(&self, name: &str) -> io::Result<Arc<dyn DiskFile>> {
        let mut state = self.state.lock();
        let file = state.open(name, OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_TRUNC)?;
        state.files.insert(name.into(), file.metadata()?.ino());
        Ok(Arc::new(file))
    }

    fn open(&self, name: &str, writable: bool) -> io::Result<Arc<dyn DiskFile>> {
        let access = if writable { OFlag::O_RDWR } else { OFlag::O_RDONLY };
        Ok(Arc::new(self.state.lock().open(name, access)?))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let mut state = self.state.lock();
        renameat(&state.handle, from, &state.handle, to)?;
        let inode = state.files.remove(from);
        state.files.extend(inode.map(|inode| (to.into(), inode)));
        Ok(())
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        let mut state = self.state.lock();
        // Freeing a large file is slow. While it is open, that waits until the lock is released.
        let open = state.open(name, OFlag::O_RDONLY);
        unlinkat(&state.handle, name, UnlinkatFlags::NoRemoveDir)?;
        state.files.remove(name);
        drop(state);
        drop(open);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        self.handle().sync_all()
    }

    #[allow(clippy::useless_conversion, reason = "the widths differ between systems")]
    fn free_bytes(&self) -> io::Result<u64> {
        let space = fstatvfs(self.handle())?;
        // Some network file systems give zeros for unknown.
        if space.blocks() == 0 {
            return Ok(u64::MAX);
        }
        Ok(u64::from(space.blocks_available()).saturating_mul(space.fragment_size().into()))
    }

    fn verify(&self) -> io::Result<()> {
        let state = self.state.lock();
        let remaining = self.remaining(&state)?;
        match state.files.keys().find(|name| !remaining.contains_key(*name)) {
            Some(name) => Err(self.displaced(&format!("has lost its file {name}"))),
            None => Ok(()),
        }
    }

    fn reclaim(&self) -> io::Result<()> {
        let mut state = self.state.lock();
        if state.handle.metadata()?.nlink() == 0 {
            let fresh = State::create_or_lock(&self.path).map_err(io::Error::other)?;
            if !fresh.files.is_empty() {
                return Err(self.displaced("has been replaced by one with other data"));
            }
            *state = fresh;
        }
        state.files = self.remaining(&state)?;
        Ok(())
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
