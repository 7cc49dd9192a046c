//! Count-Min of 7 rows of 2,000 beside datasketches. Arguments pick the parts: `insert`,
//! `query` and `layouts`.

use datasketches::countmin::CountMinSketch;
use datasketches::hash::value::raw_bytes;
use nigh::{CountMin, redis};
use nigh_bench::items::{Items, zipf};
use nigh_bench::race::{Race, wanted};

const WIDTH: u32 = 2000;
const DEPTH: u8 = 7;
const ITEMS: usize = 500_000;
const ROUNDS: usize = 15;

fn main() {
    let items = Items::numbered(0..ITEMS as u64);
    if wanted("insert") {
        insert("count-min insert", &items.slices());
    }
    if wanted("query") {
        query("count-min query", &items.slices());
    }
    if wanted("layouts") {
        layouts();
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
        .enter("nigh", |watch| {
            let mut sketch = native();
            watch.time(|| sketch.insert_many(items));
            check(sketch.count(items[0]));
        })
        .enter("nigh, one at a time", |watch| {
            let mut sketch = native();
            watch.time(|| items.iter().for_each(|item| _ = sketch.insert(item)));
            check(sketch.count(items[0]));
        })
        .enter("nigh, Redis layout", |watch| {
            let mut sketch = redis_layout();
            watch.time(|| sketch.insert_many(items));
            check(sketch.count(items[0]));
        })
        .enter("datasketches", |watch| {
            let mut sketch = rival();
            watch.time(|| items.iter().for_each(|item| sketch.update(raw_bytes::from_slice(item))));
            check(sketch.estimate(raw_bytes::from_slice(items[0])));
        })
        .enter_hashing(items)
        .run(ROUNDS);
}

fn query(title: &str, items: &[&[u8]]) {
    let (mut ours, mut redis, mut theirs) = (native(), redis_layout(), rival());
    ours.insert_many(items);
    redis.insert_many(items);
    items.iter().for_each(|item| theirs.update(raw_bytes::from_slice(item)));
    let check_mean = |sum: u64| check(sum / ITEMS as u64);
    Race::new(title, ITEMS)
        .enter("nigh", |watch| {
            let mut sum = 0;
            watch.time(|| ours.count_each(items, |count| sum += count));
            check_mean(sum);
        })
        .enter("nigh, one at a time", |watch| {
            check_mean(watch.time(|| items.iter().map(|item| ours.count(item)).sum()));
        })
        .enter("nigh, Redis layout", |watch| {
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

/// The two layouts as `CMS.INCRBY` uses them: sized by error, with skewed items and every count kept.
fn layouts() {
    let items = Items::numbered(zipf(1_000_000, 1.0).take(ITEMS));
    let events = Vec::from_iter(items.slices().into_iter().map(|item| (item, 1)));
    let (events, mut race) = (&events, Race::new("count-min weighted insert, at 0.1%", ITEMS));
    macro_rules! enter {
        ($name:literal, $type:ty) => {
            race.enter($name, |watch| {
                let (mut sketch, mut counts) = (<$type>::new(0.001, 0.01).unwrap(), Vec::new());
                watch.time(|| {
                    for batch in events.chunks(1000) {
                        counts.clear();
                        sketch.insert_weighted_each(batch, |count| counts.push(count));
                    }
                });
                assert_eq!(counts.last(), Some(&sketch.count(events[ITEMS - 1].0)));
            });
        };
    }
    enter!("nigh", CountMin);
    enter!("nigh, Redis layout", redis::CountMin);
    race.run(ROUNDS);
}
