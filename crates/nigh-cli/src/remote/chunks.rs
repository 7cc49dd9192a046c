//! Reads a sketch in the (cursor, bytes) pairs of SCANDUMP, from a server or from memory.
//!
//! In every dialect, cursor 0 gives (1, a header), and any other the bytes from there with the
//! cursor moved on by their length.

use anyhow::{Result, bail};
use indicatif::ProgressBar;
use nigh::{Sketch, redis};
use nigh_commands::{ModuleType, Upload, upload};

use super::abilities::{Abilities, Provider};
use super::server::{Request, Server};
use super::values::KeyType;
use super::{Skip, per_key};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    Bloom,
    Cuckoo,
    /// The sketch file, which only nigh speaks.
    Sketch,
}

impl Dialect {
    /// `None` if that server moves such a key only whole.
    pub(super) fn of(key_type: &KeyType, abilities: &Abilities) -> Option<Self> {
        let KeyType::Module(module_type) = *key_type else { return None };
        match (module_type, abilities.provider(module_type)?) {
            (ModuleType::Bloom, _) => Some(Self::Bloom),
            (ModuleType::Cuckoo, _) => Some(Self::Cuckoo),
            (_, Provider::Nigh) => abilities.provider(ModuleType::Native).map(|_| Self::Sketch),
            (_, Provider::RedisBloom) => None,
        }
    }

    /// The names of SCANDUMP and LOADCHUNK.
    pub(super) fn commands(self) -> (&'static [u8], &'static [u8]) {
        match self {
            Self::Bloom => (b"BF.SCANDUMP", b"BF.LOADCHUNK"),
            Self::Cuckoo => (b"CF.SCANDUMP", b"CF.LOADCHUNK"),
            Self::Sketch => (b"SKETCH.SCANDUMP", b"SKETCH.LOADCHUNK"),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reading {
    /// The sketch as it was at one moment.
    Exact,
    /// A Bloom filter may also have some bits of the items that were added meanwhile.
    AtLeast,
}

#[derive(PartialEq)]
pub(super) struct Chunk {
    pub(super) next: u64,
    pub(super) bytes: Vec<u8>,
}

pub(super) enum Chunks<'a> {
    Key(&'a mut Server, &'a [u8], Dialect),
    Memory(&'a Sketch, Dialect),
}

impl Chunks<'_> {
    pub(super) fn dialect(&self) -> Dialect {
        let (Self::Key(.., dialect) | Self::Memory(_, dialect)) = self;
        *dialect
    }

    /// `None` for a sketch that cannot go in chunks, such as RedisBloom's empty cuckoo filter.
    pub(super) fn header(&mut self) -> Result<Option<Chunk>> {
        Ok(per_key(self.at(0))?.ok().flatten())
    }

    /// `None` at the end.
    pub(super) fn at(&mut self, cursor: u64) -> Result<Option<Chunk>> {
        let (next, bytes) = match self {
            Self::Key(server, key, dialect) => {
                let cursor = cursor.to_string();
                let request = Request::new(key, &[dialect.commands().0, key, cursor.as_bytes()]);
                let (next, bytes): (u64, Option<Vec<u8>>) = server.call(request)?;
                (next, bytes.unwrap_or_default())
            }
            Self::Memory(sketch, dialect) => chunk_of(sketch, *dialect, cursor)?,
        };
        let step = if cursor == 0 { 1 } else { bytes.len() as u64 };
        match next {
            0 => Ok(None),
            _ if step > 0 && next.checked_sub(step) == Some(cursor) => {
                Ok(Some(Chunk { next, bytes }))
            }
            _ => bail!(Skip::new("SCANDUMP gave a cursor that does not fit its chunk".into())),
        }
    }

    /// Whether both give the same chunks. A key that cannot be read, or is gone, does not.
    ///
    /// If `other` was copied from these chunks, this second reading also shows that the first was
    /// of one state of the sketch.
    pub(super) fn same_as(
        &mut self,
        other: &mut Chunks<'_>,
        progress: &ProgressBar,
    ) -> Result<bool> {
        let mut cursor = 0;
        // The header again at the end, whose counts show a change behind the cursor.
        let header = self.header()?;
        loop {
            match (per_key(self.at(cursor))?, per_key(other.at(cursor))?) {
                (Ok(Some(ours)), Ok(Some(theirs))) if ours == theirs => {
                    progress.inc(ours.bytes.len() as u64);
                    cursor = ours.next;
                }
                (Ok(None), Ok(None)) => return Ok(header.is_some() && self.header()? == header),
                _ => return Ok(false),
            }
        }
    }

    /// Whether the filter still has every bit of `copy`, and no more sub-filters.
    ///
    /// Adds only set bits, so such a copy has every item that was added before it was begun.
    fn covers(&mut self, copy: &redis::Bloom, progress: &ProgressBar) -> Result<bool> {
        let mut cursor = 1;
        loop {
            match (per_key(self.at(cursor))?, copy.dump_chunk(cursor - 1)) {
                (Ok(Some(now)), Some(old))
                    if now.bytes.len() == old.len()
                        && std::iter::zip(old, &now.bytes).all(|(old, now)| old & !now == 0) =>
                {
                    progress.inc(old.len() as u64);
                    cursor = now.next;
                }
                (Ok(None), None) => return Ok(true),
                _ => return Ok(false),
            }
        }
    }

    /// Builds the sketch in memory. It is `None` if the key has no chunks, or has changed meanwhile
    /// in a way that `reading` does not allow.
    pub(super) fn assemble(
        &mut self,
        reading: Reading,
        progress: &ProgressBar,
    ) -> Result<Option<Sketch>> {
        let Some(header) = self.header()? else { return Ok(None) };
        let Ok(mut assembly) = Assembly::start(self.dialect(), &header.bytes) else {
            return Ok(None);
        };
        let mut cursor = header.next;
        loop {
            let Ok(found) = per_key(self.at(cursor))? else { return Ok(None) };
            let Some(chunk) = found else { break };
            if !assembly.add(cursor - 1, &chunk.bytes) {
                return Ok(None);
            }
            progress.inc(chunk.bytes.len() as u64);
            cursor = chunk.next;
        }
        let sketch: Sketch = match assembly {
            Assembly::Bloom(filter) if reading == Reading::AtLeast => {
                let is_whole = filter.dump_chunk(cursor - 1).is_none();
                return Ok((is_whole && self.covers(&filter, progress)?).then(|| filter.into()));
            }
            Assembly::Bloom(filter) => filter.into(),
            Assembly::Cuckoo(filter) => filter.into(),
            // The file's checksum shows any change.
            Assembly::Sketch(file) => {
                return Ok(file.is_complete().then(|| file.finish().ok()).flatten());
            }
        };
        let is_whole = self.same_as(&mut Chunks::Memory(&sketch, self.dialect()), progress)?;
        Ok(is_whole.then_some(sketch))
    }
}

fn chunk_of(sketch: &Sketch, dialect: Dialect, cursor: u64) -> Result<(u64, Vec<u8>)> {
    let slots = match (sketch, dialect, cursor.checked_sub(1)) {
        (Sketch::RedisBloom(filter), Dialect::Bloom, None) => return Ok((1, filter.dump_header())),
        (Sketch::RedisCuckoo(filter), Dialect::Cuckoo, None) => {
            return Ok((1, filter.dump_header().map_err(|error| Skip::new(error.to_string()))?));
        }
        (Sketch::RedisBloom(filter), Dialect::Bloom, Some(offset)) => filter.dump_chunk(offset),
        (Sketch::RedisCuckoo(filter), Dialect::Cuckoo, Some(offset)) => filter.dump_chunk(offset),
        _ => {
            let (next, bytes) = upload::chunk_at(sketch, cursor as i64);
            return Ok((next as u64, bytes));
        }
    };
    Ok(slots.map_or((0, Vec::new()), |bytes| (cursor + bytes.len() as u64, bytes.to_vec())))
}

enum Assembly {
    Bloom(redis::Bloom),
    Cuckoo(redis::Cuckoo),
    Sketch(Upload),
}

impl Assembly {
    fn start(dialect: Dialect, header: &[u8]) -> nigh::Result<Self> {
        match dialect {
            Dialect::Bloom => redis::Bloom::from_dump_header(header).map(Self::Bloom),
            Dialect::Cuckoo => redis::Cuckoo::from_dump_header(header).map(Self::Cuckoo),
            Dialect::Sketch => Upload::start(header).map(Self::Sketch),
        }
    }

    /// Tells whether the bytes fit.
    fn add(&mut self, offset: u64, bytes: &[u8]) -> bool {
        match self {
            Self::Bloom(filter) => filter.load_chunk(offset, bytes) == Some(true),
            Self::Cuckoo(filter) => filter.load_chunk(offset, bytes).is_ok(),
            Self::Sketch(file) => file.push(bytes).is_ok(),
        }
    }
}
