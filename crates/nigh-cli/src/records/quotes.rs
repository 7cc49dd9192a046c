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
    /// The table's width, where a quoted cell that seems to hold whole rows is to be refused.
    pub(crate) doubts_at: Option<usize>,
    pub(crate) keeps_spaces: bool,
}

enum Mark {
    Stray(usize),
    Cell { open: usize, close: Option<usize> },
}

impl Dialect {
    pub(crate) fn plain(separator: u8) -> Self {
        Self { separator, quoting: false, doubts_at: None, keeps_spaces: false }
    }

    /// Whether two marks on different lines may as well be data, such as ditto marks or the tokens of
    /// a corpus: every line from one to the other is a whole row without them.
    fn may_be_data(self, text: &[u8], open: usize, close: usize) -> bool {
        let Some(width) = self.doubts_at else { return false };
        let start = memrchr(b'\n', &text[..open]).map_or(0, |at| at + 1);
        let end = memchr(b'\n', &text[close..]).map_or(text.len(), |at| close + at);
        let lines = text[start..end].split(|byte| *byte == b'\n');
        let mut lines = lines.filter(|line| !matches!(line, [] | [b'\r']));
        let stand_alone = self.reaches_edge(text[open + 1..].iter())
            && self.reaches_edge(text[..close].iter().rev());
        // Text in a cell often has a comma or two, and seldom a tab.
        let is_unlikely = self.separator == b'\t' || lines.clone().nth(3).is_some();
        (stand_alone || (width > 1 && is_unlikely))
            && lines.all(|line| memchr_iter(self.separator, line).count() + 1 == width)
    }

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

/// Where the first row ends, if it takes several lines and its quotation marks are in order.
pub(crate) fn first_row_end(text: &[u8], dialect: Dialect) -> Option<usize> {
    let line_end = |from: usize| memchr(b'\n', &text[from..]).map(|at| from + at);
    let mut end = line_end(0).filter(|end| dialect.ends_quoted(&text[..*end]))?;
    for mark in dialect.marks(text) {
        match mark {
            Mark::Stray(at) | Mark::Cell { open: at, .. } if at > end => break,
            Mark::Cell { open, close } if close.is_none_or(|close| close > end) => {
                let close = close.filter(|close| dialect.reaches_edge(text[close + 1..].iter()))?;
                end = line_end(close).filter(|_| !dialect.may_be_data(text, open, close))?;
            }
            _ => {}
        }
    }
    Some(end + 1)
}

/// The text with its stray marks blanked out, since the CSV reader takes every mark for quoting. It
/// stops after the first mark that would swallow the rows after it, and says what is wrong with that.
pub(crate) fn without_strays(text: &[u8], dialect: Dialect) -> (Cow<'_, [u8]>, Option<Fault>) {
    const UNCLOSED: &str = "a quotation mark opens a cell and none closes it; \
                            if they are ordinary characters here, pass --no-quotes";
    const DOUBTFUL: &str = "a quotation mark opens a cell that seems to hold whole rows: pass \
                            --no-quotes if they are ordinary characters here, or --quotes if not";
    let (mut strays, mut fault) = (Vec::new(), None);
    for mark in dialect.marks(text) {
        let (offset, cause) = match mark {
            Mark::Stray(at) => {
                strays.push(at);
                continue;
            }
            Mark::Cell { open, close: None } => (open, UNCLOSED),
            Mark::Cell { open, close: Some(close) } => match () {
                () if memchr(b'\n', &text[open..close]).is_none() => continue,
                () if !dialect.reaches_edge(text[close + 1..].iter()) => (open, UNCLOSED),
                () if dialect.may_be_data(text, open, close) => (open, DOUBTFUL),
                () => continue,
            },
        };
        fault = Some(Fault { offset, cause: cause.to_owned() });
        break;
    }
    let mut masked = Cow::Borrowed(fault.as_ref().map_or(text, |fault| &text[..=fault.offset]));
    strays.into_iter().for_each(|at| masked.to_mut()[at] = !dialect.separator);
    (masked, fault)
}
