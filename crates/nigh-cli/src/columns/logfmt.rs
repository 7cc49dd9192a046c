//! Lines of `key=value` pairs.

use bumpalo::Bump;

use super::cells::Cells;
use super::keyed::Keyed;
use super::log_text::{in_quotes, unescaped};
use super::repeats::message;
use crate::message::quoted;
use crate::records::Fault;

pub(super) fn parse<'a>(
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
pub(super) fn example(head: &[u8]) -> Vec<Vec<u8>> {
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
