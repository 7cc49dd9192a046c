//! The wanted columns of Parquet and Arrow, by their dotted names.

mod values;

use std::ops::Range;

use anyhow::{Result, anyhow};
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, new_empty_array};
use arrow_schema::{DataType, Field, Schema};
use bumpalo::Bump;

use super::cells::{Cells, Column};
use super::selection::{Role, Selection};

/// A column of single values, perhaps within structs and lists.
struct Leaf {
    name: Vec<u8>,
    data_type: DataType,
    /// The leaves that can only be read together with it: those of a map.
    with: Range<usize>,
}

pub(crate) struct Leaves {
    all: Vec<Leaf>,
    /// For each wanted column, its place among all leaves.
    wanted: Vec<(Option<usize>, Role)>,
    /// The leaves to read, in order.
    pub(crate) read: Vec<usize>,
    /// A batch has only those.
    is_projected: bool,
    pub(crate) notes: Vec<String>,
}

fn children(data_type: &DataType) -> Option<Vec<(Option<&str>, &DataType)>> {
    match data_type {
        DataType::Struct(fields) => {
            Some(fields.iter().map(|it| (Some(&it.name()[..]), it.data_type())).collect())
        }
        DataType::List(inner)
        | DataType::LargeList(inner)
        | DataType::FixedSizeList(inner, _)
        | DataType::Map(inner, _) => Some(vec![(None, inner.data_type())]),
        _ => None,
    }
}

fn leaf_count(data_type: &DataType) -> usize {
    children(data_type)
        .map_or(1, |children| children.iter().map(|(_, child)| leaf_count(child)).sum())
}

fn add_leaves(name: &str, data_type: &DataType, leaves: &mut Vec<Leaf>) {
    let first = leaves.len();
    let Some(children) = children(data_type) else {
        return leaves.push(Leaf {
            name: name.into(),
            data_type: data_type.clone(),
            with: first..first + 1,
        });
    };
    for (part, child) in children {
        add_leaves(&part.map_or(name.into(), |part| format!("{name}.{part}")), child, leaves);
    }
    if let DataType::Map(..) = data_type {
        let all = first..leaves.len();
        leaves[first..].iter_mut().for_each(|leaf| leaf.with = all.clone());
    }
}

/// The dotted names of all columns.
pub(crate) fn names(schema: &Schema) -> Vec<Vec<u8>> {
    leaves(schema).into_iter().map(|leaf| leaf.name).collect()
}

fn leaves(schema: &Schema) -> Vec<Leaf> {
    let mut leaves = Vec::new();
    let add =
        |field: &std::sync::Arc<Field>| add_leaves(field.name(), field.data_type(), &mut leaves);
    schema.fields().iter().for_each(add);
    leaves
}

impl Leaves {
    pub(crate) fn new(schema: &Schema, selection: &Selection, is_projected: bool) -> Result<Self> {
        let (all, names) = (leaves(schema), names(schema));
        if selection.is_of_lines() {
            let names = crate::message::listed(&names);
            return Err(anyhow!("it has no lines: pick a column with -c, from {names}"));
        }
        let (mut wanted, mut notes) = (Vec::new(), Vec::new());
        for (at, place) in
            selection.places(&names).map_err(anyhow::Error::msg)?.into_iter().enumerate()
        {
            let role = selection.columns.get(at).map_or(Role::Text, |wanted| wanted.role);
            let refusal = place.map(|place| &all[place]).and_then(|leaf| {
                let cause =
                    column(&new_empty_array(&leaf.data_type), 0, role, &Bump::new()).err()?;
                Some(format!("the column {} {cause}", crate::message::quoted(&leaf.name)))
            });
            match refusal {
                Some(refusal) if selection.is_everything => {
                    notes.push(format!("left out: {refusal}"))
                }
                Some(refusal) => return Err(anyhow!(refusal)),
                None => wanted.push((place, role)),
            }
        }
        let mut places = Vec::from_iter(wanted.iter().filter_map(|(place, _)| *place));
        // Some column must tell the number of rows.
        places.extend((places.is_empty() && !all.is_empty()).then_some(0));
        let mut read = Vec::from_iter(places.into_iter().flat_map(|place| all[place].with.clone()));
        read.sort_unstable();
        read.dedup();
        Ok(Self { all, wanted, read, is_projected, notes })
    }

    /// Those of the wanted columns.
    pub(crate) fn names(&self) -> Vec<Vec<u8>> {
        self.wanted.iter().filter_map(|(place, _)| Some(self.all[(*place)?].name.clone())).collect()
    }

    pub(crate) fn parse<'a>(
        &self,
        batch: &'a RecordBatch,
        cells: &mut Cells<'a>,
    ) -> Result<(), String> {
        cells.len = batch.num_rows();
        cells.columns.clear();
        for (place, role) in &self.wanted {
            let rank = |place| {
                if self.is_projected { self.read.partition_point(|it| *it < place) } else { place }
            };
            cells.columns.push(match place.map(rank) {
                Some(leaf) => column_among(batch.columns(), leaf, *role, cells.arena)?,
                None => Column::new(cells.arena, 0),
            });
        }
        Ok(())
    }
}

fn column_among<'a>(
    arrays: &'a [ArrayRef],
    mut leaf: usize,
    role: Role,
    arena: &'a Bump,
) -> Result<Column<'a>, String> {
    for array in arrays {
        match leaf.checked_sub(leaf_count(array.data_type())) {
            Some(later) => leaf = later,
            None => return column(array, leaf, role, arena),
        }
    }
    Err("is missing from a batch".into())
}

fn column<'a>(
    array: &'a dyn Array,
    leaf: usize,
    role: Role,
    arena: &'a Bump,
) -> Result<Column<'a>, String> {
    // Each row takes the cells of some rows of an array within this one.
    let gather = |inner: Column<'a>, rows_of: &dyn Fn(usize) -> Range<usize>| {
        let mut outer = Column::new(arena, array.len());
        outer.form = inner.form;
        for row in (0..array.len()).filter(|row| array.is_valid(*row)) {
            inner.cells[inner.span(rows_of(row))].iter().for_each(|cell| outer.add(row, cell));
        }
        outer.pad(array.len());
        outer
    };
    let inner = |values: &'a dyn Array| column(values, leaf, role, arena);
    macro_rules! list {
        ($list:expr, $values:ident) => {{
            let (list, offsets) = ($list, $list.value_offsets());
            gather(inner(list.$values())?, &|row| offsets[row] as usize..offsets[row + 1] as usize)
        }};
    }
    Ok(match array.data_type() {
        DataType::Struct(_) => {
            let inner = column_among(array.as_struct().columns(), leaf, role, arena)?;
            if array.null_count() == 0 { inner } else { gather(inner, &|row| row..row + 1) }
        }
        DataType::List(_) => list!(array.as_list::<i32>(), values),
        DataType::LargeList(_) => list!(array.as_list::<i64>(), values),
        DataType::Map(..) => list!(array.as_map(), entries),
        DataType::FixedSizeList(_, len) => {
            let len = *len as usize;
            gather(inner(array.as_fixed_size_list().values())?, &|row| row * len..(row + 1) * len)
        }
        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let keys = if dictionary.values().is_empty() {
                Vec::new()
            } else {
                dictionary.normalized_keys()
            };
            gather(inner(dictionary.values())?, &|row| {
                keys.get(row).map_or(0..0, |key| *key..key + 1)
            })
        }
        _ => values::column(array, role, arena)?,
    })
}
