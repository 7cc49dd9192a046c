//! The public methods that both layouts have.

use crate::{Error, Result};

/// What became of an item that was offered to a cuckoo filter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Insertion {
    /// The filter took it.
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
/// `delete`, `len` and `offer_each`.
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

            /// Inserts the items in order, and tells `each` whether each had room. It stops early
            /// only if the memory to grow is refused.
            pub fn insert_each<T: AsRef<[u8]>>(
                &mut self,
                items: &[T],
                mut each: impl FnMut(bool),
            ) -> Result<()> {
                self.offer_each(items, false, |insertion| each(insertion == Insertion::Stored))
            }

            /// True for every stored item, and for others at the false-positive rate.
            #[inline]
            pub fn contains(&self, item: impl AsRef<[u8]>) -> bool {
                self.holds(self.key(item.as_ref()))
            }

            /// The stored copies of `item` and of any items that look like it: never too few.
            pub fn count(&self, item: impl AsRef<[u8]>) -> u64 {
                self.copies(self.key(item.as_ref()))
            }

            /// [`count`](Self::count) for each item.
            pub fn count_many<T: AsRef<[u8]>>(&self, items: &[T]) -> Vec<u64> {
                $crate::batch::collect(items.len(), |counts| {
                    self.count_each(items, |count| counts.push(count))
                })
            }

            /// As [`count_many`](Self::count_many), passing the counts to `each` in order.
            pub fn count_each<T: AsRef<[u8]>>(&self, items: &[T], each: impl FnMut(u64)) {
                self.copies_each(items, |item| self.key(item.as_ref()), each);
            }

            fn copies_each<T>(
                &self,
                items: &[T],
                key_of: impl Fn(&T) -> Key,
                mut each: impl FnMut(u64),
            ) {
                ahead::each(
                    items,
                    |item| self.prefetched(key_of(item)),
                    |key| each(self.copies(key)),
                );
            }

            #[inline(always)]
            fn prefetched(&self, key: Key) -> Key {
                self.prefetch(key);
                key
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
                        ahead::try_each(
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
            fn search_runs<T>(
                &self,
                items: &[T],
                key_of: impl Fn(&T) -> Key,
                mut report: impl FnMut(&[bool]),
            ) {
                let mut answers = [false; RUN];
                for run in items.chunks(RUN) {
                    let mut done = 0;
                    ahead::each(
                        run,
                        #[inline(always)]
                        |item| self.prefetched(key_of(item)),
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
