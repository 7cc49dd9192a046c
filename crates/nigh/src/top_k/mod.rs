//! The most frequent items of a stream. The two layouts are different algorithms.

mod native;
pub(crate) mod redis;

pub(crate) use self::native::sizing;
pub use self::native::{TopItem, TopK};

/// The batch calls of both layouts, on top of `insert_all`, `contains` and `count`.
macro_rules! batch_methods {
    ($type:ty) => {
        impl $type {
            /// Counts each item once. On an error, the items before it stay counted.
            pub fn insert_many<T: AsRef<[u8]>>(&mut self, items: &[T]) -> Result<()> {
                self.insert_each(items, |_| {})
            }

            /// [`insert_many`](Self::insert_many), given an iterator. See [`items`](crate::items).
            pub fn insert_iter(
                &mut self,
                items: impl IntoIterator<Item: AsRef<[u8]>>,
            ) -> Result<()> {
                $crate::batch::iterators::try_slices(items, |items| self.insert_many(items))
            }

            /// As [`insert_many`](Self::insert_many), with weights.
            pub fn insert_weighted_many<T: AsRef<[u8]>>(
                &mut self,
                items: &[(T, u64)],
            ) -> Result<()> {
                self.insert_weighted_each(items, |_| {})
            }

            /// [`insert_weighted_many`](Self::insert_weighted_many), given an iterator.
            pub fn insert_weighted_iter<T: AsRef<[u8]>>(
                &mut self,
                items: impl IntoIterator<Item = (T, u64)>,
            ) -> Result<()> {
                $crate::batch::iterators::try_slices(items, |run| self.insert_weighted_many(run))
            }

            /// As [`insert_many`](Self::insert_many), telling `each` what each item pushed off
            /// the list.
            pub fn insert_each<T: AsRef<[u8]>>(
                &mut self,
                items: &[T],
                each: impl FnMut(Option<&[u8]>),
            ) -> Result<()> {
                self.insert_all(items, |item| (item.as_ref(), 1), each)
            }

            /// As [`insert_each`](Self::insert_each), with weights.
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
                items.into_iter().map(|item| self.contains(item)).collect()
            }

            /// [`count`](Self::count) for each item.
            pub fn count_many<T: AsRef<[u8]>>(&self, items: &[T]) -> Vec<u64> {
                self.count_iter(items)
            }

            /// [`count_many`](Self::count_many), given an iterator.
            pub fn count_iter(&self, items: impl IntoIterator<Item: AsRef<[u8]>>) -> Vec<u64> {
                items.into_iter().map(|item| self.count(item)).collect()
            }
        }
    };
}

use batch_methods;
