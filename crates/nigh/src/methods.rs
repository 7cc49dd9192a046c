//! Public methods that read the same in several families, written once so that they stay alike.

/// The batch queries of a filter, on top of `hasher` and `test_run`.
macro_rules! batch_queries {
    ($type:ty) => {
        impl $type {
            /// [`contains`](Self::contains) for each item.
            pub fn contains_many<T: AsRef<[u8]>>(&self, items: &[T]) -> Vec<bool> {
                $crate::batch::collect(items.len(), |answers| {
                    self.contains_runs(items, move |run| answers.extend_from_slice(run))
                })
            }

            /// [`contains_many`](Self::contains_many), given an iterator.
            pub fn contains_iter(&self, items: impl IntoIterator<Item: AsRef<[u8]>>) -> Vec<bool> {
                $crate::batch::iterators::answers(items, |items, answers| {
                    self.contains_runs(items, |run| answers.extend_from_slice(run))
                })
            }

            /// As [`contains_many`](Self::contains_many), passing the answers to `each` in order.
            #[inline]
            pub fn contains_each<T: AsRef<[u8]>>(&self, items: &[T], each: impl FnMut(bool)) {
                self.contains_runs(items, $crate::batch::in_turn(each));
            }

            /// As [`contains_each`](Self::contains_each), with several answers a call.
            #[doc(hidden)]
            #[inline]
            pub fn contains_runs<T: AsRef<[u8]>>(
                &self,
                items: &[T],
                mut sink: impl FnMut(&[bool]),
            ) {
                $crate::hash::runs(self.hasher(), items, |hashes| {
                    $crate::batch::answer_runs(
                        hashes,
                        |run, found| self.test_run(run, found),
                        &mut sink,
                    )
                });
            }
        }
    };
}

/// A native filter's batch and pre-hashed queries, on top of `holds` and `test_run`.
macro_rules! native_queries {
    ($type:ty) => {
        $crate::methods::batch_queries!($type);

        impl $type {
            /// [`contains`](Self::contains), given the item's [`hash`](crate::hash()).
            #[inline]
            pub fn contains_hash(&self, hash: u64) -> bool {
                self.holds(hash)
            }

            /// [`contains_many`](Self::contains_many), given each item's [`hash`](crate::hash()).
            pub fn contains_hashes(&self, hashes: &[u64]) -> Vec<bool> {
                $crate::batch::answers(hashes, |run, found| self.test_run(run, found))
            }
        }
    };
}

/// `seeded` and `seed`, given the field that holds the seed, and a test that nothing is hashed yet.
macro_rules! seed_methods {
    ($type:ty, $($field:ident).+, $is_blank:expr) => {
        impl $type {
            /// Makes it [`hash`](crate::hash()) items with `seed`. Refused unless it is empty.
            pub fn seeded(mut self, seed: u64) -> $crate::Result<Self> {
                if !$is_blank(&self) {
                    return Err($crate::Error::invalid("only an empty sketch can take another seed"));
                }
                self.$($field).+ = seed;
                Ok(self)
            }

            /// The seed with which it takes the [`hash`](crate::hash()) of an item.
            #[inline]
            pub fn seed(&self) -> u64 {
                self.$($field).+
            }

            #[doc(hidden)]
            #[inline]
            pub fn hasher(&self) -> $crate::hash::Xxh3 {
                $crate::hash::Xxh3(self.seed())
            }
        }
    };
}

pub(crate) use {batch_queries, native_queries, seed_methods};
