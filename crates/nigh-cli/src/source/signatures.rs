//! Files that would otherwise be counted as lines of noise.

use memchr::{memchr, memchr_iter};
use nigh::Contents;

const SAMPLE_BYTES: usize = 4096;
const TAR_MAGIC_AT: usize = 257;

const NOT_TEXT: [(&[u8], &str); 13] = [
    (b"\xD0\xCF\x11\xE0", "an Excel workbook: export it as CSV"),
    (b"NIGH\x01", "a sketch file: distinct, top and quantiles read one with --load"),
    (b"Obj\x01", "Avro: export it as Parquet or CSV"),
    (b"SQLite format 3\0", "an SQLite database: export a table as CSV"),
    (b"7z\xBC\xAF\x27\x1C", "a 7z archive: unpack it"),
    (b"Rar!\x1A\x07", "a RAR archive: unpack it"),
    (b"\x1F\x9D", "compressed with compress: pipe it through zcat"),
    (b"\x02\x21\x4C\x18", "in lz4's legacy format: pipe it through lz4cat"),
    (b"LZIP\x01", "lzip-compressed: pipe it through lzip -dc"),
    (b"\x82SNAPPY\0", "in snappy-java's format: decompress it"),
    (b"\x89LZO\0", "lzop-compressed: pipe it through lzop -dc"),
    (b"SEQ\x06", "a Hadoop SequenceFile: export it as Parquet or text"),
    (b"%PDF-", "a PDF document"),
];

/// What a file that starts with `head` is, if that is known and is not text.
pub(super) fn named(head: &[u8]) -> Option<&'static str> {
    let after_orc = head.strip_prefix(b"ORC").map(|rest| &rest[..rest.len().min(16)]);
    match head.get(TAR_MAGIC_AT..) {
        Some([b'u', b's', b't', b'a', b'r', 0 | b' ', ..]) if head[TAR_MAGIC_AT - 1] == 0 => {
            Some("a tar archive: unpack it, and name the folder")
        }
        _ if after_orc.is_some_and(|rest| rest.iter().any(is_control)) => {
            Some("ORC: export it as Parquet or CSV")
        }
        _ => NOT_TEXT.iter().find(|(start, _)| head.starts_with(start)).map(|(_, what)| *what),
    }
}

/// What else suggests that it is not lines of text. `head` ends in a line feed if it is all there is.
pub(super) fn suspected(head: &[u8]) -> Option<&'static str> {
    let sample = &head[..head.len().saturating_sub(1).min(SAMPLE_BYTES)];
    if let [0, _, _, _, 0, _, _, _, ..] = sample {
        return Some(
            "binary data: if Hadoop has compressed it, name it *.snappy or *.lz4; if its lines are items, pass --format lines",
        );
    }
    let is_utf8 = str::from_utf8(sample).map_or_else(|error| error.error_len().is_none(), |_| true);
    // Hive separates the fields of text by a byte that also begins an image.
    if Contents::is_datasketches(sample) && (!is_utf8 || sample.contains(&0)) {
        return Some("a DataSketches image: distinct, top and quantiles read one with --load");
    }
    let controls = sample.iter().filter(|byte| is_control(byte)).count();
    if controls >= 3.max(sample.len() / 32) && !is_utf8 {
        return Some(
            "binary data: if it is brotli, name it *.br; if its lines are items, pass --format lines",
        );
    }
    let is_separated = memchr(b'\n', sample).is_none() && memchr_iter(0, sample).count() > 1;
    is_separated.then_some("separated by NUL bytes: pass -z, or --format lines if they are data")
}

/// Other than those that text has: spacing, colours and ASCII's separators.
fn is_control(byte: &u8) -> bool {
    matches!(byte, 0..=8 | 0x0E..=0x1A)
}
