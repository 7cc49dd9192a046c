//! Picks the cells that a command wants out of each record: of lines, a table or JSON Lines.

mod fields;
mod header;
mod json;
mod table;
mod totals;

use std::ops::AddAssign;
use std::path::Path;

use anyhow::{Result, bail, ensure};

pub(crate) use self::totals::LastRow;
use crate::options::{Format, Input};
use crate::records::{self, Chunk, Fault};
use crate::source::{Progress, Source};

/// What a command wants of each row.
#[derive(Clone, Copy, Default)]
pub(crate) struct Request<'a> {
    /// The item is a number.
    pub(crate) numeric: bool,
    /// The column to group by.
    pub(crate) group: Option<&'a str>,
    /// A column of whole numbers: weights, or a map's values.
    pub(crate) amount: Option<&'a str>,
    /// The command prints as it reads, so it gets the rows' text, and gets it without delay.
    pub(crate) streaming: bool,
}

/// Something for each of the item, group and amount, in that order, if the command wants it.
type Roles<T> = [Option<T>; 3];

/// What takes each row's cells.
pub(crate) trait Sink<'a> {
    /// Takes a row's item, group and amount. Those that were not asked for are to be ignored.
    fn push(&mut self, row: &'a [u8], cells: [&'a [u8]; 3]) -> Result<(), Fault>;
    /// Stops at a row that cannot be read, or counts it under `--skip-invalid`.
    fn reject(&mut self, row: &[u8], cause: String) -> Result<(), Fault>;
    fn skipped(&mut self) -> &mut Skipped;
}

/// Rows that gave no item.
#[derive(Clone, Copy, Default)]
pub(crate) struct Skipped {
    pub(crate) empty: u64,
    pub(crate) invalid: u64,
    pub(crate) headers: u64,
    pub(crate) totals: u64,
}

impl AddAssign for Skipped {
    fn add_assign(&mut self, other: Self) {
        self.empty += other.empty;
        self.invalid += other.invalid;
        self.headers += other.headers;
        self.totals += other.totals;
    }
}

impl Skipped {
    pub(crate) fn notes(self) -> impl Iterator<Item = String> {
        let counts = [
            (self.empty, "empty value"),
            (self.invalid, "invalid row"),
            (self.headers, "repeated header"),
            (self.totals, "totals row"),
        ];
        counts.into_iter().filter(|(count, _)| *count > 0).map(|(count, what)| {
            format!("skipped {count} {what}{}", if count == 1 { "" } else { "s" })
        })
    }
}

pub(crate) enum Parser {
    Lines(fields::Lines),
    Table(table::Table),
    Json(json::Json),
}

impl Parser {
    /// Works out the file's form from its start, and consumes its header. An empty file has none.
    pub(crate) fn of(
        input: &Input,
        path: &Path,
        request: Request<'_>,
        source: &mut Source,
        progress: &Progress,
    ) -> Result<Option<Self>> {
        let Some(column) = input.column.as_deref() else {
            ensure!(
                matches!(input.format, None | Some(Format::Lines)),
                "name the column to read with -c"
            );
            let splits_at_spaces = input.field.is_some() && input.delimiter.is_none();
            if splits_at_spaces && input.format.is_none() && Format::of(path).is_some() {
                let name = source.name();
                progress.note(format!("{name}: -f splits at every space; -c picks a column"));
            }
            return Ok(Some(Self::Lines(fields::Lines::new(input, request)?)));
        };
        let Some(first) = source.first_visible_byte()? else { return Ok(None) };
        let names = [Some(column), request.group, request.amount];
        let by_content = if first == b'{' { Format::Jsonl } else { Format::Csv };
        let usual_separator = match input.format.or(Format::of(path)).unwrap_or(by_content) {
            Format::Lines => bail!("lines have no named columns: pick a field with -f"),
            Format::Jsonl => return Ok(Some(Self::Json(json::Json::new(names, source.head())))),
            Format::Csv => b',',
            Format::Tsv => b'\t',
        };
        let search = header::Search { input, request, names, usual_separator };
        Ok(search.run(source, progress)?.map(Self::Table))
    }

    /// A table's header row, with its line ending.
    pub(crate) fn header(&self) -> Option<&[u8]> {
        match self {
            Self::Table(table) => table.header.as_deref(),
            Self::Lines(_) | Self::Json(_) => None,
        }
    }

    /// Where the last whole row of `text` ends.
    pub(crate) fn last_row_end(&self, text: &[u8]) -> Option<usize> {
        match self {
            Self::Table(table) => records::last_row_end(text, table.dialect),
            Self::Lines(_) | Self::Json(_) => memchr::memrchr(b'\n', text).map(|at| at + 1),
        }
    }

    pub(crate) fn parse<'a>(
        &self,
        chunk: Chunk<'a>,
        sink: &mut impl Sink<'a>,
    ) -> Result<LastRow, Fault> {
        match self {
            Self::Lines(lines) => lines.parse(chunk, sink).map(|()| LastRow::None),
            Self::Table(table) => table.parse(chunk, sink),
            Self::Json(json) => json.parse(chunk, sink).map(|()| LastRow::None),
        }
    }

    /// Refuses what shows only once the whole file has been read.
    pub(crate) fn finish(&self) -> Result<()> {
        match self {
            Self::Json(json) => json.require_fields_seen(),
            Self::Lines(_) | Self::Table(_) => Ok(()),
        }
    }
}
