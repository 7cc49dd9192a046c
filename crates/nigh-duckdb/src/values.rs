//! Reads a vector as the items or the numbers of a sketch.

use nigh::Rows;
use nigh::items::{self, Integers};
use nigh_arrow::Bump;

use crate::Result;
use crate::api::{Type, Vector};
use crate::arrays::Picked;

/// The elements of lists are read so many at a time, since one long list may be that of every row.
const BATCH: usize = 2048;

#[derive(Clone, Copy)]
pub(crate) enum Values<'a> {
    Items(&'a [&'a [u8]]),
    Integers(Integers<'a>),
    Numbers(&'a [f64]),
}

impl<'a> Values<'a> {
    pub(crate) fn rows(self) -> Rows<'a> {
        match self {
            Self::Items(items) => Rows::items(items),
            Self::Integers(integers) => Rows::integers(integers),
            Self::Numbers(numbers) => Rows::numbers(numbers),
        }
    }
}

/// Some places in a vector, and the row of the argument that each belongs to. They differ within lists.
#[derive(Clone, Copy)]
pub(crate) struct Picks<'a> {
    places: &'a [usize],
    rows: &'a [usize],
    /// Whether the places ascend, and none comes twice.
    is_ordered: bool,
}

impl<'a> Picks<'a> {
    /// The rows must ascend.
    pub(crate) fn of(rows: &'a [usize]) -> Self {
        Self { places: rows, rows, is_ordered: true }
    }

    fn filtered(self, arena: &'a Bump, keeps: impl Fn(usize) -> bool) -> Self {
        let kept = Vec::from_iter((0..self.rows.len()).filter(|pick| keeps(*pick)));
        let of = |all: &[usize]| &*arena.alloc_slice_fill_iter(kept.iter().map(|pick| all[*pick]));
        Self { places: of(self.places), rows: of(self.rows), ..self }
    }

    fn without_nulls(self, vector: &Vector<'_>, arena: &'a Bump) -> Self {
        match vector.may_have_nulls() {
            true => self.filtered(arena, |pick| vector.is_valid(self.places[pick])),
            false => self,
        }
    }
}

/// It is given values of which none is null, and the row of each.
pub(crate) type Take<'a> = &'a mut dyn FnMut(Values<'_>, &[usize]) -> Result;

/// Reads one value from each place, or one for each element of its list.
pub(crate) fn read_all(
    vector: &Vector<'_>,
    picks: Picks<'_>,
    are_numbers: bool,
    take: Take<'_>,
) -> Result {
    let Some(elements) = vector.elements() else {
        return if are_numbers {
            read_numbers(vector, picks, take)
        } else {
            read_items(vector, picks, take)
        };
    };
    let lists = picks.places.iter().zip(picks.rows).filter(|(place, _)| vector.is_valid(**place));
    let mut pairs =
        lists.flat_map(|(place, row)| vector.span(*place).map(|element| (element, *row)));
    loop {
        let (places, rows): (Vec<_>, Vec<_>) = pairs.by_ref().take(BATCH).unzip();
        read_all(
            &elements,
            Picks { places: &places, rows: &rows, is_ordered: false },
            are_numbers,
            take,
        )?;
        if rows.len() < BATCH {
            return Ok(());
        }
    }
}

fn read_numbers(vector: &Vector<'_>, picks: Picks<'_>, take: Take<'_>) -> Result {
    let arena = Bump::new();
    let picks = picks.without_nulls(vector, &arena);
    let picked = Picked::new(vector, picks.places, "numbers")?;
    take(Values::Numbers(picked.column().numbers(None, &arena)?.values), picks.rows)
}

/// Reads one item from each place. The fields of a struct are joined, and with a null they are no item.
pub(crate) fn read_items(vector: &Vector<'_>, picks: Picks<'_>, take: Take<'_>) -> Result {
    let arena = Bump::new();
    let picks = picks.without_nulls(vector, &arena);
    // Strings and 64-bit integers are items as they lie, so they need no array.
    if let Type::Text | Type::Bytes = vector.data_type() {
        let items = Vec::from_iter(picks.places.iter().copied().map(vector.strings()));
        items.first().copied().map_or(Ok(()), nigh_arrow::require_no_sketch)?;
        return take(Values::Items(&items), picks.rows);
    }
    let is_whole = picks.is_ordered && picks.places.len() == vector.len();
    let integers = match vector.data_type() {
        Type::Signed(8) if is_whole => Some(Integers::Signed(vector.slots())),
        Type::Unsigned(8) if is_whole => Some(Integers::Unsigned(vector.slots())),
        _ => None,
    };
    if let Some(integers) = integers {
        return take(Values::Integers(integers), picks.rows);
    }
    if let Some(fields) = vector.fields().filter(|fields| !fields.is_empty()) {
        return read_joined(&fields, picks, &arena, take);
    }
    let picked = Picked::new(vector, picks.places, "items")?;
    if let Some((integers, _)) = picked.column().integers(&arena) {
        return take(Values::Integers(integers), picks.rows);
    }
    // NaN is a null.
    let cells = picked.column().items(&arena)?;
    let kept = (0..picks.rows.len()).filter(|pick| !cells.is_null(*pick));
    let (items, rows): (Vec<_>, Vec<_>) =
        kept.map(|pick| (cells.values[pick], picks.rows[pick])).unzip();
    take(Values::Items(&items), &rows)
}

fn read_joined<'a>(
    fields: &[(&str, Vector<'_>)],
    picks: Picks<'a>,
    arena: &'a Bump,
    take: Take<'_>,
) -> Result {
    let picks = fields.iter().fold(picks, |picks, (_, field)| picks.without_nulls(field, arena));
    let picked = fields.iter().map(|(_, field)| Picked::new(field, picks.places, "items"));
    let picked = picked.collect::<Result<Vec<_>>>()?;
    let columns =
        picked.iter().map(|it| it.column().items(arena)).collect::<Result<Vec<_>, _>>()?;
    let (mut items, mut rows, mut cells, mut item) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for pick in (0..picks.rows.len()).filter(|pick| columns.iter().all(|it| !it.is_null(*pick))) {
        cells.clear();
        cells.extend(columns.iter().map(|column| column.values[pick]));
        item.clear();
        items::join(&cells, &mut item);
        items.push(&*arena.alloc_slice_copy(&item));
        rows.push(picks.rows[pick]);
    }
    take(Values::Items(&items), &rows)
}
