//! Some rows, read and sorted by their partition.

use std::ops::Range;

use arrow_array::RecordBatch;
use bumpalo::Bump;

use super::values::{Values, reordered, sort_by_class};
use super::{Form, Measure, PARTITIONS, reading};
use crate::workers::Watch;
use crate::{Column, Columns, Error, ErrorKind, Failure};

pub(super) struct Chunk<'a> {
    /// The number of its first row in the whole input.
    pub(super) start: u64,
    pub(super) starts: Starts,
    pub(super) fingerprints: Vec<u128>,
    /// Where each row was before it was sorted.
    pub(super) origins: Vec<u32>,
    pub(super) measures: Vec<Measured<'a>>,
}

/// Where the entries of each partition start.
pub(super) struct Starts(Vec<u32>);

impl Starts {
    pub(super) fn of(&self, partition: usize) -> Range<usize> {
        self.0[partition] as usize..self.0[partition + 1] as usize
    }
}

pub(super) enum Measured<'a> {
    /// One for each row, as the rows were before they were sorted.
    Files(Vec<Option<&'a [u8]>>),
    /// A row may have none, or a list of them. Then each has the place of its row.
    Values(Values, Option<(Starts, Vec<u32>)>),
}

impl<'a> Chunk<'a> {
    pub(super) fn read(
        (start, batch): (u64, &'a RecordBatch),
        fingerprints: &[u128],
        measures: &[Measure],
        watch: &mut Watch<'_, '_>,
    ) -> Result<Self, Failure> {
        let partition = |fingerprint: u128| (fingerprint >> (128 - PARTITIONS.ilog2())) as u32;
        let mut places = Vec::from_iter(fingerprints.iter().copied().map(partition));
        let starts = Starts(sort_by_class(&mut places, PARTITIONS)?);
        let read = |measure: &Measure| {
            reading(batch, measure.column, |column| {
                if let Form::File = measure.form() {
                    let mut files = Vec::new();
                    return column.files(&mut files).map(|()| Measured::Files(files));
                }
                let (mut values, rows) = values_of(column, batch, measure)?;
                watch.spend(values.bytes())?;
                let Some(rows) = rows else {
                    return values.reorder(&places).map(|()| Measured::Values(values, None));
                };
                let rows = rows.iter().map(|row| *row as usize);
                let mut own = Vec::from_iter(rows.clone().map(|row| partition(fingerprints[row])));
                let starts = Starts(sort_by_class(&mut own, PARTITIONS)?);
                values.reorder(&own)?;
                let rows = reordered(&Vec::from_iter(rows.map(|row| places[row])), &own)?;
                Ok(Measured::Values(values, Some((starts, rows))))
            })
        };
        Ok(Self {
            start,
            starts,
            measures: measures.iter().map(read).collect::<Result<_, _>>()?,
            fingerprints: reordered(fingerprints, &places)?,
            origins: reordered(&Vec::from_iter(0..places.len() as u32), &places)?,
        })
    }
}

/// They come with the row of each, unless every row has just one.
fn values_of(
    column: Column<'_>,
    batch: &RecordBatch,
    measure: &Measure,
) -> Result<(Values, Option<Vec<u32>>), Failure> {
    let (arena, form, mut values) = (Bump::new(), measure.form(), Values::default());
    let mut columns = match form {
        Form::Number => Columns::of_numbers(column),
        Form::Hash(_) | Form::Text | Form::File => Columns::of_items(column),
    };
    let more = measure.more_items.iter().map(|place| Column::of(batch, *place));
    columns.more_items = more.collect::<Result<_, _>>()?;
    columns.weights = measure.weights.map(|place| Column::of(batch, place)).transpose()?;
    (columns.unit, columns.keeps_origins) = (measure.unit, true);
    let read = columns.read(&arena)?;
    let numbers = read.numbers.unwrap_or_default();
    // The sketch would refuse it too, but only once its row is no longer known.
    if let Some(at) = numbers.iter().position(|number| !number.is_finite()) {
        let message = format!(
            "{} has no place among quantiles: make it a null, as fill_nan(None) does in Polars",
            numbers[at]
        );
        let row = read.origins.map_or(at as u64, |rows| rows[at].into());
        return Err(Failure::from(Error::new(ErrorKind::Value, message)).in_row(row));
    }
    match form {
        Form::Hash(hasher) => values.words = read.rows().hash(hasher).hashes()?.into(),
        Form::Number => values.words = bytemuck::cast_slice(numbers).into(),
        Form::Text | Form::File => read.items().iter().try_for_each(|it| values.push_text(it))?,
    }
    values.weights = read.weights.unwrap_or_default().into();
    Ok((values, read.origins.map(<[_]>::to_vec)))
}
