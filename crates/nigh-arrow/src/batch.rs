//! Columns side by side, as rows.

use std::cell::OnceCell;
use std::ops::Range;

use bumpalo::Bump;
use nigh::Rows;
use nigh::items::{self, Integers};

use crate::integers::Words;
use crate::{Cells, Column, Error, ErrorKind, Result, Unit, Zone};

/// The columns of some rows, and how to read them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Columns<'a> {
    values: Column<'a>,
    are_numbers: bool,
    /// Further cells of each item, which are [joined](items::join) to it. With a null they are no item.
    pub more_items: Vec<Column<'a>>,
    /// How often each row counts.
    pub weights: Option<Column<'a>>,
    /// When each came.
    pub times: Option<Column<'a>>,
    /// The cells of each one's group.
    pub keys: Vec<Column<'a>>,
    /// That of durations which are read as numbers, and of numbers which are read as times.
    pub unit: Option<Unit>,
    /// That of times which name none.
    pub zone: Option<&'a Zone>,
    pub(crate) keeps_origins: bool,
}

/// Rows that are ready for a sketch. Those with a null item, number, weight or time are left out.
#[derive(Debug)]
pub struct Batch<'a> {
    /// Those of integers are written only if they are asked for.
    items: OnceCell<&'a [&'a [u8]]>,
    integers: Option<Integers<'a>>,
    arena: &'a Bump,
    pub(crate) numbers: Option<&'a [f64]>,
    pub(crate) weights: Option<&'a [u64]>,
    /// The row of the columns that each came from, if that was asked for and is not its own.
    pub(crate) origins: Option<&'a [u32]>,
    times: Option<&'a [u64]>,
    keys: Option<&'a [&'a [u8]]>,
    /// Which rows are left out, or nothing if none is. Or else why they cannot each have an answer.
    skipped: Result<Vec<bool>>,
}

/// What [`Columns::read`] does alike to columns of any type.
trait Shape {
    fn rows(&self) -> usize;
    fn span(&self, row: usize) -> Option<Range<usize>>;
    fn nulls(&self) -> &[bool];
    /// Gives each row so many values: those of its list, or copies of its only one.
    fn spread(&mut self, lengths: &[usize]);
    fn leave_out(&mut self, skipped: &[bool]);
}

impl<T: Copy> Shape for Cells<'_, T> {
    fn rows(&self) -> usize {
        self.rows()
    }

    fn span(&self, row: usize) -> Option<Range<usize>> {
        self.ends.is_some().then(|| self.span(row))
    }

    fn nulls(&self) -> &[bool] {
        &self.nulls
    }

    fn spread(&mut self, lengths: &[usize]) {
        let places = |(row, len): (usize, &usize)| Cells::span(self, row).cycle().take(*len);
        let places = Vec::from_iter(lengths.iter().enumerate().flat_map(places));
        self.nulls = places.iter().map(|place| self.is_null(*place)).collect();
        self.values = self.arena.alloc_slice_fill_iter(places.iter().map(|it| self.values[*it]));
    }

    fn leave_out(&mut self, skipped: &[bool]) {
        self.drop_marked(skipped);
    }
}

impl<'a> Columns<'a> {
    /// Rows whose items are in this column.
    pub fn of_items(values: Column<'a>) -> Self {
        let (more_items, weights, times, keys, unit, zone) = Default::default();
        Self {
            values,
            are_numbers: false,
            more_items,
            weights,
            times,
            keys,
            unit,
            zone,
            keeps_origins: false,
        }
    }

    /// Rows whose numbers are in this column.
    pub fn of_numbers(values: Column<'a>) -> Self {
        Self { are_numbers: true, ..Self::of_items(values) }
    }

    /// Reads them. A row that has lists counts once for each element, and several lists are read side
    /// by side. Several keys are [joined](items::join).
    pub fn read(&self, arena: &'a Bump) -> Result<Batch<'a>> {
        if self.are_numbers && !self.more_items.is_empty() {
            return Err(Error::new(ErrorKind::Type, "numbers come from one column"));
        }
        let more = self.more_items.iter().map(|it| it.items(arena));
        let mut more = more.collect::<Result<Vec<_>>>()?;
        let mut words =
            (!self.are_numbers && more.is_empty()).then(|| self.values.words(arena)).flatten();
        let has_texts = !self.are_numbers && words.is_none();
        let mut items = has_texts.then(|| self.values.items(arena)).transpose()?;
        let mut numbers =
            self.are_numbers.then(|| self.values.numbers(self.unit, arena)).transpose()?;
        let mut weights = self.weights.map(|it| it.weights(arena)).transpose()?;
        let mut times = self.times.map(|it| it.times(self.unit, self.zone, arena)).transpose()?;
        let mut keys = self.keys.iter().map(|it| it.items(arena)).collect::<Result<Vec<_>>>()?;
        keys.iter_mut().for_each(|cells| cells.fill_nulls(items::NULL));

        let item_nulls =
            items.as_ref().map(|it| &it.nulls).or(words.as_ref().map(|it| &it.cells.nulls));
        let is_timeless = item_nulls.zip(times.as_ref()).is_some_and(|(nulls, times)| {
            (0..times.nulls.len()).any(|row| times.is_null(row) && nulls.get(row) != Some(&true))
        });
        let mut origins = self.keeps_origins.then(|| {
            let values = arena.alloc_slice_fill_with(self.values.array().len(), |row| row as u32);
            Cells { values, nulls: Vec::new(), ends: None, arena }
        });
        let mut all = Vec::<&mut dyn Shape>::new();
        all.extend(origins.iter_mut().map(|it| it as &mut dyn Shape));
        all.extend(words.iter_mut().map(|it| &mut it.cells as &mut dyn Shape));
        all.extend(
            items.iter_mut().chain(&mut more).chain(&mut keys).map(|it| it as &mut dyn Shape),
        );
        all.extend(numbers.iter_mut().map(|it| it as &mut dyn Shape));
        all.extend(weights.iter_mut().chain(&mut times).map(|it| it as &mut dyn Shape));
        let (has_lists, mut skipped) = (pair_up(&mut all)?, Vec::new());
        for nulls in all.iter().map(|column| column.nulls()).filter(|it| it.contains(&true)) {
            skipped.resize(nulls.len(), false);
            skipped.iter_mut().zip(nulls).for_each(|(skipped, is_null)| *skipped |= is_null);
        }
        all.iter_mut()
            .filter(|_| !skipped.is_empty())
            .for_each(|column| column.leave_out(&skipped));
        Ok(Batch {
            items: joined(items.into_iter().chain(more).collect(), arena)
                .map_or_else(OnceCell::new, OnceCell::from),
            integers: words.map(Words::into_integers),
            arena,
            numbers: numbers.map(|it| &*it.values),
            weights: weights.map(|it| &*it.values),
            origins: origins.filter(|_| has_lists || !skipped.is_empty()).map(|it| &*it.values),
            times: times.map(|it| &*it.values),
            keys: joined(keys, arena),
            skipped: match (has_lists, is_timeless) {
                (true, _) => Err(Error::new(
                    ErrorKind::Type,
                    "a column of lists has several items in a row, and so no one answer: explode it",
                )),
                (_, true) => Err(Error::new(
                    ErrorKind::Value,
                    "an item whose time is null has no answer: fill in the time, or drop the row",
                )),
                _ => Ok(skipped),
            },
        })
    }
}

/// Gives all columns one value for each element of a row's lists, and tells whether there are any.
fn pair_up(all: &mut [&mut dyn Shape]) -> Result<bool> {
    let rows = all[0].rows();
    if all.iter().any(|column| column.rows() != rows) {
        return Err(Error::new(ErrorKind::Value, "the columns have different lengths"));
    }
    if rows == 0 || all.iter().all(|column| column.span(0).is_none()) {
        return Ok(false);
    }
    let length = |row: usize| {
        let mut lengths =
            all.iter().filter_map(|it| it.span(row)).map(|it| it.len()).filter(|it| *it > 1);
        let length = lengths.next().unwrap_or(1);
        let complaint = "a row's lists have different lengths, so their elements do not pair up";
        let error = || Error { row: Some(row), ..Error::new(ErrorKind::Value, complaint) };
        lengths.all(|other| other == length).then_some(length).ok_or_else(error)
    };
    let lengths = (0..rows).map(length).collect::<Result<Vec<_>>>()?;
    all.iter_mut().for_each(|column| column.spread(&lengths));
    Ok(true)
}

fn joined<'a>(mut keys: Vec<Cells<'a, &'a [u8]>>, arena: &'a Bump) -> Option<&'a [&'a [u8]]> {
    if keys.len() < 2 {
        return keys.pop().map(|only| &*only.values);
    }
    let (mut cells, mut key) = (Vec::new(), Vec::new());
    let key = |row: usize| {
        cells.clear();
        cells.extend(keys.iter().map(|column| column.values[row]));
        key.clear();
        items::join(&cells, &mut key);
        &*arena.alloc_slice_copy(&key)
    };
    Some(arena.alloc_slice_fill_with(keys[0].values.len(), key))
}

impl<'a> Batch<'a> {
    /// Its rows, with all the columns that were given.
    pub fn rows(&self) -> Rows<'_> {
        let rows = self.numbers.map(Rows::numbers).or(self.integers.map(Rows::integers));
        let rows = rows.unwrap_or_else(|| Rows::items(self.items()));
        let rows = self.weights.map_or(rows, |weights| rows.weights(weights));
        let rows = self.times.map_or(rows, |times| rows.times(times));
        self.keys.map_or(rows, |keys| rows.keys(keys))
    }

    /// The items of those rows, to ask a sketch about.
    pub fn items(&self) -> &[&[u8]] {
        let arena = self.arena;
        let kept = |texts: &[&[u8]]| {
            &*arena.alloc_slice_fill_iter(texts.iter().map(|text| &*arena.alloc_slice_copy(text)))
        };
        self.items.get_or_init(|| self.integers.map_or(&[], |all| all.with_texts(kept)))
    }

    /// The same items, if they are integers. It is faster to ask about these.
    pub fn integers(&self) -> Option<Integers<'a>> {
        self.integers
    }

    /// Which rows of the columns were left out, so that each can be given its answer. It is empty if
    /// none was. A column of lists is refused, since its rows have several, and so is an item without its time.
    pub fn skipped(&self) -> Result<&[bool]> {
        self.skipped.as_deref().map_err(Error::clone)
    }
}
