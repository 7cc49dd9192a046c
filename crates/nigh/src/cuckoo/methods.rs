//! The public methods that both layouts have.

use crate::{Error, Result};

/// What became of an item that was offered to a cuckoo filter.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Insertion {
    Stored,
    /// It was to be stored only if absent, and the filter reports it present.
    Present,
    /// There is no room for it. Nothing changed.
    Refused,
}

/// The items of a batch that are handled together where it is not done in groups.
pub(super) const RUN: usize = 256;

pub(super) fn require_room(refused: usize) -> Result<()> {
    match refused {
        0 => Ok(()),
        1 => Err(Error::full("the cuckoo filter has no room for an item")),
        _ => Err(Error::full(format!("the cuckoo filter has no room for {refused} items"))),
    }
}

/// Builds on the type's `key`, `prefetch`, `prefetch_newest`, `holds`, `copies`, `store`,
/// `delete`, `len`, `offer_each` and `contains_runs`.
macro_rules! cuckoo_methods {
    ($type:ty) => {
        impl $type {
            /// Stores a copy of `item`, even if it is present. An error, which is
            /// [`Full`](crate::ErrorKind::Full) or [`OutOfMemory`](crate::ErrorKind::OutOfMemory),
            /// changes nothing.
            #[inline]
            pub fn insert(&mut self, item: impl AsRef<[u8]>) -> Result<()> {
                let stored = self.store(self.key(item.as_ref()))?;
                require_room(usize::from(!stored))
            }

            /// Inserts `item` unless the filter reports it present, and tells whether it did.
            /// A false positive is not stored, so do not mix this with [`remove`](Self::remove).
            pub fn insert_if_absent(&mut self, item: impl AsRef<[u8]>) -> Result<bool> {
                let insertion = self.offer(self.key(item.as_ref()), true)?;
                require_room(usize::from(insertion == Insertion::Refused))?;
                Ok(insertion == Insertion::Stored)
            }

            /// Inserts every item that has room, in order. If any had none, the error says how
            /// many; [`insert_each`](Self::insert_each) tells which.
            pub fn insert_many<T: AsRef<[u8]>>(&mut self, items: &[T]) -> Result<()> {
                let mut refused = 0;
                self.insert_each(items, |stored| refused += usize::from(!stored))?;
                require_room(refused)
            }

            /// Inserts the items in order, and tells `stored` whether each had room. It stops early
            /// only if the memory to grow is refused.
            pub fn insert_each<T: AsRef<[u8]>>(
                &mut self,
                items: &[T],
                mut stored: impl FnMut(bool),
            ) -> Result<()> {
                self.offer_each(items, false, |insertion| stored(insertion == Insertion::Stored))
            }

            /// True for every stored item, and for others at the false-positive rate.
            #[inline]
            pub fn contains(&self, item: impl AsRef<[u8]>) -> bool {
                self.holds(self.key(item.as_ref()))
            }

            /// [`contains`](Self::contains) for each item, with their cache misses overlapped.
            pub fn contains_many<T: AsRef<[u8]>>(&self, items: &[T]) -> Vec<bool> {
                let mut answers = Vec::with_capacity(items.len());
                self.contains_runs(items, |run| answers.extend_from_slice(run));
                answers
            }

            /// Like [`contains_many`](Self::contains_many), but hands each answer to `found`.
            pub fn contains_each<T: AsRef<[u8]>>(&self, items: &[T], mut found: impl FnMut(bool)) {
                self.contains_runs(items, |run| run.iter().for_each(|answer| found(*answer)));
            }

            /// The stored copies of `item` and of any items that look like it: never too few.
            pub fn count(&self, item: impl AsRef<[u8]>) -> u64 {
                self.copies(self.key(item.as_ref()))
            }

            /// Removes one copy of `item`, and tells whether it found one. Remove only what was
            /// inserted: removing a false positive takes away the item that it looks like.
            pub fn remove(&mut self, item: impl AsRef<[u8]>) -> bool {
                self.delete(self.key(item.as_ref()))
            }

            /// Whether it holds no items.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            #[inline(always)]
            fn offer(&mut self, key: Key, only_if_absent: bool) -> Result<Insertion> {
                if only_if_absent && self.holds(key) {
                    return Ok(Insertion::Present);
                }
                Ok(if self.store(key)? { Insertion::Stored } else { Insertion::Refused })
            }

            /// Offers the items one by one, prefetching ahead. This serves a filter of any shape.
            #[inline(always)]
            fn offer_in_turn<T>(
                &mut self,
                items: &[T],
                key_of: impl Fn(&T) -> Key,
                only_if_absent: bool,
                mut report: impl FnMut(Insertion),
            ) -> Result<()> {
                cpu::vectorized(
                    #[inline(always)]
                    || {
                        pipeline::try_each(
                            self,
                            items,
                            #[inline(always)]
                            |filter, item| {
                                let key = key_of(item);
                                if only_if_absent {
                                    filter.prefetch(key);
                                } else {
                                    filter.prefetch_newest(key);
                                }
                                key
                            },
                            #[inline(always)]
                            |filter, key| filter.offer(key, only_if_absent).map(&mut report),
                        )
                    },
                )
            }

            /// Hands `report` the answers in runs. This serves a filter of any shape.
            #[inline(always)]
            fn search_runs<T: AsRef<[u8]>>(&self, items: &[T], mut report: impl FnMut(&[bool])) {
                let mut answers = [false; RUN];
                for run in items.chunks(RUN) {
                    let mut done = 0;
                    pipeline::each(
                        run,
                        #[inline(always)]
                        |item| {
                            let key = self.key(item.as_ref());
                            self.prefetch(key);
                            key
                        },
                        #[inline(always)]
                        |key| {
                            answers[done % RUN] = self.holds(key);
                            done += 1;
                        },
                    );
                    report(&answers[..done]);
                }
            }
        }
    };
}

pub(super) use cuckoo_methods;
