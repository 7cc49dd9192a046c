//! Top-100 inserts beside heavykeeper's three sketches, on Zipf streams over 100,000 items.
//!
//! Arguments pick the exponents: `0.8` and `1.1`.

use std::collections::HashMap;

use nigh::{TopK, redis};
use nigh_bench::items::{Items, zipf};
use nigh_bench::race::{Race, Stopwatch, wanted};

const K: usize = 100;
const EVENTS: usize = 500_000;
const DISTINCT: u64 = 100_000;
const BATCH: usize = 1000;
const ROUNDS: usize = 21;
const DECAY: f64 = 0.9;
/// Widths and depths for the rival. A power of two spares it a division.
const RIVAL_SIZES: [(usize, usize); 2] = [(2048, 2), (2048, 4)];

type Listed = Vec<Vec<u8>>;
type Contender = Box<dyn Fn(&mut Stopwatch, &[&[u8]]) -> Listed>;

fn main() {
    [0.8, 1.1].into_iter().filter(|exponent| wanted(&exponent.to_string())).for_each(compare);
}

fn compare(exponent: f64) {
    let items = Items::numbered(zipf(DISTINCT, exponent).take(EVENTS));
    let items = items.slices();
    let mut counts = HashMap::<&[u8], u64>::new();
    items.iter().for_each(|item| *counts.entry(item).or_default() += 1);
    let mut highest: Vec<u64> = counts.values().copied().collect();
    let bar = *highest.select_nth_unstable_by(K - 1, |a, b| b.cmp(a)).1;
    let found = |listed: Listed| listed.iter().filter(|item| counts[&item[..]] >= bar).count();

    let mut race = Race::new(format!("top-100 zipf {exponent}"), EVENTS);
    for (name, run) in contenders() {
        let recall = found(run(&mut Stopwatch::default(), &items));
        let (items, found) = (&items, &found);
        println!("top-100 recall, zipf {exponent}\t{name}\t{recall} %\tof the true top {K}");
        race.enter(name, move |watch| {
            assert!(found(run(watch, items)).abs_diff(recall) <= K / 10);
        });
    }
    race.enter_hashing(&items).run(ROUNDS);
}

fn contenders() -> Vec<(String, Contender)> {
    let mut all: Vec<(String, Contender)> = Vec::new();
    let mut enter = |name: &str, run: Contender| all.push((name.into(), run));
    let listed = |top: TopK| top.top().iter().map(|row| row.item.to_vec()).collect();
    enter(
        "nigh",
        Box::new(move |watch, items| {
            let mut top = TopK::with_k(K as u32).unwrap();
            watch
                .time(|| items.chunks(BATCH).try_for_each(|batch| top.insert_many(batch)))
                .unwrap();
            listed(top)
        }),
    );
    enter(
        "nigh, one at a time",
        Box::new(move |watch, items| {
            let mut top = TopK::with_k(K as u32).unwrap();
            watch.time(|| items.iter().try_for_each(|item| top.insert(item))).unwrap();
            listed(top)
        }),
    );
    enter(
        "nigh, Redis layout",
        Box::new(|watch, items| {
            let mut top = redis::TopK::with_dimensions(K as u32, 2000, 5, DECAY).unwrap();
            watch
                .time(|| items.chunks(BATCH).try_for_each(|batch| top.insert_many(batch)))
                .unwrap();
            top.top().iter().map(|(item, _)| item.to_vec()).collect()
        }),
    );
    macro_rules! rival {
        ($name:literal, $make:expr) => {
            for (width, depth) in RIVAL_SIZES {
                let run: Contender = Box::new(move |watch, items| {
                    let mut top = $make(width, depth);
                    watch.time(|| items.iter().for_each(|item| top.add(*item, 1)));
                    top.list().into_iter().map(|node| node.item).collect()
                });
                enter(&format!("heavykeeper, {} {width} x {depth}", $name), run);
            }
        };
    }
    use heavykeeper::{BucketedTopK, CuckooTopK};
    let fastest_hasher = foldhash::fast::FixedState::default;
    rival!("TopK", |width, depth| {
        heavykeeper::TopK::<Vec<u8>, _>::with_hasher(K, width, depth, DECAY, fastest_hasher())
    });
    rival!("BucketedTopK", |width, depth| BucketedTopK::<Vec<u8>>::new(K, width, depth, DECAY));
    rival!("CuckooTopK", |width, depth| CuckooTopK::<Vec<u8>>::new(K, width, depth, DECAY));
    all
}
