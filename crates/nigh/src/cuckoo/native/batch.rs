//! Batches: in groups where the filter's shape allows, and otherwise one item after another.

use super::Cuckoo;
use super::buckets::Buckets;
use crate::batch::groups::{self, SHORTEST_BATCH};
use crate::batch::{Seeded, Source};
use crate::cuckoo::methods::{Insertion, RUN};
use crate::{Result, cpu};

impl Cuckoo {
    #[inline]
    pub(super) fn test_each<T>(
        &self,
        items: &[T],
        source: impl Source<T>,
        report: impl FnMut(&[bool]),
    ) {
        let plain = self.newest().plain();
        let Some((shape, bytes)) = plain.filter(|_| items.len() >= SHORTEST_BATCH) else {
            return cpu::vectorized(
                #[inline(always)]
                || {
                    self.search_runs(
                        items,
                        #[inline(always)]
                        |item| source.one(item),
                        report,
                    )
                },
            );
        };
        cpu::vectorized(
            #[inline(always)]
            move || {
                let shape = shape.first();
                let buckets = Buckets::<u64>::new(shape);
                groups::query(
                    bytes,
                    items,
                    source,
                    #[inline(always)]
                    |hash| shape.locate(hash),
                    #[inline(always)]
                    |windows, fingerprint| buckets.either_holds(windows, fingerprint),
                    report,
                );
            },
        );
    }

    /// Inserts the items, or only those that it reports absent, and tells what became of each.
    #[doc(hidden)]
    #[inline]
    pub fn offer_each<T: AsRef<[u8]>>(
        &mut self,
        items: &[T],
        only_if_absent: bool,
        report: impl FnMut(Insertion),
    ) -> Result<()> {
        self.offer_batch(items, Seeded(self.seed), only_if_absent, report)
    }

    /// Fills the newest table in groups. An item that does not go straight in may change the tables,
    /// and its neighbours are likely to be like it, so a run of them takes the general path.
    #[inline(always)]
    pub(super) fn offer_batch<T>(
        &mut self,
        mut items: &[T],
        source: impl Source<T>,
        only_if_absent: bool,
        mut report: impl FnMut(Insertion),
    ) -> Result<()> {
        while !items.is_empty() {
            if !only_if_absent && items.len() >= SHORTEST_BATCH {
                let newest = self.newest_mut();
                let stored = cpu::vectorized(
                    #[inline(always)]
                    move || newest.insert_run(items, source),
                );
                (0..stored).for_each(|_| report(Insertion::Stored));
                items = &items[stored..];
            }
            let (run, rest) = items.split_at(items.len().min(RUN));
            self.offer_in_turn(
                run,
                #[inline(always)]
                |item| source.one(item),
                only_if_absent,
                &mut report,
            )?;
            items = rest;
        }
        Ok(())
    }
}
