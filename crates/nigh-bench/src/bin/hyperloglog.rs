//! HyperLogLog at precision 14 beside hyperloglockless and datasketches. An argument keeps only the
//! races whose titles contain it.

use std::hash::BuildHasher;

use datasketches::hash::value::raw_bytes;
use datasketches::hll::{HllSketch, HllType};
use nigh::host::{Level, with_level};
use nigh::{HyperLogLog, redis};
use nigh_bench::items::Items;
use nigh_bench::race::{Race, Stopwatch};

const PRECISION: u8 = 14;
const ROUNDS: usize = 41;
const UNION: &str = "hyperloglog union of 30";

fn main() {
    let filter = std::env::args().nth(1).unwrap_or_default();
    let wanted = |title: &str| title.contains(&filter);
    for (title, count) in
        [("hyperloglog insert 1 million", 1_000_000), ("hyperloglog insert 100 thousand", 100_000)]
    {
        if wanted(title) {
            insert(title, count);
        }
    }
    if wanted(UNION) {
        union(UNION);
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
        .enter("nigh, batch", |watch| {
            let mut sketch = HyperLogLog::default();
            watch.time(|| sketch.insert_many(items).unwrap());
            check(sketch.estimate(), count);
        })
        .enter("nigh, batch, without AVX-512", |watch| {
            let mut sketch = HyperLogLog::default();
            with_level(Level::Avx2, || watch.time(|| sketch.insert_many(items).unwrap()));
            check(sketch.estimate(), count);
        })
        .enter("nigh, one at a time", |watch| {
            let mut sketch = HyperLogLog::default();
            watch.time(|| items.iter().for_each(|item| _ = sketch.insert(item).unwrap()));
            check(sketch.estimate(), count);
        })
        .enter("nigh, Redis layout, batch", |watch| {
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
        .enter("floor: XXH3 alone", |watch| {
            watch.time(|| items.iter().fold(0, |all, item| all ^ nigh::hash(item, 0)));
        })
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
