//! Reads any column in runs of rows: Arrow's and buffers where they lie, and other objects one by one.

mod arrow;
mod buffer;
mod chunk;
pub(crate) mod export;
mod iterable;

use std::ops::Range;
use std::sync::Arc;

use nigh::items::Decimal;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes, PyIterator, PyList, PyString};

use self::arrow::Stream;
use self::chunk::Chunk;
use crate::error::{Result, wrong_type};

/// Between two runs, a call looks for Ctrl-C and lets other threads at the sketch. Objects are copied,
/// so fewer of them stay in the cache.
const COLUMN_RUN: usize = 1 << 20;
const OBJECT_RUN: usize = 1 << 12;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Items,
    Numbers,
    Counts,
    /// Counts of milliseconds since 1970, or Arrow's timestamps.
    Times,
}

pub(crate) struct Column<'py> {
    role: Role,
    source: Source<'py>,
}

enum Source<'py> {
    Objects(Bound<'py, PyIterator>),
    /// Items, and the place of the next.
    List(Bound<'py, PyList>, usize),
    /// The rest of one chunk, and what has more.
    Chunks(Option<Piece>, Option<Stream>),
}

type Piece = (Arc<Chunk>, Range<usize>);

fn piece(chunk: Chunk) -> Piece {
    let rows = 0..chunk.len;
    (Arc::new(chunk), rows)
}

/// Some rows of a column. It must be dropped with the interpreter attached.
pub(crate) struct Run {
    pieces: Vec<Piece>,
    pub(crate) len: usize,
}

/// Room for the items that must be written out.
#[derive(Clone, Default)]
pub(crate) struct Written {
    text: Vec<u8>,
    decimals: Vec<Decimal>,
}

impl<'py> Column<'py> {
    pub(crate) fn new(object: &Bound<'py, PyAny>, role: Role) -> Result<Self> {
        if object.is_instance_of::<PyString>()
            || object.is_instance_of::<PyBytes>()
            || object.is_instance_of::<PyByteArray>()
        {
            return wrong_type(
                "this takes many items, and would split a string into its characters: put it in a list, or call add",
            );
        }
        let whole = |chunk| Source::Chunks(Some(piece(chunk)), None);
        let source = if let (Ok(list), Role::Items) = (object.cast_exact::<PyList>(), role) {
            Source::List(list.clone(), 0)
        } else if object.hasattr("__arrow_c_stream__")? {
            Source::Chunks(None, Some(Stream::of(object)?))
        } else if object.hasattr("__arrow_c_array__")? {
            whole(arrow::array(object)?)
        } else {
            match buffer::chunk(object)? {
                Some(chunk) => whole(chunk),
                None => Source::Objects(object.try_iter()?),
            }
        };
        Ok(Self { role, source })
    }

    pub(crate) fn run_len(&self) -> usize {
        if let Source::Chunks(..) = self.source { COLUMN_RUN } else { OBJECT_RUN }
    }

    /// So many rows, or the rest.
    pub(crate) fn next_run(&mut self, most: usize) -> Result<Run> {
        let (rest, stream) = match &mut self.source {
            Source::Chunks(rest, stream) => (rest, stream),
            Source::Objects(objects) => {
                return iterable::of_iterator(objects.take(most), self.role).map(Run::of);
            }
            Source::List(list, next) => {
                *next += most;
                return iterable::of_list(list, *next - most..*next).map(Run::of);
            }
        };
        let mut run = Run { pieces: Vec::new(), len: 0 };
        while run.len < most {
            let (chunk, rows) = match (rest.take(), &mut *stream) {
                (Some(piece), _) => piece,
                (None, Some(chunks)) => match chunks.next()? {
                    Some(chunk) => piece(chunk),
                    None => {
                        *stream = None;
                        break;
                    }
                },
                (None, None) => break,
            };
            chunk.require(self.role)?;
            let end = rows.end.min(rows.start + most - run.len);
            *rest = (end < rows.end).then(|| (Arc::clone(&chunk), end..rows.end));
            run.len += end - rows.start;
            run.pieces.push((chunk, rows.start..end));
        }
        Ok(run)
    }
}

impl Run {
    fn of(chunk: Chunk) -> Self {
        Self { len: chunk.len, pieces: vec![piece(chunk)] }
    }

    /// The pieces that have these rows, each with its own rows of them.
    fn within(&self, rows: Range<usize>) -> impl Iterator<Item = (&Chunk, Range<usize>)> {
        let mut first = 0;
        self.pieces.iter().filter_map(move |(chunk, own)| {
            let before = first;
            first += own.len();
            let [start, end] = [rows.start, rows.end]
                .map(|row| own.start + row.saturating_sub(before).min(own.len()));
            (start < end).then_some((&**chunk, start..end))
        })
    }

    /// Sets the flags of the rows that are null. There are no flags until one is set.
    pub(crate) fn mark_nulls(&self, rows: Range<usize>, nulls: &mut Vec<bool>) {
        let mut first = 0;
        for (chunk, own) in self.within(rows.clone()) {
            if chunk.may_have_nulls() {
                nulls.resize(rows.len(), false);
                nulls[first..]
                    .iter_mut()
                    .zip(own.clone())
                    .for_each(|(null, row)| *null |= chunk.is_null(row));
            }
            first += own.len();
        }
    }

    /// What a null gives has no meaning.
    pub(crate) fn items<'a>(
        &'a self,
        rows: Range<usize>,
        Written { text, decimals }: &'a mut Written,
    ) -> Result<Vec<&'a [u8]>> {
        let (mut items, mut ends) = (Vec::with_capacity(rows.len()), Vec::new());
        text.clear();
        decimals.clear();
        for (chunk, own) in self.within(rows) {
            if !chunk.lend_items(own.clone(), &mut items)
                && !chunk.write_decimals(own.clone(), decimals)
            {
                for row in own {
                    chunk.write_item(row, text)?;
                    ends.push(text.len());
                }
            }
        }
        // All chunks of a column have one type, so their items all came in one way.
        items.extend(decimals.iter().map(Decimal::as_ref));
        let (text, mut start) = (&text[..], 0);
        items.extend(ends.into_iter().map(|end| &text[std::mem::replace(&mut start, end)..end]));
        Ok(items)
    }

    pub(crate) fn numbers(&self, rows: Range<usize>) -> Vec<f64> {
        let mut numbers = Vec::with_capacity(rows.len());
        self.within(rows).for_each(|(chunk, own)| chunk.numbers(own, &mut numbers));
        numbers
    }

    pub(crate) fn counts(&self, rows: Range<usize>) -> Result<Vec<u64>> {
        self.within(rows).flat_map(|(chunk, own)| own.map(|row| chunk.count(row))).collect()
    }
}
