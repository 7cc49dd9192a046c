//! Finds a table's separator, header and columns from its first rows, and refuses to guess where
//! those rows have two readings.

use std::cmp::Reverse;

use anyhow::Result;
use bumpalo::Bump;
use memchr::memchr_iter;

use super::table::Table;
use super::{Request, Roles};
use crate::message::{listed, quoted};
use crate::number::{is_number, may_group_by_points};
use crate::options::{Input, Totals};
use crate::records::{Dialect, Fault, each_row, last_row_end, offset_in, with_ending};
use crate::source::{Progress, Source};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// The rows that are looked at, which reach at least twice as far as any title.
const SAMPLE_ROWS: usize = 100;
const SAMPLE_BYTES: usize = 32 << 10;

pub(super) struct Search<'a> {
    pub(super) input: &'a Input,
    pub(super) request: Request<'a>,
    pub(super) names: Roles<&'a str>,
    pub(super) usual_separator: u8,
}

/// A row that has something in it.
struct Sampled<'a> {
    text: &'a [u8],
    cells: Vec<&'a [u8]>,
}

impl Sampled<'_> {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    fn used_width(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    /// The cells that spell `name` exactly, or failing that loosely.
    fn matches(&self, name: &str) -> Vec<usize> {
        let find = |same: &dyn Fn(&[u8]) -> bool| {
            Vec::from_iter((0..self.cells.len()).filter(|at| same(self.cells[*at])))
        };
        let (exact, wanted) = (find(&|cell| cell == name.as_bytes()), loosely(name.as_bytes()));
        if exact.is_empty() { find(&|cell| loosely(cell) == wanted) } else { exact }
    }
}

/// A name without what people vary: letter case, spacing, and `_` or `-` for a space.
fn loosely(name: &[u8]) -> String {
    let name = String::from_utf8_lossy(name).to_lowercase();
    let words = name.split(|c: char| c.is_whitespace() || matches!(c, '_' | '-' | '\u{FEFF}'));
    Vec::from_iter(words.filter(|word| !word.is_empty())).join(" ")
}

/// The first rows under one separator.
struct Reading<'a> {
    dialect: Dialect,
    rows: Vec<Sampled<'a>>,
    /// The header, or without one the first row of data.
    first: usize,
    has_names: bool,
    unclosed: Option<Fault>,
}

impl Reading<'_> {
    fn plausibility(&self) -> impl Ord + use<> {
        let rows = &self.rows[self.first..];
        let width = rows.first().map_or(0, |row| row.cells.len());
        let alike = rows.iter().filter(|row| row.cells.len() == width).count();
        let regular = width > 1 && 2 * alike > rows.len().max(self.first);
        (self.has_names, regular, width > 1 && self.first == 0, alike)
    }
}

struct Found {
    table: Table,
    data_start: usize,
    has_data: bool,
    notes: Vec<String>,
}

impl Search<'_> {
    /// Consumes the header and all above it. A file without rows has no table.
    pub(super) fn run(&self, source: &mut Source, progress: &Progress) -> Result<Option<Table>> {
        let mut separator = self.input.delimiter;
        // Excel's way to state the separator.
        if let [b's', b'e', b'p', b'=', stated @ ..] = source.head()
            && let [stated, b'\n', ..] | [stated, b'\r', b'\n', ..] = *stated
            && stated.is_ascii()
            && !b"\"\r\n".contains(&stated)
        {
            separator = separator.or(Some(stated));
            source.consume("sep=;".len());
        }
        loop {
            let (head, ended) = (source.head(), source.has_ended());
            let sampled = ended || memchr_iter(b'\n', head).nth(SAMPLE_ROWS).is_some();
            match self.examine(source, separator) {
                Ok(Some(found)) if found.has_data || sampled => {
                    for note in found.notes {
                        progress.note(format!("{}: {note}", source.name()));
                    }
                    source.consume(found.data_start);
                    return Ok(Some(found.table));
                }
                Ok(None) if ended => return Ok(None),
                Err(fault) if sampled || !source.is_live() => {
                    return Err(fault.at(source.name(), source.line(), head));
                }
                _ => source.read_more()?,
            }
        }
    }

    fn examine(&self, source: &Source, separator: Option<u8>) -> Result<Option<Found>, Fault> {
        let arena = Bump::new();
        let candidates = match separator {
            Some(separator) => vec![separator],
            // Of equals the last wins.
            None => SEPARATORS.into_iter().rev().chain([self.usual_separator]).collect(),
        };
        let readings = candidates.into_iter().map(|separator| self.read(source, separator, &arena));
        let best = readings.max_by_key(Reading::plausibility).expect("there is a candidate");
        if best.rows.is_empty() {
            return best.unclosed.map_or(Ok(None), Err);
        }
        self.settle(&best, source).map(Some)
    }

    fn read<'a>(&self, source: &'a Source, separator: u8, arena: &'a Bump) -> Reading<'a> {
        let (head, dialect) =
            (source.head(), Dialect { separator, quoting: !self.input.no_quotes });
        let enough = memchr_iter(b'\n', head).nth(SAMPLE_ROWS).map_or(head.len(), |at| at + 1);
        let end = match enough.max(SAMPLE_BYTES) {
            short if short < head.len() => last_row_end(&head[..short], dialect),
            _ => None,
        };
        let end = end.or(source.has_ended().then_some(head.len()));
        let end = end.or_else(|| last_row_end(head, dialect)).unwrap_or(0);
        let mut rows = Vec::new();
        let unclosed = each_row(&head[..end], dialect, |row| {
            if rows.len() < SAMPLE_ROWS {
                let cells = (0..row.width()).map(|at| row.cell(at, arena)).collect();
                rows.extend(Some(Sampled { text: row.text, cells }).filter(|row| row.filled() > 0));
            }
            Ok(())
        });
        let top = || rows.iter().take(SAMPLE_ROWS / 2);
        // A title may spell a column's name too, and is then narrower than the header.
        let named = top().enumerate().filter(|(_, row)| self.is_named_by(row));
        let named = match self.input.header {
            true => named.take(1).find(|(at, _)| *at == 0),
            false => named.min_by_key(|(_, row)| Reverse(row.used_width())),
        };
        let named = named.map(|(at, _)| at);
        let first = match named {
            Some(row) => row,
            None if self.input.header || self.input.no_header => 0,
            None => top().position(|row| row.used_width() > 1).unwrap_or(0),
        };
        Reading { dialect, rows, first, has_names: named.is_some(), unclosed: unclosed.err() }
    }

    /// Whether columns are asked for by name, and `row` has them all.
    fn is_named_by(&self, row: &Sampled<'_>) -> bool {
        let mut names = self.names.iter().flatten().filter(|name| position(name).is_none());
        !self.input.no_header
            && names.clone().next().is_some()
            && names.all(|name| !row.matches(name).is_empty())
    }

    fn settle(&self, reading: &Reading<'_>, source: &Source) -> Result<Found, Fault> {
        let (head, input) = (source.head(), self.input);
        let (titles, first) = (&reading.rows[..reading.first], &reading.rows[reading.first]);
        let offset = offset_in(head, first.text);
        let above = source.line() - 1 + memchr_iter(b'\n', &head[..offset]).count() as u64;
        let fault = |cause| Fault { offset, cause };

        let mut columns = [None; 3];
        for (column, name) in columns.iter_mut().zip(self.names) {
            *column = name.map(|name| self.column(first, name)).transpose().map_err(fault)?;
        }
        let mut notes = Vec::new();
        if !titles.is_empty() {
            let may_be_header =
                |title: &Sampled<'_>| title.filled() >= first.filled() || self.is_named_by(title);
            if !reading.has_names || titles.iter().any(may_be_header) {
                return Err(fault(format!(
                    "this may be the header, under a title: if so, pass --skip {above}; \
                     if not, pass --header, check the column's name, or set the separator with -d"
                )));
            }
            notes.push(format!("skipped what is above the header on line {}", above + 1));
        }
        if !(reading.has_names || input.header || input.no_header) {
            if let Some(number) = first.cells.iter().find(|cell| is_number(cell)) {
                return Err(fault(format!(
                    "{} is an unlikely name for a column: pass --no-header if this row is data, \
                     or --header if it is not",
                    quoted(number)
                )));
            }
            let line = above + 1;
            notes.push(format!(
                "took line {line} for the header; --header or --no-header settles it"
            ));
        }

        let data = &reading.rows[reading.first + usize::from(!input.no_header)..];
        let numeric = [columns[0].filter(|_| self.request.numeric), columns[2]];
        if reading.dialect.separator == b';' && input.decimal.is_none() {
            for column in numeric.into_iter().flatten() {
                notes.extend(check_points(data, column, head)?);
            }
        }
        let header = (!input.no_header).then(|| with_ending(head, first.text).to_vec());
        let data_start = offset + header.as_ref().map_or(0, Vec::len);
        let width = first.cells.len();
        let table = Table {
            dialect: reading.dialect,
            columns,
            named_width: if header.is_some() { first.used_width() } else { width },
            header,
            widths: [width, data.first().map_or(width, |row| row.cells.len().max(width))],
            ragged: input.ragged,
            // A command that prints rows has printed the last one before it knows it to be last.
            totals: input.totals.or(self.request.streaming.then_some(Totals::Keep)),
        };
        Ok(Found { table, data_start, has_data: !data.is_empty(), notes })
    }

    /// A number is a position if the table is that wide, and otherwise a name, such as a year.
    fn column(&self, header: &Sampled<'_>, name: &str) -> Result<usize, String> {
        let width = header.cells.len();
        if let Some(at) = position(name).filter(|at| *at < width || self.input.ragged) {
            return Ok(at);
        }
        if self.input.no_header {
            return Err(format!(
                "without a header, columns are numbered 1 to {width}: not {name:?}"
            ));
        }
        match header.matches(name)[..] {
            [at] => Ok(at),
            [one, other, ..] => Err(format!(
                "columns {} and {} are both {name:?}: pick one by its number",
                one + 1,
                other + 1
            )),
            [] => {
                let advice = match str::from_utf8(header.text) {
                    Ok(_) if width == 1 => "; for another separator, pass -d",
                    Ok(_) => "",
                    Err(_) => "; the text is not UTF-8, so pass --encoding, such as windows-1252",
                };
                let columns = listed(&header.cells);
                Err(format!("there is no column {name:?}: the columns are {columns}{advice}"))
            }
        }
    }
}

fn position(name: &str) -> Option<usize> {
    name.parse::<usize>().ok()?.checked_sub(1)
}

/// Where spreadsheets write semicolons, they also write a thousand as 1.000. Beside numbers that
/// have no point, that is too likely to let pass.
fn check_points(rows: &[Sampled<'_>], column: usize, head: &[u8]) -> Result<Option<String>, Fault> {
    let cells = rows.iter().filter_map(|row| Some((row, *row.cells.get(column)?)));
    let (pointed, plain): (Vec<_>, Vec<_>) =
        cells.filter(|(_, cell)| !cell.is_empty()).partition(|(_, cell)| cell.contains(&b'.'));
    let Some((row, cell)) = pointed.first() else { return Ok(None) };
    if !pointed.iter().all(|(_, cell)| may_group_by_points(cell)) {
        return Ok(None);
    }
    let cause = format!(
        "the point in {} may separate thousands: pass --decimal comma if it does, \
         or --decimal point if not",
        quoted(cell)
    );
    if plain.is_empty() {
        Ok(Some(cause))
    } else {
        Err(Fault { offset: offset_in(head, row.text), cause })
    }
}
