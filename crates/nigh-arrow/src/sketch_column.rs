//! Questions and set operations on a binary column whose cells are sketch files.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, Float64Array, Int64Array, LargeBinaryArray, LargeListArray, StructArray,
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::Field;
use nigh::{Cardinality, Sketch};

use crate::files::{Files, joined};
use crate::items::text_or_binary;
use crate::workers::{Watch, grow};
use crate::{Column, Error, ErrorKind, Failure, Workers};

/// The rows that a thread takes at a time.
const TASK_ROWS: usize = 256;
/// About what a row's answer takes, until it is in its array.
const ANSWER_BYTES: usize = 64;

/// A column of sketches, such as one of an [`Aggregation`](crate::Aggregation). Each method gives an array
/// with a row for each cell, which is null where the cell is.
///
/// A sketch with a window answers at its [default time](Sketch::default_time), by the caller's `now`.
#[derive(Clone, Debug)]
pub struct SketchColumn<'a> {
    cells: Vec<Option<&'a [u8]>>,
}

impl<'a> SketchColumn<'a> {
    /// The cells of these parts, one after another.
    pub fn new(parts: impl IntoIterator<Item = Column<'a>>) -> Result<Self, Failure> {
        let mut cells = Vec::new();
        parts.into_iter().try_for_each(|part| part.files(&mut cells)).map(|()| Self { cells })
    }

    /// The bytes of each cell.
    pub fn cells(&self) -> &[Option<&'a [u8]>] {
        &self.cells
    }

    /// Gives `work` each row and its cell, and what it has made of the rows before it in its task.
    fn fold<T: Default + Send>(
        &self,
        workers: &mut Workers<'_>,
        work: impl Fn(usize, Option<&[u8]>, &mut T, &mut Watch<'_, '_>) -> Result<(), Failure> + Sync,
    ) -> Result<Vec<T>, Failure> {
        workers.map(self.cells.chunks(TASK_ROWS).enumerate(), |(task, cells), watch| {
            let mut made = T::default();
            for (row, cell) in (task * TASK_ROWS..).zip(cells) {
                watch.spend(ANSWER_BYTES + cell.map_or(0, <[_]>::len))?;
                work(row, *cell, &mut made, watch).map_err(|it| it.in_row(row as u64))?;
            }
            Ok(made)
        })
    }

    fn ask<T: Send>(
        &self,
        (wanted, now): (&str, u64),
        workers: &mut Workers<'_>,
        ask: impl Fn(&Sketch) -> Option<T> + Sync,
    ) -> Result<Vec<Option<T>>, Failure> {
        let parts = self.fold(workers, |_, cell, answers: &mut Vec<_>, watch| {
            let answer = cell.map(|file| {
                let sketch = decoded(file, watch)?;
                let sketch = sketch.answers_at(sketch.default_time(now), None)?.unwrap_or(sketch);
                let kind = sketch.kind();
                ask(&sketch).ok_or_else(|| Failure::of_type(format!("a {kind} has no {wanted}")))
            });
            answer.transpose().map(|answer| answers.push(answer))
        })?;
        let mut all = Vec::new();
        grow(&mut all, self.cells.len())?;
        all.extend(parts.into_iter().flatten());
        nigh::require_free_memory(all.len() * ANSWER_BYTES)?;
        Ok(all)
    }

    fn cardinalities(
        &self,
        now: u64,
        workers: &mut Workers<'_>,
    ) -> Result<Vec<Option<Cardinality>>, Failure> {
        self.ask(("distinct count", now), workers, |it| Some(it.as_distinct_count()?.cardinality()))
    }

    /// The distinct items of each HyperLogLog or Theta sketch.
    pub fn estimates(&self, now: u64, workers: &mut Workers<'_>) -> Result<ArrayRef, Failure> {
        Ok(counts(self.cardinalities(now, workers)?.iter().map(|it| Some((*it)?.estimate))))
    }

    /// The `low` and `high` ends of the 95% interval of each of those, as a struct.
    pub fn bounds(&self, now: u64, workers: &mut Workers<'_>) -> Result<ArrayRef, Failure> {
        let all = self.cardinalities(now, workers)?;
        let end = |end: fn(Cardinality) -> u64| counts(all.iter().map(|it| it.map(end)));
        Ok(structs([("low", end(|it| it.low)), ("high", end(|it| it.high))], Some(nulls_of(&all))))
    }

    /// A quantile of each t-digest, which is null if that is empty.
    pub fn quantile(
        &self,
        share: f64,
        now: u64,
        workers: &mut Workers<'_>,
    ) -> Result<ArrayRef, Failure> {
        require_shares(&[share])?;
        let ask = |it: &Sketch| Some(it.as_quantiles()?.quantile(share));
        let all = self.ask(("quantiles", now), workers, ask)?;
        Ok(Arc::new(Float64Array::from_iter(all.into_iter().map(Option::flatten))))
    }

    /// A list of such quantiles for each.
    pub fn quantiles(
        &self,
        shares: &[f64],
        now: u64,
        workers: &mut Workers<'_>,
    ) -> Result<ArrayRef, Failure> {
        require_shares(shares)?;
        nigh::require_free_memory(self.cells.len().saturating_mul(shares.len() * ANSWER_BYTES))?;
        let all = self.ask(("quantiles", now), workers, |sketch| {
            let values = sketch.as_quantiles()?;
            Some(Vec::from_iter(shares.iter().map(|share| values.quantile(*share))))
        })?;
        Ok(lists(&all, Arc::new(Float64Array::from_iter(all.iter().flatten().flatten()))))
    }

    /// The heaviest items of each Top-K, as a list of structs: `item`, `count`, and the bounds `low` and
    /// `high` where the layout has them. The items are text, or binary if any is not UTF-8.
    pub fn tops(&self, now: u64, workers: &mut Workers<'_>) -> Result<ArrayRef, Failure> {
        let all = self.ask(("heaviest items", now), workers, |sketch| {
            let ranked = sketch.as_ranked_items()?.ranked();
            Some(Vec::from_iter(ranked.iter().map(|it| (it.item.to_vec(), it.count, it.bounds))))
        })?;
        let rows = all.iter().flatten().flatten();
        nigh::require_free_memory(rows.clone().map(|it| 2 * it.0.len() + ANSWER_BYTES).sum())?;
        let items =
            LargeBinaryArray::from_iter_values(Vec::from_iter(rows.clone().map(|it| &it.0)));
        let fields = [
            ("item", text_or_binary(items)),
            ("count", counts(rows.clone().map(|it| Some(it.1)))),
            ("low", counts(rows.clone().map(|it| Some(it.2?.0)))),
            ("high", counts(rows.map(|it| Some(it.2?.1)))),
        ];
        Ok(lists(&all, structs(fields, None)))
    }

    /// What `convert` makes of each cell's bytes.
    pub fn map(
        &self,
        workers: &mut Workers<'_>,
        convert: impl Fn(&[u8]) -> nigh::Result<Vec<u8>> + Sync,
    ) -> Result<ArrayRef, Failure> {
        joined(self.fold(workers, |_, cell, files: &mut Files, watch| {
            let file = cell.map(&convert).transpose()?.unwrap_or_default();
            watch.spend(file.len()).and_then(|()| files.push(&file))
        })?)
    }

    /// Each sketch, once `combine` has had it and that of the same row of `others`. Such a function is
    /// [`Sketch::intersect`]. A null on either side gives a null.
    pub fn combine(
        &self,
        others: &SketchColumn<'_>,
        workers: &mut Workers<'_>,
        combine: fn(&mut Sketch, &Sketch) -> nigh::Result<()>,
    ) -> Result<ArrayRef, Failure> {
        if self.cells.len() != others.cells.len() {
            return Err(Error::new(ErrorKind::Value, "the columns have different lengths").into());
        }
        joined(self.fold(workers, |row, cell, files: &mut Files, watch| {
            let Some((ours, theirs)) = cell.zip(others.cells[row]) else { return files.push(&[]) };
            let mut ours = decoded(ours, watch)?;
            combine(&mut ours, &decoded(theirs, watch)?)?;
            files.push(&ours.to_bytes())
        })?)
    }
}

fn decoded(file: &[u8], watch: &mut Watch<'_, '_>) -> Result<Sketch, Failure> {
    let sketch = Sketch::from_bytes(file)?;
    watch.spend(sketch.memory_bytes()).map(|()| sketch)
}

fn require_shares(shares: &[f64]) -> Result<(), Error> {
    let wrong = shares.iter().find(|share| !(0.0..=1.0).contains(*share));
    let refusal = |it| Error::new(ErrorKind::Value, format!("{it} is no quantile from 0 to 1"));
    wrong.map(refusal).map_or(Ok(()), Err)
}

/// They are signed, so that the difference of two is no surprise.
fn counts(all: impl Iterator<Item = Option<u64>>) -> ArrayRef {
    Arc::new(Int64Array::from_iter(all.map(|count| Some(count?.try_into().unwrap_or(i64::MAX)))))
}

fn nulls_of<T>(all: &[Option<T>]) -> NullBuffer {
    all.iter().map(Option::is_some).collect()
}

fn field_for(name: &str, array: &ArrayRef) -> Field {
    Field::new(name, array.data_type().clone(), true)
}

fn lists<T>(all: &[Option<Vec<T>>], values: ArrayRef) -> ArrayRef {
    let offsets = OffsetBuffer::from_lengths(all.iter().map(|it| it.as_ref().map_or(0, Vec::len)));
    let field = Arc::new(field_for("item", &values));
    Arc::new(LargeListArray::new(field, offsets, values, Some(nulls_of(all))))
}

fn structs<const N: usize>(columns: [(&str, ArrayRef); N], nulls: Option<NullBuffer>) -> ArrayRef {
    let fields = columns.iter().map(|(name, array)| field_for(name, array)).collect();
    Arc::new(StructArray::new(fields, columns.map(|(_, array)| array).into(), nulls))
}
