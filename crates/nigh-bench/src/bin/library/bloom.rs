//! Bloom filters at 1%, beside fastbloom and sbbf-rs. The rivals hash with foldhash, and are sized
//! to err no less than nigh does.

use nigh::Bloom;
use nigh_bench::items::seeded;
use nigh_bench::race::Race;
use rand::Rng;

use crate::input::{Input, Inputs, batch, count, trues};
use crate::report::{BATCHES, Report, SINGLY};

const ERROR: f64 = 0.01;
/// Whole bits are all that sbbf-rs takes. With 11 it would err less than nigh, and be larger.
const SBBF_BITS_PER_ITEM: usize = 10;
const LARGE_CAPACITY: usize = 100_000_000;

trait Contender<T> {
    fn clear(&mut self);
    /// Stands in for items that are not timed.
    fn fill(&mut self, hashes: &[u64]);
    fn insert(&mut self, items: &[T]);
    fn count_present(&self, items: &[T]) -> usize;
    fn bytes(&self) -> usize;
}

struct Nigh {
    filter: Bloom,
    batches: bool,
}

impl<'a, T: Input<'a>> Contender<T> for Nigh {
    fn clear(&mut self) {
        self.filter.clear();
    }

    fn fill(&mut self, hashes: &[u64]) {
        self.filter.insert_hashes(hashes);
    }

    fn insert(&mut self, items: &[T]) {
        let filter = &mut self.filter;
        if self.batches {
            batch!(items, filter.insert_many, filter.insert_iter);
        } else {
            items.iter().for_each(|item| _ = filter.insert(item.for_nigh()));
        }
    }

    fn count_present(&self, items: &[T]) -> usize {
        let filter = &self.filter;
        if self.batches {
            trues(batch!(items, filter.contains_many, filter.contains_iter))
        } else {
            count(items, |item| filter.contains(item.for_nigh()))
        }
    }

    fn bytes(&self) -> usize {
        self.filter.memory_bytes()
    }
}

macro_rules! rival {
    ($type:ty, $clear:ident, $array:ident) => {
        impl<'a, T: Input<'a>> Contender<T> for $type {
            fn clear(&mut self) {
                <$type>::$clear(self);
            }

            fn fill(&mut self, hashes: &[u64]) {
                hashes.iter().for_each(|hash| _ = self.insert_hash(*hash));
            }

            fn insert(&mut self, items: &[T]) {
                items.iter().for_each(|item| _ = self.insert_hash(item.foldhash()));
            }

            fn count_present(&self, items: &[T]) -> usize {
                count(items, |item| self.contains_hash(item.foldhash()))
            }

            fn bytes(&self) -> usize {
                size_of_val(self.$array())
            }
        }
    };
}
rival!(fastbloom::BloomFilter, clear, as_slice);
rival!(sbbf_rs_safe::Filter, reset, as_bytes);

type Field<'a, T> = [(&'static str, Box<dyn Contender<T> + 'a>); 4];

fn field<'a, T: Input<'a>>(capacity: usize) -> Field<'a, T> {
    let nigh = |batches| Nigh { filter: Bloom::new(capacity as u64, ERROR).unwrap(), batches };
    let fastbloom = fastbloom::BloomFilter::with_false_pos(ERROR).expected_items(capacity);
    [
        (BATCHES, Box::new(nigh(true))),
        (SINGLY, Box::new(nigh(false))),
        ("fastbloom", Box::new(fastbloom)),
        ("sbbf-rs", Box::new(sbbf_rs_safe::Filter::new(SBBF_BITS_PER_ITEM, capacity))),
    ]
}

/// Each round fills the filters anew.
pub(crate) fn compare<'a, T: Input<'a>>(inputs: &Inputs<T>, report: &mut Report) {
    let mut field = field(inputs.len());
    race("Bloom", &mut field, true, inputs, report);
    for (name, filter) in &field {
        let wrong = filter.count_present(&inputs.absent);
        report.filter_error("Bloom error", name, [wrong, inputs.len(), filter.bytes()]);
    }
}

/// The filters are filled once, and each round gives them their last items again.
pub(crate) fn compare_large<'a, T: Input<'a>>(inputs: &Inputs<T>, report: &mut Report) {
    let (mut field, mut random) = (field(LARGE_CAPACITY), seeded());
    for _ in 1..LARGE_CAPACITY / inputs.len() {
        let hashes: Vec<u64> = (0..inputs.len()).map(|_| random.random()).collect();
        field.iter_mut().for_each(|(_, filter)| filter.fill(&hashes));
    }
    race("Large Bloom", &mut field, false, inputs, report);
}

fn race<'a, T: Input<'a>>(
    title: &str,
    field: &mut Field<'a, T>,
    clears: bool,
    inputs: &Inputs<T>,
    report: &mut Report,
) {
    let mut inserts = Race::new(inputs.len());
    for (name, filter) in field.iter_mut() {
        inserts.enter(*name, move |watch| {
            if clears {
                filter.clear();
            }
            watch.time(|| filter.insert(&inputs.members));
        });
    }
    report.race(&format!("{title} insert"), &mut inserts);
    drop(inserts);

    let mut queries = Race::new(inputs.len());
    for (name, filter) in field.iter() {
        assert_eq!(filter.count_present(&inputs.members), inputs.len(), "{name} lost items");
        queries.enter(*name, move |watch| {
            inputs.check_found(watch.time(|| filter.count_present(&inputs.probes)));
        });
    }
    report.race(&format!("{title} query"), &mut queries);
}
