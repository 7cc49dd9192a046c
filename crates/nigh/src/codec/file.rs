//! The envelope of the sketch file:
//!
//! ```text
//! "NIGH" | version u8 | kind u8 | body length u64 | body | XXH3-64 of all before it
//! ```

use std::io::{self, BufReader, Read, Write};

use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::image::Image;
use super::{Reader, Writer};
use crate::error::require_valid;
use crate::exchange::not_a_sketch;
use crate::{Error, ErrorDetail, ErrorKind, Result};

const MAGIC: &[u8; 4] = b"NIGH";
const VERSION: u8 = 1;
const TAG_AT: usize = 5;
/// The bytes before a sketch file's body.
pub const HEADER_LEN: usize = 14;
/// The bytes after it.
pub const CHECKSUM_LEN: usize = 8;
const DAMAGED: &str = "the sketch is damaged: its checksum is wrong";

/// Decodes the body of the type with this tag.
pub(crate) type ReadBody<S> = fn(u8, &mut Reader<'_>) -> Result<S>;

fn header(tag: u8, body_len: u64) -> [u8; HEADER_LEN] {
    let mut header = [0; HEADER_LEN];
    header[..4].copy_from_slice(MAGIC);
    header[4..=TAG_AT].copy_from_slice(&[VERSION, tag]);
    header[TAG_AT + 1..].copy_from_slice(&body_len.to_le_bytes());
    header
}

pub(crate) fn to_bytes(tag: u8, write_body: impl FnOnce(&mut Writer<'_>)) -> Vec<u8> {
    let mut bytes = Writer::to_bytes(&[0; HEADER_LEN], write_body);
    let header = header(tag, (bytes.len() - HEADER_LEN) as u64);
    bytes[..HEADER_LEN].copy_from_slice(&header);
    bytes.reserve_exact(CHECKSUM_LEN);
    bytes.extend_from_slice(&xxh3_64(&bytes).to_le_bytes());
    bytes
}

pub(crate) fn to_image(tag: u8, write_body: impl FnOnce(&mut Writer<'_>)) -> Image {
    let mut image = Writer::to_image(&[0; HEADER_LEN], write_body);
    let header = header(tag, (image.remaining() - HEADER_LEN) as u64);
    image.header_mut()[..HEADER_LEN].copy_from_slice(&header);
    image
}

pub(crate) fn write_to(
    out: &mut dyn Write,
    tag: u8,
    write_body: impl Fn(&mut Writer<'_>),
) -> io::Result<()> {
    let (mut checksum, mut written) = (Xxh3::new(), Ok(()));
    Writer::stream(|len| header(tag, len), write_body, &mut |bytes| {
        if written.is_ok() {
            checksum.update(bytes);
            written = out.write_all(bytes);
        }
    });
    written?;
    out.write_all(&checksum.digest().to_le_bytes())?;
    out.flush()
}

/// The whole length of the file that begins with `start`.
///
/// # Errors
///
/// If `start` is not the header of a sketch file that this release reads.
pub fn file_len(start: &[u8]) -> Result<u64> {
    if !start.starts_with(MAGIC) {
        return Err(not_a_sketch(start));
    }
    let &[.., version, _, a, b, c, d, e, f, g, h] =
        start.first_chunk::<HEADER_LEN>().ok_or_else(Error::cut_off)?;
    if version != VERSION {
        let message =
            format!("the sketch has format version {version}, and this release reads {VERSION}");
        return Err(
            Error::new(ErrorKind::UnsupportedVersion, message).with(ErrorDetail::Version(version))
        );
    }
    let body_len = u64::from_le_bytes([a, b, c, d, e, f, g, h]);
    Ok(body_len.saturating_add((HEADER_LEN + CHECKSUM_LEN) as u64))
}

/// The tag and body of a whole file whose checksum holds.
pub(crate) fn verified(bytes: &[u8]) -> Result<(u8, &[u8])> {
    let len = file_len(bytes)?;
    if len > bytes.len() as u64 {
        return Err(Error::cut_off());
    }
    require_valid(len == bytes.len() as u64, "there are bytes after the sketch")?;
    let (image, checksum) = bytes.split_at(bytes.len() - CHECKSUM_LEN);
    require_valid(xxh3_64(image).to_le_bytes() == checksum, DAMAGED)?;
    Ok((image[TAG_AT], &image[HEADER_LEN..]))
}

pub(crate) fn decode<S>(tag: u8, input: &mut Reader<'_>, read_body: ReadBody<S>) -> Result<S> {
    let sketch = read_body(tag, input)?;
    input.finish().map(|()| sketch)
}

pub(crate) fn from_bytes<S>(bytes: &[u8], read_body: ReadBody<S>) -> Result<S> {
    let (tag, body) = verified(bytes)?;
    decode(tag, &mut Reader::of_bytes(body), read_body)
}

/// The header, and the length of the body that follows it.
fn read_header(input: &mut dyn Read) -> Result<(Vec<u8>, u64)> {
    let mut header = Vec::with_capacity(HEADER_LEN);
    input.take(HEADER_LEN as u64).read_to_end(&mut header).map_err(Error::of_reading)?;
    let body_len = file_len(&header)? - (HEADER_LEN + CHECKSUM_LEN) as u64;
    Ok((header, body_len))
}

/// Decodes the `len` bytes of an [`Image`] straight into the sketch's own arrays.
pub(crate) fn read_image<S>(input: &mut dyn Read, len: u64, read_body: ReadBody<S>) -> Result<S> {
    let (header, body_len) = read_header(&mut input.take(len))?;
    require_valid(body_len == len - HEADER_LEN as u64, "the sketch's length is wrong")?;
    decode(header[TAG_AT], &mut Reader::of_stream(input, body_len), read_body)
}

/// Reads one file, and nothing after it.
pub(crate) fn read_from<S>(input: &mut dyn Read, read_body: ReadBody<S>) -> Result<S> {
    let (header, body_len) = read_header(input)?;
    let mut checksum = Xxh3::new();
    checksum.update(&header);
    let mut body =
        BufReader::new(Checksummed { input: input.take(body_len), checksum: &mut checksum });
    let decoded =
        match decode(header[TAG_AT], &mut Reader::of_stream(&mut body, body_len), read_body) {
            Err(error) if error.kind() == ErrorKind::Io => return Err(error),
            decoded => decoded,
        };
    // Damage explains any other failure better than what it has led to.
    io::copy(&mut body, &mut io::sink()).map_err(Error::of_reading)?;
    let mut stored = [0; CHECKSUM_LEN];
    input.read_exact(&mut stored).map_err(Error::of_reading)?;
    require_valid(checksum.digest().to_le_bytes() == stored, DAMAGED)?;
    decoded
}

struct Checksummed<'a, R> {
    input: R,
    checksum: &'a mut Xxh3,
}

impl<R: Read> Read for Checksummed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // A large array is hashed in parts that are still in the cache.
        let most = buffer.len().min(256 << 10);
        let len = self.input.read(&mut buffer[..most])?;
        self.checksum.update(&buffer[..len]);
        Ok(len)
    }
}
