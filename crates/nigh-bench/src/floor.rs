//! What no sketch can avoid: hashing each item, and reading a random cache line or two for it.

use std::hint::black_box;

use nigh::{Bloom, BloomStyle};
use rand::Rng;

use crate::items::{foldhash, seeded};
use crate::race::Race;

impl<'a> Race<'a> {
    /// Enters nigh's hash and the rivals', each one item at a time. Batches beat the first.
    pub fn enter_hashing(&mut self, items: &'a [&[u8]]) -> &mut Self {
        let seed = black_box(nigh::DEFAULT_SEED);
        self.enter("floor: XXH3 alone", move |watch| {
            watch.time(|| items.iter().fold(0, |all, item| all ^ nigh::hash(item, seed)));
        })
        .enter("floor: foldhash alone", move |watch| {
            watch.time(|| items.iter().fold(0, |all, item| all ^ foldhash(item)));
        })
    }

    /// Enters `reads` prefetched reads of random lines in an array of `bytes`, which is what the
    /// pre-hashed queries of a blocked Bloom filter are.
    pub fn enter_line_reads(&mut self, reads: usize, bytes: usize) -> &mut Self {
        let mut lines = Bloom::with_bits(8 * bytes as u64, 8, BloomStyle::Blocked).unwrap();
        // Pages that were never written would all share one frame.
        lines.clear();
        let hashes: Vec<u64> = seeded().random_iter().take(reads).collect();
        self.enter("floor: prefetched lines", move |watch| {
            watch.time(|| lines.contains_hashes(&hashes));
        })
    }
}
