//! Compressed streams. Data that is cut off is an error in each.

use std::io::{self, BufRead, Read};

use super::Reader;

/// What `zstd --long=31` needs.
const MAX_WINDOW_LOG: u32 = 31;
const MAX_DICTIONARY_KIB: u32 = 2 << 20;
const BUFFER_BYTES: usize = 64 << 10;

pub(super) type Buffered<'a> = Box<dyn BufRead + Send + 'a>;

/// The decompressed stream, or else `input` as it was. Brotli has no magic, so its name must tell.
pub(super) fn decompressed<'a>(
    input: Buffered<'a>,
    magic: &[u8],
    extension: &str,
) -> io::Result<Result<Reader<'a>, Buffered<'a>>> {
    Ok(Ok(match magic {
        [0x1F, 0x8B, ..] => Box::new(Frames(Some(flate2::bufread::GzDecoder::new(input)))),
        // The second is a skippable frame, with which pzstd starts.
        [0x28, 0xB5, 0x2F, 0xFD, ..] | [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..] => {
            let mut decoder = zstd::Decoder::with_buffer(input)?;
            decoder.window_log_max(MAX_WINDOW_LOG)?;
            Box::new(decoder)
        }
        [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A'] | [b'B', b'Z', b'h', _, 0x17, ..] => {
            Box::new(bzip2::bufread::MultiBzDecoder::new(input))
        }
        b"\xFD7zXZ\0" => {
            Box::new(lzma_rust2::XzReader::new_mem_limit(input, true, MAX_DICTIONARY_KIB))
        }
        [0x5D, 0, 0, ..] => {
            Box::new(lzma_rust2::LzmaReader::new_mem_limit(input, MAX_DICTIONARY_KIB, None)?)
        }
        [0x04, 0x22, 0x4D, 0x18, ..] => Box::new(Frames(Some(Lz4::open(input)))),
        _ if extension == "br" => {
            Box::new(brotli_decompressor::Decompressor::new(input, BUFFER_BYTES))
        }
        _ => return Ok(Err(input)),
    }))
}

/// The decoder of one frame.
trait Frame<'a>: Read {
    fn open(input: Buffered<'a>) -> Self;
    fn close(self) -> Buffered<'a>;
}

/// Frames that follow each other, as in joined files, perhaps with the zeros that pad a tape's block.
struct Frames<F>(Option<F>);

impl<'a, F: Frame<'a>> Read for Frames<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(frame) = &mut self.0 {
            let len = frame.read(buffer)?;
            if len > 0 || buffer.is_empty() {
                return Ok(len);
            }
            let mut input = self.0.take().expect("it was just read").close();
            while let zeros @ 1.. = input.fill_buf()?.iter().take_while(|byte| **byte == 0).count()
            {
                input.consume(zeros);
            }
            self.0 = (!input.fill_buf()?.is_empty()).then(|| F::open(input));
        }
        Ok(0)
    }
}

impl<'a> Frame<'a> for flate2::bufread::GzDecoder<Buffered<'a>> {
    fn open(input: Buffered<'a>) -> Self {
        Self::new(input)
    }

    fn close(self) -> Buffered<'a> {
        self.into_inner()
    }
}

type Lz4<'a> = lz4_flex::frame::FrameDecoder<Unending<'a>>;

/// The lz4 decoder takes an end of the file between two blocks for the end of the frame.
struct Unending<'a>(Buffered<'a>);

impl Read for Unending<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer)? {
            0 if !buffer.is_empty() => Err(io::Error::other(super::CUT_OFF)),
            len => Ok(len),
        }
    }
}

impl<'a> Frame<'a> for Lz4<'a> {
    fn open(input: Buffered<'a>) -> Self {
        Self::new(Unending(input))
    }

    fn close(self) -> Buffered<'a> {
        self.into_inner().0
    }
}
