//! Passes rows of the input through, as grep does.

use std::io::{self, IsTerminal};

use anyhow::{Result, ensure};

use super::print;
use crate::items::Batch;
use crate::message::escape;

pub(crate) struct RowWriter {
    terminal: bool,
    header: Option<Vec<u8>>,
    buffer: Vec<u8>,
    wrote_rows: bool,
}

impl RowWriter {
    pub(crate) fn new() -> Self {
        let terminal = io::stdout().is_terminal();
        Self { terminal, header: None, buffer: Vec::new(), wrote_rows: false }
    }

    /// Prints the first table's header. The rows of later tables must belong under it.
    pub(crate) fn header(&mut self, row: &[u8]) -> Result<()> {
        if let Some(first) = &self.header {
            let spelling = |row: &[u8]| {
                let kept = row.iter().filter(|byte| !b" \"\r".contains(byte));
                Vec::from_iter(kept.map(u8::to_ascii_lowercase))
            };
            ensure!(
                spelling(first) == spelling(row),
                "its header differs from the first file's, so the rows cannot be printed as one table"
            );
            return Ok(());
        }
        self.header = Some(row.to_vec());
        self.push(row);
        self.flush()
    }

    /// Adds some of the batch's values to what [`flush`](Self::flush) prints.
    #[inline]
    pub(crate) fn rows(&mut self, batch: &Batch<'_>, values: impl Iterator<Item = usize>) {
        batch.texts(values, !self.terminal, |text, ending| {
            self.push(text);
            if !self.terminal && !ending.is_empty() {
                self.buffer.extend_from_slice(ending);
            }
            self.wrote_rows = true;
        });
    }

    pub(crate) fn wrote_rows(&self) -> bool {
        self.wrote_rows
    }

    #[inline]
    fn push(&mut self, row: &[u8]) {
        if self.terminal {
            let line = row.strip_suffix(b"\r\n").or(row.strip_suffix(b"\n"));
            let line = line.or(row.strip_suffix(b"\0")).unwrap_or(row);
            escape::for_reading(line, &mut self.buffer);
            self.buffer.push(b'\n');
        } else {
            self.buffer.extend_from_slice(row);
        }
    }

    pub(crate) fn flush(&mut self) -> Result<()> {
        print(&self.buffer)?;
        self.buffer.clear();
        Ok(())
    }
}
