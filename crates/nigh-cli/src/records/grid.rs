//! Finds where cells end, 64 bytes at a time, in a chunk whose every line is a row of one width.
//!
//! Nearly all chunks are such, and a CSV reader takes several times as long for them. The method is
//! that of Langdale and Lemire, "Parsing Gigabytes of JSON per Second", section 3.1.

use nigh::host::briefly_vectorized;
use wide::u8x64;

use super::Chunk;
use super::quotes::Dialect;

const BLOCK: usize = 64;
/// Places are written this many at a time, to spare a branch on how many a block has.
const GROUP: usize = 4;
/// Padding that cannot be a separator.
const NOT_ASCII: u8 = 0x80;

/// The offset of the separator or line feed after each cell, row by row. There are none if a line
/// has another width, or a quotation mark that is stray, padded or closed on a later line.
#[inline(always)]
pub(crate) fn cell_ends<'a>(chunk: Chunk<'a>, dialect: Dialect, width: usize) -> Option<&'a [u32]> {
    // For the instructions that count and find bits.
    briefly_vectorized(
        #[inline(always)]
        || find_ends(chunk, dialect, width),
    )
}

#[inline(always)]
fn find_ends<'a>(chunk: Chunk<'a>, dialect: Dialect, width: usize) -> Option<&'a [u32]> {
    let text = chunk.text;
    let cells = chunk.line_count.checked_mul(width).filter(|cells| *cells <= text.len())?;
    let ends = chunk.arena.alloc_slice_fill_copy(cells + BLOCK, 0);
    let (blocks, rest) = text.as_chunks::<BLOCK>();
    let mut last = [NOT_ASCII; BLOCK];
    last[..rest.len()].copy_from_slice(rest);

    let (mut quotes, mut found) = (Quotes { inside: 0, may_open: 1 }, 0);
    for number in 0..=blocks.len() {
        let block = u8x64::new(*blocks.get(number).unwrap_or(&last));
        let equal = |byte| block.simd_eq(u8x64::splat(byte));
        let mut breaks = (equal(dialect.separator) | equal(b'\n')).to_bitmask();
        if dialect.quoting {
            breaks = quotes.outside(equal(b'"').to_bitmask(), breaks)?;
        }
        found += write_places(breaks, number * BLOCK, ends.get_mut(found..)?.first_chunk_mut()?);
    }
    // These are all the line feeds that there are, so none is inside a row.
    let mut row_ends = ends[..cells].chunks_exact(width).map(|row| row[width - 1]);
    (found == cells && row_ends.all(|end| text[end as usize] == b'\n')).then_some(&ends[..cells])
}

/// What a block needs to know of the byte before it.
struct Quotes {
    /// All ones within a quoted cell.
    inside: u64,
    /// One after a break, or after the first mark of a doubled pair.
    may_open: u64,
}

impl Quotes {
    /// The `breaks` that are not quoted, unless one of the `marks` opens in the middle of a cell.
    #[inline(always)]
    fn outside(&mut self, marks: u64, breaks: u64) -> Option<u64> {
        let may_open = (marks | breaks) << 1 | self.may_open;
        self.may_open = (marks | breaks) >> (BLOCK - 1);
        if marks | self.inside == 0 {
            return Some(breaks);
        }
        let odd_so_far = [1, 2, 4, 8, 16, 32].iter().fold(marks, |odd, shift| odd ^ odd << shift);
        let inside = odd_so_far ^ self.inside;
        self.inside = (inside.cast_signed() >> (BLOCK - 1)).cast_unsigned();
        (marks & inside & !may_open == 0).then_some(breaks & !inside)
    }
}

/// Writes the offset of each set bit, and perhaps some noise after them. Gives their number.
#[inline(always)]
fn write_places(mut bits: u64, start: usize, places: &mut [u32; BLOCK]) -> usize {
    let count = bits.count_ones() as usize;
    for (number, group) in places.as_chunks_mut::<GROUP>().0.iter_mut().enumerate() {
        for place in group {
            *place = start as u32 + bits.trailing_zeros();
            bits &= bits.wrapping_sub(1);
        }
        if number > 0 && bits == 0 {
            break;
        }
    }
    count
}

/// The line from `start` to the line feed at `end`, without the CR of a CRLF.
#[inline(always)]
pub(crate) fn line(text: &[u8], start: usize, end: u32) -> &[u8] {
    let line = &text[start..end as usize];
    line.strip_suffix(b"\r").unwrap_or(line)
}
