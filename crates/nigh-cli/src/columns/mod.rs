//! Picks the cells that a command wants out of each record: of lines, a table, JSON, a log or Arrow.

mod access_log;
pub(crate) mod arrow;
mod cells;
mod client;
mod detect;
mod extras;
mod fields;
mod header;
mod json;
mod keyed;
mod keys;
mod log_text;
mod logfmt;
mod pattern;
mod repeats;
mod selection;
mod table;
mod totals;

use anyhow::{Context, Result, bail, ensure};
use memchr::memrchr;

use self::access_log::AccessLog;
pub(crate) use self::cells::{Cells, Column, EMPTY_TEXT, Form, Tally};
use self::detect::{format_by_content, has_whole_cell, may_start_with_header};
use self::keyed::Keyed;
use self::keys::Spellings;
pub(crate) use self::selection::{Grouping, Request, Selection, loosely, require_few_columns};
use crate::options::{Format, Input, Keys};
use crate::records::{Chunk, Fault, objects};
use crate::source::{Origin, Progress, Source};

/// Reads the cells of one text file.
pub(crate) struct Parser<'a> {
    pub(crate) selection: Selection,
    records: Records,
    spellings: Spellings,
    /// So many columns have their trimmed cells counted.
    trimmed_width: usize,
    /// So many columns must have no rounded ids.
    exact_width: usize,
    /// A row that is printed is printed once, however often its message was repeated.
    prints_rows: bool,
    input: &'a Input,
}

enum Records {
    Lines(fields::Lines),
    Table(table::Table),
    JsonLines(Keyed),
    JsonDocument {
        keyed: Keyed,
        is_array: bool,
    },
    Logfmt(Keyed),
    AccessLog(AccessLog),
    /// It has the number of each wanted column's group.
    Pattern(Vec<Option<usize>>),
}

impl<'a> Parser<'a> {
    /// Works out the file's form from its start, and consumes its header. An empty file has none.
    pub(crate) fn of(
        (input, request): (&'a Input, Request<'_>),
        origin: &Origin<'_>,
        source: &mut Source<'_>,
        progress: &Progress,
    ) -> Result<Option<Self>> {
        let has_column = |name: &str| has_whole_cell(source.head(), name);
        let mut selection = Selection::new(input, request, &origin.partitions, &has_column)?;
        let format = input.format.or(Format::of(&origin.name));
        let records = if selection.is_of_lines() || !input.fields.is_empty() {
            let takes_rows =
                selection.is_of_lines() && matches!(format, Some(Format::Csv | Format::Tsv));
            ensure!(
                input.regex.is_none()
                    && (takes_rows || matches!(input.format, None | Some(Format::Lines))),
                "name the column to read with -c"
            );
            ensure!(!input.header && input.totals.is_none(), "--header and --totals need -c");
            if !input.fields.is_empty()
                && input.delimiter.is_none()
                && input.format.is_none()
                && format.is_some()
            {
                progress
                    .note(format!("{}: -f splits at every space; -c picks a column", origin.name));
            }
            let after_bracket = source.head().trim_ascii_start().strip_prefix(b"[");
            let is_array =
                after_bracket.is_some_and(|rest| rest.trim_ascii_start().starts_with(b"{"));
            if is_array && origin.name.ends_with(".json") && input.format.is_none() {
                bail!(
                    "{}: it is a JSON array, whose lines are not its rows: name a field with -c, or pass --format lines",
                    origin.name
                );
            }
            if takes_rows && !request.filters && may_start_with_header(input, source.head()) {
                progress.note(format!(
                    "{}: its first row counts as an item; if it is a header, pick a column with -c or pass --skip 1, and if not, pass --no-header",
                    origin.name
                ));
            }
            Some(Records::Lines(fields::Lines::new(input, &selection, format, source.head())?))
        } else {
            Records::with_columns((input, request), &selection, format, source, progress)?
        };
        if let Some(
            Records::Table(table::Table { columns: places, .. })
            | Records::AccessLog(AccessLog { places, .. })
            | Records::Pattern(places),
        ) = &records
        {
            selection.prefer_own(places);
        }
        let is_table = matches!(records, Some(Records::Table(_)));
        let width = if request.is_kept && !request.numeric && !request.profiles {
            selection.item_width
        } else {
            0
        };
        let is_in_doubt = input.keys.is_none() && (is_table || !input.fields.is_empty());
        // The keys of saved groups meet those of other files too.
        let first_key = if request.numeric { selection.item_width } else { 0 };
        let keys = first_key..selection.item_width + selection.group_width;
        let is_judged = is_in_doubt && request.is_kept && !request.profiles;
        let spellings = Spellings::new(if is_judged { keys } else { 0..0 });
        let trimmed_width = if is_table && !input.keep_spaces { width } else { 0 };
        let exact_width = match input.keys {
            Some(Keys::Text) => 0,
            Some(Keys::Typed) if !request.numeric && !request.profiles => selection.item_width,
            _ => width,
        };
        let prints_rows = request.filters;
        Ok(records.map(|records| Self {
            selection,
            records,
            spellings,
            trimmed_width,
            exact_width,
            prints_rows,
            input,
        }))
    }

    /// A table's header row, with its line ending.
    pub(crate) fn header(&self) -> Option<&[u8]> {
        if let Records::Table(table) = &self.records { table.header.as_deref() } else { None }
    }

    /// The file's columns, if all of its rows have the same.
    pub(crate) fn names(&self) -> Option<Vec<Vec<u8>>> {
        match &self.records {
            Records::Table(table) => Some(table.names.clone()),
            Records::AccessLog(_) => Some(access_log::COMBINED.map(Vec::from).into()),
            Records::Pattern(_) => self.input.regex.as_ref().map(|it| pattern::named_groups(it).0),
            _ => None,
        }
    }

    /// Whether a row's text is followed by its line ending.
    pub(crate) fn has_endings(&self) -> bool {
        !matches!(self.records, Records::JsonDocument { .. })
    }

    /// Where the last whole row of `text` ends.
    pub(crate) fn last_row_end(&self, text: &[u8]) -> Option<usize> {
        match &self.records {
            Records::Lines(lines) => lines.last_row_end(text, self.input.terminator()),
            Records::Table(table) => table.last_row_end(text),
            Records::JsonDocument { .. } => objects::last_end(text),
            _ => memrchr(b'\n', text).map(|at| at + 1),
        }
    }

    pub(crate) fn parse<'c>(&self, chunk: Chunk<'c>, cells: &mut Cells<'c>) -> Result<(), Fault> {
        self.parse_records(chunk, cells)?;
        if let Records::Table(table) = &self.records {
            cells.tally.trimmed +=
                keys::count_trimmed(cells, self.trimmed_width, table.dialect.separator);
        }
        keys::require_unrounded(cells, self.exact_width)?;
        cells.spellings = self.spellings.judge(cells, self.input);
        // JSON has types of its own.
        let is_json = matches!(self.records, Records::JsonLines(_) | Records::JsonDocument { .. });
        keys::respell(cells, &self.selection, self.input.keys.filter(|_| !is_json));
        Ok(())
    }

    /// Refuses a column whose keys have two readings. It must see the batches in their order.
    pub(crate) fn settle(&self, cells: &mut Cells<'_>) -> Result<(), Fault> {
        self.spellings.settle(std::mem::take(&mut cells.spellings))
    }

    fn parse_records<'c>(&self, chunk: Chunk<'c>, cells: &mut Cells<'c>) -> Result<(), Fault> {
        let messages = || repeats::lines(chunk, self.prints_rows);
        match &self.records {
            Records::Lines(lines) => lines.parse(chunk, cells),
            Records::Table(table) => table.parse(chunk, cells)?,
            Records::JsonLines(keyed) => json::parse_lines(keyed, chunk, cells)?,
            Records::JsonDocument { keyed, is_array } => {
                json::parse_document(keyed, *is_array, chunk, cells)?
            }
            Records::Logfmt(keyed) => logfmt::parse(keyed, messages()?, cells)?,
            Records::AccessLog(log) => log.parse(messages()?, cells)?,
            Records::Pattern(groups) => {
                let pattern = self.input.regex.as_ref().expect("it has named the groups");
                pattern::parse(pattern, groups, messages()?, cells)?;
            }
        }
        Ok(())
    }

    /// Refuses what shows only once the whole file has been read.
    pub(crate) fn finish(&self) -> Result<()> {
        match &self.records {
            Records::JsonLines(keyed)
            | Records::JsonDocument { keyed, .. }
            | Records::Logfmt(keyed) => keyed.require_fields_seen(),
            _ => Ok(()),
        }
    }
}

impl Records {
    fn with_columns(
        (input, request): (&Input, Request<'_>),
        selection: &Selection,
        format: Option<Format>,
        source: &mut Source<'_>,
        progress: &Progress,
    ) -> Result<Option<Self>> {
        let name = source.name().to_owned();
        let places = |names: &[Vec<u8>]| {
            selection.places(names).map_err(anyhow::Error::msg).context(name.clone())
        };
        if let Some(pattern) = &input.regex {
            let (names, numbers) = pattern::named_groups(pattern);
            return Ok(Some(Self::Pattern(
                places(&names)?.iter().map(|it| it.map(|at| numbers[at])).collect(),
            )));
        }
        if source.first_visible_byte()?.is_none() {
            return Ok(None);
        }
        let head = source.head().trim_ascii_start();
        let usual_separator = match format
            .unwrap_or_else(|| format_by_content(input, selection, head))
        {
            Format::Lines => bail!("lines have no named columns: pick a field with -f"),
            Format::Csv => b',',
            Format::Tsv => b'\t',
            Format::Combined => {
                let log =
                    AccessLog::new(selection, head).map_err(anyhow::Error::msg).context(name)?;
                return Ok(Some(Self::AccessLog(log)));
            }
            Format::Logfmt => {
                return Ok(Some(Self::Logfmt(Keyed::new(selection, input, logfmt::example(head)))));
            }
            Format::Jsonl => {
                let (keyed, is_array) =
                    (Keyed::new(selection, input, json::example(head)), head.starts_with(b"["));
                let is_document = json::is_document(head);
                return Ok(Some(if is_document {
                    Self::JsonDocument { keyed, is_array }
                } else {
                    Self::JsonLines(keyed)
                }));
            }
        };
        let search = header::Search { input, request, selection, usual_separator };
        Ok(search.run(source, progress)?.map(Self::Table))
    }
}
