//! Whole lines, and their numbered fields.

use anyhow::{Context, Result, ensure};

use super::{Request, Roles, Sink};
use crate::options::Input;
use crate::records::{Chunk, Fault};

pub(crate) struct Lines {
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

    pub(super) fn parse<'a>(
        &self,
        chunk: Chunk<'a>,
        sink: &mut impl Sink<'a>,
    ) -> Result<(), Fault> {
        let lines = chunk.lines();
        if self.fields[0].is_none() {
            for line in lines {
                sink.push(line, [line, b"", b""])?;
            }
            return Ok(());
        }
        for line in lines {
            let fields = self.fields.map(|at| at.and_then(|at| self.field(line, at)));
            sink.push(line, fields.map(Option::unwrap_or_default))?;
        }
        Ok(())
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
