//! A sketch file's bytes, without reading them into memory of our own.

#![allow(unsafe_code)]

use std::fs::File;
use std::io::Read;

use anyhow::Result;
use memmap2::Mmap;
use nigh::host::{HEADER_LEN, file_len};

pub(super) fn bytes_of(mut file: File) -> Result<Box<dyn AsRef<[u8]> + Sync>> {
    if file.metadata()?.is_file() {
        // SAFETY: nigh replaces a sketch file by a rename, and never writes into one. `docs/cli.md`
        // says what happens if another program does.
        return Ok(Box::new(unsafe { Mmap::map(&file) }?));
    }
    // A pipe cannot be mapped. Its header refuses an endless one of another sort.
    let mut bytes = Vec::new();
    file.by_ref().take(HEADER_LEN as u64).read_to_end(&mut bytes)?;
    file.take(file_len(&bytes)?).read_to_end(&mut bytes)?;
    Ok(Box::new(bytes))
}
