//! Bloom filters at 1%, beside fastbloom and sbbf-rs. Arguments pick the parts to run: `100k`, `4m`,
//! `200m` and `growing`.
//!
//! Half of the items queried are present, unless the title says otherwise.
//! Rivals hash with foldhash, their fastest, and are sized to err no less than nigh does.

use std::ops::Range;

use nigh_bench::items::{Items, foldhash, seeded, trues};
use nigh_bench::race::{Race, bits_each, report_error, wanted};
use rand::Rng;

const ERROR: f64 = 0.01;
/// Whole bits are all that sbbf-rs takes. With 11 it would err less than nigh, and be larger.
const SBBF_BITS_PER_ITEM: usize = 10;
/// Items from here on are never inserted.
const ABSENT: u64 = 500_000_000;

trait Contender {
    fn clear(&mut self);
    /// Stands in for items that are not timed.
    fn fill(&mut self, hashes: &[u64]);
    fn insert(&mut self, items: &[&[u8]]);
    fn count_present(&self, items: &[&[u8]]) -> usize;
    fn bytes(&self) -> usize;
}

struct Nigh {
    filter: nigh::Bloom,
    batches: bool,
}

impl Contender for Nigh {
    fn clear(&mut self) {
        self.filter.clear();
    }

    fn fill(&mut self, hashes: &[u64]) {
        self.filter.insert_hashes(hashes);
    }

    fn insert(&mut self, items: &[&[u8]]) {
        if self.batches {
            self.filter.insert_many(items);
        } else {
            items.iter().for_each(|item| _ = self.filter.insert(item));
        }
    }

    fn count_present(&self, items: &[&[u8]]) -> usize {
        if self.batches {
            trues(self.filter.contains_many(items))
        } else {
            items.iter().filter(|item| self.filter.contains(item)).count()
        }
    }

    fn bytes(&self) -> usize {
        self.filter.memory_bytes()
    }
}

macro_rules! rival {
    ($type:ty, $clear:ident, $array:ident) => {
        impl Contender for $type {
            fn clear(&mut self) {
                <$type>::$clear(self);
            }

            fn fill(&mut self, hashes: &[u64]) {
                hashes.iter().for_each(|hash| _ = self.insert_hash(*hash));
            }

            fn insert(&mut self, items: &[&[u8]]) {
                items.iter().for_each(|item| _ = self.insert_hash(foldhash(item)));
            }

            fn count_present(&self, items: &[&[u8]]) -> usize {
                items.iter().filter(|item| self.contains_hash(foldhash(item))).count()
            }

            fn bytes(&self) -> usize {
                size_of_val(self.$array())
            }
        }
    };
}
rival!(fastbloom::BloomFilter, clear, as_slice);
rival!(sbbf_rs_safe::Filter, reset, as_bytes);

type Field = Vec<(&'static str, Box<dyn Contender>)>;

fn field(capacity: u64) -> Field {
    let nigh = |batches| Nigh { filter: nigh::Bloom::new(capacity, ERROR).unwrap(), batches };
    let fastbloom = fastbloom::BloomFilter::with_false_pos(ERROR).expected_items(capacity as usize);
    vec![
        ("nigh", Box::new(nigh(true))),
        ("nigh, one at a time", Box::new(nigh(false))),
        ("fastbloom", Box::new(fastbloom)),
        ("sbbf-rs", Box::new(sbbf_rs_safe::Filter::new(SBBF_BITS_PER_ITEM, capacity as usize))),
    ]
}

/// A filter of up to `batch` items is filled anew in each round. A larger one is filled once, and
/// the rounds time its last batches.
fn compare(name: &str, capacity: u64, batch: u64, rounds: usize) {
    let mut field = field(capacity);
    let refills = batch == capacity;
    let timed = if refills { capacity } else { batch * rounds as u64 };
    let mut random = seeded();
    for _ in 0..(capacity - timed) / batch {
        let hashes: Vec<u64> = (0..batch).map(|_| random.random()).collect();
        field.iter_mut().for_each(|(_, filter)| filter.fill(&hashes));
    }

    let inserted = capacity - timed..capacity;
    let items = Items::numbered(inserted.clone());
    let items = items.slices();
    let mut race = Race::new(format!("bloom insert {name}"), batch as usize);
    for (name, filter) in &mut field {
        let mut batches = items.chunks(batch as usize).cycle();
        race.enter(*name, move |stopwatch| {
            if refills {
                filter.clear();
            }
            stopwatch.time(|| filter.insert(batches.next().unwrap()));
        });
    }
    race.run(rounds);
    drop(race);

    let present = inserted.take(batch as usize / 2);
    let mixed = Items::shuffled(present.chain(ABSENT..ABSENT + batch / 2));
    race_queries(&format!("bloom query {name}"), &field, &mixed, batch / 2, rounds);
    let strangers = Items::numbered(ABSENT..ABSENT + batch);
    race_queries(&format!("bloom query {name}, all absent"), &field, &strangers, 0, rounds);

    let absent = Items::numbered(ABSENT..ABSENT + 4_000_000);
    let absent = absent.slices();
    for (contender, filter) in &field {
        assert_eq!(filter.count_present(&items), items.len(), "{contender} lost items");
        let error = filter.count_present(&absent) as f64 / absent.len() as f64;
        let memory = bits_each(filter.bytes(), capacity as usize);
        report_error(&format!("bloom error {name}"), contender, error, memory);
    }
}

fn race_queries(title: &str, field: &Field, items: &Items, present: u64, rounds: usize) {
    let items = &items.slices();
    let plausible: Range<usize> = present as usize..present as usize + items.len() / 50;
    let mut race = Race::new(title, items.len());
    for (name, filter) in field {
        let plausible = &plausible;
        race.enter(*name, move |stopwatch| {
            assert!(plausible.contains(&stopwatch.time(|| filter.count_present(items))));
        });
    }
    race.enter_hashing(items).enter_line_reads(items.len(), field[0].1.bytes()).run(rounds);
}

/// The filters behind `BF.MADD` and `nigh dedup`, in batches of a thousand. They have no rival here.
fn growing() {
    const ITEMS: u64 = 4_000_000;
    let (items, probes) = (Items::numbered(0..ITEMS), Items::shuffled(ITEMS / 2..ITEMS / 2 * 3));
    let (items, probes) = (items.slices(), probes.slices());
    macro_rules! time {
        ($name:literal, $new:expr) => {
            let mut filter = $new.unwrap();
            Race::new(concat!("bloom insert, ", $name), items.len())
                .enter("nigh", |stopwatch| {
                    filter.clear();
                    stopwatch
                        .time(|| items.chunks(1000).try_for_each(|batch| filter.insert_many(batch)))
                        .unwrap();
                })
                .run(3);
            Race::new(concat!("bloom query, ", $name), items.len())
                .enter("nigh", |stopwatch| {
                    let mut found = 0;
                    let mut count = |answer| found += u64::from(answer);
                    stopwatch.time(|| {
                        probes
                            .chunks(1000)
                            .for_each(|batch| filter.contains_each(batch, &mut count))
                    });
                    assert!((ITEMS / 2..ITEMS / 2 + ITEMS / 100).contains(&found));
                })
                .run(3);
        };
    }
    time!("Redis layout, 10m at 1%", nigh::redis::Bloom::new(10_000_000, ERROR));
    time!("scalable, 10m at 1%", nigh::ScalableBloom::new(10_000_000, ERROR));
    time!("scalable, from 100k at 1e-6", nigh::ScalableBloom::new(100_000, 1e-6));
}

fn main() {
    for (name, capacity, batch, rounds) in [
        ("100k", 100_000, 100_000, 101),
        ("4m", 4_000_000, 4_000_000, 7),
        ("200m", 200_000_000, 2_000_000, 5),
    ] {
        if wanted(name) {
            compare(name, capacity, batch, rounds);
        }
    }
    if wanted("growing") {
        growing();
    }
}
