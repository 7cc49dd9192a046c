//! One file's text, decoded, in chunks of whole rows.

use std::io::{self, Read};

use anyhow::{Result, bail};
use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::{memchr, memchr_iter, memchr2, memrchr};

use super::{Origin, Reader, signatures, unreadable};
use crate::interrupt;
use crate::options::{Format, Input};

/// Small enough to stay in a core's cache from reading to hashing. A t-digest's answers depend,
/// within their error, on where the chunks end.
const CHUNK_BYTES: usize = 512 << 10;
const MAX_ROW_BYTES: usize = 8 << 20;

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
            Self::Unreadable(error) => unreadable(name, error),
        }
    }
}

pub(crate) struct Source<'a> {
    name: String,
    reader: Reader<'a>,
    terminator: u8,
    /// Read and not yet handed out. It starts a row, and at the end of the file it ends one.
    pending: Buffer,
    /// The line on which `pending` starts, until chunks are taken.
    line: u64,
    ended: bool,
    /// Ctrl-C has ended it, perhaps within a row.
    is_cut: bool,
    /// Hand over rows as they arrive, without waiting for a full chunk.
    live: bool,
    /// Lines end in a lone CR, as in Excel's "CSV (Macintosh)".
    lone_returns: bool,
}

impl<'a> Source<'a> {
    /// `has_columns` tells whether it is read as a table, and not as lines.
    pub(crate) fn open(
        origin: &Origin<'_>,
        bytes: Reader<'a>,
        input: &Input,
        [streaming, has_columns]: [bool; 2],
    ) -> Result<Self> {
        let mut decoding = DecodeReaderBytesBuilder::new();
        decoding.encoding(input.encoding).bom_override(true).utf8_passthru(true).strip_bom(true);
        let mut source = Self {
            name: origin.name.clone(),
            reader: Box::new(decoding.build(bytes)),
            terminator: input.terminator(),
            pending: Buffer::default(),
            line: 1,
            ended: false,
            is_cut: false,
            live: streaming && origin.is_pipe,
            lone_returns: false,
        };
        source.read_more()?;
        if !input.zero_terminated {
            source.require_text(input)?;
            source.learn_line_ending(has_columns)?;
        }
        source.skip_lines(input.skip)?;
        Ok(source)
    }

    fn require_text(&self, input: &Input) -> Result<()> {
        if let Some(what) = signatures::named(self.head()) {
            bail!("cannot read {}: it is {what}", self.name);
        }
        if let [1..=255, 0, _, 0, ..] | [0, 1..=255, 0, ..] = self.head() {
            bail!(
                "{}, line 1: every other byte is zero; for UTF-16 without a byte-order mark, \
                 pass --encoding utf-16le or utf-16be",
                self.name
            );
        }
        match signatures::suspected(self.head()).filter(|_| input.format != Some(Format::Lines)) {
            Some(what) => bail!("cannot read {}: it is {what}", self.name),
            None => Ok(()),
        }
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
        self.line += memchr_iter(self.terminator, &self.head()[..len]).count() as u64;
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

    /// Puts the next whole rows in `chunk`, and tells whether they are the last.
    pub(crate) fn next_chunk(
        &mut self,
        chunk: &mut Buffer,
        last_row_end: impl Fn(&[u8]) -> Option<usize>,
    ) -> Result<bool, Stall> {
        // Reading straight into the caller's buffer keeps it in that thread's cache.
        chunk.len = 0;
        chunk.extend(self.head());
        std::mem::swap(chunk, &mut self.pending);
        let end = loop {
            let enough = self.live || self.pending.len >= CHUNK_BYTES;
            match enough.then(|| last_row_end(self.head())).flatten() {
                _ if self.is_cut => break last_row_end(self.head()).unwrap_or(0),
                _ if self.ended => break self.pending.len,
                Some(end) => break end,
                None => self.fill()?,
            }
        };
        std::mem::swap(chunk, &mut self.pending);
        self.pending.len = 0;
        self.pending.extend(&chunk.bytes()[end..]);
        chunk.len = end;
        Ok(self.ended)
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
                Err(_) if interrupt::must_stop() => self.ended = true,
                Err(error) => return Err(Stall::Unreadable(error)),
            }
        }
        self.convert_returns(start);
        // Ctrl-C also ends the program that feeds a pipe.
        self.is_cut = self.ended && interrupt::must_stop();
        if self.is_cut {
            self.pending.len = memrchr(self.terminator, self.head()).map_or(0, |at| at + 1);
        } else if self.ended && self.head().last().is_some_and(|last| *last != self.terminator) {
            self.pending.extend(&[self.terminator]);
        }
        Ok(())
    }

    fn learn_line_ending(&mut self, has_columns: bool) -> Result<()> {
        let undecided = |head: &[u8]| match memchr2(b'\n', b'\r', head) {
            Some(at) => head[at..] == *b"\r",
            None => true,
        };
        // A JSON array may be one long line.
        let is_json = |head: &[u8]| has_columns && head.starts_with(b"[");
        while !self.ended && undecided(self.head()) && !is_json(self.head()) {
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

    /// Goes past line `count`.
    pub(crate) fn skip_lines(&mut self, count: u64) -> Result<()> {
        while self.line <= count {
            let left = usize::try_from(count - self.line + 1).unwrap_or(usize::MAX);
            match memchr_iter(self.terminator, self.head()).take(left).last() {
                Some(at) => self.consume(at + 1),
                None if self.ended => break,
                None => self.read_more()?,
            }
        }
        Ok(())
    }
}
