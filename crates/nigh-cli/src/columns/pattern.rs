//! The named groups of `--regex`.

use regex::bytes::Regex;

use super::cells::Cells;
use super::log_text::{is_banner, is_filled};
use crate::message::quoted;
use crate::records::Fault;

/// The names of a pattern's groups, and their numbers.
pub(super) fn named_groups(pattern: &Regex) -> (Vec<Vec<u8>>, Vec<usize>) {
    let named = |(number, name): (usize, Option<&str>)| Some((name?.as_bytes().to_vec(), number));
    pattern.capture_names().enumerate().filter_map(named).unzip()
}

pub(super) fn parse<'a>(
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
