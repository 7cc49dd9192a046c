//! Moves a sketch of any size in chunks of its uncompressed sketch file.
//!
//! Cursors work as BF.SCANDUMP's do. Cursor 0 gives (1, the file's header). Any other gives the
//! next bytes and the cursor moved on by their length, until (0, nothing).

use std::io::{self, Read};
use std::sync::Arc;

use nigh::Sketch;
use nigh::host::{CHECKSUM_LEN, FieldSink, HEADER_LEN, copy_of, file_len, read_image};
use nigh::{Error, ErrorKind};
use xxhash_rust::xxh3::Xxh3;

pub const CHUNK_LEN: usize = 16 << 20;

/// The start of a sketch file, which a key holds until the last chunk arrives.
#[derive(Clone, Debug, PartialEq)]
pub struct Upload {
    /// Shared, so that a snapshot's copy costs nothing. The first begins with the header.
    chunks: Vec<Arc<Vec<u8>>>,
    pub(crate) received: u64,
    pub(crate) total: u64,
}

impl Upload {
    /// `first` must hold at least the header.
    pub fn start(first: &[u8]) -> nigh::Result<Self> {
        let mut upload = Self { chunks: Vec::new(), received: 0, total: file_len(first)? };
        upload.push(first)?;
        Ok(upload)
    }

    pub fn push(&mut self, chunk: &[u8]) -> nigh::Result<()> {
        if chunk.len() as u64 > self.total - self.received {
            return Err(Error::new(ErrorKind::Corrupt, "there are bytes after the sketch"));
        }
        self.chunks.push(Arc::new(copy_of(chunk)?));
        self.received += chunk.len() as u64;
        Ok(())
    }

    pub fn chunks(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.chunks.iter().map(|chunk| chunk.as_slice())
    }

    /// Writes the bytes so far as strings that do not depend on how they arrived.
    pub(crate) fn save(&self, out: &mut dyn FieldSink) {
        let (mut joined, mut string) = (Joined { current: &[], rest: self.chunks() }, Vec::new());
        out.unsigned(self.received.div_ceil(CHUNK_LEN as u64));
        while joined
            .by_ref()
            .take(CHUNK_LEN as u64)
            .read_to_end(&mut string)
            .is_ok_and(|len| len > 0)
        {
            out.string(&string);
            string.clear();
        }
    }

    pub fn is_complete(&self) -> bool {
        self.received == self.total
    }

    pub fn memory_bytes(&self) -> usize {
        const CHUNK_OVERHEAD: usize = 64;
        size_of::<Self>() + self.received as usize + self.chunks.len() * CHUNK_OVERHEAD
    }

    /// Decodes a complete upload.
    pub fn finish(&self) -> nigh::Result<Sketch> {
        let image_len = self.total - CHECKSUM_LEN as u64;
        let mut hasher = Xxh3::new();
        let mut checksum = Vec::new();
        let mut unhashed = image_len;
        for chunk in self.chunks() {
            let (image, rest) = chunk.split_at(unhashed.min(chunk.len() as u64) as usize);
            hasher.update(image);
            checksum.extend_from_slice(rest);
            unhashed -= image.len() as u64;
        }
        if checksum != hasher.digest().to_le_bytes() {
            let message =
                "the checksum is wrong: the chunks are damaged, or the sketch changed between them";
            return Err(Error::new(ErrorKind::Corrupt, message));
        }
        read_image(&mut Joined { current: &[], rest: self.chunks() }, image_len)
    }
}

struct Joined<'a, I> {
    current: &'a [u8],
    rest: I,
}

impl<'a, I: Iterator<Item = &'a [u8]>> Read for Joined<'a, I> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.current.is_empty() {
            self.current = self.rest.find(|chunk| !chunk.is_empty()).unwrap_or_default();
        }
        self.current.read(buffer)
    }
}

/// The next cursor and chunk.
pub fn chunk_at(sketch: &Sketch, cursor: i64) -> (i64, Vec<u8>) {
    let mut image = sketch.image();
    let mut chunk = Vec::new();
    if cursor == 0 {
        image.append_to(&mut chunk, HEADER_LEN);
        return (1, chunk);
    }
    let offset =
        usize::try_from(cursor).map_or(usize::MAX, |cursor| cursor.saturating_add(HEADER_LEN - 1));
    if offset >= image.remaining() {
        return (0, chunk);
    }
    image.skip(offset);
    image.append_to(&mut chunk, CHUNK_LEN);
    if image.remaining() == 0 {
        chunk.extend(sketch.image().checksum());
    }
    (cursor + chunk.len() as i64, chunk)
}
