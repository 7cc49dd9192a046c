//! The fields of log lines: logfmt's, and the named groups of a pattern.

use bumpalo::Bump;
use bumpalo::collections::Vec as ArenaVec;
use memchr::{memchr, memchr2};
use regex::bytes::Regex;

use super::cells::Cells;
use super::keyed::Keyed;
use super::repeats::message;
use crate::message::quoted;
use crate::records::Fault;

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

pub(super) fn parse_logfmt<'a>(
    keyed: &Keyed,
    lines: impl Iterator<Item = &'a [u8]>,
    cells: &mut Cells<'a>,
) -> Result<(), Fault> {
    let arena = cells.arena;
    keyed.parse(lines, cells, |line, row| {
        each_pair(message(line), arena, |key, value| {
            let Some(names) = keyed.names() else { return row.all.push((key, value)) };
            for (name, found) in names.iter().map(String::as_bytes).zip(&mut row.wanted) {
                // A key in another letter case stands in only where the exact one is absent.
                if name == key || (found.is_empty() && name.eq_ignore_ascii_case(key)) {
                    found.clear();
                    found.push(value);
                }
            }
        })
    })
}

/// The keys of the first line.
pub(super) fn logfmt_example(head: &[u8]) -> Vec<Vec<u8>> {
    let (mut keys, mut lines) = (Vec::new(), head.trim_ascii_start().split(|byte| *byte == b'\n'));
    let _ =
        each_pair(lines.next().unwrap_or_default(), &Bump::new(), |key, _| keys.push(key.into()));
    keys
}

/// Words without a value, such as a prefix that syslog adds, are passed over.
fn each_pair<'a>(
    line: &'a [u8],
    arena: &'a Bump,
    mut visit: impl FnMut(&'a [u8], &'a [u8]),
) -> Result<(), String> {
    let unclosed = || format!("a quotation mark in {} is not closed", quoted(line));
    let mut rest = line.trim_ascii();
    while !rest.is_empty() {
        let (key, after) = rest.split_at(
            rest.iter().position(|byte| *byte == b'=' || *byte <= b' ').unwrap_or(rest.len()),
        );
        let after = match after {
            _ if key.starts_with(b"\"") => in_quotes(rest).ok_or_else(unclosed)?.1,
            [b'=', quoted @ ..] if quoted.starts_with(b"\"") => {
                let (value, after) = in_quotes(quoted).ok_or_else(unclosed)?;
                visit(key, unescaped(value, arena));
                after
            }
            [b'=', bare @ ..] => {
                let (value, after) = bare
                    .split_at(bare.iter().position(u8::is_ascii_whitespace).unwrap_or(bare.len()));
                visit(key, value);
                after
            }
            _ => after.get(1..).unwrap_or_default(),
        };
        rest = after.trim_ascii_start();
    }
    Ok(())
}

/// The names of a pattern's groups, and their numbers.
pub(super) fn named_groups(pattern: &Regex) -> (Vec<Vec<u8>>, Vec<usize>) {
    let named = |(number, name): (usize, Option<&str>)| Some((name?.as_bytes().to_vec(), number));
    pattern.capture_names().enumerate().filter_map(named).unzip()
}

pub(super) fn parse_pattern<'a>(
    pattern: &Regex,
    groups: &[Option<usize>],
    lines: impl Iterator<Item = &'a [u8]>,
    cells: &mut Cells<'a>,
) -> Result<(), Fault> {
    // A copy has its own scratch space, for which threads would otherwise take turns.
    let (pattern, mut found) = (pattern.clone(), pattern.capture_locations());
    for line in lines.filter(is_filled) {
        if pattern.captures_read(&mut found, line).is_none() {
            if !is_banner(line) {
                cells.reject_row(line, format!("{} does not match --regex", quoted(line)))?;
            }
            continue;
        }
        for (group, column) in groups.iter().zip(&mut cells.columns) {
            let (start, end) = group.and_then(|group| found.get(group)).unwrap_or_default();
            column.cells.push(&line[start..end]);
        }
        cells.end_row(line);
    }
    Ok(())
}
