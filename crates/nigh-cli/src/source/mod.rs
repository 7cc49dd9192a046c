//! One file's text, decompressed and decoded, in chunks of whole rows.

mod progress;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::os::fd::AsFd;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use memchr::{memchr, memchr_iter, memchr2};

pub(crate) use self::progress::Progress;
use crate::options::{Input, STANDARD_INPUT};

/// Small enough to stay in a core's cache from reading to hashing. A t-digest's answers depend,
/// within their error, on where the chunks end.
const CHUNK_BYTES: usize = 512 << 10;
const MAX_ROW_BYTES: usize = 8 << 20;
const MAGIC_BYTES: u64 = 6;

/// Files that would otherwise be counted as lines of noise.
const NOT_TEXT: [(&[u8], &str); 5] = [
    (b"PK\x03\x04", "a zip archive or a workbook: unpack it, or export it as CSV"),
    (b"\xD0\xCF\x11\xE0", "an Excel workbook: export it as CSV"),
    (b"\xFD7zXZ\0", "xz-compressed: pipe it through xzcat"),
    (b"PAR1\x15", "Parquet: export it as CSV"),
    (b"NIGH\x01", "a sketch file: distinct, top and quantiles read one with --load"),
];

type Reader = Box<dyn Read + Send>;

/// Bytes in an allocation that is zeroed only once.
#[derive(Default)]
pub(crate) struct Buffer {
    space: Vec<u8>,
    len: usize,
}

impl Buffer {
    pub(crate) fn bytes(&self) -> &[u8] {
        &self.space[..self.len]
    }

    fn space_up_to(&mut self, end: usize) -> &mut [u8] {
        if self.space.len() < end {
            self.space.resize(end, 0);
        }
        &mut self.space[self.len..end]
    }

    fn extend(&mut self, bytes: &[u8]) {
        self.space_up_to(self.len + bytes.len()).copy_from_slice(bytes);
        self.len += bytes.len();
    }
}

/// Why there is no next chunk, though the file goes on.
pub(crate) enum Stall {
    LongRow,
    /// A long row whose line breaks are all quoted.
    LongQuote,
    Unreadable(io::Error),
}

impl Stall {
    pub(crate) fn at(self, name: &str, line: u64) -> anyhow::Error {
        match self {
            Self::LongRow => anyhow::anyhow!(
                "{name}, line {line}: the row is longer than the limit of {} MiB",
                MAX_ROW_BYTES >> 20
            ),
            Self::LongQuote => anyhow::anyhow!(
                "{}; if a quotation mark there is never closed, pass --no-quotes",
                Self::LongRow.at(name, line)
            ),
            Self::Unreadable(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                anyhow::anyhow!("{name}: the compressed data is cut off")
            }
            Self::Unreadable(error) => anyhow::anyhow!("cannot read {name}: {error}"),
        }
    }
}

pub(crate) struct Source {
    name: String,
    reader: Reader,
    /// Read and not yet handed out. It starts a row, and at the end of the file it ends one.
    pending: Buffer,
    /// The line on which `pending` starts, until chunks are taken.
    line: u64,
    ended: bool,
    /// Hand over rows as they arrive, without waiting for a full chunk.
    live: bool,
    /// Lines end in a lone CR, as in Excel's "CSV (Macintosh)".
    lone_returns: bool,
}

impl Source {
    pub(crate) fn open(
        path: &Path,
        input: &Input,
        streaming: bool,
        progress: &Progress,
    ) -> Result<Self> {
        let (name, file) = match path == Path::new(STANDARD_INPUT) {
            true => {
                ("standard input".into(), io::stdin().as_fd().try_clone_to_owned().map(File::from))
            }
            false => (path.display().to_string(), File::open(path)),
        };
        let unreadable = || format!("cannot read {name}");
        let file = file.with_context(unreadable)?;
        let live = streaming && !file.metadata().with_context(unreadable)?.is_file();
        let bytes = decompressed(progress.counting(file), path).with_context(unreadable)?;
        let mut decoding = DecodeReaderBytesBuilder::new();
        decoding.encoding(input.encoding).bom_override(true).utf8_passthru(true).strip_bom(true);
        let reader = Box::new(decoding.build(bytes));
        let pending = Buffer::default();
        let mut source =
            Self { name, reader, pending, line: 1, ended: false, live, lone_returns: false };
        source.learn_line_ending(input.column.is_some())?;
        if let [1..=255, 0, _, 0, ..] | [0, 1..=255, 0, ..] = source.head() {
            bail!(
                "{}, line 1: every other byte is zero; for UTF-16 without a byte-order mark, \
                 pass --encoding utf-16le or utf-16be",
                source.name
            );
        }
        source.skip_lines(input.skip)?;
        Ok(source)
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn line(&self) -> u64 {
        self.line
    }

    pub(crate) fn is_live(&self) -> bool {
        self.live
    }

    /// Whether [`head`](Self::head) is all that is left.
    pub(crate) fn has_ended(&self) -> bool {
        self.ended
    }

    /// The text ahead, which may stop in the middle of a row.
    pub(crate) fn head(&self) -> &[u8] {
        self.pending.bytes()
    }

    /// Makes the head longer, unless the file has ended.
    pub(crate) fn read_more(&mut self) -> Result<()> {
        self.fill().map_err(|stall| stall.at(&self.name, self.line))
    }

    pub(crate) fn consume(&mut self, len: usize) {
        self.line += memchr_iter(b'\n', &self.head()[..len]).count() as u64;
        self.pending.space.copy_within(len..self.pending.len, 0);
        self.pending.len -= len;
    }

    pub(crate) fn first_visible_byte(&mut self) -> Result<Option<u8>> {
        loop {
            let first = self.head().trim_ascii_start().first().copied();
            if first.is_some() || self.ended {
                return Ok(first);
            }
            self.read_more()?;
        }
    }

    /// Puts the next whole rows in `chunk`, which is left empty at the end of the file.
    pub(crate) fn next_chunk(
        &mut self,
        chunk: &mut Buffer,
        last_row_end: impl Fn(&[u8]) -> Option<usize>,
    ) -> Result<(), Stall> {
        // Reading straight into the caller's buffer keeps it in that thread's cache.
        chunk.len = 0;
        chunk.extend(self.head());
        std::mem::swap(chunk, &mut self.pending);
        let end = loop {
            let enough = self.live || self.pending.len >= CHUNK_BYTES;
            match enough.then(|| last_row_end(self.head())).flatten() {
                _ if self.ended => break self.pending.len,
                Some(end) => break end,
                None => self.fill()?,
            }
        };
        std::mem::swap(chunk, &mut self.pending);
        self.pending.len = 0;
        self.pending.extend(&chunk.bytes()[end..]);
        chunk.len = end;
        Ok(())
    }

    /// Reads up to the next multiple of the chunk size.
    fn fill(&mut self) -> Result<(), Stall> {
        let start = self.pending.len;
        if start > MAX_ROW_BYTES {
            return Err(memchr(b'\n', self.head()).map_or(Stall::LongRow, |_| Stall::LongQuote));
        }
        let goal = (start + 1).next_multiple_of(CHUNK_BYTES).min(MAX_ROW_BYTES + 1);
        while !self.ended && self.pending.len < goal && !(self.live && self.pending.len > start) {
            match self.reader.read(self.pending.space_up_to(goal)) {
                Ok(0) => self.ended = true,
                Ok(len) => self.pending.len += len,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(Stall::Unreadable(error)),
            }
        }
        self.convert_returns(start);
        if self.ended && self.head().last().is_some_and(|last| *last != b'\n') {
            self.pending.extend(b"\n");
        }
        Ok(())
    }

    fn learn_line_ending(&mut self, has_columns: bool) -> Result<()> {
        let undecided = |head: &[u8]| match memchr2(b'\n', b'\r', head) {
            Some(at) => head[at..] == *b"\r",
            None => true,
        };
        while !self.ended && undecided(self.head()) {
            self.read_more()?;
        }
        // The last byte may be the line feed that ends every file.
        let body = &self.head()[..self.pending.len.saturating_sub(self.ended.into())];
        let first_break = memchr2(b'\n', b'\r', body).map_or(&[][..], |at| &body[at..]);
        let after_returns = first_break.iter().find(|byte| **byte != b'\r');
        // A plain line may hold a CR, and a quoted cell an LF, without ending there.
        self.lone_returns = after_returns.is_some_and(|byte| *byte != b'\n')
            && (has_columns || memchr(b'\n', body).is_none());
        if self.lone_returns && self.head().ends_with(b"\r\n") {
            self.pending.len -= 1;
        }
        self.convert_returns(0);
        Ok(())
    }

    fn convert_returns(&mut self, start: usize) {
        if self.lone_returns {
            for byte in &mut self.pending.space[start..self.pending.len] {
                *byte = if *byte == b'\r' { b'\n' } else { *byte };
            }
        }
    }

    fn skip_lines(&mut self, count: u64) -> Result<()> {
        while self.line <= count {
            let left = usize::try_from(count - self.line + 1).unwrap_or(usize::MAX);
            match memchr_iter(b'\n', self.head()).take(left).last() {
                Some(at) => self.consume(at + 1),
                None if self.ended => break,
                None => self.read_more()?,
            }
        }
        Ok(())
    }
}

fn decompressed(file: impl Read + Send + 'static, path: &Path) -> Result<Reader> {
    let (mut file, mut magic) = (BufReader::new(file), Vec::new());
    // No magic holds a line feed, and a short first line on a live pipe must not wait for more.
    file.by_ref().take(MAGIC_BYTES).read_until(b'\n', &mut magic)?;
    if let Some((_, what)) = NOT_TEXT.iter().find(|(start, _)| magic.starts_with(start)) {
        bail!("it is {what}");
    }
    let whole = Cursor::new(magic.clone()).chain(file);
    Ok(match magic[..] {
        [0x1F, 0x8B, ..] => Box::new(MultiGzDecoder::new(whole)),
        // The second is a skippable frame, with which pzstd starts.
        [0x28, 0xB5, 0x2F, 0xFD, ..] | [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..] => {
            Box::new(zstd::Decoder::new(whole)?)
        }
        [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A'] => {
            bail!("it is bzip2-compressed: pipe it through bzcat")
        }
        _ => {
            let compressed = path.extension().is_some_and(|end| end == "gz" || end == "zst");
            let whole_start = magic.len() >= 4 || magic.ends_with(b"\n");
            ensure!(!compressed || whole_start, "the compressed data is cut off");
            Box::new(whole)
        }
    })
}
