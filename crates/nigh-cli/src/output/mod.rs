//! Results on standard output, and notes on standard error.

mod escape;
mod rows;
mod table;

use std::fmt::Display;
use std::io::{self, Write};

pub(crate) use self::escape::{listed, quoted};
pub(crate) use self::rows::RowWriter;
pub(crate) use self::table::{Cell, Output, Table};

/// Writes a line on standard error. It may hold anything from the input.
pub(crate) fn note(message: impl Display) {
    let mut line = b"nigh: ".to_vec();
    for part in message.to_string().lines() {
        escape::for_reading(part.as_bytes(), &mut line);
        line.push(b'\n');
    }
    // There is nowhere left to report that this failed.
    let _ = io::stderr().write_all(&line);
}

/// The reader of standard output has had enough, as `head` does.
#[derive(Debug)]
pub(crate) struct ClosedPipe;

impl Display for ClosedPipe {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("standard output is closed")
    }
}

/// Writes to standard output, and flushes it.
pub(crate) fn print(bytes: &[u8]) -> anyhow::Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(bytes).and_then(|()| out.flush()).map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => anyhow::Error::msg(ClosedPipe),
        _ => anyhow::Error::new(error).context("cannot write to standard output"),
    })
}
