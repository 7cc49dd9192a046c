//! Cuckoo filters beside the `cuckoofilter` crate. An argument picks the races whose title has it.

use std::hash::{BuildHasher, Hash, Hasher};
use std::hint::black_box;

use cuckoofilter::CuckooFilter;
use foldhash::fast::{FixedState, FoldHasher};
use nigh::{Bloom, BloomStyle, Cuckoo, redis};
use nigh_bench::items::{Items, seeded};
use nigh_bench::race::Race;
use rand::Rng;
use rand::seq::SliceRandom;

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

fn trues(answers: Vec<bool>) -> usize {
    answers.into_iter().filter(|found| *found).count()
}

fn race_inserts(items: &[&[u8]]) {
    fn rival<'a, H: Hasher + Default>(race: &mut Race<'a>, name: &str, items: &'a [&[u8]]) {
        race.enter(name, move |watch| {
            let mut filter = CuckooFilter::<H>::with_capacity(ITEMS);
            let dropped = watch.time(|| fill_rival(&mut filter, items));
            assert_eq!(filter.len() + dropped, items.len());
        });
    }
    let mut race = Race::new(format!("insert {}", items.len()), items.len());
    race.enter("nigh batch", |watch| {
        let mut filter = ours();
        watch.time(|| filter.insert_many(items)).unwrap();
        assert_eq!(filter.len(), items.len() as u64);
    });
    race.enter("nigh single", |watch| {
        let mut filter = ours();
        watch.time(|| items.iter().try_for_each(|item| filter.insert(item))).unwrap();
        assert_eq!(filter.len(), items.len() as u64);
    });
    rival::<Fold>(&mut race, "cuckoofilter foldhash", items);
    rival::<Xxh3>(&mut race, "cuckoofilter xxh3", items);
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
        describe(name, filter.memory_usage(), ask_rival(&filter, strangers), dropped);
        race.enter(name, move |watch| {
            assert!(watch.time(|| ask_rival(&filter, probes)) + dropped >= ITEMS / 2);
        });
    }
    let mut filter = ours();
    filter.insert_many(items).unwrap();
    describe("nigh", filter.memory_bytes(), trues(filter.contains_many(strangers)), 0);
    let expected = probes.iter().filter(|probe| filter.contains(probe)).count();
    assert!(expected >= ITEMS / 2);
    let mut race = Race::new("query", ITEMS);
    race.enter("nigh batch", |watch| {
        assert_eq!(trues(watch.time(|| filter.contains_many(probes))), expected);
    });
    race.enter("nigh single", |watch| {
        let found = watch.time(|| probes.iter().filter(|probe| filter.contains(probe)).count());
        assert_eq!(found, expected);
    });
    rival::<Fold>(&mut race, "cuckoofilter foldhash", [items, probes, strangers]);
    rival::<Xxh3>(&mut race, "cuckoofilter xxh3", [items, probes, strangers]);
    race.enter("floor: hashing", |watch| {
        watch.time(|| probes.iter().fold(0, |all, item| all ^ nigh::hash(item, black_box(0))));
    });
    // A blocked Bloom filter's pre-hashed query is one prefetched read of a line.
    let bits = 8 * filter.memory_bytes() as u64;
    let mut lines = Bloom::with_bits(bits, 8, BloomStyle::Blocked).unwrap();
    lines.clear();
    let hashes: Vec<u64> = seeded().random_iter().take(2 * ITEMS).collect();
    race.enter("floor: two prefetched lines", move |watch| {
        watch.time(|| lines.contains_hashes(&hashes));
    });
    race.run(2 * ROUNDS);
}

fn describe(name: &str, bytes: usize, false_positives: usize, dropped: usize) {
    let (bits, rate) = (8.0 * bytes as f64 / ITEMS as f64, false_positives as f64 / ITEMS as f64);
    println!("error\t{name}\t{:.2}%\t{bits:.2} bits an item\t{dropped} dropped", 100.0 * rate);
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
    let mut inserts = Race::new("layouts insert", ITEMS);
    let mut queries = Race::new("layouts query", ITEMS);
    enter!(inserts, queries, "redis", redis::Cuckoo::new(10_000_000));
    enter!(inserts, queries, "native", Cuckoo::growing(10_000_000, 0.01));
    inserts.run(ROUNDS);
    queries.run(ROUNDS);
}

fn main() {
    let wanted = std::env::args().nth(1).unwrap_or_default();
    let count = ITEMS as u64;
    let (items, strangers) = (Items::numbered(0..count), Items::numbered(count..2 * count));
    // Half of the probes are present, in no order that a branch predictor could learn.
    let mut numbers: Vec<u64> = (count / 2..count + count / 2).collect();
    numbers.shuffle(&mut seeded());
    let probes = Items::numbered(numbers);
    let (items, strangers, probes) = (items.slices(), strangers.slices(), probes.slices());
    if "insert".contains(&wanted) {
        race_inserts(&items);
        race_inserts(&items[..ITEMS / 2]);
    }
    if "query".contains(&wanted) {
        race_queries(&items, &probes, &strangers);
    }
    if "layouts".contains(&wanted) {
        race_layouts(&items, &probes);
    }
}
