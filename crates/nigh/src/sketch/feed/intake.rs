//! How each type takes rows that have been checked.

use super::hashed::ItemHasher;
use crate::batch::ahead;
use crate::cuckoo::Insertion;
use crate::hash::{self, Hasher, RUN};
use crate::methods::{Hashing, Probe};
use crate::recent::Sighting;
use crate::{
    Bloom, Bloomier, CountMin, CountingBloom, Cuckoo, Error, HyperLogLog, Insert, ItemRule,
    RecentFilter, Result, ScalableBloom, TDigest, Theta, TopK, Windowed, datasketches, redis,
    vector,
};

/// Rows of one group and one pane. A column that they lack is empty.
#[derive(Clone, Copy, Default)]
pub(crate) struct Run<'a> {
    pub(crate) items: &'a [&'a [u8]],
    pub(crate) numbers: &'a [f64],
    pub(crate) hashes: &'a [u64],
    pub(crate) weights: &'a [u64],
    pub(crate) time: u64,
    pub(crate) repeats: Repeats,
}

/// What a cuckoo filter does with an item that it finds already. It has room for only a few copies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Repeats {
    /// It stores another copy, or refuses the row. Each row can then be removed again.
    #[default]
    Store,
    /// It stores another copy if there is room, and goes on otherwise. It still finds every item.
    StoreIfRoom,
    /// It stores none. Removing an item may then remove one that looks like it.
    Skip,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Values {
    Items,
    Numbers,
    Nothing,
}

#[derive(Clone, Copy)]
pub(crate) struct Takes {
    pub(crate) values: Values,
    pub(crate) weights: bool,
    pub(crate) tells_new: bool,
    /// Neither the order of its items nor their repeats change its bytes.
    pub(crate) is_set: bool,
}

const ITEMS: Takes =
    Takes { values: Values::Items, weights: false, tells_new: false, is_set: false };

/// Where to note whether each item was new, if anyone asks.
pub(crate) type News<'n> = Option<&'n mut Vec<bool>>;

/// Every type in the list of sketches has this.
pub(crate) trait Intake {
    fn takes(&self) -> Takes;

    /// The seed of the hashes that can stand in for its items.
    fn item_seed(&self) -> Option<u64> {
        None
    }

    /// What makes the hashes of a run that has no items.
    fn item_hasher(&self) -> Option<ItemHasher> {
        self.item_seed().map(ItemHasher::xxh3)
    }

    /// On an error, no row after the one that failed is in.
    fn take(&mut self, run: Run<'_>, news: News<'_>) -> Result<()>;

    /// One item without a weight or a time, and whether it was new if the type tells.
    fn take_item(&mut self, _item: &[u8]) -> Result<Option<bool>> {
        Err(Error::invalid("this kind of sketch takes no lone item"))
    }
}

/// Makes the outcomes of methods that can and cannot fail alike.
trait Outcome<T> {
    fn result(self) -> Result<T>;
}

impl Outcome<()> for () {
    fn result(self) -> Result<()> {
        Ok(())
    }
}

impl Outcome<bool> for bool {
    fn result(self) -> Result<bool> {
        Ok(self)
    }
}

impl<T> Outcome<T> for Result<T> {
    fn result(self) -> Self {
        self
    }
}

fn weighted<T: Copy>(values: &[T], weights: &[u64]) -> Vec<(T, u64)> {
    values.iter().copied().zip(weights.iter().copied()).collect()
}

macro_rules! bloom_filters {
    ($($type:ty, $is_set:literal;)+) => {$(
        impl Intake for $type {
            fn takes(&self) -> Takes {
                Takes { tells_new: true, is_set: $is_set, ..ITEMS }
            }

            fn item_seed(&self) -> Option<u64> {
                Some(self.seed())
            }

            fn take(&mut self, Run { items, hashes, .. }: Run<'_>, news: News<'_>) -> Result<()> {
                match (hashes, news) {
                    ([], None) => self.insert_items(items),
                    ([], Some(news)) => self.insert_each(items, |new| news.push(new)).result(),
                    (_, None) => self.insert_hashes(hashes).result(),
                    (_, Some(news)) => self.insert_hashes_each(hashes, |new| news.push(new)).result(),
                }
            }

            fn take_item(&mut self, item: &[u8]) -> Result<Option<bool>> {
                self.insert(item).result().map(Some)
            }
        }
    )+};
}

bloom_filters! {
    Bloom, true;
    ScalableBloom, false;
    CountingBloom, false;
}

impl Intake for redis::Bloom {
    fn takes(&self) -> Takes {
        Takes { tells_new: true, ..ITEMS }
    }

    fn take(&mut self, run: Run<'_>, mut news: News<'_>) -> Result<()> {
        self.insert_each(run.items, |new| news.iter_mut().for_each(|news| news.push(new)))
    }

    fn take_item(&mut self, item: &[u8]) -> Result<Option<bool>> {
        self.insert(item).map(Some)
    }
}

macro_rules! cuckoo_filters {
    ($($type:ty, $seed:expr;)+) => {$(
        impl Intake for $type {
            fn takes(&self) -> Takes {
                ITEMS
            }

            fn item_seed(&self) -> Option<u64> {
                $seed(self)
            }

            /// The type's own batch goes on past an item that has no room.
            fn take(&mut self, run: Run<'_>, _: News<'_>) -> Result<()> {
                let fetch = |filter: &Self, hash: &u64| {
                    filter.reads(*hash, |cells, start| vector::prefetch(cells, start));
                    *hash
                };
                let store = |filter: &mut Self, hash: u64| {
                    let mut has_room = true;
                    filter.offer_hashes(&[hash], run.repeats == Repeats::Skip, |it| has_room = it != Insertion::Refused)?;
                    let is_repeat = !has_room && filter.holds(hash);
                    let goes_on = has_room || is_repeat && run.repeats == Repeats::StoreIfRoom;
                    goes_on.then_some(()).ok_or_else(|| no_room(is_repeat))
                };
                match run.hashes.is_empty() || self.item_seed().is_none() {
                    true => hash::try_runs(self.hasher(), run.items, |hashes| {
                        ahead::try_each(self, hashes, fetch, store)
                    }),
                    false => ahead::try_each(self, run.hashes, fetch, store),
                }
            }

            fn take_item(&mut self, item: &[u8]) -> Result<Option<bool>> {
                let holds = |filter: &Self| filter.holds(filter.hasher().one(item));
                match self.insert(item) {
                    Err(error) if error.kind() == crate::ErrorKind::Full => Err(no_room(holds(self))),
                    outcome => outcome.map(|()| None),
                }
            }
        }
    )+};
}

cuckoo_filters! {
    Cuckoo, |filter: &Cuckoo| Some(filter.seed());
    redis::Cuckoo, |_| None;
}

#[cold]
fn no_room(is_repeat: bool) -> Error {
    Error::full(match is_repeat {
        true => "the cuckoo filter has no room for another copy of an item",
        false => "the cuckoo filter is full",
    })
    .with(crate::ErrorDetail::RefusedItems(1))
}

/// The types that need nothing but [`Insert`], each with whether it takes weights.
macro_rules! inserting {
    ($($type:ty, $weights:literal;)+) => {$(
        impl Intake for $type {
            fn takes(&self) -> Takes {
                Takes { weights: $weights, ..ITEMS }
            }

            fn take(&mut self, run: Run<'_>, _: News<'_>) -> Result<()> {
                match run.weights {
                    [] => self.insert_items(run.items),
                    weights => self.insert_weighted_items(&weighted(run.items, weights)),
                }
            }

            fn take_item(&mut self, item: &[u8]) -> Result<Option<bool>> {
                self.insert_item(item).map(|()| None)
            }
        }
    )+};
}

inserting! {
    redis::HyperLogLog, false;
    redis::CountMin, true;
    TopK, true;
    redis::TopK, true;
}

impl Intake for Theta {
    fn takes(&self) -> Takes {
        ITEMS
    }

    fn item_hasher(&self) -> Option<ItemHasher> {
        Some(ItemHasher::murmur3(self.hasher()))
    }

    /// Hashes that come beside their items are XXH3's.
    fn take(&mut self, run: Run<'_>, _: News<'_>) -> Result<()> {
        match run.items {
            [] => run.hashes.chunks(RUN).try_for_each(|run| self.insert_hashes_noting(run, drop)),
            items => self.insert_items(items),
        }
    }

    fn take_item(&mut self, item: &[u8]) -> Result<Option<bool>> {
        self.insert_item(item).map(|()| None)
    }
}

impl Intake for datasketches::HyperLogLog {
    /// Where an item can be refused, order decides which come before it.
    fn takes(&self) -> Takes {
        Takes { is_set: self.item_rule() == ItemRule::Text, ..ITEMS }
    }

    fn item_hasher(&self) -> Option<ItemHasher> {
        Some(ItemHasher::murmur3(self.hasher()))
    }

    /// Hashes that come beside their items are XXH3's.
    fn take(&mut self, run: Run<'_>, _: News<'_>) -> Result<()> {
        match run.items {
            [] => self.insert_hashes_noting(run.hashes, drop),
            items => self.insert_items(items),
        }
    }

    fn take_item(&mut self, item: &[u8]) -> Result<Option<bool>> {
        self.insert(item).map(|_| None)
    }
}

impl Intake for CountMin {
    fn takes(&self) -> Takes {
        Takes { weights: true, ..ITEMS }
    }

    fn item_seed(&self) -> Option<u64> {
        Some(self.seed())
    }

    fn take(&mut self, Run { items, hashes, weights, .. }: Run<'_>, _: News<'_>) -> Result<()> {
        match (hashes, weights) {
            ([], []) => self.insert_many(items),
            ([], _) => self.insert_weighted_many(&weighted(items, weights)),
            (_, []) => self.insert_hashes(hashes),
            _ => self.add_weighted_hashes(hashes, weights),
        }
        Ok(())
    }

    fn take_item(&mut self, item: &[u8]) -> Result<Option<bool>> {
        self.insert_item(item).map(|()| None)
    }
}

impl Intake for HyperLogLog {
    fn takes(&self) -> Takes {
        Takes { is_set: true, ..ITEMS }
    }

    fn item_seed(&self) -> Option<u64> {
        Some(self.seed())
    }

    fn take(&mut self, run: Run<'_>, _: News<'_>) -> Result<()> {
        match run.hashes {
            [] => self.insert_items(run.items),
            hashes => self.insert_hashes(hashes).map(drop),
        }
    }

    fn take_item(&mut self, item: &[u8]) -> Result<Option<bool>> {
        self.insert(item).map(|_| None)
    }
}

impl Intake for TDigest {
    fn takes(&self) -> Takes {
        Takes { values: Values::Numbers, weights: true, ..ITEMS }
    }

    fn take(&mut self, run: Run<'_>, _: News<'_>) -> Result<()> {
        match run.weights {
            [] => self.insert_many(run.numbers),
            weights => self.insert_weighted_many(&weighted(run.numbers, weights)),
        }
    }
}

impl Intake for redis::TDigest {
    fn takes(&self) -> Takes {
        Takes { values: Values::Numbers, ..ITEMS }
    }

    fn take(&mut self, run: Run<'_>, _: News<'_>) -> Result<()> {
        self.insert_many(run.numbers)
    }
}

impl Intake for Bloomier {
    fn takes(&self) -> Takes {
        Takes { values: Values::Nothing, ..ITEMS }
    }

    fn take(&mut self, _: Run<'_>, _: News<'_>) -> Result<()> {
        Err(Error::invalid("a bloomier takes no more items"))
    }
}

impl Intake for Windowed {
    fn takes(&self) -> Takes {
        Takes { is_set: false, ..self.template().takes() }
    }

    fn item_seed(&self) -> Option<u64> {
        self.template().item_seed()
    }

    fn item_hasher(&self) -> Option<ItemHasher> {
        self.template().item_hasher()
    }

    fn take(&mut self, run: Run<'_>, news: News<'_>) -> Result<()> {
        let events = run.items.len().max(run.hashes.len()).max(run.numbers.len()) as u64;
        let weight = run.weights.iter().copied().reduce(u64::saturating_add);
        self.require_room(run.time, weight.unwrap_or(events))?;
        self.update(run.time, events, |pane| pane.take(run, news))
    }
}

impl Intake for RecentFilter {
    fn takes(&self) -> Takes {
        Takes { tells_new: true, ..ITEMS }
    }

    fn item_seed(&self) -> Option<u64> {
        Some(self.seed())
    }

    fn take(&mut self, run: Run<'_>, mut news: News<'_>) -> Result<()> {
        let hasher = self.hasher();
        let mut note = |it| news.iter_mut().for_each(|news| news.push(it == Sighting::New));
        let mut insert = |hashes: &[u64]| self.insert_hashes_each(run.time, hashes, &mut note);
        if run.hashes.is_empty() {
            hash::try_runs(hasher, run.items, insert)
        } else {
            insert(run.hashes)
        }
    }
}
