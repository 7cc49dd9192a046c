//! Decodes a sketch once, however many rows, vectors and threads ask about it.
//!
//! DuckDB shows a constant as rows that point to the same bytes, as it does the BLOBs of a join's small
//! side. Within a vector that address tells a repeat. Between vectors the bytes themselves must.

use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use foldhash::HashMap;
use nigh::Sketch;

use crate::Result;
use crate::api::Vector;

/// A thread keeps sketches of so many bytes, besides its largest.
const KEPT_BYTES: usize = 256 << 20;
/// To read a file of this size for each vector would cost more than the vector's answers.
const LARGE_FILE: usize = 256 << 10;

/// The length of a file, its checksum, and a hash of its bytes as they are now.
type Identity = (usize, u64, u64);
type Shared = OnceLock<nigh::Result<Arc<Opened>>>;

/// The large files that any thread has open.
static LARGE: Mutex<Vec<(Identity, Weak<Shared>)>> = Mutex::new(Vec::new());

pub(crate) struct Opened {
    pub(crate) sketch: Sketch,
    merged_panes: OnceLock<nigh::Result<Option<Sketch>>>,
}

impl Opened {
    fn new(file: &[u8]) -> nigh::Result<Arc<Self>> {
        Ok(Arc::new(Self { sketch: Sketch::from_bytes(file)?, merged_panes: OnceLock::new() }))
    }

    /// A window answers for its own latest time, as a file does, so no answer depends on the clock.
    pub(crate) fn time(&self) -> u64 {
        self.sketch.time().unwrap_or(0)
    }

    /// The sketch, or the merge of its panes.
    pub(crate) fn answering(&self) -> Result<&Sketch> {
        let merged = self.merged_panes.get_or_init(|| self.sketch.answers_at(self.time(), None));
        Ok(merged.as_ref().map_err(Clone::clone)?.as_ref().unwrap_or(&self.sketch))
    }
}

/// The sketches that one thread keeps for one call in a query.
#[derive(Default)]
pub(crate) struct Decoded {
    kept: HashMap<Identity, Arc<Shared>>,
    /// The hashes of large files, by address, length and checksum. A damaged copy that takes the very
    /// place of a sound one therefore gets the sound one's answers.
    hashes: HashMap<(usize, usize, u64), u64>,
    bytes: usize,
    largest: usize,
}

impl Decoded {
    /// Gives `ask` each sketch of the column, with the rows that have it.
    pub(crate) fn each(
        &mut self,
        column: &Vector<'_>,
        mut ask: impl FnMut(&Opened, &[usize]) -> Result,
    ) -> Result {
        let (file, place) = (column.strings(), |file: &[u8]| (file.as_ptr(), file.len()));
        let mut rows = Vec::from_iter((0..column.len()).filter(|row| column.is_valid(*row)));
        rows.sort_by_key(|row| place(file(*row)));
        for same in rows.chunk_by(|one, next| place(file(*one)) == place(file(*next))) {
            // If every argument is a constant, DuckDB asks about one row for each vector.
            let is_repeated = same.len() > 1 || rows.len() == 1;
            ask(&*self.open(file(same[0]), is_repeated)?, same)?;
        }
        Ok(())
    }

    /// A small file that is not repeated is not worth keeping.
    pub(crate) fn open(&mut self, file: &[u8], is_repeated: bool) -> Result<Arc<Opened>> {
        let is_large = file.len() >= LARGE_FILE;
        if !is_repeated && !is_large {
            return Ok(Opened::new(file)?);
        }
        let checksum = file.last_chunk().copied().map_or(0, u64::from_le_bytes);
        let (place, hash) = ((file.as_ptr().addr(), file.len(), checksum), || nigh::hash(file, 0));
        let hash = if is_large { *self.hashes.entry(place).or_insert_with(hash) } else { hash() };
        let identity = (file.len(), checksum, hash);
        let known = self.kept.get(&identity).cloned();
        let is_new = known.is_none();
        let shared =
            known.unwrap_or_else(|| if is_large { shared(identity) } else { Arc::default() });
        let opened = shared.get_or_init(|| Opened::new(file)).clone();
        if opened.is_err() {
            self.hashes.remove(&place);
        }
        let opened = opened?;
        if is_new {
            self.keep(identity, shared, opened.sketch.memory_bytes());
        }
        Ok(opened)
    }

    fn keep(&mut self, identity: Identity, shared: Arc<Shared>, bytes: usize) {
        if self.bytes - self.largest + bytes.min(self.largest) > KEPT_BYTES {
            *self = Self::default();
        }
        (self.bytes, self.largest) = (self.bytes + bytes, self.largest.max(bytes));
        self.kept.insert(identity, shared);
    }
}

fn shared(identity: Identity) -> Arc<Shared> {
    let mut open = LARGE.lock().unwrap_or_else(PoisonError::into_inner);
    open.retain(|(_, shared)| shared.strong_count() > 0);
    let found = open.iter().filter(|(it, _)| *it == identity).find_map(|(_, it)| it.upgrade());
    found.unwrap_or_else(|| {
        let shared = Arc::default();
        open.push((identity, Arc::downgrade(&shared)));
        shared
    })
}

#[cfg(test)]
mod tests {
    use nigh::Bloom;

    use super::*;

    fn filter(items: u64) -> Vec<u8> {
        let mut filter = Bloom::new(items, 0.001).unwrap();
        filter.insert_iter(nigh::items::integers(0..items));
        filter.to_bytes()
    }

    #[test]
    fn a_repeated_file_is_decoded_once_wherever_it_lies() {
        let (mut decoded, file) = (Decoded::default(), filter(100));
        let first = decoded.open(&file, true).unwrap();
        assert!(!Arc::ptr_eq(&first, &decoded.open(&filter(101), true).unwrap()));
        assert!(Arc::ptr_eq(&first, &decoded.open(&file.clone(), true).unwrap()));
    }

    #[test]
    fn threads_share_a_large_file_until_their_queries_end() {
        let (mut ours, mut theirs, file) =
            (Decoded::default(), Decoded::default(), filter(200_000));
        let opened = Arc::downgrade(&ours.open(&file, false).unwrap());
        assert!(opened.ptr_eq(&Arc::downgrade(&theirs.open(&file, false).unwrap())));
        drop((ours, theirs));
        assert_eq!(opened.strong_count(), 0);
    }

    #[test]
    fn a_damaged_copy_of_a_kept_file_is_refused() {
        for file in [filter(100), filter(200_001)] {
            let (mut decoded, mut copy) = (Decoded::default(), file.clone());
            decoded.open(&file, true).unwrap();
            copy[file.len() / 2] ^= 1;
            assert!(decoded.open(&copy, true).is_err());
        }
    }
}
