//! What the start of a text file shows of its form.

use memchr::memmem;

use super::access_log::AccessLog;
use super::log_text::is_banner;
use super::selection::{Reference, Selection};
use crate::number::is_number;
use crate::options::{Format, Input};

/// Whether the user has not said, and the table's first row has words and no number.
pub(super) fn may_start_with_header(input: &Input, head: &[u8]) -> bool {
    let row = head.split(|byte| *byte == b'\n').next().unwrap_or_default();
    let has_number = row.split(|byte| b",;\t|".contains(byte)).any(is_number);
    input.skip == 0 && !input.no_header && !row.trim_ascii().is_empty() && !has_number
}

pub(super) fn format_by_content(input: &Input, selection: &Selection, head: &[u8]) -> Format {
    let mut lines = head.split(|byte| *byte == b'\n');
    let first_line = lines.find(|line| !is_banner(line)).unwrap_or_default();
    let by_name = input.delimiter.is_none()
        && selection.required().all(|it| Reference::of(it).position.is_none());
    let is_pair = |word: &[u8]| {
        let key = word
            .split(|byte| *byte == b'=')
            .next()
            .filter(|key| (1..word.len()).contains(&key.len()));
        key.is_some_and(|key| {
            key.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(byte))
        })
    };
    match head {
        [b'{', ..] => Format::Jsonl,
        [b'[', rest @ ..] if matches!(rest.trim_ascii_start(), [] | [b'{' | b']', ..]) => {
            Format::Jsonl
        }
        _ if by_name && AccessLog::is_line(first_line) => Format::Combined,
        _ if by_name
            && first_line.split(|byte| *byte == b' ').take(2).filter(|it| is_pair(it)).count()
                == 2 =>
        {
            Format::Logfmt
        }
        _ => Format::Csv,
    }
}

/// Whether `name`, which has a comma in it, stands in quotation marks or between other separators.
pub(super) fn has_whole_cell(head: &[u8], name: &str) -> bool {
    memmem::find_iter(&head[..head.len().min(32 << 10)], name).any(|at| {
        let edges =
            [at.checked_sub(1).map(|before| head[before]), head.get(at + name.len()).copied()];
        let edges = edges.map(|edge| edge.unwrap_or(b'\n'));
        edges.iter().all(|edge| b"\";\t|\r\n".contains(edge))
            && !edges.iter().all(|edge| b"\r\n".contains(edge))
    })
}
