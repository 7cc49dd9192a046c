//! The access log of Apache and nginx, also as a container's runtime or the system's journal keeps it.

use bumpalo::Bump;
use memchr::{memchr, memmem, memrchr};

use super::cells::Cells;
use super::client::client_and_user;
use super::extras::Extras;
use super::log_text::{in_quotes, is_banner, is_filled, unescaped, word};
use super::repeats::message;
use super::selection::Selection;
use crate::message::quoted;
use crate::records::Fault;

pub(super) const COMBINED: [&str; 10] =
    ["ip", "user", "time", "method", "path", "protocol", "status", "bytes", "referer", "agent"];
const PATH: usize = 4;
const PAGE: &[u8] = b"page";
/// The lines whose extra values give their keys.
const SAMPLE_LINES: usize = 100;

struct Entry<'a> {
    /// The values of [`COMBINED`]. The common format lacks the last two.
    fields: [&'a [u8]; 10],
    extras: &'a [u8],
    /// An address before the client's, which may as well be the client.
    rival: Option<&'a [u8]>,
}

pub(super) struct AccessLog {
    /// The place of each wanted column.
    pub(super) places: Vec<Option<usize>>,
    extras: Extras,
    /// The place of the path without its query, which comes after the extras.
    page: Option<usize>,
    wants_all_extras: bool,
}

impl AccessLog {
    pub(super) fn new(selection: &Selection, head: &[u8]) -> Result<Self, String> {
        let (arena, lines) = (Bump::new(), head.split(|byte| *byte == b'\n').take(SAMPLE_LINES));
        let entries = lines.filter_map(|line| entry(unwrapped(line, &arena)));
        let extras = Extras::new(entries.map(|it| it.extras), &COMBINED);
        let mut names = Vec::from(COMBINED.map(Vec::from));
        names.extend(extras.names().filter(|_| !selection.is_everything));
        let page = Some(names.len())
            .filter(|_| !selection.is_everything && !names.iter().any(|it| it == PAGE));
        names.extend(page.map(|_| PAGE.into()));
        Ok(Self {
            page,
            places: selection.places(&names)?,
            extras,
            wants_all_extras: selection.is_everything,
        })
    }

    pub(super) fn is_line(line: &[u8]) -> bool {
        entry(line).is_some()
    }

    pub(super) fn parse<'a>(
        &self,
        lines: impl Iterator<Item = &'a [u8]>,
        cells: &mut Cells<'a>,
    ) -> Result<(), Fault> {
        let (arena, wants_client) = (cells.arena, self.places.contains(&Some(0)));
        for line in lines.filter(is_filled) {
            let Some(found) = entry(unwrapped(line, arena)) else {
                if !is_banner(line) {
                    cells.reject_row(
                        line,
                        format!("{} is not a line of an access log", quoted(line)),
                    )?;
                }
                continue;
            };
            if has_request(found.extras) {
                cells.reject_row(
                    line,
                    format!("{} has a second request, after a lost line break", quoted(line)),
                )?;
                continue;
            }
            if let Some(rival) = found.rival.filter(|_| wants_client) {
                let (rival, ip) = (quoted(rival), quoted(found.fields[0]));
                let cause =
                    format!("the client may be {rival} or {ip}: pick its field with -f or --regex");
                return Err(Fault { offset: cells.offset_of(line), cause });
            }
            let value = |place: usize| match place.checked_sub(COMBINED.len()) {
                None => found.fields[place],
                Some(_) if Some(place) == self.page => without_query(found.fields[PATH]),
                Some(place) => self.extras.value(found.extras, place),
            };
            for (place, column) in self.places.iter().zip(&mut cells.columns) {
                column.cells.push(place.map_or(b"", |place| unescaped(value(place), arena)));
            }
            if self.wants_all_extras {
                let (row, offset) = (cells.len, cells.offset_of(line));
                for (name, value) in self.extras.all(found.extras) {
                    let column = cells.named(name).map_err(|cause| Fault { offset, cause })?;
                    column.add(row, unescaped(value, arena));
                }
            }
            cells.end_row(line);
        }
        Ok(())
    }
}

fn without_query(path: &[u8]) -> &[u8] {
    &path[..memchr(b'?', path).unwrap_or(path.len())]
}

/// Whether the text has the end of a time, as in `+0100]`, and then a request.
#[inline]
fn has_request(text: &[u8]) -> bool {
    let ends_time = |at: usize| matches!(text[..at], [.., b' ', b'+' | b'-', _, _, _, b'0'..=b'9']);
    !text.is_empty() && memmem::find_iter(text, b"] \"").any(ends_time)
}

#[inline]
fn unwrapped<'a>(line: &'a [u8], arena: &'a Bump) -> &'a [u8] {
    message(out_of_json(line, arena).unwrap_or(line))
}

/// The line in a record of Docker's json-file or of `journalctl -o json`.
#[inline]
fn out_of_json<'a>(line: &[u8], arena: &'a Bump) -> Option<&'a [u8]> {
    #[derive(serde::Deserialize)]
    struct Record {
        #[serde(alias = "MESSAGE")]
        log: String,
    }
    let record: Record = line.starts_with(b"{").then(|| serde_json::from_slice(line))?.ok()?;
    Some(arena.alloc_slice_copy(record.log.trim_end().as_bytes()))
}

fn entry(line: &[u8]) -> Option<Entry<'_>> {
    // What stands before the client may have brackets too, but no request follows them.
    let close = memmem::find(line, b"] \"")?;
    let open = memrchr(b'[', &line[..close])?;
    let ([ip, user], rival) = client_and_user(line[..open].strip_suffix(b" ")?.trim_ascii_start())?;
    let time = &line[open + 1..close];
    let (request, rest) = in_quotes(&line[close + 2..])?;
    let (status, rest) = word(rest.strip_prefix(b" ")?);
    let (bytes, rest) = word(rest.trim_ascii_end());
    let (referer, (agent, extras)) = match rest {
        [b'"', ..] => in_quotes(rest)
            .and_then(|(referer, rest)| Some((referer, in_quotes(rest.strip_prefix(b" ")?)?)))?,
        _ => (&b""[..], (&b""[..], rest)),
    };
    let is_number = |text: &[u8]| !text.is_empty() && text.iter().all(u8::is_ascii_digit);
    // Apache writes a dash where it has sent no bytes.
    let bytes = if bytes == b"-" { b"0" } else { bytes };
    if user.is_empty() || !is_number(bytes) || !(is_number(status) || status == b"-") {
        return None;
    }
    // What a scanner sends may be no request at all.
    let (method, target) = Some(word(request))
        .filter(|(method, target)| {
            !target.is_empty()
                && method.iter().all(u8::is_ascii_graphic)
                && !method.contains(&b'\\')
        })
        .unwrap_or_default();
    let (path, protocol) = match memrchr(b' ', target) {
        Some(at) if target[at + 1..].starts_with(b"HTTP/") => (&target[..at], &target[at + 1..]),
        _ => (target, &b""[..]),
    };
    let fields = [ip, user, time, method, path, protocol, status, bytes, referer, agent];
    let fields = fields.map(|field| if field == b"-" { &b""[..] } else { field });
    Some(Entry { fields, extras, rival })
}
