//! A disk in memory that fails on demand, and knows what a power cut would leave.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::persist::disk::{Disk, DiskFile};

#[derive(Clone, Default)]
pub struct FakeDisk(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    files: Vec<Contents>,
    names: BTreeMap<String, usize>,
    /// What the folder has held since it was last synced, the synced listing first.
    earlier_names: Vec<BTreeMap<String, usize>>,
    operations: usize,
    failing: std::ops::Range<usize>,
    size: Option<usize>,
}

#[derive(Clone, Default)]
struct Contents {
    cached: Vec<u8>,
    synced: Vec<u8>,
    /// As on Linux, bytes whose sync has failed count as clean, and no later sync writes them.
    forgotten: Vec<std::ops::Range<usize>>,
    reserved: usize,
}

struct FakeFile(FakeDisk, usize);

impl State {
    fn operate(&mut self) -> io::Result<()> {
        self.operations += 1;
        if self.failing.contains(&(self.operations - 1)) {
            Err(io::Error::other("injected failure"))
        } else {
            Ok(())
        }
    }

    fn taken(&self, file: usize) -> usize {
        self.files[file].cached.len().max(self.files[file].reserved)
    }

    fn used(&self) -> usize {
        self.names.values().map(|file| self.taken(*file)).sum()
    }

    fn free(&self) -> usize {
        self.size.map_or(usize::MAX, |size| size.saturating_sub(self.used()))
    }

    fn change_names(&mut self) -> io::Result<&mut BTreeMap<String, usize>> {
        self.operate()?;
        self.earlier_names.push(self.names.clone());
        Ok(&mut self.names)
    }
}

impl FakeDisk {
    pub fn holding(files: impl IntoIterator<Item = (String, Vec<u8>)>) -> Self {
        let mut state = State::default();
        for (name, bytes) in files {
            state.names.insert(name, state.files.len());
            state.files.push(Contents {
                cached: bytes.clone(),
                synced: bytes,
                ..Contents::default()
            });
        }
        Self(Arc::new(Mutex::new(state)))
    }

    /// Fails these writes, syncs, renames and so on, counted from the disk's creation.
    #[cfg(test)]
    pub(crate) fn fail(&self, operations: std::ops::Range<usize>) {
        self.0.lock().failing = operations;
    }

    #[cfg(test)]
    pub(crate) fn set_size(&self, bytes: usize) {
        self.0.lock().size = Some(bytes);
    }

    /// With what is only reserved.
    #[cfg(test)]
    pub(crate) fn used(&self) -> usize {
        self.0.lock().used()
    }

    #[cfg(test)]
    pub(crate) fn operations(&self) -> usize {
        self.0.lock().operations
    }

    /// What a killed process leaves.
    pub fn files(&self) -> BTreeMap<String, Vec<u8>> {
        let state = self.0.lock();
        state
            .names
            .iter()
            .map(|(name, file)| (name.clone(), state.files[*file].cached.clone()))
            .collect()
    }

    /// The folder as at any time since its last sync, and of each file the synced bytes and perhaps
    /// some of the rest.
    #[cfg(test)]
    pub(crate) fn after_power_cut(&self, random: &mut impl rand::Rng) -> Self {
        let state = self.0.lock();
        let names = state
            .earlier_names
            .get(random.random_range(0..=state.earlier_names.len()))
            .unwrap_or(&state.names);
        Self::holding(names.iter().map(|(name, file)| {
            let Contents { cached, synced, .. } = &state.files[*file];
            let unsynced = cached.get(synced.len()..).unwrap_or_default();
            let kept = [0, unsynced.len(), random.random_range(0..=unsynced.len())]
                [random.random_range(0..3)];
            (name.clone(), [synced, &unsynced[..kept]].concat())
        }))
    }
}

impl Disk for FakeDisk {
    fn path(&self, name: &str) -> PathBuf {
        name.into()
    }

    fn list(&self) -> io::Result<Vec<String>> {
        Ok(self.0.lock().names.keys().cloned().collect())
    }

    fn create(&self, name: &str) -> io::Result<Arc<dyn DiskFile>> {
        let mut state = self.0.lock();
        let file = state.files.len();
        state.change_names()?.insert(name.into(), file);
        state.files.push(Contents::default());
        Ok(Arc::new(FakeFile(self.clone(), file)))
    }

    fn open(&self, name: &str, _: bool) -> io::Result<Arc<dyn DiskFile>> {
        let file = *self.0.lock().names.get(name).ok_or(io::ErrorKind::NotFound)?;
        Ok(Arc::new(FakeFile(self.clone(), file)))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let mut state = self.0.lock();
        let names = state.change_names()?;
        let file = names.remove(from).ok_or(io::ErrorKind::NotFound)?;
        names.insert(to.into(), file);
        Ok(())
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.0.lock().change_names()?.remove(name).map(drop).ok_or(io::ErrorKind::NotFound.into())
    }

    fn sync(&self) -> io::Result<()> {
        let mut state = self.0.lock();
        state.operate().map(|()| state.earlier_names.clear())
    }

    fn free_bytes(&self) -> io::Result<u64> {
        Ok(self.0.lock().free() as u64)
    }
}

impl FakeFile {
    fn require_room(&self, end: usize) -> io::Result<()> {
        let state = self.0.0.lock();
        let fits = end.saturating_sub(state.taken(self.1)) <= state.free();
        if fits { Ok(()) } else { Err(io::ErrorKind::StorageFull.into()) }
    }

    fn change(&self, change: impl FnOnce(&mut Contents, bool)) -> io::Result<()> {
        let mut state = self.0.0.lock();
        let result = state.operate();
        change(&mut state.files[self.1], result.is_ok());
        result
    }
}

impl DiskFile for FakeFile {
    fn len(&self) -> io::Result<u64> {
        Ok(self.0.0.lock().files[self.1].cached.len() as u64)
    }

    fn read(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        io::Read::read(
            &mut self.0.0.lock().files[self.1].cached.get(offset as usize..).unwrap_or_default(),
            buffer,
        )
    }

    /// A failed write gets half-way.
    fn write(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.require_room(offset as usize + bytes.len())?;
        self.change(|file, succeeds| {
            let bytes = &bytes[..if succeeds { bytes.len() } else { bytes.len() / 2 }];
            let end = offset as usize + bytes.len();
            file.cached.resize(file.cached.len().max(end), 0);
            file.cached[offset as usize..end].copy_from_slice(bytes);
        })
    }

    fn reserve(&self, offset: u64, len: u64) -> io::Result<()> {
        let end = (offset + len) as usize;
        self.require_room(end)?;
        self.change(|file, _| file.reserved = file.reserved.max(end))
    }

    fn truncate(&self, len: u64) -> io::Result<()> {
        self.change(|file, succeeds| {
            if succeeds {
                file.cached.truncate(len as usize);
                file.reserved = 0;
            }
        })
    }

    fn sync(&self) -> io::Result<()> {
        self.change(|file, succeeds| {
            if !succeeds {
                return file.forgotten.push(file.synced.len()..file.cached.len());
            }
            file.synced.clone_from(&file.cached);
            for range in &file.forgotten {
                file.synced.get_mut(range.clone()).unwrap_or_default().fill(0);
            }
        })
    }
}
