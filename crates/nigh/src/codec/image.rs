use std::io::{self, Read};

use xxhash_rust::xxh3::Xxh3;

use crate::cells::Frozen;

/// The most that is copied while writers of a frozen array wait.
const STEP: usize = 256 << 10;

/// A sketch's file at one moment, uncompressed and without its checksum. Taking one costs nearly
/// nothing however large the sketch is, and it can be read on another thread while the sketch
/// changes or is dropped.
pub struct Image {
    pieces: Vec<Piece>,
    /// The piece being read, and the offset in it.
    next: (usize, usize),
}

pub(super) enum Piece {
    Bytes(Vec<u8>),
    Frozen(Frozen),
}

impl Piece {
    fn len(&self) -> usize {
        match self {
            Self::Bytes(bytes) => bytes.len(),
            Self::Frozen(frozen) => frozen.len(),
        }
    }
}

impl Image {
    pub(super) fn new(pieces: Vec<Piece>) -> Self {
        Self { pieces, next: (0, 0) }
    }

    pub(super) fn header_mut(&mut self) -> &mut [u8] {
        match &mut self.pieces[0] {
            Piece::Bytes(bytes) => bytes,
            Piece::Frozen(_) => unreachable!("a writer starts with the header"),
        }
    }

    /// The number of bytes not yet read.
    pub fn remaining(&self) -> usize {
        self.pieces[self.next.0..].iter().map(Piece::len).sum::<usize>() - self.next.1
    }

    /// The memory that it takes besides what it shares with the sketch.
    pub fn copied_bytes(&self) -> usize {
        self.pieces.iter().filter(|piece| matches!(piece, Piece::Bytes(_))).map(Piece::len).sum()
    }

    /// Appends the next `limit` bytes, or all that are left, and tells how many.
    pub fn append_to(&mut self, out: &mut Vec<u8>, limit: usize) -> usize {
        self.advance(Some(out), limit)
    }

    /// Passes over `count` bytes.
    pub fn skip(&mut self, count: usize) {
        self.advance(None, count);
    }

    /// The bytes that complete the file, if nothing has been read yet.
    pub fn checksum(mut self) -> [u8; 8] {
        let (mut hasher, mut buffer) = (Xxh3::new(), Vec::new());
        while self.append_to(&mut buffer, STEP) > 0 {
            hasher.update(&buffer);
            buffer.clear();
        }
        hasher.digest().to_le_bytes()
    }

    fn advance(&mut self, mut out: Option<&mut Vec<u8>>, limit: usize) -> usize {
        let mut done = 0;
        while let (Some(piece), true) = (self.pieces.get_mut(self.next.0), done < limit) {
            let start = self.next.1;
            // Ending on a multiple of the step keeps later reads on the array's chunks.
            let end = piece.len().min(start + (limit - done).min(STEP - start % STEP));
            match (&mut *piece, &mut out) {
                (Piece::Bytes(bytes), Some(out)) => out.extend_from_slice(&bytes[start..end]),
                (Piece::Frozen(frozen), Some(out)) => frozen.read(start..end, out),
                (_, None) => {}
            }
            done += end - start;
            self.next.1 = end;
            if end == piece.len() {
                *piece = Piece::Bytes(Vec::new());
                self.next = (self.next.0 + 1, 0);
            }
        }
        done
    }
}

impl Read for Image {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut bytes = Vec::new();
        let len = self.append_to(&mut bytes, buffer.len().min(STEP));
        buffer[..len].copy_from_slice(&bytes);
        Ok(len)
    }
}
