//! Whole lines, and their numbered fields.

use anyhow::{Context, Result, ensure};
use memchr::memchr_iter;

use super::batch::{Batch, Fault};
use super::{Input, Request, Roles};

pub(super) struct Lines {
    /// Counted from 0. Without one for the item, it is the line.
    fields: Roles<usize>,
    separator: Option<u8>,
}

impl Lines {
    pub(super) fn new(input: &Input, request: Request<'_>) -> Result<Self> {
        let position = |name: &str| {
            ensure!(input.field.is_some(), "a second column needs -c or -f to pick the first");
            let position = name.parse::<usize>().ok().and_then(|number| number.checked_sub(1));
            position.with_context(|| format!("with -f, fields are numbered from 1: not {name:?}"))
        };
        ensure!(input.delimiter.is_none() || input.field.is_some(), "-d needs -c or -f");
        let fields = [
            input.field.map(|number| number.get() - 1),
            request.group.map(position).transpose()?,
            request.amount.map(position).transpose()?,
        ];
        Ok(Self { fields, separator: input.delimiter })
    }

    pub(super) fn parse(&self, batch: &mut Batch<'_>) -> Result<(), Fault> {
        if self.fields[0].is_none() {
            return each_line(batch.text, |line| batch.push(line, [line, b"", b""]));
        }
        each_line(batch.text, |line| {
            batch.push(
                line,
                self.fields.map(|at| at.and_then(|at| self.field(line, at)).unwrap_or(b"")),
            )
        })
    }

    #[inline]
    fn field<'a>(&self, line: &'a [u8], position: usize) -> Option<&'a [u8]> {
        match self.separator {
            Some(separator) => line.split(|byte| *byte == separator).nth(position),
            None => {
                line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).nth(position)
            }
        }
    }
}

/// Visits each line, without its LF or CRLF.
#[inline(always)]
pub(super) fn each_line<'a>(
    text: &'a [u8],
    mut visit: impl FnMut(&'a [u8]) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let mut start = 0;
    for end in memchr_iter(b'\n', text) {
        let line = &text[start..end];
        visit(line.strip_suffix(b"\r").unwrap_or(line))?;
        start = end + 1;
    }
    Ok(())
}
