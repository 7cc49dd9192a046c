//! Some rows, column by column.

use std::ops::Range;

use super::hashed::{Hashed, ItemHasher};
use super::intake::{Run, Takes, Values};
use crate::batch::ruled::REFUSED;
use crate::items::Integers;
use crate::{Clock, Error, ItemRule, Result, Sketch, Window};

/// So many hashes, or texts of integers, stay in the cache.
const HASHED_PART: usize = 1 << 14;
const WRITTEN_PART: usize = 1 << 11;

/// Rows for a sketch or for groups, column by column. A row that has a null item, number, weight or
/// time is left out beforehand. A null key is [`items::NULL`](crate::items::NULL).
///
/// ```
/// use nigh::{Groups, Kind, Rows, Spec};
///
/// let mut pages = Groups::new(["land"], Spec::new(Kind::TopK).build()?);
/// pages.add_rows(Rows::items(&[b"/", b"/cart"]).weights(&[7, 2]).keys(&[b"DE", b"NG"]))?;
/// assert_eq!(pages.get(b"NG").unwrap().summary().items, Some(2));
/// # Ok::<(), nigh::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct Rows<'a> {
    items: Items<'a>,
    numbers: Option<&'a [f64]>,
    hashes: Option<&'a [u64]>,
    weights: Option<&'a [u64]>,
    pub(super) times: Times<'a>,
    keys: Keys<'a>,
}

#[derive(Clone, Copy, Debug, Default)]
enum Items<'a> {
    #[default]
    None,
    Texts(&'a [&'a [u8]]),
    Integers(Integers<'a>),
    /// With the reason why some of the hashes are [`REFUSED`].
    Hashed(&'a ItemHasher, &'a [u64], Option<&'a Error>),
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) enum Times<'a> {
    #[default]
    None,
    Each(&'a [u64]),
    All(u64),
    Now(u64),
}

#[derive(Clone, Copy, Debug, Default)]
enum Keys<'a> {
    #[default]
    None,
    Each(&'a [&'a [u8]]),
    All(&'a [u8]),
}

impl<'a> Rows<'a> {
    /// Rows that each have an [item](crate::items).
    pub fn items(items: &'a [&'a [u8]]) -> Self {
        Self { items: Items::Texts(items), ..Self::default() }
    }

    /// Rows whose items are integers. Most native sketches hash them without writing their text.
    pub fn integers(integers: Integers<'a>) -> Self {
        Self { items: Items::Integers(integers), ..Self::default() }
    }

    /// Rows whose items `hasher` has made these [hashes](Hashed::hashes) of.
    pub fn of_hashes(hasher: &'a ItemHasher, hashes: &'a [u64]) -> Self {
        Self { items: Items::Hashed(hasher, hashes, None), ..Self::default() }
    }

    /// Rows that each have a number, for a sketch that [takes those](Sketch::takes_numbers).
    pub fn numbers(numbers: &'a [f64]) -> Self {
        Self { numbers: Some(numbers), ..Self::default() }
    }

    /// How often each counts.
    pub fn weights(self, weights: &'a [u64]) -> Self {
        Self { weights: Some(weights), ..self }
    }

    /// The [`hash`](crate::hash()) of each item under [`Sketch::item_seed`], which other threads have
    /// taken already. The result is the same without them.
    pub fn hashes(self, hashes: &'a [u64]) -> Self {
        Self { hashes: Some(hashes), ..self }
    }

    /// Hashes their items, unless that has been done.
    pub fn hash(self, hasher: ItemHasher) -> Hashed {
        match self.items {
            Items::None => hasher.of_texts(&[]),
            Items::Texts(texts) => hasher.of_texts(texts),
            Items::Integers(integers) => hasher.of_integers(integers),
            Items::Hashed(hasher, hashes, refusal) => {
                Hashed { hasher: *hasher, hashes: hashes.into(), refusal: refusal.cloned() }
            }
        }
    }

    /// Puts hashes in the place of their items. The result is the same.
    pub fn hashed(self, hashed: &'a Hashed) -> Self {
        Self {
            items: Items::Hashed(&hashed.hasher, &hashed.hashes, hashed.refusal.as_ref()),
            ..self
        }
    }

    /// When each came, in milliseconds since 1970.
    pub fn times(self, times: &'a [u64]) -> Self {
        Self { times: Times::Each(times), ..self }
    }

    /// When they all came.
    pub fn at(self, time: u64) -> Self {
        Self { times: Times::All(time), ..self }
    }

    /// They come now, and the caller's clock reads `time`. Unlike a time in the data, that may be any
    /// distance ahead, and is never late: a window [rewinds](Sketch::rewind) to a clock that has stepped
    /// back. One that runs by its [events](Clock::Event) refuses it.
    pub fn now(self, time: u64) -> Self {
        Self { times: Times::Now(time), ..self }
    }

    /// The group of each: one cell, or several that are [joined](crate::items::join).
    pub fn keys(self, keys: &'a [&'a [u8]]) -> Self {
        Self { keys: Keys::Each(keys), ..self }
    }

    /// The group of them all.
    pub fn key(self, key: &'a [u8]) -> Self {
        Self { keys: Keys::All(key), ..self }
    }

    /// Their number.
    pub fn len(&self) -> usize {
        match self.items {
            Items::None => self.numbers.map_or(0, <[_]>::len),
            Items::Texts(all) => all.len(),
            Items::Integers(all) => all.len(),
            Items::Hashed(_, all, _) => all.len(),
        }
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Those at these places.
    ///
    /// # Panics
    ///
    /// If a column has no such places.
    #[inline]
    pub fn slice(self, rows: Range<usize>) -> Self {
        Self {
            items: match self.items {
                Items::None => Items::None,
                Items::Texts(all) => Items::Texts(&all[rows.clone()]),
                Items::Integers(all) => Items::Integers(all.slice(rows.clone())),
                Items::Hashed(hasher, all, refusal) => {
                    Items::Hashed(hasher, &all[rows.clone()], refusal)
                }
            },
            numbers: self.numbers.map(|all| &all[rows.clone()]),
            hashes: self.hashes.map(|all| &all[rows.clone()]),
            weights: self.weights.map(|all| &all[rows.clone()]),
            times: match self.times {
                Times::Each(all) => Times::Each(&all[rows.clone()]),
                same @ (Times::None | Times::All(_) | Times::Now(_)) => same,
            },
            keys: match self.keys {
                Keys::Each(all) => Keys::Each(&all[rows]),
                same @ (Keys::None | Keys::All(_)) => same,
            },
        }
    }

    /// Refuses rows of which `sketch` would ignore something, or lack something.
    #[inline]
    pub(super) fn require_fit(&self, sketch: &Sketch, is_grouped: bool, asks: bool) -> Result<()> {
        self.require_one_length()?;
        sketch.item_rule().map_or(Ok(()), ItemRule::require_known)?;
        let Takes { values, weights, tells_new, .. } = sketch.takes();
        let complaint = match values {
            Values::Nothing => "takes no more items",
            Values::Items if self.numbers.is_some() => "takes items, and no numbers",
            Values::Numbers if !matches!(self.items, Items::None) => "takes numbers, and no items",
            _ if matches!(self.items, Items::Hashed(it, ..) if sketch.item_hasher() != Some(*it)) => {
                "hashes items in another way than these were"
            }
            _ if self.weights.is_some() && !weights => "takes no weights",
            _ if asks && !tells_new => "cannot tell whether an item is new",
            _ if matches!(self.times, Times::None) && sketch.window().is_some() => {
                "has a window, and so needs the time of each row"
            }
            _ if matches!(self.times, Times::Now(_))
                && sketch.window().map(Window::clock) == Some(Clock::Event) =>
            {
                "runs by the times of its events, and so needs the time of each row"
            }
            _ => match (self.keys, is_grouped) {
                (Keys::None, true) => "for each group needs the key of each row",
                (Keys::Each(_) | Keys::All(_), false) => "takes no keys: only groups do",
                _ => return Ok(()),
            },
        };
        Err(sketch.refusal(complaint))
    }

    #[inline]
    fn require_one_length(&self) -> Result<()> {
        let lengths = [
            self.hashes.map(<[_]>::len),
            self.weights.map(<[_]>::len),
            if let Times::Each(times) = self.times { Some(times.len()) } else { None },
            if let Keys::Each(keys) = self.keys { Some(keys.len()) } else { None },
        ];
        match lengths.into_iter().flatten().all(|len| len == self.len()) {
            true => Ok(()),
            false => Err(Error::invalid("the columns have different lengths")),
        }
    }

    /// Their hashes, if they are texts of which `sketch` may refuse one.
    #[inline]
    pub(super) fn hash_if_refusable(self, sketch: &Sketch) -> Option<Hashed> {
        let may_refuse =
            matches!(self.items, Items::Texts(_)) && sketch.item_rule() == Some(ItemRule::Integers);
        Some(self.hash(may_refuse.then(|| sketch.item_hasher())??))
    }

    /// The place of the first hashed item that was refused, and why.
    #[inline]
    pub(super) fn first_refused(&self) -> Option<(usize, Error)> {
        let Items::Hashed(_, hashes, Some(refusal)) = self.items else { return None };
        Some((hashes.iter().position(|hash| *hash == REFUSED)?, refusal.clone()))
    }

    pub(super) fn has_integers(&self) -> bool {
        matches!(self.items, Items::Integers(_))
    }

    /// Hands `take` the rows in a form that a [`Run`] can hold, until it fails. Integers come a part at a
    /// time, hashed if there is a hasher, and otherwise written out.
    #[inline]
    pub(crate) fn try_parts(
        self,
        hasher: Option<ItemHasher>,
        mut take: impl FnMut(Rows<'_>) -> Result<()>,
    ) -> Result<()> {
        let Items::Integers(integers) = self.items else { return take(self) };
        self.require_one_length()?;
        let step = if hasher.is_some() { HASHED_PART } else { WRITTEN_PART };
        (0..self.len()).step_by(step).try_for_each(|start| {
            let places = start..self.len().min(start + step);
            let part = self.slice(places.clone());
            match hasher {
                Some(hasher) => take(part.hashed(&part.hash(hasher))),
                None => (integers.slice(places))
                    .with_texts(|texts| take(Rows { items: Items::Texts(texts), ..part })),
            }
        })
    }

    pub(crate) fn of_items_alone(self) -> Result<Run<'a>> {
        self.require_one_length()?;
        match self {
            Self { items: Items::Hashed(..), .. } => {
                Err(Error::invalid("a filter that is yet to be sized takes no hashed items"))
            }
            Self { numbers: None, times: Times::None, keys: Keys::None, .. } => Ok(self.run(0)),
            _ => Err(Error::invalid("a filter takes items, and no numbers, times or keys")),
        }
    }

    #[inline]
    pub(super) fn run(self, time: u64) -> Run<'a> {
        let (items, hashes) = match self.items {
            Items::Texts(items) => (items, self.hashes.unwrap_or_default()),
            Items::Hashed(_, hashes, _) => (&[][..], hashes),
            Items::None | Items::Integers(_) => Default::default(),
        };
        Run {
            items,
            numbers: self.numbers.unwrap_or_default(),
            hashes,
            weights: self.weights.unwrap_or_default(),
            time,
            repeats: Default::default(),
        }
    }

    /// The end of the rows from `start` on that have one key and one pane, that key, and the latest of
    /// their times.
    #[inline]
    pub(super) fn stretch(&self, start: usize, pane_length: u64) -> (usize, &'a [u8], u64) {
        let (mut end, mut key) = (self.len(), &b""[..]);
        let (keys, times) = (self.keys, self.times);
        let (mut pane, mut latest) = (0..u64::MAX, 0);
        match keys {
            Keys::None => {}
            Keys::Each(keys) => key = keys[start],
            Keys::All(all) => key = all,
        }
        match times {
            Times::None => {}
            Times::All(time) | Times::Now(time) => latest = time,
            Times::Each(times) => {
                latest = times[start];
                let first = latest / pane_length * pane_length;
                pane = first..first.saturating_add(pane_length);
            }
        }
        if matches!(keys, Keys::Each(_)) || matches!(times, Times::Each(_)) {
            let ends = |row: &usize| {
                let time = if let Times::Each(times) = times { times[*row] } else { 0 };
                let ends =
                    !pane.contains(&time) || matches!(keys, Keys::Each(it) if it[*row] != key);
                latest = if ends { latest } else { latest.max(time) };
                ends
            };
            end = (start + 1..end).find(ends).unwrap_or(end);
        }
        (end, key, latest)
    }
}
