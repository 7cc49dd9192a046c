//! From files to batches of items or numbers, on every core.

mod batch;
mod threads;

use std::path::Path;

use anyhow::{Context, Result};

pub(crate) use self::batch::{Batch, Values};
pub(crate) use crate::columns::Request;
use crate::columns::{Parser, Skipped};
use crate::message::note;
use crate::options::{Input, STANDARD_INPUT};
use crate::source::{Progress, Source};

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

/// Reads every file once, and reports on standard error what it skipped.
pub(crate) fn read<C: Consumer>(
    input: &Input,
    request: Request<'_>,
    consumer: &C,
    state: &mut C::State,
) -> Result<()> {
    let paths = match input.files.is_empty() {
        true => vec![Path::new(STANDARD_INPUT)],
        false => input.files.iter().map(|path| path.as_path()).collect(),
    };
    let progress = Progress::new(&paths, request.streaming)?;
    let mut skipped = Skipped::default();
    for path in paths {
        let mut source = Source::open(path, input, request.streaming, &progress)?;
        let Some(parser) = Parser::of(input, path, request, &mut source, &progress)? else {
            continue;
        };
        let name = source.name().to_owned();
        if let Some(row) = parser.header() {
            consumer.header(state, row).with_context(|| name.clone())?;
        }
        let job = threads::Job { input, request, parser: &parser, progress: &progress };
        skipped += job.run(source, consumer, state)?;
        parser.finish().context(name)?;
    }
    drop(progress);
    skipped.notes().for_each(note);
    Ok(())
}
