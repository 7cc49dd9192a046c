//! Runs: in groups where the filter's shape allows, and otherwise one hash after another.

use super::Cuckoo;
use super::buckets::Buckets;
use crate::batch::fields::{self, SHORTEST_RUN};
use crate::cuckoo::methods::{Insertion, Tables};
use crate::hash::RUN;
use crate::{Result, vector};

impl Cuckoo {
    pub(super) fn test_in_groups(&self, hashes: &[u64], found: &mut [bool]) {
        let plain = self.newest().plain();
        let Some((shape, bytes)) = plain.filter(|_| hashes.len() >= SHORTEST_RUN) else {
            return self.test_in_turn(hashes, found);
        };
        vector::vectorized(
            #[inline(always)]
            move || {
                let shape = shape.first();
                let buckets = Buckets::<u64>::new(shape);
                fields::query(
                    bytes,
                    hashes,
                    #[inline(always)]
                    |located, hashes| {
                        located.fill(
                            hashes,
                            #[inline(always)]
                            |hash| shape.locate(hash),
                        )
                    },
                    #[inline(always)]
                    |windows, fingerprint| buckets.either_holds(windows, fingerprint),
                    found,
                );
            },
        );
    }

    /// Fills the newest table in groups. A hash that does not go straight in may change the tables,
    /// and its neighbours are likely to be like it, so the rest of its run takes the general path.
    #[inline]
    pub(super) fn offer_in_groups(
        &mut self,
        hashes: &[u64],
        only_if_absent: bool,
        mut report: impl FnMut(Insertion),
    ) -> Result<()> {
        for mut run in hashes.chunks(RUN) {
            if !only_if_absent && run.len() >= SHORTEST_RUN {
                let stored = self.newest_mut().insert_run(run);
                (0..stored).for_each(|_| report(Insertion::Stored));
                run = &run[stored..];
            }
            self.offer_in_turn(run, only_if_absent, &mut report)?;
        }
        Ok(())
    }
}
