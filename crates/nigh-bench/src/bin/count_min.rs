//! Count-Min of 7 rows of 2,000 beside datasketches. An argument keeps only the races whose titles
//! contain it.

use datasketches::countmin::CountMinSketch;
use datasketches::hash::value::raw_bytes;
use nigh::{CountMin, redis};
use nigh_bench::items::Items;
use nigh_bench::race::Race;

const WIDTH: u32 = 2000;
const DEPTH: u8 = 7;
const ITEMS: usize = 500_000;
const ROUNDS: usize = 15;

type Contest = fn(&str, &[&[u8]]);

fn main() {
    let filter = std::env::args().nth(1).unwrap_or_default();
    let items = Items::numbered(0..ITEMS as u64);
    for (title, run) in [("count-min insert", insert as Contest), ("count-min query", query)] {
        if title.contains(&filter) {
            run(title, &items.slices());
        }
    }
}

fn native() -> CountMin {
    CountMin::with_dimensions(WIDTH.into(), DEPTH.into()).unwrap()
}

fn redis_layout() -> redis::CountMin {
    redis::CountMin::with_dimensions(WIDTH.into(), DEPTH.into()).unwrap()
}

fn rival() -> CountMinSketch<u64> {
    CountMinSketch::new(DEPTH, WIDTH).unwrap()
}

/// Every item is distinct, so a count is the least of seven counters that average 250.
fn check(count: u64) {
    assert!((170..280).contains(&count), "{count}");
}

fn insert(title: &str, items: &[&[u8]]) {
    Race::new(title, ITEMS)
        .enter("nigh, batch", |watch| {
            let mut sketch = native();
            watch.time(|| sketch.insert_many(items));
            check(sketch.count(items[0]));
        })
        .enter("nigh, one at a time", |watch| {
            let mut sketch = native();
            watch.time(|| items.iter().for_each(|item| _ = sketch.insert(item)));
            check(sketch.count(items[0]));
        })
        .enter("nigh, Redis layout, batch", |watch| {
            let mut sketch = redis_layout();
            watch.time(|| sketch.insert_many(items));
            check(sketch.count(items[0]));
        })
        .enter("nigh, Redis layout, one at a time", |watch| {
            let mut sketch = redis_layout();
            watch.time(|| items.iter().for_each(|item| _ = sketch.insert(item)));
            check(sketch.count(items[0]));
        })
        .enter("datasketches", |watch| {
            let mut sketch = rival();
            watch.time(|| items.iter().for_each(|item| sketch.update(raw_bytes::from_slice(item))));
            check(sketch.estimate(raw_bytes::from_slice(items[0])));
        })
        .enter("floor: XXH3 alone", |watch| {
            watch.time(|| items.iter().fold(0, |all, item| all ^ nigh::hash(item, 0)));
        })
        .run(ROUNDS);
}

fn query(title: &str, items: &[&[u8]]) {
    let (mut ours, mut redis, mut theirs) = (native(), redis_layout(), rival());
    ours.insert_many(items);
    redis.insert_many(items);
    items.iter().for_each(|item| theirs.update(raw_bytes::from_slice(item)));
    let check_mean = |sum: u64| check(sum / ITEMS as u64);
    Race::new(title, ITEMS)
        .enter("nigh, batch", |watch| {
            let mut sum = 0;
            watch.time(|| ours.count_each(items, |count| sum += count));
            check_mean(sum);
        })
        .enter("nigh, one at a time", |watch| {
            check_mean(watch.time(|| items.iter().map(|item| ours.count(item)).sum()));
        })
        .enter("nigh, Redis layout, batch", |watch| {
            let mut sum = 0;
            watch.time(|| redis.count_each(items, |count| sum += count));
            check_mean(sum);
        })
        .enter("datasketches", |watch| {
            let count = |item: &&[u8]| theirs.estimate(raw_bytes::from_slice(item));
            check_mean(watch.time(|| items.iter().map(count).sum()));
        })
        .run(ROUNDS);
}
