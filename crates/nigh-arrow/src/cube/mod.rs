//! Grouped aggregation: a table of events becomes a table of sketches, and that one a coarser one.
//!
//! Threads first read [chunks](chunk) of rows, and sort them by the hash of their key into
//! [partitions](partition). Each partition is then one thread's, and takes its rows in their order. So a
//! partition's table stays in the cache, no lock is needed, and any number of threads gives the same bytes.

mod chunk;
mod keys;
mod partition;
mod values;

use std::fmt;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::{DataType, Field, Schema};
use nigh::{ItemHasher, Rows, Sketch};

use self::chunk::Chunk;
use self::keys::{Fingerprints, KeyColumn};
use self::partition::Partition;
use crate::files::binary_column;
use crate::workers::grow;
use crate::{Column, Error, ErrorKind, Failure, Unit, Workers};

const PARTITIONS: usize = 64;
const CHUNK_ROWS: usize = 1 << 15;
/// The partitions take so many chunks at a time, or more if there are many threads.
const RUN_CHUNKS: usize = 16;

/// One column of sketches in the result of an [`Aggregation`]. Columns are given by their place in a batch.
#[derive(Debug)]
pub struct Measure {
    name: String,
    column: usize,
    more_items: Vec<usize>,
    /// Without it, the column has sketches already.
    template: Option<Sketch>,
    weights: Option<usize>,
    unit: Option<Unit>,
}

/// What is kept of a value until its sketch takes it.
#[derive(Clone, Copy)]
enum Form {
    Hash(ItemHasher),
    Number,
    Text,
    File,
}

impl Measure {
    /// For each group a sketch that is made like `template`, of the items or numbers of `column`. A group
    /// whose values are all null has an empty one.
    pub fn of_values(name: &str, column: usize, template: &Sketch) -> Result<Self, Failure> {
        if template.window().is_some() {
            let message = "a cube's sketches have no window: make the day or the hour a key";
            return Err(Error::new(ErrorKind::Value, message).into());
        }
        let mut template = template.empty_like()?;
        template.add_rows(Rows::default())?;
        Ok(Self { template: Some(template), ..Self::of_sketches(name, column) })
    }

    /// For each group the [union](nigh::Union) of the sketch files in `column`. A group whose cells are all
    /// null has a null.
    pub fn of_sketches(name: &str, column: usize) -> Self {
        Self {
            name: name.into(),
            column,
            more_items: Vec::new(),
            template: None,
            weights: None,
            unit: None,
        }
    }

    /// Makes each item of its own column's cell and those of these, such as an airline and a flight number.
    #[must_use]
    pub fn joined_with(self, columns: impl IntoIterator<Item = usize>) -> Self {
        Self { more_items: columns.into_iter().collect(), ..self }
    }

    /// Counts each value as often as this column says.
    #[must_use]
    pub fn weights(self, column: impl Into<Option<usize>>) -> Self {
        Self { weights: column.into(), ..self }
    }

    /// Converts durations to this unit.
    #[must_use]
    pub fn unit(self, unit: impl Into<Option<Unit>>) -> Self {
        Self { unit: unit.into(), ..self }
    }

    fn form(&self) -> Form {
        match &self.template {
            None => Form::File,
            Some(sketch) if sketch.takes_numbers() => Form::Number,
            Some(sketch) => sketch.item_hasher().map_or(Form::Text, Form::Hash),
        }
    }
}

/// The result of an [`Aggregation`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Cube {
    /// A row for each group, in the order of their first rows: the keys, and then the measures as
    /// `LargeBinary`. Without keys it has one row.
    pub table: RecordBatch,
    /// The number of each group's first row in the input.
    pub first_rows: Vec<u64>,
}

/// Groups the rows of a stream of batches, and makes some sketches of each group in one pass.
///
/// Keys may have any type but lists and structs, and keep it. A null key is a group. The memory grows with
/// the groups and their sketches, and not with the rows.
///
/// ```
/// use std::sync::Arc;
///
/// use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
/// use nigh::HyperLogLog;
/// use nigh_arrow::{Aggregation, Column, Measure, SketchColumn, Workers};
///
/// let events = RecordBatch::try_from_iter([
///     ("land", Arc::new(StringArray::from(vec!["NG", "DE", "NG"])) as ArrayRef),
///     ("user", Arc::new(Int64Array::from(vec![7, 7, 8]))),
/// ])?;
/// let users = Measure::of_values("users", 1, &HyperLogLog::default().into())?;
/// let (mut by_land, workers) = (Aggregation::new([0], [users]), &mut Workers::new(4));
/// by_land.add(&[events], workers)?;
/// let cube = by_land.finish(workers)?.table;
/// let counts = SketchColumn::new([Column::of(&cube, 1)?])?.estimates(0, workers)?;
/// assert_eq!(&*counts, &Int64Array::from(vec![2, 1]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Aggregation {
    keys: Vec<KeyColumn>,
    fingerprints: Fingerprints,
    measures: Vec<Measure>,
    partitions: Vec<Partition>,
    rows: u64,
}

impl Aggregation {
    /// No groups yet. Their keys are in the columns at these places.
    pub fn new(
        by: impl IntoIterator<Item = usize>,
        measures: impl IntoIterator<Item = Measure>,
    ) -> Self {
        let measures = Vec::from_iter(measures);
        Self {
            keys: by.into_iter().map(KeyColumn::new).collect(),
            fingerprints: Fingerprints::new(),
            partitions: (0..PARTITIONS).map(|_| Partition::new(measures.len())).collect(),
            measures,
            rows: 0,
        }
    }

    /// Adds the rows of these batches. The threads are best used by some hundred thousand at a time.
    /// After an error it has only some of them, and should be dropped.
    pub fn add(
        &mut self,
        batches: &[RecordBatch],
        workers: &mut Workers<'_>,
    ) -> Result<(), Failure> {
        let mut parts = Vec::new();
        for batch in batches {
            self.keys.iter_mut().try_for_each(|key| key.admit(batch))?;
            for start in (0..batch.num_rows()).step_by(CHUNK_ROWS) {
                let len = CHUNK_ROWS.min(batch.num_rows() - start);
                parts.push((self.rows, batch.slice(start, len)));
                self.rows += len as u64;
            }
        }
        let (run_rows, mut rest) = (RUN_CHUNKS.max(2 * workers.threads()) * CHUNK_ROWS, &parts[..]);
        while let Some((start, _)) = rest.first() {
            let len = rest.partition_point(|(row, _)| row - start < run_rows as u64);
            self.add_run(rest.split_off(..len).unwrap_or_default(), workers)?;
        }
        Ok(())
    }

    /// Each part comes with the number of its first row.
    fn add_run(
        &mut self,
        parts: &[(u64, RecordBatch)],
        workers: &mut Workers<'_>,
    ) -> Result<(), Failure> {
        let Self { keys, fingerprints, measures, partitions, .. } = self;
        let chunks = workers.map(parts.iter(), |(start, batch), watch| {
            watch.spend(batch.num_rows() * 32 * (1 + measures.len()))?;
            let read = |all: Vec<_>| Chunk::read((*start, batch), &all, measures, watch);
            fingerprints.of(batch, keys).and_then(read).map_err(|it| it.after_rows(*start))
        })?;
        let new = workers.map(partitions.iter_mut().enumerate(), |(place, partition), watch| {
            let before = partition.first_rows().len();
            chunks.iter().try_for_each(|it| partition.add(it, place, measures, watch))?;
            Ok(partition.first_rows()[before..].to_vec())
        })?;
        drop(chunks);
        let mut new = new.concat();
        new.sort_unstable();
        let mut rest = &new[..];
        for (start, batch) in parts {
            let len = rest.partition_point(|row| row - start < batch.num_rows() as u64);
            let rows = rest.split_off(..len).unwrap_or_default().iter();
            let rows = Vec::from_iter(rows.map(|row| (row - start) as usize));
            keys.iter_mut().try_for_each(|key| key.keep(batch, &rows))?;
        }
        Ok(())
    }

    /// The table of all groups.
    pub fn finish(mut self, workers: &mut Workers<'_>) -> Result<Cube, Failure> {
        if self.keys.is_empty() && self.rows == 0 {
            self.partitions[0].start_group(0, 0)?;
        }
        let mut groups = Vec::new();
        for (place, partition) in self.partitions.iter().enumerate() {
            grow(&mut groups, partition.first_rows().len())?;
            let firsts = partition.first_rows().iter().zip(0u32..);
            groups.extend(firsts.map(|(row, group)| (*row, place as u32, group)));
        }
        groups.sort_unstable_by_key(|(row, ..)| *row);
        let partitions = self.partitions.into_iter();
        let mut files = workers.map(partitions, |it, watch| it.finish(&self.measures, watch))?;
        let (mut fields, mut columns) = (Vec::new(), Vec::new());
        for key in self.keys {
            let (field, column) = key.finish(&self.fingerprints)?;
            fields.push(field);
            columns.push(column);
        }
        for (place, measure) in self.measures.iter().enumerate() {
            let own = Vec::from_iter(files.iter_mut().map(|it| std::mem::take(&mut it[place])));
            let cells = groups.iter().map(|(_, at, group)| own[*at as usize].get(*group as usize));
            fields.push(Field::new(&measure.name, DataType::LargeBinary, true));
            columns.push(Arc::new(binary_column(cells)?));
        }
        let options = RecordBatchOptions::new().with_row_count(Some(groups.len()));
        let schema = Arc::new(Schema::new(fields));
        let table = RecordBatch::try_new_with_options(schema, columns, &options)?;
        Ok(Cube { table, first_rows: groups.into_iter().map(|(row, ..)| row).collect() })
    }
}

impl fmt::Debug for Aggregation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Aggregation").field("measures", &self.measures).finish_non_exhaustive()
    }
}

/// Runs `read` on a column, and names that in its error.
fn reading<'a, T>(
    batch: &'a RecordBatch,
    place: usize,
    read: impl FnOnce(Column<'a>) -> Result<T, Failure>,
) -> Result<T, Failure> {
    let column = Column::of(batch, place)?;
    read(column).map_err(|failure| failure.in_column(column.name()))
}
