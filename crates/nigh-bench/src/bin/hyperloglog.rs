//! HyperLogLog at precision 14 beside hyperloglockless and datasketches. Arguments pick the parts:
//! `insert` and `union`.

use std::hash::BuildHasher;

use datasketches::hash::value::raw_bytes;
use datasketches::hll::{HllSketch, HllType};
use nigh::host::{Level, with_level};
use nigh::{HyperLogLog, redis};
use nigh_bench::items::Items;
use nigh_bench::race::{Race, Stopwatch, wanted};

const PRECISION: u8 = 14;
const ROUNDS: usize = 41;

fn main() {
    if wanted("insert") {
        insert("hyperloglog insert 1m", 1_000_000);
        insert("hyperloglog insert 100k", 100_000);
    }
    if wanted("union") {
        union("hyperloglog union of 30");
    }
}

/// Five standard errors.
fn check(estimate: u64, truth: usize) {
    assert!((estimate as f64 / truth as f64 - 1.0).abs() < 0.04, "{estimate} for {truth}");
}

fn insert(title: &str, count: usize) {
    let items = Items::numbered(0..count as u64);
    let items = &items.slices();
    Race::new(title, count)
        .enter("nigh", |watch| {
            let mut sketch = HyperLogLog::default();
            watch.time(|| sketch.insert_many(items).unwrap());
            check(sketch.estimate(), count);
        })
        .enter("nigh, without AVX-512", |watch| {
            let mut sketch = HyperLogLog::default();
            with_level(Level::Avx2, || watch.time(|| sketch.insert_many(items).unwrap()));
            check(sketch.estimate(), count);
        })
        .enter("nigh, one at a time", |watch| {
            let mut sketch = HyperLogLog::default();
            watch.time(|| items.iter().for_each(|item| _ = sketch.insert(item).unwrap()));
            check(sketch.estimate(), count);
        })
        .enter("nigh, Redis layout", |watch| {
            let mut sketch = redis::HyperLogLog::new();
            watch.time(|| sketch.insert_many(items).unwrap());
            check(sketch.estimate(), count);
        })
        .enter("hyperloglockless, foldhash", |watch| {
            lockless(watch, items, foldhash::fast::FixedState::default());
        })
        .enter("hyperloglockless, foldhash quality", |watch| {
            lockless(watch, items, foldhash::quality::FixedState::default());
        })
        .enter("hyperloglockless, XXH3", |watch| {
            let mut sketch = hyperloglockless::HyperLogLog::new(PRECISION);
            watch.time(|| items.iter().for_each(|item| sketch.insert_hash(nigh::hash(item, 0))));
            check(sketch.count() as u64, count);
        })
        .enter("datasketches, 8-bit", |watch| {
            let mut sketch = HllSketch::new(PRECISION, HllType::Hll8).unwrap();
            watch.time(|| items.iter().for_each(|item| sketch.update(raw_bytes::from_slice(item))));
            check(sketch.estimate() as u64, count);
        })
        .enter_hashing(items)
        .run(ROUNDS);
}

fn lockless(watch: &mut Stopwatch, items: &[&[u8]], hasher: impl BuildHasher) {
    let mut sketch = hyperloglockless::HyperLogLog::with_hasher(PRECISION, hasher);
    watch.time(|| sketch.insert_all(items));
    check(sketch.count() as u64, items.len());
}

/// The times are for each sketch in the union.
fn union(title: &str) {
    const SKETCHES: usize = 30;
    const EACH: usize = 50_000;
    let items = Items::numbered(0..(SKETCHES * EACH) as u64);
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    let lockless = || hyperloglockless::HyperLogLog::seeded(PRECISION, 0);
    for items in items.slices().chunks(EACH) {
        let (mut our, mut their) = (HyperLogLog::default(), lockless());
        our.insert_many(items).unwrap();
        their.insert_all(items);
        ours.push(our);
        theirs.push(their);
    }
    Race::new(title, SKETCHES)
        .enter("nigh", |watch| {
            let all: Vec<_> = ours.iter().collect();
            check(watch.time(|| HyperLogLog::union(&all).unwrap().estimate()), SKETCHES * EACH);
        })
        .enter("hyperloglockless", |watch| {
            let mut union = lockless();
            watch.time(|| theirs.iter().for_each(|sketch| union.union(sketch).unwrap()));
            check(union.count() as u64, SKETCHES * EACH);
        })
        .run(ROUNDS);
}
