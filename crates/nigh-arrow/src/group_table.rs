//! [`Groups`] as a table with a column of sketches, and back.

use arrow_array::{ArrayRef, RecordBatch};
use bumpalo::Bump;
use nigh::{Groups, Sketch, items};

use crate::files::{Files, joined};
use crate::items::text_or_binary;
use crate::{Column, Error, ErrorKind, Failure, SketchColumn, Workers};

/// A row for each group: its keys, and then its sketch in the column `name`. The keys are items, and so
/// text, or binary if any is not UTF-8.
pub fn groups_to_table(
    groups: &Groups,
    name: &str,
    workers: &mut Workers<'_>,
) -> Result<RecordBatch, Failure> {
    if groups.columns().iter().any(|key| key == name) {
        return Err(Error::new(ErrorKind::Value, format!("{name:?} is the name of a key")).into());
    }
    let width = groups.columns().len();
    nigh::require_free_memory(groups.memory_bytes() * (width + 1))?;
    let all = Vec::from_iter(groups.iter());
    let cells = Vec::from_iter(all.iter().map(|(key, _)| groups.cells_of(key)));
    let key_column = |place: usize| -> ArrayRef {
        let cells = cells.iter().map(|key| Some(&key[place]).filter(|cell| *cell != items::NULL));
        text_or_binary(cells.collect())
    };
    let parts = workers.map(all.chunks(256), |part, watch| {
        let mut files = Files::default();
        for (_, sketch) in part {
            watch.spend(sketch.memory_bytes()).and_then(|()| files.push(&sketch.to_bytes()))?;
        }
        Ok(files)
    })?;
    let sketches = joined(parts)?;
    let keys = groups.columns().iter().enumerate().map(|(at, name)| (&**name, key_column(at)));
    let columns = keys.chain([(name, sketches)]).map(|(name, array)| (name, array, true));
    Ok(RecordBatch::try_from_iter_with_nullable(columns)?)
}

/// Adds the rows of a table to `groups`, which the first sketch starts with the names of `keys`. Each key
/// becomes its item, rows of one key are merged, and a row without a sketch is left out.
pub fn add_table_to_groups(
    groups: &mut Option<Groups>,
    keys: &[Column<'_>],
    sketches: Column<'_>,
) -> Result<(), Failure> {
    let (arena, mut columns) = (Bump::new(), Vec::new());
    let files = SketchColumn::new([sketches]).map_err(|it| it.in_column(sketches.name()))?;
    for key in keys {
        let cells = key.require_single().and_then(|()| key.items(&arena));
        let mut cells = cells.map_err(|it| Failure::from(it).in_column(key.name()))?;
        cells.fill_nulls(items::NULL);
        columns.push(cells.values);
    }
    if columns.iter().any(|cells| cells.len() != files.cells().len()) {
        return Err(Error::new(ErrorKind::Value, "the columns have different lengths").into());
    }
    let mut add = |row: usize, file: &[u8]| {
        let (sketch, mut key) = (Sketch::from_bytes(file)?, Vec::new());
        items::join(&Vec::from_iter(columns.iter().map(|cells| cells[row])), &mut key);
        let groups = match groups {
            Some(groups) => groups,
            None => {
                groups.insert(Groups::new(keys.iter().map(|it| it.name()), sketch.empty_like()?))
            }
        };
        groups.unite_group(&key, sketch)
    };
    let mut rows = files.cells().iter().enumerate().filter_map(|(row, file)| Some((row, (*file)?)));
    (rows.try_for_each(|(row, file)| add(row, file)))
        .map_err(|it| Failure::from(it).in_column(sketches.name()))
}
