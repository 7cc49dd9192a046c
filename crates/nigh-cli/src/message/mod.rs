//! Notes on standard error, and users' text made safe to show.

pub(crate) mod escape;

use std::fmt::Display;
use std::io::{self, Write};

pub(crate) use self::escape::{escaped, listed, quoted};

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
