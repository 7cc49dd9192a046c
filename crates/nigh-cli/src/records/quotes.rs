//! Which line breaks of a table end a row, so that threads can each take whole rows.
//!
//! A quotation mark opens a quoted cell only at the start of a cell. Anywhere else, as in
//! `5" nail`, it is *stray*: an ordinary character.

use std::borrow::Cow;

use memchr::{memchr, memchr_iter, memrchr};

use super::Fault;

#[derive(Clone, Copy)]
pub(crate) struct Dialect {
    pub(crate) separator: u8,
    pub(crate) quoting: bool,
}

enum Mark {
    Stray(usize),
    Cell { open: usize, close: Option<usize> },
}

impl Dialect {
    /// Whether the first of these bytes that is not padding is the edge of a cell.
    #[inline]
    fn reaches_edge<'a>(self, mut bytes: impl Iterator<Item = &'a u8>) -> bool {
        let next = bytes.find(|byte| **byte == self.separator || !matches!(byte, b' ' | b'\r'));
        next.is_none_or(|byte| *byte == self.separator || *byte == b'\n')
    }

    #[inline]
    fn opens_cell(self, text: &[u8], at: usize) -> bool {
        self.quoting && self.reaches_edge(text[..at].iter().rev())
    }

    fn marks(self, text: &[u8]) -> impl Iterator<Item = Mark> {
        let mut quotes = memchr_iter(b'"', text);
        std::iter::from_fn(move || {
            let open = quotes.next()?;
            if !self.opens_cell(text, open) {
                return Some(Mark::Stray(open));
            }
            loop {
                match quotes.next() {
                    Some(at) if text.get(at + 1) == Some(&b'"') => quotes.next(),
                    close => return Some(Mark::Cell { open, close }),
                };
            }
        })
    }

    /// Whether the end of `text` is inside a quoted cell, from as little of it as will tell.
    ///
    /// A run of an even number of marks changes nothing. An odd run at the start of a cell opens
    /// one or closes one. Any other odd run closes one or is stray, so all before it is irrelevant.
    fn ends_quoted(self, mut text: &[u8]) -> bool {
        let mut quoted = false;
        while let Some(last) = memrchr(b'"', text) {
            let run = text[..=last].iter().rev().take_while(|byte| **byte == b'"').count();
            text = &text[..last + 1 - run];
            if run % 2 == 1 {
                if !self.opens_cell(text, text.len()) {
                    break;
                }
                quoted = !quoted;
            }
        }
        quoted
    }
}

/// Where the last whole row ends, in text that starts with a row.
pub(crate) fn last_row_end(text: &[u8], dialect: Dialect) -> Option<usize> {
    let last_break = memrchr(b'\n', text)?;
    let text = &text[..last_break];
    if !dialect.ends_quoted(text) {
        return Some(last_break + 1);
    }
    let (mut end, mut unquoted) = (None, 0);
    for mark in dialect.marks(text) {
        if let Mark::Cell { open, close } = mark {
            end = memrchr(b'\n', &text[unquoted..open]).map(|at| unquoted + at + 1).or(end);
            unquoted = close.unwrap_or(text.len());
        }
    }
    end
}

/// The text with its stray marks blanked out, since the CSV reader takes every mark for quoting,
/// and the first mark that would swallow the rows after it.
pub(crate) fn without_strays(text: &[u8], dialect: Dialect) -> (Cow<'_, [u8]>, Option<Fault>) {
    let mut masked = Cow::Borrowed(text);
    for mark in dialect.marks(text) {
        match mark {
            Mark::Stray(at) => masked.to_mut()[at] = !dialect.separator,
            Mark::Cell { open, close: Some(close) }
                if dialect.reaches_edge(text[close + 1..].iter())
                    || memchr(b'\n', &text[open..close]).is_none() => {}
            Mark::Cell { open, .. } => {
                let cause = "a quotation mark opens a cell and none closes it; \
                             if they are ordinary characters here, pass --no-quotes";
                return (masked, Some(Fault { offset: open, cause: cause.to_owned() }));
            }
        }
    }
    (masked, None)
}
