//! Sketch files as the cells of a binary column.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, LargeBinaryArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::DataType as Type;

use crate::nesting::NULL;
use crate::workers::grow;
use crate::{Column, Failure};

impl<'a> Column<'a> {
    /// Appends the bytes of each cell.
    pub(crate) fn files(self, all: &mut Vec<Option<&'a [u8]>>) -> Result<(), Failure> {
        let flat = self.flat()?;
        let array = flat.array;
        let file: &dyn Fn(usize) -> &'a [u8] = match array.data_type() {
            _ if flat.ends.is_some() => {
                return Err(Failure::of_type("a column of lists has no one sketch: explode it"));
            }
            Type::Binary => &|at| array.as_binary::<i32>().value(at),
            Type::LargeBinary => &|at| array.as_binary::<i64>().value(at),
            Type::BinaryView => &|at| array.as_binary_view().value(at),
            Type::FixedSizeBinary(_) => &|at| array.as_fixed_size_binary().value(at),
            // Other libraries give any type to a column that has only nulls.
            _ if array.logical_null_count() == array.len() => &|_| &[],
            other => {
                let is_text = matches!(other, Type::Utf8 | Type::LargeUtf8 | Type::Utf8View);
                let advice =
                    if is_text { ": decode hex or base64 text to bytes first" } else { "" };
                let message =
                    format!("sketches are in a binary column, and this has {other}{advice}");
                return Err(Failure::of_type(message));
            }
        };
        let nulls = array.logical_nulls();
        let is_valid = |at: &usize| *at != NULL && nulls.as_ref().is_none_or(|it| it.is_valid(*at));
        grow(all, flat.picks.as_ref().map_or(array.len(), Vec::len))?;
        let cell = |at| Some(at).filter(is_valid).map(file);
        match &flat.picks {
            Some(picks) => all.extend(picks.iter().copied().map(cell)),
            None => all.extend((0..array.len()).map(cell)),
        }
        Ok(())
    }
}

/// Files, one after another. None is empty, so an empty one stands for a null.
#[derive(Default)]
pub(crate) struct Files {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Files {
    pub(crate) fn push(&mut self, file: &[u8]) -> Result<(), Failure> {
        grow(&mut self.bytes, file.len()).and(grow(&mut self.ends, 1))?;
        self.bytes.extend_from_slice(file);
        self.ends.push(self.bytes.len());
        Ok(())
    }

    pub(crate) fn get(&self, place: usize) -> &[u8] {
        &self.bytes[place.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[place]]
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &[u8]> + Clone {
        (0..self.ends.len()).map(|place| self.get(place))
    }
}

/// A column of these files, in which an empty one is a null.
pub(crate) fn binary_column<'a>(
    files: impl Iterator<Item = &'a [u8]> + Clone,
) -> Result<LargeBinaryArray, Failure> {
    let (lengths, mut bytes) = (files.clone().map(<[_]>::len), Vec::new());
    grow(&mut bytes, lengths.clone().sum())?;
    nigh::require_free_memory(lengths.clone().count() * 2 * size_of::<i64>())?;
    files.for_each(|file| bytes.extend_from_slice(file));
    let nulls = Some(NullBuffer::from_iter(lengths.clone().map(|len| len > 0)));
    let nulls = nulls.filter(|it| it.null_count() > 0);
    Ok(LargeBinaryArray::new(OffsetBuffer::from_lengths(lengths), bytes.into(), nulls))
}

/// The files of several tasks, one after another, as a column.
pub(crate) fn joined(parts: Vec<Files>) -> Result<ArrayRef, Failure> {
    Ok(Arc::new(binary_column(parts.iter().flat_map(Files::iter))?))
}
