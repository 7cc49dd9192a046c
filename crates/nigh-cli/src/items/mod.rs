//! From files to batches of items, on every core.
//!
//! [`source`] cuts the bytes into chunks of whole rows, at places that depend only on the bytes.
//! [`pipeline`] hands the chunks to threads and takes their results in order. [`lines`], [`table`]
//! and [`json`] each turn a chunk into a [`Batch`], with [`grid`] to find the cells of a regular one.

mod batch;
mod grid;
mod header;
mod json;
mod lines;
mod number;
mod options;
mod pipeline;
mod progress;
mod quotes;
mod source;
mod table;
mod totals;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

pub(crate) use self::batch::{Batch, Values};
use self::batch::{Fault, Skipped};
pub(crate) use self::options::Input;
use self::options::{Format, STANDARD_INPUT};
use self::progress::Progress;
use self::source::Source;
use crate::output::note;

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

/// What a command does with the input.
pub(crate) trait Consumer: Sync {
    /// What a thread works out from a batch on its own.
    type Prepared;
    /// What sees every batch in order.
    type State: Send;

    fn prepare(&self, batch: &Batch<'_>) -> Result<Self::Prepared>;

    fn commit(
        &self,
        state: &mut Self::State,
        batch: &Batch<'_>,
        prepared: Self::Prepared,
    ) -> Result<()>;

    /// Sees each table's header row, with its line ending, before that table's batches.
    fn header(&self, _state: &mut Self::State, _row: &[u8]) -> Result<()> {
        Ok(())
    }
}

enum Parser {
    Lines(lines::Lines),
    Table(table::Table),
    Json(json::Json),
}

impl Parser {
    /// Where the last whole row of `text` ends.
    fn last_row_end(&self, text: &[u8]) -> Option<usize> {
        match self {
            Self::Table(table) => quotes::last_row_end(text, table.dialect),
            Self::Lines(_) | Self::Json(_) => memchr::memrchr(b'\n', text).map(|at| at + 1),
        }
    }

    fn parse<'a>(&self, batch: &mut Batch<'a>) -> Result<(), Fault> {
        match self {
            Self::Lines(lines) => lines.parse(batch),
            Self::Table(table) => table.parse(batch),
            Self::Json(json) => json.parse(batch),
        }
    }
}

impl Input {
    /// Reads every file once, and reports on standard error what it skipped.
    pub(crate) fn read<C: Consumer>(
        &self,
        request: Request<'_>,
        consumer: &C,
        state: &mut C::State,
    ) -> Result<()> {
        let paths = match self.files.is_empty() {
            true => vec![Path::new(STANDARD_INPUT)],
            false => self.files.iter().map(|path| path.as_path()).collect(),
        };
        let progress = Progress::new(&paths, request.streaming)?;
        let mut skipped = Skipped::default();
        for path in paths {
            let mut source = Source::open(path, self, request.streaming, &progress)?;
            let parser = self.parser(path, request, &mut source, &progress)?;
            let Some(parser) = parser else { continue };
            let name = source.name().to_owned();
            if let Parser::Table(table::Table { header: Some(row), .. }) = &parser {
                consumer.header(state, row).with_context(|| name.clone())?;
            }
            let job = pipeline::Job { input: self, request, parser: &parser, progress: &progress };
            skipped += job.run(source, consumer, state)?;
            if let Parser::Json(json) = &parser {
                json.require_fields_seen().context(name)?;
            }
        }
        drop(progress);
        skipped.notes().for_each(note);
        Ok(())
    }

    /// Works out the file's form from its start, and consumes its header. An empty file has none.
    fn parser(
        &self,
        path: &Path,
        request: Request<'_>,
        source: &mut Source,
        progress: &Progress,
    ) -> Result<Option<Parser>> {
        let Some(column) = self.column.as_deref() else {
            ensure!(
                matches!(self.format, None | Some(Format::Lines)),
                "name the column to read with -c"
            );
            let splits_at_spaces = self.field.is_some() && self.delimiter.is_none();
            if splits_at_spaces && self.format.is_none() && Format::of(path).is_some() {
                let name = source.name();
                progress.note(format!("{name}: -f splits at every space; -c picks a column"));
            }
            return Ok(Some(Parser::Lines(lines::Lines::new(self, request)?)));
        };
        let Some(first) = source.first_visible_byte()? else { return Ok(None) };
        let names = [Some(column), request.group, request.amount];
        let by_content = if first == b'{' { Format::Jsonl } else { Format::Csv };
        let usual_separator = match self.format.or(Format::of(path)).unwrap_or(by_content) {
            Format::Lines => bail!("lines have no named columns: pick a field with -f"),
            Format::Jsonl => return Ok(Some(Parser::Json(json::Json::new(names, source.head())))),
            Format::Csv => b',',
            Format::Tsv => b'\t',
        };
        let search = header::Search { input: self, request, names, usual_separator };
        Ok(search.run(source, progress)?.map(Parser::Table))
    }
}
