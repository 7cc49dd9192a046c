//! Tells the groups apart, and keeps the key of each in its own type.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, DictionaryArray, PrimitiveArray, RecordBatch, UInt64Array, downcast_integer,
    new_empty_array,
};
use arrow_schema::{ArrowError, DataType as Type, Field};
use arrow_select::concat::concat;
use arrow_select::take::take;
use bumpalo::Bump;
use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::reading;
use crate::nesting::{Flat, NULL};
use crate::{Column, Failure};

/// A group is known by 128 bits of hash under a secret seed, so no key is copied or compared for each
/// row. The chance that two of a billion groups share one is under 10^-20.
pub(super) struct Fingerprints {
    seed: u64,
}

/// Any odd number keeps what the earlier columns have told apart.
const COLUMN_FACTOR: u128 = 0x2360_ED05_1FC6_5DA4_4385_DF64_9FCC_F645;

impl Fingerprints {
    pub(super) fn new() -> Self {
        Self { seed: RandomState::new().hash_one(()) }
    }

    /// That of each row.
    pub(super) fn of(&self, batch: &RecordBatch, keys: &[KeyColumn]) -> Result<Vec<u128>, Failure> {
        let mut all = vec![0; batch.num_rows()];
        for key in keys {
            reading(batch, key.place, |column| self.mix_in(column.array(), &mut all))?;
        }
        Ok(all)
    }

    /// Equal storage is an equal value, and a key is given back as it came. So unlike an item, it may be of
    /// an extension type that is unknown.
    fn mix_in(&self, array: &dyn Array, all: &mut [u128]) -> Result<(), Failure> {
        let (field, arena) = (bare_field(array), Bump::new());
        let (column, seed) = (Column::new(&field, array), self.seed);
        column.require_single()?;
        let (flat, null) = (column.flat()?, xxh3_128_with_seed(b"", !seed));
        macro_rules! mix {
            ($cells:expr, $cell:ident => $bytes:expr) => {{
                let cells = $cells;
                for (row, (sum, $cell)) in all.iter_mut().zip(&*cells.values).enumerate() {
                    let hash =
                        if cells.is_null(row) { null } else { xxh3_128_with_seed($bytes, seed) };
                    *sum = sum.wrapping_mul(COLUMN_FACTOR).wrapping_add(hash);
                }
            }};
        }
        match (flat.array.data_type(), flat.array.data_type().primitive_width()) {
            (floats, _) if floats.is_floating() => mix!(
                flat.numbers(None, &arena)?,
                it => &if it.is_nan() { f64::NAN } else { it + 0.0 }.to_le_bytes()
            ),
            (_, Some(width)) => {
                let data = flat.array.to_data();
                let bytes = &data.buffers()[0][data.offset() * width..];
                mix!(flat.each(&arena, |at| &bytes[at * width..][..width]), it => it);
            }
            (Type::Struct(_), _) => {
                return Err(Failure::of_type("a struct is no key: group by its fields"));
            }
            _ => mix!(flat.items(&arena)?, it => it),
        }
        Ok(())
    }
}

fn bare_field(array: &dyn Array) -> Field {
    Field::new("", array.data_type().clone(), true)
}

/// The key of each group, for one column.
pub(super) struct KeyColumn {
    place: usize,
    field: Option<Field>,
    /// Plain values, in memory of their own: a view or a dictionary would keep every batch alive.
    parts: Vec<ArrayRef>,
    /// So many of them are the first batch's dictionary, which is kept for its order.
    dictionary_len: usize,
}

impl KeyColumn {
    pub(super) fn new(place: usize) -> Self {
        Self { place, field: None, parts: Vec::new(), dictionary_len: 0 }
    }

    /// Learns the type from the first batch, and holds the others to it.
    pub(super) fn admit(&mut self, batch: &RecordBatch) -> Result<(), Failure> {
        reading(batch, self.place, |column| {
            let field =
                self.field.get_or_insert_with(|| column.field().clone().with_nullable(true));
            let (first, found) = (field.data_type(), column.array().data_type());
            if first != found {
                return Err(Failure::of_type(format!("its type changes from {first} to {found}")));
            }
            if let Some(dictionary) = column.array().as_any_dictionary_opt()
                && self.parts.is_empty()
                && !dictionary.values().is_empty()
            {
                self.dictionary_len = dictionary.values().len();
                self.push(dictionary.values(), (0..self.dictionary_len).map(Some))?;
            }
            Ok(())
        })
    }

    /// Keeps the keys of these rows, each of which starts a group.
    pub(super) fn keep(&mut self, batch: &RecordBatch, rows: &[usize]) -> Result<(), Failure> {
        if rows.is_empty() {
            return Ok(());
        }
        let array = batch.column(self.place);
        let field = bare_field(array);
        let flat = Flat::new(&field, array, None)?;
        let pick = |row: &usize| flat.picks.as_ref().map_or(*row, |picks| picks[*row]);
        self.push(flat.array, rows.iter().map(pick).map(|at| (at != NULL).then_some(at)))
    }

    fn push(
        &mut self,
        values: &dyn Array,
        picks: impl ExactSizeIterator<Item = Option<usize>>,
    ) -> Result<(), Failure> {
        let mean_bytes = values.get_buffer_memory_size() / values.len().max(1);
        nigh::require_free_memory(picks.len() * (32 + 2 * mean_bytes.min(1 << 10)))?;
        let picks = UInt64Array::from_iter(picks.map(|at| Some(at? as u64)));
        let part = take(values, &picks, None)?;
        self.parts.push(match part.data_type() {
            Type::Utf8View => Arc::new(part.as_string_view().gc()),
            Type::BinaryView => Arc::new(part.as_binary_view().gc()),
            _ => part,
        });
        Ok(())
    }

    pub(super) fn finish(self, fingerprints: &Fingerprints) -> Result<(Field, ArrayRef), Failure> {
        let field = self.field.unwrap_or_else(|| Field::new("", Type::Null, true));
        if self.parts.is_empty() {
            return Ok((field.clone(), new_empty_array(field.data_type())));
        }
        let bytes = self.parts.iter().map(|it| it.get_buffer_memory_size() + 64 * it.len());
        nigh::require_free_memory(bytes.sum())?;
        let values = concat(&Vec::from_iter(self.parts.iter().map(AsRef::as_ref)))?;
        let Type::Dictionary(code_type, _) = field.data_type() else { return Ok((field, values)) };
        let mut hashes = vec![0; values.len()];
        fingerprints.mix_in(&values, &mut hashes)?;
        let (mut known, mut firsts) = (HashMap::new(), Vec::new());
        let nulls = values.logical_nulls();
        let codes = Vec::from_iter(hashes.into_iter().enumerate().map(|(at, hash)| {
            let new = || (firsts.len(), firsts.push(at as u64)).0;
            let is_valid = nulls.as_ref().is_none_or(|it| it.is_valid(at));
            is_valid.then(|| *known.entry(hash).or_insert_with(new))
        }));
        let values = take(&values, &UInt64Array::from(firsts), None)?;
        macro_rules! encoded {
            ($type:ty) => {{
                let narrowed = |code: &Option<usize>| code.map(TryInto::try_into).transpose();
                let codes = codes[self.dictionary_len..].iter().map(narrowed);
                let codes = codes.collect::<Result<PrimitiveArray<$type>, _>>();
                let codes = codes.map_err(|_| ArrowError::DictionaryKeyOverflowError);
                let failure = |error| Failure::from(error).in_column(field.name());
                Arc::new(DictionaryArray::try_new(codes.map_err(failure)?, values)?) as ArrayRef
            }};
        }
        let array =
            downcast_integer! { **code_type => (encoded), _ => unreachable!("codes are integers") };
        Ok((field, array))
    }
}
