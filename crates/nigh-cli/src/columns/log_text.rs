//! The words, quoted values and escapes that the formats of logs share.

use bumpalo::Bump;
use bumpalo::collections::Vec as ArenaVec;
use memchr::{memchr, memchr2};

pub(super) fn is_filled(line: &&[u8]) -> bool {
    !line.trim_ascii_start().is_empty()
}

/// What is before the first space, and what is after it.
#[inline]
pub(super) fn word(text: &[u8]) -> (&[u8], &[u8]) {
    text.iter()
        .position(|byte| *byte == b' ')
        .map_or((text, &[]), |at| (&text[..at], &text[at + 1..]))
}

/// A line that journalctl, Docker Compose or `tail` puts among those of a log.
pub(super) fn is_banner(line: &[u8]) -> bool {
    let line = line.trim_ascii();
    let of_journal =
        ["-- Boot ", "-- Reboot ", "-- Logs begin ", "-- Journal begins ", "-- No entries "];
    of_journal.iter().any(|it| line.starts_with(it.as_bytes()) && line.ends_with(b" --"))
        || line.starts_with(b"==> ") && line.ends_with(b" <==")
        || line.starts_with(b"Attaching to ")
}

/// What is between the quotation marks that `text` starts with, and what follows them.
#[inline]
pub(super) fn in_quotes(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let (text, mut at) = (text.strip_prefix(b"\"")?, 0);
    loop {
        at += memchr2(b'"', b'\\', text.get(at..)?)?;
        if text[at] == b'"' {
            return Some((&text[..at], &text[at + 1..]));
        }
        at += 2;
    }
}

/// Apache writes `\"` where nginx writes `\x22`, and logfmt's writers also have `\u0022`.
#[inline]
pub(super) fn unescaped<'a>(mut text: &'a [u8], arena: &'a Bump) -> &'a [u8] {
    if memchr(b'\\', text).is_none() {
        return text;
    }
    let mut plain = ArenaVec::with_capacity_in(text.len(), arena);
    let code = |digits: Option<&[u8]>| u32::from_str_radix(str::from_utf8(digits?).ok()?, 16).ok();
    while let [first, rest @ ..] = text {
        let (byte, len) = match (first, rest) {
            (b'\\', [byte @ (b'"' | b'\\'), ..]) => (*byte, 2),
            (b'\\', [b'n', ..]) => (b'\n', 2),
            (b'\\', [b'r', ..]) => (b'\r', 2),
            (b'\\', [b't', ..]) => (b'\t', 2),
            (b'\\', [b'x', ..]) => code(rest.get(1..3)).map_or((b'\\', 1), |byte| (byte as u8, 4)),
            (b'\\', [b'u', ..]) => match code(rest.get(1..5)).and_then(char::from_u32) {
                Some(c) => {
                    plain.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes());
                    text = &text[6..];
                    continue;
                }
                None => (b'\\', 1),
            },
            _ => (*first, 1),
        };
        plain.push(byte);
        text = &text[len..];
    }
    plain.into_bump_slice()
}
