//! Where a chunk's lines, rows and cells begin and end.

pub(crate) mod grid;
pub(crate) mod objects;
mod quotes;
mod rows;

use bumpalo::Bump;
use memchr::memchr_iter;

pub(crate) use self::quotes::{Dialect, first_row_end, last_row_end};
pub(crate) use self::rows::{BYTE_ORDER_MARK, Row, Spans, each_row};

/// Whole rows, so its text ends in its terminator, unless they are JSON objects.
#[derive(Clone, Copy)]
pub(crate) struct Chunk<'a> {
    pub(crate) text: &'a [u8],
    pub(crate) terminator: u8,
    pub(crate) line_count: usize,
    /// Whether the file's rows end in it.
    pub(crate) is_last: bool,
    /// For what is worked out from the text, such as cells that had to be unescaped.
    pub(crate) arena: &'a Bump,
}

impl<'a> Chunk<'a> {
    pub(crate) fn new(text: &'a [u8], terminator: u8, arena: &'a Bump) -> Self {
        let line_count = memchr_iter(terminator, text).count();
        Self { text, terminator, line_count, is_last: false, arena }
    }

    /// Each line, without its LF or CRLF.
    #[inline(always)]
    pub(crate) fn lines(self) -> impl Iterator<Item = &'a [u8]> {
        let ends = grid::cell_ends(self, Dialect::plain(b'\n'), 1);
        let (text, mut next) = (self.text, 0);
        ends.expect("every line is one cell").iter().map(move |end| {
            let start = std::mem::replace(&mut next, *end as usize + 1);
            grid::line(text, start, *end)
        })
    }
}

/// What is wrong at a place in a chunk.
pub(crate) struct Fault {
    pub(crate) offset: usize,
    pub(crate) cause: String,
}

impl Fault {
    pub(crate) fn at(self, name: &str, first_line: u64, text: &[u8]) -> anyhow::Error {
        let line = first_line + memchr_iter(b'\n', &text[..self.offset]).count() as u64;
        anyhow::anyhow!("{name}, line {line}: {}", self.cause)
    }
}

/// Where `part` starts in `whole`, of which it is a slice.
#[inline(always)]
pub(crate) fn offset_in(whole: &[u8], part: &[u8]) -> usize {
    part.as_ptr().addr() - whole.as_ptr().addr()
}

/// A row of `text`, with the line ending that follows it.
#[inline]
pub(crate) fn with_ending<'a>(text: &'a [u8], row: &[u8]) -> &'a [u8] {
    let start = offset_in(text, row);
    let end = start + row.len();
    &text[start..end + 1 + usize::from(text[end] == b'\r')]
}
