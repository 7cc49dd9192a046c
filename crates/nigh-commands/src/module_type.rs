//! The module types under which sketches are stored, in DUMP payloads and in a host's RDB file.

use std::io::{self, BufRead, Read};

use nigh::host::{FieldSink, FieldSource, HEADER_LEN, RedisFields};
use nigh::{Error, ErrorKind, Sketch, redis};

use crate::upload::{CHUNK_LEN, chunk_at};
use crate::{Settings, Upload};

/// What a key of one of our module types holds.
#[derive(Clone, Debug, PartialEq)]
pub enum ModuleValue {
    Sketch(Sketch),
    Upload(Box<Upload>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModuleType {
    Bloom,
    Cuckoo,
    CountMin,
    TopK,
    TDigest,
    /// Every native kind, and unfinished uploads: a count of strings, which joined are the sketch
    /// file or its start.
    Native,
}

impl ModuleType {
    pub const ALL: [Self; 6] =
        [Self::Bloom, Self::Cuckoo, Self::CountMin, Self::TopK, Self::TDigest, Self::Native];

    pub fn of(sketch: &Sketch) -> Self {
        match sketch {
            Sketch::RedisBloom(_) => Self::Bloom,
            Sketch::RedisCuckoo(_) => Self::Cuckoo,
            Sketch::RedisCountMin(_) => Self::CountMin,
            Sketch::RedisTopK(_) => Self::TopK,
            Sketch::RedisTDigest(_) => Self::TDigest,
            _ => Self::Native,
        }
    }

    /// Nine characters, and the reply to TYPE.
    pub fn name(self) -> &'static str {
        match self {
            Self::Bloom => "MBbloom--",
            Self::Cuckoo => "MBbloomCF",
            Self::CountMin => "CMSk-TYPE",
            Self::TopK => "TopK-TYPE",
            Self::TDigest => "TDIS-TYPE",
            Self::Native => "nigh-SKCH",
        }
    }

    /// The encoding version that is written.
    pub fn version(self) -> u16 {
        match self {
            Self::Bloom | Self::Cuckoo => 4,
            Self::CountMin | Self::TopK | Self::TDigest => 0,
            Self::Native => 1,
        }
    }

    pub fn require_known(self, version: u16) -> nigh::Result<()> {
        if version > self.version() {
            let message =
                format!("version {version} of {} is newer than this release reads", self.name());
            return Err(Error::new(ErrorKind::UnsupportedVersion, message));
        }
        Ok(())
    }

    pub fn load(
        self,
        input: &mut dyn FieldSource,
        version: u16,
        settings: &Settings,
    ) -> nigh::Result<ModuleValue> {
        self.require_known(version)?;
        let loading = &settings.loading(version);
        Ok(ModuleValue::Sketch(match self {
            Self::Bloom => redis::Bloom::load_fields(input, loading)?.into(),
            Self::Cuckoo => redis::Cuckoo::load_fields(input, loading)?.into(),
            Self::CountMin => redis::CountMin::load_fields(input, loading)?.into(),
            Self::TopK => redis::TopK::load_fields(input, loading)?.into(),
            Self::TDigest => redis::TDigest::load_fields(input, loading)?.into(),
            Self::Native => return load_native(input),
        }))
    }
}

impl ModuleValue {
    pub fn module_type(&self) -> ModuleType {
        match self {
            Self::Sketch(sketch) => ModuleType::of(sketch),
            Self::Upload(_) => ModuleType::Native,
        }
    }

    #[inline]
    pub fn memory_bytes(&self) -> usize {
        match self {
            Self::Sketch(sketch) => sketch.memory_bytes(),
            Self::Upload(upload) => upload.memory_bytes(),
        }
    }

    pub fn try_clone(&self) -> nigh::Result<Self> {
        match self {
            Self::Sketch(sketch) => sketch.try_clone().map(Self::Sketch),
            Self::Upload(upload) => {
                nigh::host::charge(upload.memory_bytes()).map(|()| self.clone())
            }
        }
    }

    pub fn save(&self, out: &mut dyn FieldSink) {
        match self {
            Self::Sketch(Sketch::RedisBloom(sketch)) => sketch.save_fields(out),
            Self::Sketch(Sketch::RedisCuckoo(sketch)) => sketch.save_fields(out),
            Self::Sketch(Sketch::RedisCountMin(sketch)) => sketch.save_fields(out),
            Self::Sketch(Sketch::RedisTopK(sketch)) => sketch.save_fields(out),
            Self::Sketch(Sketch::RedisTDigest(sketch)) => sketch.save_fields(out),
            Self::Sketch(sketch) => save_native(sketch, out),
            Self::Upload(upload) => upload.save(out),
        }
    }
}

/// A large sketch goes uncompressed and in chunks, so that saving needs no second copy of it.
fn save_native(sketch: &Sketch, out: &mut dyn FieldSink) {
    let len = sketch.image().remaining();
    if len <= CHUNK_LEN {
        out.unsigned(1);
        return out.string(&sketch.to_bytes());
    }
    let strings = 1 + (len - HEADER_LEN).div_ceil(CHUNK_LEN);
    out.unsigned(strings as u64);
    let mut cursor = 0;
    for _ in 0..strings {
        let (next, chunk) = chunk_at(sketch, cursor);
        out.string(&chunk);
        cursor = next;
    }
}

fn load_native(input: &mut dyn FieldSource) -> nigh::Result<ModuleValue> {
    let (strings, first) = (input.unsigned()?, input.string()?);
    // Only a whole sketch has its header in a string of its own, with more to come.
    let is_chunked = strings > 1 && first.len() == HEADER_LEN;
    let sketch = if is_chunked {
        let mut joined =
            Strings { current: io::Cursor::new(first.to_vec()), left: strings - 1, input };
        let sketch = Sketch::read_from(&mut joined)?;
        if joined.read(&mut [0]).ok() != Some(0) {
            return Err(Error::new(ErrorKind::Corrupt, "there are bytes after the sketch"));
        }
        sketch
    } else {
        let mut upload = Upload::start(first)?;
        for _ in 1..strings {
            upload.push(input.string()?)?;
        }
        if !upload.is_complete() {
            return Ok(ModuleValue::Upload(Box::new(upload)));
        }
        upload.finish()?
    };
    if sketch.layout() == nigh::Layout::Redis {
        return Err(Error::new(ErrorKind::Corrupt, "a native value holds a Redis-layout sketch"));
    }
    Ok(ModuleValue::Sketch(sketch))
}

/// Reads strings as if they were joined, with one in memory at a time.
struct Strings<'a> {
    current: io::Cursor<Vec<u8>>,
    left: u64,
    input: &'a mut dyn FieldSource,
}

impl Read for Strings<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.fill_buf()?.is_empty() && self.left > 0 {
            self.left -= 1;
            self.current = io::Cursor::default();
            let next = self.current.get_mut();
            let read = self.input.string_in_parts(&mut |part, len| {
                next.reserve_exact(len - next.len());
                next.extend_from_slice(part);
                Ok(())
            });
            read.map_err(io::Error::other)?;
        }
        self.current.read(buffer)
    }
}
