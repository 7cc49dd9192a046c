//! What writes have overwritten since an array was frozen.
//!
//! Random writes reach every page of a filter within moments, so copying pages on write, as `fork`
//! does, would double its memory. This keeps only the overwritten bytes, and only for the chunks
//! that the reader has yet to pass.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The most that a 16-bit offset reaches.
pub(super) const CHUNK: usize = 1 << 16;
/// A record is the old bytes, their offset (u16) and their length (u8), so it reads backwards.
const TRAILER: usize = 3;
const GROWTH_STEP: usize = 512;

static PRESERVED: AtomicUsize = AtomicUsize::new(0);

/// The memory that all unfinished [`Image`](crate::host::Image)s hold because their sketches have
/// since been written or dropped.
pub fn preserved_bytes() -> usize {
    PRESERVED.load(Relaxed)
}

/// Bytes that count as preserved until this is dropped.
pub(super) struct Preserved(usize);

impl Preserved {
    pub(super) fn new(bytes: usize) -> Self {
        PRESERVED.fetch_add(bytes, Relaxed);
        Self(bytes)
    }
}

impl Drop for Preserved {
    fn drop(&mut self) {
        PRESERVED.fetch_sub(self.0, Relaxed);
    }
}

/// The old contents of an array, which is read in chunks of 64 KiB from its start.
#[derive(Default)]
pub struct Undo {
    /// Empty until the first write.
    chunks: Vec<Chunk>,
    /// Chunks below this one are no longer wanted.
    passed: usize,
    /// How many of the others are kept whole.
    whole: usize,
}

#[derive(Default)]
struct Chunk {
    /// Records, or the whole old chunk once that is the smaller.
    bytes: Vec<u8>,
    whole: bool,
}

impl Undo {
    /// The bytes in every chunk but the last.
    pub const CHUNK: usize = CHUNK;

    /// Keeps `live[range]`, which is about to be overwritten.
    pub fn save(&mut self, live: &[u8], range: Range<usize>) {
        for index in (range.start / CHUNK).max(self.passed)..range.end.div_ceil(CHUNK) {
            if self.chunks.is_empty() {
                self.chunks.resize_with(live.len().div_ceil(CHUNK), Chunk::default);
            }
            let base = index * CHUNK;
            let within = range.start.saturating_sub(base)..(range.end - base).min(CHUNK);
            let chunk = &mut self.chunks[index];
            if !chunk.whole {
                chunk.save(chunk_of(live, index), within);
                self.whole += usize::from(chunk.whole);
            }
        }
    }

    /// Whether no write to an array of `len` bytes has anything more to keep.
    #[inline]
    pub(super) fn is_complete(&self, len: usize) -> bool {
        self.passed + self.whole >= len.div_ceil(CHUNK)
    }

    /// Appends chunk `index` as it was when frozen.
    pub fn restore(&self, live: &[u8], index: usize, out: &mut Vec<u8>) {
        debug_assert!(index >= self.passed);
        match self.chunks.get(index) {
            Some(chunk) => chunk.restore(chunk_of(live, index), out),
            None => out.extend_from_slice(chunk_of(live, index)),
        }
    }

    /// Forgets every chunk below `index`.
    pub fn pass(&mut self, index: usize) {
        for chunk in self.chunks.iter_mut().take(index).skip(self.passed) {
            self.whole -= usize::from(std::mem::take(chunk).whole);
        }
        self.passed = self.passed.max(index);
    }
}

fn chunk_of(live: &[u8], index: usize) -> &[u8] {
    &live[index * CHUNK..live.len().min((index + 1) * CHUNK)]
}

impl Chunk {
    fn save(&mut self, live: &[u8], range: Range<usize>) {
        let needed = range.len() + TRAILER;
        if range.len() > usize::from(u8::MAX) || self.bytes.len() + needed > live.len() {
            let mut bytes = Vec::with_capacity(live.len());
            self.restore(live, &mut bytes);
            PRESERVED.fetch_add(bytes.capacity(), Relaxed);
            *self = Self { bytes, whole: true };
            return;
        }
        let capacity = self.bytes.capacity();
        if self.bytes.len() + needed > capacity {
            // Doubling would leave up to half of the memory unused.
            self.bytes.reserve_exact(GROWTH_STEP + capacity / 4);
            PRESERVED.fetch_add(self.bytes.capacity() - capacity, Relaxed);
        }
        let [low, high] = (range.start as u16).to_le_bytes();
        let trailer = [low, high, range.len() as u8];
        self.bytes.extend_from_slice(&live[range]);
        self.bytes.extend_from_slice(&trailer);
    }

    fn restore(&self, live: &[u8], out: &mut Vec<u8>) {
        if self.whole {
            return out.extend_from_slice(&self.bytes);
        }
        let base = out.len();
        out.extend_from_slice(live);
        let mut records = self.bytes.as_slice();
        while let Some((rest, &[low, high, len])) = records.split_last_chunk::<TRAILER>() {
            let (earlier, old) = rest.split_at(rest.len() - usize::from(len));
            let start = base + usize::from(u16::from_le_bytes([low, high]));
            out[start..start + old.len()].copy_from_slice(old);
            records = earlier;
        }
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        PRESERVED.fetch_sub(self.bytes.capacity(), Relaxed);
    }
}
