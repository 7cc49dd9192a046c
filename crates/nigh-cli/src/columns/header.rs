//! Finds a table's separator, header and columns from its first rows, and refuses to guess where
//! those rows have two readings.

use std::cmp::Reverse;

use anyhow::Result;
use bumpalo::Bump;
use memchr::memchr_iter;

use super::selection::{Reference, Request, Role, Selection, Wanted, every_place, place_of};
use super::table::Table;
use crate::message::quoted;
use crate::number::{Decimal, is_number, may_group_by_points, whole};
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
    pub(super) selection: &'a Selection,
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
}

/// The first rows under one separator.
struct Split<'a> {
    dialect: Dialect,
    rows: Vec<Sampled<'a>>,
    /// The header, or without one the first row of data.
    first: usize,
    has_names: bool,
    unclosed: Option<Fault>,
}

impl Split<'_> {
    fn plausibility(&self) -> impl Ord + use<> {
        let rows = &self.rows[self.first..];
        let width = rows.first().map_or(0, |row| row.cells.len());
        let alike = rows.iter().filter(|row| row.cells.len() == width).count();
        let regular = width > 1 && 2 * alike > rows.len().max(self.first);
        (self.has_names, regular, width > 1 && self.first == 0, alike)
    }

    /// Whether every row has the same several cells, and no quotation mark is left in one.
    fn is_flawless(&self) -> bool {
        let width = self.rows.first().map_or(0, |row| row.cells.len());
        let has_stray = |cell: &&[u8]| cell.starts_with(b"\"") != cell.ends_with(b"\"");
        width > 1
            && self
                .rows
                .iter()
                .all(|row| row.cells.len() == width && !row.cells.iter().any(has_stray))
    }

    /// Whether every comma may be a decimal mark.
    fn has_decimal_commas(&self) -> bool {
        let is_decimal = |text: &[u8], at: usize| {
            at > 0
                && text[at - 1].is_ascii_digit()
                && text.get(at + 1).is_some_and(u8::is_ascii_digit)
        };
        self.rows.iter().all(|row| memchr_iter(b',', row.text).all(|at| is_decimal(row.text, at)))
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
    pub(super) fn run(
        &self,
        source: &mut Source<'_>,
        progress: &Progress,
    ) -> Result<Option<Table>> {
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

    fn examine(&self, source: &Source<'_>, separator: Option<u8>) -> Result<Option<Found>, Fault> {
        let arena = Bump::new();
        let candidates = match separator {
            Some(separator) => vec![separator],
            // Of equals the last wins.
            None => SEPARATORS.into_iter().rev().chain([self.usual_separator]).collect(),
        };
        let read = |separator| self.read(source, separator, &arena);
        let splits = Vec::from_iter(candidates.into_iter().map(read));
        let mut best =
            splits.iter().max_by_key(|it| it.plausibility()).expect("there is a candidate");
        if best.rows.is_empty() {
            let unclosed =
                best.unclosed.as_ref().map(|it| Fault { cause: it.cause.clone(), ..*it });
            return unclosed.map_or(Ok(None), Err);
        }
        if separator.is_none() && !best.has_names && best.is_flawless() {
            let offset = offset_in(source.head(), best.rows[0].text);
            best = self.untie(best, &splits).map_err(|cause| Fault { offset, cause })?;
        }
        self.settle(best, source).map(Some)
    }

    /// Without names to go by, the rows may split as well at another separator.
    fn untie<'r, 'a>(
        &self,
        best: &'r Split<'a>,
        all: &'r [Split<'a>],
    ) -> Result<&'r Split<'a>, String> {
        let mut fitting = Vec::from_iter(all.iter().filter(|it| it.is_flawless()));
        fitting.sort_by_key(|it| it.dialect.separator);
        fitting.dedup_by_key(|it| it.dialect.separator);
        let may_be_decimal =
            |it: &Split<'_>| it.dialect.separator == b',' && it.has_decimal_commas();
        if fitting.len() > 1 || self.input.decimal == Some(Decimal::Comma) {
            fitting.retain(|it| !may_be_decimal(it));
        }
        let shown = |it: &Split<'_>| match it.dialect.separator {
            b'\t' => "tab".to_owned(),
            separator => format!("'{}'", char::from(separator)),
        };
        match fitting[..] {
            [only] => Ok(only),
            [_, ..] if self.usual_separator == b'\t' && best.dialect.separator == b'\t' => Ok(best),
            [one, other, ..] => {
                let (one, other) = (shown(one), shown(other));
                Err(format!("the rows have two possible separators: pass -d {one} or -d {other}"))
            }
            [] => Err("the commas may be decimal marks: pass -d ',' if they separate cells, \
                       or -d ';' if not"
                .into()),
        }
    }

    fn read<'a>(&self, source: &'a Source<'_>, separator: u8, arena: &'a Bump) -> Split<'a> {
        let (head, dialect) = (
            source.head(),
            Dialect { quoting: !self.input.no_quotes, ..Dialect::plain(separator) },
        );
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
        let widest = rows.iter().map(|row| row.cells.len()).max().unwrap_or(0);
        let named = top().enumerate().filter(|(_, row)| self.is_named_by(row, widest));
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
        Split { dialect, rows, first, has_names: named.is_some(), unclosed: unclosed.err() }
    }

    /// Whether columns are asked for by name, and `row` has them all. A number is a name, such as a
    /// year, if no row has that many cells.
    fn is_named_by(&self, row: &Sampled<'_>, widest: usize) -> bool {
        let is_name =
            |it: &Reference<'_>| it.name.is_some() && it.position.is_none_or(|at| at >= widest);
        let mut names = self.selection.required().map(Reference::of).filter(is_name);
        !self.input.no_header
            && names.clone().next().is_some()
            && names.all(|name| !name.matches(&row.cells).is_empty())
    }

    fn settle(&self, split: &Split<'_>, source: &Source<'_>) -> Result<Found, Fault> {
        let (head, input) = (source.head(), self.input);
        let (titles, first) = (&split.rows[..split.first], &split.rows[split.first]);
        let offset = offset_in(head, first.text);
        let above = source.line() - 1 + memchr_iter(b'\n', &head[..offset]).count() as u64;
        let fault = |cause| Fault { offset, cause };

        let width = first.cells.len();
        let columns = match self.selection.is_everything {
            true => every_place(if input.no_header { width } else { first.used_width() }),
            false => self.selection.columns.iter().map(|it| self.column(first, it)).collect(),
        };
        let columns = columns.map_err(fault)?;
        let mut notes = Vec::new();
        if !titles.is_empty() {
            let may_be_header = |title: &Sampled<'_>| {
                title.filled() >= first.filled() || self.is_named_by(title, width)
            };
            if !split.has_names || titles.iter().any(may_be_header) {
                return Err(fault(format!(
                    "this may be the header, under a title: if so, pass --skip {above}; \
                     if not, pass --header, check the column's name, or set the separator with -d"
                )));
            }
            notes.push(format!("skipped what is above the header on line {}", above + 1));
        }
        // Spreadsheets put the names of groups of columns above the header.
        let has_gaps = first.cells[1..].iter().any(|cell| cell.is_empty());
        let is_header =
            |row: &Sampled<'_>| row.filled() == width && !row.cells.iter().any(|it| is_number(it));
        let is_open = !split.has_names && !input.header && !input.no_header;
        if is_open && has_gaps && split.rows.get(split.first + 1).is_some_and(is_header) {
            return Err(fault(format!(
                "the header may be the next row: if so, pass --skip {}; if not, pass --header",
                above + 1
            )));
        }
        if !(split.has_names || input.header || input.no_header) {
            if let Some(number) = first.cells.iter().find(|cell| is_number(cell)) {
                return Err(fault(format!(
                    "{} is an unlikely name for a column: pass --no-header if this row is data, \
                     or --header if it is not",
                    quoted(number)
                )));
            }
            // A profile shows the names that it has taken.
            let line = above + 1;
            notes.extend((!self.selection.is_everything).then(|| {
                format!("took line {line} for the header; --header or --no-header settles it")
            }));
        }

        let data = &split.rows[split.first + usize::from(!input.no_header)..];
        if self.request.profiles && !input.header && !input.no_header && starts_with_units(data) {
            return Err(Fault {
                offset: offset_in(head, data[0].text),
                cause: "this row may give the units of the numbers below it: if so, delete it; \
                        if it is data, pass --header"
                    .into(),
            });
        }
        let is_numeric = |(at, _): &(usize, _)| {
            self.selection
                .columns
                .get(*at)
                .is_none_or(|it| matches!(it.role, Role::Number | Role::Amount | Role::Text))
        };
        if split.dialect.separator != b',' && input.decimal.is_none() {
            for column in columns.iter().enumerate().filter(is_numeric).filter_map(|(_, it)| *it) {
                check_points(data, (column, split.dialect.separator), head)?;
            }
        }
        let header = (!input.no_header).then(|| with_ending(head, first.text).to_vec());
        let data_start = offset + header.as_ref().map_or(0, Vec::len);
        let named_width = if header.is_some() { first.used_width() } else { width };
        let name = |(at, cell): (usize, &&[u8])| match input.no_header {
            true => (at + 1).to_string().into_bytes(),
            false => cell.to_vec(),
        };
        let (doubts_at, keeps_spaces) = ((!input.quotes).then_some(width), input.keep_spaces);
        let table = Table {
            dialect: Dialect { doubts_at, keeps_spaces, ..split.dialect },
            columns,
            names: first.cells[..named_width].iter().enumerate().map(name).collect(),
            named_width,
            // In a single column, the header's word may as well be a value.
            skips_headers: named_width > 1 && !input.keep_headers,
            header,
            widths: [width, data.first().map_or(width, |row| row.cells.len().max(width))],
            ragged: input.ragged,
            profiles: self.request.profiles,
            group: self.selection.item_width
                ..self.selection.item_width + self.selection.group_width,
            // A command that prints rows has printed the last one before it knows it to be last.
            totals: input.totals.or(self.request.streaming.then_some(Totals::Keep)),
        };
        Ok(Found { table, data_start, has_data: !data.is_empty(), notes })
    }

    fn column(&self, header: &Sampled<'_>, wanted: &Wanted) -> Result<Option<usize>, String> {
        let (name, width) = (wanted.name.as_deref().unwrap_or_default(), header.cells.len());
        let reference = Reference::of(name);
        let is_named = !self.input.no_header && !reference.matches(&header.cells).is_empty();
        match reference.position.filter(|at| *at < width || self.input.ragged) {
            _ if is_named => place_of(name, &header.cells).map(Some),
            Some(at) => Ok(Some(at)),
            None if wanted.partition.is_some() => Ok(None),
            None if self.input.no_header => {
                Err(format!("without a header, columns are numbered 1 to {width}: not {name:?}"))
            }
            None => place_of(name, &header.cells).map(Some).map_err(|cause| {
                cause
                    + match str::from_utf8(header.text) {
                        Ok(_) if width == 1 => "; for another separator, pass -d",
                        Ok(_) => "",
                        Err(_) => {
                            "; the text is not UTF-8, so pass --encoding, such as windows-1252"
                        }
                    }
            }),
        }
    }
}

/// Whether the first row has no number, and has cells only above columns of nothing but numbers.
fn starts_with_units(rows: &[Sampled<'_>]) -> bool {
    let [first, below @ ..] = rows else { return false };
    let is_unit = |(at, cell): (usize, &&[u8])| {
        let has_number = |row: &Sampled<'_>| row.cells.get(at).is_some_and(|it| is_number(it));
        let is_word = !is_number(cell) && fast_float2::parse::<f64, _>(cell).is_err();
        cell.is_empty() || is_word && below.iter().all(has_number)
    };
    first.cells.len() > 1 && below.len() > 1 && first.cells.iter().enumerate().all(is_unit)
}

/// Where spreadsheets write semicolons, they also write a thousand as 1.000. With another separator,
/// that is likely only if the numbers without a point are just those below a thousand.
fn check_points(
    rows: &[Sampled<'_>],
    (column, separator): (usize, u8),
    head: &[u8],
) -> Result<(), Fault> {
    let cells = rows.iter().filter_map(|row| Some((row, *row.cells.get(column)?)));
    let (pointed, plain): (Vec<_>, Vec<_>) =
        cells.filter(|(_, cell)| !cell.is_empty()).partition(|(_, cell)| cell.contains(&b'.'));
    let Some((row, cell)) = pointed.first() else { return Ok(()) };
    let is_small = |cell: &[u8]| {
        whole(cell.strip_prefix(b"-").unwrap_or(cell), None).is_some_and(|it| it < 1000)
    };
    let is_likely =
        separator == b';' || !plain.is_empty() && plain.iter().all(|(_, cell)| is_small(cell));
    if !is_likely || !pointed.iter().all(|(_, cell)| may_group_by_points(cell)) {
        return Ok(());
    }
    let cause = format!(
        "the point in {} may separate thousands: pass --decimal comma if it does, \
         or --decimal point if not",
        quoted(cell)
    );
    Err(Fault { offset: offset_in(head, row.text), cause })
}
