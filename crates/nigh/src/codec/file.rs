//! The envelope of the sketch file:
//!
//! ```text
//! "NIGH" | version u8 | kind u8 | body length u64 | body | XXH3-64 of all before it
//! ```

use std::io::Read;

use xxhash_rust::xxh3::xxh3_64;

use super::image::Image;
use super::{Reader, Writer};
use crate::error::require_sound;
use crate::{Error, ErrorKind, Result, Sketch};

const MAGIC: &[u8; 4] = b"NIGH";
const VERSION: u8 = 1;
const LENGTH_AT: usize = 6;
/// The bytes before a sketch file's body.
pub const HEADER_LEN: usize = 14;
/// The bytes after it.
pub const CHECKSUM_LEN: usize = 8;

fn header(tag: u8) -> [u8; HEADER_LEN] {
    let mut header = [0; HEADER_LEN];
    header[..4].copy_from_slice(MAGIC);
    header[4..LENGTH_AT].copy_from_slice(&[VERSION, tag]);
    header
}

fn set_length(header: &mut [u8], len_with_header: usize) {
    let body_len = (len_with_header - HEADER_LEN) as u64;
    header[LENGTH_AT..HEADER_LEN].copy_from_slice(&body_len.to_le_bytes());
}

pub(crate) fn to_bytes(tag: u8, write_body: impl FnOnce(&mut Writer)) -> Vec<u8> {
    let mut writer = Writer::compressing(&header(tag));
    write_body(&mut writer);
    let mut bytes = writer.into_bytes();
    let len = bytes.len();
    set_length(&mut bytes, len);
    bytes.reserve_exact(CHECKSUM_LEN);
    bytes.extend_from_slice(&xxh3_64(&bytes).to_le_bytes());
    bytes
}

pub(crate) fn to_image(tag: u8, write_body: impl FnOnce(&mut Writer)) -> Image {
    let mut writer = Writer::freezing(&header(tag));
    write_body(&mut writer);
    let mut image = writer.into_image();
    let len = image.remaining();
    set_length(image.header_mut(), len);
    image
}

/// The whole length of the file that begins with `start`.
pub fn file_len(start: &[u8]) -> Result<u64> {
    require_sound(start.starts_with(MAGIC), "not a nigh sketch")?;
    let Some(&[.., version, _, a, b, c, d, e, f, g, h]) = start.first_chunk::<HEADER_LEN>() else {
        return Err(Error::corrupt("the sketch is cut off"));
    };
    if version != VERSION {
        let message =
            format!("the sketch has format version {version}, and this release reads {VERSION}");
        return Err(Error::new(ErrorKind::UnsupportedVersion, message));
    }
    let body_len = u64::from_le_bytes([a, b, c, d, e, f, g, h]);
    Ok(body_len.saturating_add((HEADER_LEN + CHECKSUM_LEN) as u64))
}

pub(crate) fn from_bytes(bytes: &[u8]) -> Result<Sketch> {
    let len = file_len(bytes)?;
    require_sound(len <= bytes.len() as u64, "the sketch is cut off")?;
    require_sound(len == bytes.len() as u64, "there are bytes after the sketch")?;
    let (mut image, checksum) = bytes.split_at(bytes.len() - CHECKSUM_LEN);
    require_sound(
        xxh3_64(image).to_le_bytes() == checksum,
        "the sketch is damaged: its checksum is wrong",
    )?;
    read_image(&mut image, len - CHECKSUM_LEN as u64)
}

/// Decodes the `len` bytes of an [`Image`] straight into the sketch's own arrays.
pub fn read_image(input: &mut dyn Read, len: u64) -> Result<Sketch> {
    let mut reader = Reader::new(input, len);
    let header = reader.array::<HEADER_LEN>()?;
    require_sound(file_len(&header)? - CHECKSUM_LEN as u64 == len, "the sketch's length is wrong")?;
    let sketch = Sketch::read_body(header[LENGTH_AT - 1], &mut reader)?;
    reader.finish()?;
    Ok(sketch)
}
