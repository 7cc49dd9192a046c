//! From files to batches of items or numbers, on every core.

mod batch;
mod by_column;
mod by_row;
mod conversion;
pub(crate) mod paced;
mod schemas;
mod threads;

use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, ensure};

pub(crate) use self::batch::{Batch, Values};
use self::conversion::Conversion;
use self::schemas::Schemas;
use self::threads::Job;
use crate::columns::arrow::{self, Leaves};
pub(crate) use crate::columns::{Grouping, Request};
use crate::columns::{Parser, Selection, Tally};
use crate::interrupt;
use crate::message::note;
use crate::options::Input;
use crate::source::{self, Columnar, Content, Origin, Progress, Reader, Source};
use crate::time;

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

/// Reads every file once, or until Ctrl-C, and reports on standard error what it skipped.
pub(crate) fn read<C: Consumer>(
    input: &Input,
    request: Request<'_>,
    consumer: &C,
    state: &mut C::State,
) -> Result<()> {
    let has_bucket = request.grouping.is_some_and(|grouping| grouping.bucket.is_some());
    ensure!(
        input.time.is_none() || request.timed || has_bucket,
        "--time needs --bucket, --window or --every"
    );
    let has_numbers = request.numeric || request.amount.is_some();
    ensure!(
        input.unit.is_none() || has_numbers || request.profiles,
        "--unit needs numbers to read: quantiles, or --weight"
    );
    ensure!(
        input.weight_scale.is_none() || request.amount.is_some(),
        "--weight-scale needs --weight"
    );
    let files = source::list(input)?;
    let (progress, caught) = (Progress::new(&files, request.streaming)?, interrupt::catch()?);
    let (tally, schemas, times) = (Tally::default(), Schemas::default(), &Mutex::default());
    let mut run =
        Run { input, request, consumer, state, progress: &progress, schemas, times, tally };
    let outcome = files.iter().take_while(|_| !interrupt::must_stop()).try_for_each(|file| {
        source::each_member(file, input, &progress, &mut |origin, content| {
            run.member(origin, content)
        })
    });
    let tally = run.tally;
    drop((progress, caught));
    // A file that is cut short seems damaged.
    if !interrupt::must_stop() {
        outcome?;
        times.lock().unwrap_or_else(PoisonError::into_inner).finish()?;
        require_values(input, tally)?;
    }
    tally.notes().for_each(note);
    Ok(())
}

/// Blank lines alone are an empty input.
fn require_values(input: &Input, tally: Tally) -> Result<()> {
    let has_columns =
        !input.columns.is_empty() || !input.fields.is_empty() || !input.null.is_empty();
    let rows = tally.invalid + tally.keyless + if has_columns { tally.empty } else { 0 };
    let cause = if tally.invalid > 0 { "invalid, or empty" } else { "empty" };
    ensure!(
        tally.values > 0 || rows == 0,
        "no row has a value: all {rows} are {cause} there; check the column, the separator (-d) and --format"
    );
    Ok(())
}

struct Run<'a, C: Consumer> {
    input: &'a Input,
    request: Request<'a>,
    consumer: &'a C,
    state: &'a mut C::State,
    progress: &'a Progress,
    schemas: Schemas,
    times: &'a Mutex<time::Context>,
    tally: Tally,
}

impl<'a, C: Consumer> Run<'a, C> {
    fn member(&mut self, origin: &Origin<'_>, content: Content<'_>) -> Result<()> {
        self.times.lock().unwrap_or_else(PoisonError::into_inner).start_file();
        let tally = match content {
            Content::Text(bytes) => self.text(origin, bytes),
            columnar => self.columnar(origin, columnar),
        };
        tally.map(|tally| self.tally += tally)
    }

    fn job<'j>(
        &self,
        origin: &'j Origin<'_>,
        selection: &'j Selection,
        names: Option<Vec<Vec<u8>>>,
    ) -> Job<'j, C>
    where
        'a: 'j,
    {
        let Self { input, request, consumer, progress, .. } = *self;
        let names = match () {
            () if selection.is_everything => names.unwrap_or_default(),
            () if request.profiles => selection.names(),
            () => Vec::new(),
        };
        let (names, partitions) = (schemas::made_distinct(names), &origin.partitions);
        let conversion =
            Conversion { input, request, selection, names, partitions, context: self.times };
        Job { name: &origin.name, conversion, consumer, progress }
    }

    fn text(&mut self, origin: &Origin<'_>, bytes: Reader<'_>) -> Result<Tally> {
        let (input, request) = (self.input, self.request);
        let has_columns = !input.columns.is_empty() || request.profiles;
        let mut source = Source::open(origin, bytes, input, [request.streaming, has_columns])?;
        let parser = Parser::of((input, request), origin, &mut source, self.progress);
        let parser = parser.map_err(|error| self.schemas.explain(origin, error))?;
        let Some(parser) = parser else { return Ok(Tally::default()) };
        self.schemas.compare(origin, parser.names(), &parser.selection, self.progress)?;
        if let Some(row) = parser.header() {
            self.consumer.header(self.state, row).with_context(|| origin.name.clone())?;
        }
        let tally = self
            .job(origin, &parser.selection, parser.names())
            .read_text(&parser, source, self.state)?;
        let finished = parser.finish().with_context(|| origin.name.clone());
        finished.map(|()| tally).map_err(|error| self.schemas.explain(origin, error))
    }

    fn columnar(&mut self, origin: &Origin<'_>, content: Content<'_>) -> Result<Tally> {
        let (input, name) = (self.input, &origin.name);
        let file = Columnar::open(name, content)?;
        ensure!(
            !self.request.filters,
            "{name}: its rows are no text that could be printed: export it as CSV"
        );
        ensure!(
            input.fields.is_empty() && input.regex.is_none(),
            "{name}: it has no lines: pick a column with -c"
        );
        let names = arrow::names(&file.schema);
        let has_column = |wanted: &str| names.iter().any(|name| name == wanted.as_bytes());
        let mut selection = Selection::new(input, self.request, &origin.partitions, &has_column)?;
        let leaves = Leaves::new(&file.schema, &mut selection, input, file.projects())
            .with_context(|| name.clone());
        let leaves = leaves.map_err(|error| self.schemas.explain(origin, error))?;
        leaves.notes.iter().for_each(|text| self.progress.note(format!("{name}: {text}")));
        self.schemas.compare(origin, Some(names), &selection, self.progress)?;
        self.job(origin, &selection, Some(leaves.names())).read_columnar(&file, &leaves, self.state)
    }
}
