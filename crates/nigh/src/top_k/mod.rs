//! The most frequent items of a stream. The two layouts are different algorithms.

mod native;
pub(crate) mod redis;

pub use self::native::{TopItem, TopK};
pub(crate) use self::native::{datasketches, sizing};

/// What a layout supplies.
trait Ranking {
    /// Counts each item by its weight, telling `expelled` what each pushed off the list.
    fn insert_all<T>(
        &mut self,
        items: &[T],
        parts: impl Fn(&T) -> (&[u8], u64),
        expelled: impl FnMut(Option<&[u8]>),
    ) -> crate::Result<()>;
    fn is_listed(&self, item: &[u8]) -> bool;
    fn estimate(&self, item: &[u8]) -> u64;
}

/// The batch calls and traits of a type that has a [`Ranking`].
macro_rules! batch_methods {
    ($type:ty) => {
        impl $type {
            /// Counts each item once. On an error, the items before it stay counted.
            ///
            /// # Errors
            ///
            /// As [`insert_weighted`](Self::insert_weighted).
            pub fn insert_many<T: AsRef<[u8]>>(&mut self, items: &[T]) -> Result<()> {
                self.insert_each(items, |_| {})
            }

            /// [`insert_many`](Self::insert_many), given an iterator. See [`items`](crate::items).
            ///
            /// # Errors
            ///
            /// As [`insert_weighted`](Self::insert_weighted).
            pub fn insert_iter(
                &mut self,
                items: impl IntoIterator<Item: AsRef<[u8]>>,
            ) -> Result<()> {
                $crate::batch::iterators::try_slices(items, |items| self.insert_many(items))
            }

            /// As [`insert_many`](Self::insert_many), with weights.
            ///
            /// # Errors
            ///
            /// As [`insert_weighted`](Self::insert_weighted).
            pub fn insert_weighted_many<T: AsRef<[u8]>>(
                &mut self,
                items: &[(T, u64)],
            ) -> Result<()> {
                self.insert_weighted_each(items, |_| {})
            }

            /// [`insert_weighted_many`](Self::insert_weighted_many), given an iterator.
            ///
            /// # Errors
            ///
            /// As [`insert_weighted`](Self::insert_weighted).
            pub fn insert_weighted_iter<T: AsRef<[u8]>>(
                &mut self,
                items: impl IntoIterator<Item = (T, u64)>,
            ) -> Result<()> {
                $crate::batch::iterators::try_slices(items, |run| self.insert_weighted_many(run))
            }

            /// As [`insert_many`](Self::insert_many), telling `each` what each item pushed off
            /// the list.
            ///
            /// # Errors
            ///
            /// As [`insert_weighted`](Self::insert_weighted).
            pub fn insert_each<T: AsRef<[u8]>>(
                &mut self,
                items: &[T],
                each: impl FnMut(Option<&[u8]>),
            ) -> Result<()> {
                self.insert_all(items, |item| (item.as_ref(), 1), each)
            }

            /// As [`insert_each`](Self::insert_each), with weights.
            ///
            /// # Errors
            ///
            /// As [`insert_weighted`](Self::insert_weighted).
            pub fn insert_weighted_each<T: AsRef<[u8]>>(
                &mut self,
                items: &[(T, u64)],
                each: impl FnMut(Option<&[u8]>),
            ) -> Result<()> {
                self.insert_all(items, |(item, weight)| (item.as_ref(), *weight), each)
            }

            /// [`contains`](Self::contains) for each item.
            pub fn contains_many<T: AsRef<[u8]>>(&self, items: &[T]) -> Vec<bool> {
                self.contains_iter(items)
            }

            /// [`contains_many`](Self::contains_many), given an iterator.
            pub fn contains_iter(&self, items: impl IntoIterator<Item: AsRef<[u8]>>) -> Vec<bool> {
                items.into_iter().map(|item| self.is_listed(item.as_ref())).collect()
            }

            /// [`count`](Self::count) for each item.
            pub fn count_many<T: AsRef<[u8]>>(&self, items: &[T]) -> Vec<u64> {
                self.count_iter(items)
            }

            /// [`count_many`](Self::count_many), given an iterator.
            pub fn count_iter(&self, items: impl IntoIterator<Item: AsRef<[u8]>>) -> Vec<u64> {
                items.into_iter().map(|item| self.estimate(item.as_ref())).collect()
            }
        }

        impl $crate::Insert for $type {
            fn insert_items(&mut self, items: &[&[u8]]) -> Result<()> {
                self.insert_many(items)
            }

            fn insert_weighted_items(&mut self, items: &[(&[u8], u64)]) -> Result<()> {
                self.insert_weighted_many(items)
            }
        }

        impl $crate::Frequency for $type {
            fn count_items(&self, items: &[&[u8]]) -> Vec<u64> {
                self.count_many(items)
            }
        }
    };
}

use batch_methods;
