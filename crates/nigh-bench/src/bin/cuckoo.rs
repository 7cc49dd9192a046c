//! Cuckoo filters beside the `cuckoofilter` crate. Arguments pick the parts: `insert`, `query` and
//! `layouts`. Half of the items queried are present.

use std::hash::{BuildHasher, Hash, Hasher};

use cuckoofilter::CuckooFilter;
use foldhash::fast::{FixedState, FoldHasher};
use nigh::{Cuckoo, redis};
use nigh_bench::items::{Items, trues};
use nigh_bench::race::{Race, bits_each, report_error, wanted};

const ITEMS: usize = 4_000_000;
/// Nine-bit fingerprints: the narrowest that err clearly less than the rival's fixed eight bits.
const ERROR: f64 = 0.015;
const ROUNDS: usize = 5;

/// The rival takes a hasher that has a `Default`. Its own, SipHash, is much slower than these two.
struct Fold(FoldHasher<'static>);

impl Default for Fold {
    #[inline]
    fn default() -> Self {
        Self(FixedState::default().build_hasher())
    }
}

impl Hasher for Fold {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        self.0.write(bytes);
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0.finish()
    }
}

#[derive(Default)]
struct Xxh3(u64);

impl Hasher for Xxh3 {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        self.0 = xxhash_rust::xxh3::xxh3_64_with_seed(bytes, self.0);
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }
}

/// Spares the rival the length that a slice's own `Hash` adds.
struct Bare<'a>(&'a [u8]);

impl Hash for Bare<'_> {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write(self.0);
    }
}

/// Tells how many items the rival dropped.
fn fill_rival<H: Hasher + Default>(filter: &mut CuckooFilter<H>, items: &[&[u8]]) -> usize {
    items.iter().filter(|item| filter.add(&Bare(item)).is_err()).count()
}

fn ask_rival<H: Hasher + Default>(filter: &CuckooFilter<H>, items: &[&[u8]]) -> usize {
    items.iter().filter(|item| filter.contains(&Bare(item))).count()
}

fn ours() -> Cuckoo {
    Cuckoo::new(ITEMS as u64, ERROR).unwrap()
}

fn race_inserts(title: &str, items: &[&[u8]]) {
    fn rival<'a, H: Hasher + Default>(race: &mut Race<'a>, name: &str, items: &'a [&[u8]]) {
        race.enter(name, move |watch| {
            let mut filter = CuckooFilter::<H>::with_capacity(ITEMS);
            let dropped = watch.time(|| fill_rival(&mut filter, items));
            assert_eq!(filter.len() + dropped, items.len());
        });
    }
    let mut race = Race::new(title, items.len());
    race.enter("nigh", |watch| {
        let mut filter = ours();
        watch.time(|| filter.insert_many(items)).unwrap();
        assert_eq!(filter.len(), items.len() as u64);
    });
    race.enter("nigh, one at a time", |watch| {
        let mut filter = ours();
        watch.time(|| items.iter().try_for_each(|item| filter.insert(item))).unwrap();
        assert_eq!(filter.len(), items.len() as u64);
    });
    rival::<Fold>(&mut race, "cuckoofilter, foldhash", items);
    rival::<Xxh3>(&mut race, "cuckoofilter, XXH3", items);
    race.run(ROUNDS);
}

fn race_queries(items: &[&[u8]], probes: &[&[u8]], strangers: &[&[u8]]) {
    fn rival<'a, H: Hasher + Default + 'a>(
        race: &mut Race<'a>,
        name: &str,
        [items, probes, strangers]: [&'a [&[u8]]; 3],
    ) {
        let mut filter = CuckooFilter::<H>::with_capacity(ITEMS);
        let dropped = fill_rival(&mut filter, items);
        describe(name, filter.memory_usage(), ask_rival(&filter, strangers));
        race.enter(name, move |watch| {
            assert!(watch.time(|| ask_rival(&filter, probes)) + dropped >= ITEMS / 2);
        });
    }
    let mut filter = ours();
    filter.insert_many(items).unwrap();
    describe("nigh", filter.memory_bytes(), trues(filter.contains_many(strangers)));
    let expected = probes.iter().filter(|probe| filter.contains(probe)).count();
    assert!(expected >= ITEMS / 2);
    let mut race = Race::new("cuckoo query 4m", ITEMS);
    race.enter("nigh", |watch| {
        assert_eq!(watch.time(|| trues(filter.contains_many(probes))), expected);
    });
    race.enter("nigh, one at a time", |watch| {
        let found = watch.time(|| probes.iter().filter(|probe| filter.contains(probe)).count());
        assert_eq!(found, expected);
    });
    rival::<Fold>(&mut race, "cuckoofilter, foldhash", [items, probes, strangers]);
    rival::<Xxh3>(&mut race, "cuckoofilter, XXH3", [items, probes, strangers]);
    race.enter_hashing(probes).enter_line_reads(2 * ITEMS, filter.memory_bytes()).run(2 * ROUNDS);
}

fn describe(name: &str, bytes: usize, false_positives: usize) {
    let error = false_positives as f64 / ITEMS as f64;
    report_error("cuckoo error 4m", name, error, bits_each(bytes, ITEMS));
}

/// The two layouts as the server uses them: `CF.RESERVE key 10000000`, 1,000 items a command.
fn race_layouts(items: &[&[u8]], probes: &[&[u8]]) {
    macro_rules! enter {
        ($inserts:ident, $queries:ident, $name:literal, $new:expr) => {
            $inserts.enter($name, |watch| {
                let mut filter = $new.unwrap();
                watch
                    .time(|| items.chunks(1000).try_for_each(|batch| filter.insert_many(batch)))
                    .unwrap();
                assert_eq!(filter.len(), ITEMS as u64);
            });
            let mut filter = $new.unwrap();
            filter.insert_many(items).unwrap();
            $queries.enter($name, move |watch| {
                let ask = |batch| trues(filter.contains_many(batch));
                assert!(watch.time(|| probes.chunks(1000).map(ask).sum::<usize>()) >= ITEMS / 2);
            });
        };
    }
    let mut inserts = Race::new("cuckoo insert, capacity 10m", ITEMS);
    let mut queries = Race::new("cuckoo query, capacity 10m", ITEMS);
    enter!(inserts, queries, "nigh", Cuckoo::growing(10_000_000, 0.01));
    enter!(inserts, queries, "nigh, Redis layout", redis::Cuckoo::new(10_000_000));
    inserts.run(ROUNDS);
    queries.run(ROUNDS);
}

fn main() {
    let count = ITEMS as u64;
    let (items, strangers) = (Items::numbered(0..count), Items::numbered(count..2 * count));
    let probes = Items::shuffled(count / 2..count + count / 2);
    let (items, strangers, probes) = (items.slices(), strangers.slices(), probes.slices());
    if wanted("insert") {
        race_inserts("cuckoo insert 4m", &items);
        race_inserts("cuckoo insert 4m, first half", &items[..ITEMS / 2]);
    }
    if wanted("query") {
        race_queries(&items, &probes, &strangers);
    }
    if wanted("layouts") {
        race_layouts(&items, &probes);
    }
}
