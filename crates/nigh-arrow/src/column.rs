//! One column, and its values once they are read.

use std::ops::Range;

use arrow_array::{Array, RecordBatch};
use arrow_schema::{DataType, Field};
use bumpalo::Bump;

use crate::nesting::{self, Flat, NULL};
use crate::{Error, ErrorKind, Result};

/// An array, with the field that says what it means.
#[derive(Clone, Copy, Debug)]
pub struct Column<'a> {
    field: &'a Field,
    array: &'a dyn Array,
    leaf: Option<usize>,
}

impl<'a> Column<'a> {
    /// A column of values, or of lists of them.
    pub fn new(field: &'a Field, array: &'a dyn Array) -> Self {
        Self { field, array, leaf: None }
    }

    /// The batch's column at this place.
    pub fn of(batch: &'a RecordBatch, place: usize) -> Result<Self> {
        let found = batch.schema_ref().fields().get(place).zip(batch.columns().get(place));
        let lacking = || Error::new(ErrorKind::Type, "a batch lacks the column");
        found.map(|(field, array)| Self::new(field, array)).ok_or_else(lacking)
    }

    /// One of the batch's [`leaves`](crate::leaves).
    pub fn leaf_of(batch: &'a RecordBatch, leaf: usize) -> Result<Self> {
        let (field, array, leaf) =
            nesting::holder(batch.schema_ref().fields(), batch.columns(), leaf)?;
        Ok(Self { field, array, leaf: Some(leaf) })
    }

    pub(crate) fn name(self) -> &'a str {
        self.field.name()
    }

    pub(crate) fn field(self) -> &'a Field {
        self.field
    }

    pub(crate) fn array(self) -> &'a dyn Array {
        self.array
    }

    /// Refuses lists, where each row must have one key.
    pub(crate) fn require_single(self) -> Result<()> {
        let has_lists = |it: &DataType| it.is_nested() && !matches!(it, DataType::Struct(_));
        match has_lists(self.array.data_type()) {
            true => Err(Error::new(ErrorKind::Type, "a list is no key: explode it")),
            false => Ok(()),
        }
    }

    pub(crate) fn flat(self) -> Result<Flat<'a>> {
        Flat::new(self.field, self.array, self.leaf)
    }
}

/// The values of a column.
#[derive(Debug)]
pub struct Cells<'a, T> {
    /// One for each row, or for each element of its list. A null has the default.
    pub values: &'a mut [T],
    /// Which of them are null. It may be empty if none is.
    pub nulls: Vec<bool>,
    /// Where each row's values end, if the column has lists. An empty list has one null.
    pub ends: Option<Vec<usize>>,
    pub(crate) arena: &'a Bump,
}

impl<'a, T> Cells<'a, T> {
    /// Whether the value at this place is null.
    #[inline]
    pub fn is_null(&self, place: usize) -> bool {
        self.nulls.get(place) == Some(&true)
    }

    /// Puts `value` in the place of each null.
    pub fn fill_nulls(&mut self, value: T)
    where
        T: Copy,
    {
        let nulls = std::mem::take(&mut self.nulls);
        self.values
            .iter_mut()
            .zip(nulls)
            .filter(|(_, is_null)| *is_null)
            .for_each(|(it, _)| *it = value);
    }

    pub(crate) fn drop_marked(&mut self, skipped: &[bool])
    where
        T: Copy,
    {
        let (values, mut kept) = (std::mem::take(&mut self.values), 0);
        for (place, is_skipped) in skipped.iter().enumerate() {
            values[kept] = values[place];
            kept += usize::from(!is_skipped);
        }
        self.values = &mut values[..kept];
    }

    pub(crate) fn rows(&self) -> usize {
        self.ends.as_ref().map_or(self.values.len(), Vec::len)
    }

    pub(crate) fn span(&self, row: usize) -> Range<usize> {
        let Some(ends) = &self.ends else { return row..row + 1 };
        row.checked_sub(1).map_or(0, |before| ends[before])..ends[row]
    }

    /// Converts each value that is not null, perhaps to a null.
    #[inline]
    pub(crate) fn try_map<U: Default + 'a>(
        self,
        mut convert: impl FnMut(&T) -> Result<Option<U>>,
    ) -> Result<Cells<'a, U>> {
        let Self { values: before, mut nulls, ends, arena } = self;
        let values = arena.alloc_slice_fill_default(before.len());
        for (place, value) in before.iter().enumerate() {
            let converted = if nulls.get(place) == Some(&true) { Ok(None) } else { convert(value) };
            let row =
                || ends.as_ref().map_or(place, |ends| ends.partition_point(|end| *end <= place));
            let converted = converted.map_err(|error| Error { row: Some(row()), ..error })?;
            if converted.is_none() {
                nulls.resize(before.len(), false);
                nulls[place] = true;
            }
            values[place] = converted.unwrap_or_default();
        }
        Ok(Cells { values, nulls, ends, arena })
    }
}

impl<'a> Flat<'a> {
    /// Whether its values are those of the whole array, and none is null.
    pub(crate) fn is_dense(&self) -> bool {
        self.picks.is_none() && self.array.logical_null_count() == 0
    }

    /// The cells of a dense column.
    #[inline(always)]
    pub(crate) fn all<T>(
        self,
        arena: &'a Bump,
        values: impl ExactSizeIterator<Item = T>,
    ) -> Cells<'a, T> {
        Cells {
            values: arena.alloc_slice_fill_iter(values),
            nulls: Vec::new(),
            ends: self.ends,
            arena,
        }
    }

    /// `value` is given the index of each value that is not null.
    #[inline(always)]
    pub(crate) fn each<T: Default>(
        self,
        arena: &'a Bump,
        mut value: impl FnMut(usize) -> T,
    ) -> Cells<'a, T> {
        // For the type Null, `logical_nulls` would take as long as the whole array.
        let (len, valid) = (self.array.len(), self.array.nulls());
        let has_no_values = self.array.data_type().is_null();
        if self.is_dense() {
            return self.all(arena, (0..len).map(value));
        }
        let picks = self.picks.unwrap_or_else(|| (0..len).collect());
        let is_null = |pick: &usize| {
            has_no_values || *pick == NULL || valid.is_some_and(|it| it.is_null(*pick))
        };
        let nulls = Vec::from_iter(picks.iter().map(is_null));
        let values = picks
            .iter()
            .zip(&nulls)
            .map(|(pick, null)| if *null { T::default() } else { value(*pick) });
        Cells { values: arena.alloc_slice_fill_iter(values), nulls, ends: self.ends, arena }
    }

    /// The error for a column that is not of the `wanted` sort.
    pub(crate) fn refusal(&self, wanted: &str) -> Error {
        use arrow_schema::DataType as Type;
        let advice = match self.array.data_type() {
            Type::Struct(_) => "it is a table or a struct, so pick one of its columns",
            Type::Timestamp(..) if wanted == "items" => {
                "it has no one text, so cast it to dates or strings"
            }
            _ => "cast it",
        };
        let name = self.extension.map_or_else(|| self.array.data_type().to_string(), String::from);
        Error::new(
            ErrorKind::Type,
            format!("a column of the type {name} has no {wanted}: {advice}"),
        )
    }
}
