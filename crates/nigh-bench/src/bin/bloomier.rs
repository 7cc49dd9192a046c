//! Bloomier filters without values beside the `xorf` crate's `BinaryFuse8`, both at an error of 2^-8.
//! An argument gives the number of items.

use std::hash::{BuildHasher, Hasher};
use std::hint::black_box;

use foldhash::fast::FixedState;
use nigh::Bloomier;
use nigh_bench::items::{Items, seeded};
use nigh_bench::race::Race;
use rand::seq::SliceRandom;
use xorf::{BinaryFuse8, Filter};

const ERROR: f64 = 1.0 / 256.0;
const ROUNDS: usize = 9;

/// The rival takes only `u64` keys, so its user must hash.
#[inline(always)]
fn fold(item: &[u8]) -> u64 {
    let mut hasher = FixedState::default().build_hasher();
    hasher.write(item);
    hasher.finish()
}

fn build_rival(items: &[&[u8]], hash: impl Fn(&[u8]) -> u64) -> BinaryFuse8 {
    items.iter().map(|item| hash(item)).collect::<Vec<_>>().try_into().unwrap()
}

fn count(items: &[&[u8]], contains: impl Fn(&[u8]) -> bool) -> usize {
    items.iter().filter(|item| contains(item)).count()
}

fn race_builds(items: &[&[u8]]) {
    let mut race = Race::new(format!("build {}", items.len()), items.len());
    race.enter("nigh", |watch| {
        assert!(watch.time(|| Bloomier::from_items(items, ERROR)).unwrap().contains(items[0]));
    });
    race.enter("xorf foldhash", |watch| {
        assert!(watch.time(|| build_rival(items, fold)).contains(&fold(items[0])));
    });
    race.run(ROUNDS);
}

fn race_queries(items: &[&[u8]], probes: &[&[u8]], strangers: &[&[u8]]) {
    let (ours, rival) = (Bloomier::from_items(items, ERROR).unwrap(), build_rival(items, fold));
    let ask_ours = |items| count(items, |item| ours.contains(item));
    let ask_rival = |items| count(items, |item| rival.contains(&fold(item)));
    let sizes = [("nigh", ours.memory_bytes()), ("xorf", rival.len())];
    for ((name, bytes), wrong) in sizes.into_iter().zip([ask_ours(strangers), ask_rival(strangers)])
    {
        let [bits, percent] =
            [8 * bytes, 100 * wrong].map(|total| total as f64 / items.len() as f64);
        println!("error\t{name}\t{percent:.3}%\t{bits:.2} bits an item");
    }
    assert_eq!([ask_ours(items), ask_rival(items)], [items.len(); 2]);

    let expected = ask_ours(probes);
    let mut race = Race::new(format!("query {}", items.len()), probes.len());
    race.enter("nigh batch", |watch| {
        let answers = watch.time(|| ours.contains_many(probes));
        assert_eq!(answers.into_iter().filter(|found| *found).count(), expected);
    });
    race.enter("nigh single", |watch| assert_eq!(watch.time(|| ask_ours(probes)), expected));
    race.enter("xorf foldhash", |watch| {
        assert!(watch.time(|| ask_rival(probes)) >= probes.len() / 2);
    });
    race.enter("floor: hashing", |watch| {
        watch.time(|| probes.iter().fold(0, |all, item| all ^ nigh::hash(item, black_box(0))));
    });
    race.run(ROUNDS);
}

fn main() {
    let chosen = std::env::args().nth(1).map(|word| word.parse().expect("a number of items"));
    for len in chosen.map_or(vec![100_000, 1_000_000, 4_000_000], |len: u64| vec![len]) {
        let (items, strangers) = (Items::numbered(0..len), Items::numbered(len..2 * len));
        // Half of the probes are present, in no order that a branch predictor could learn.
        let mut numbers: Vec<u64> = (len / 2..len + len / 2).collect();
        numbers.shuffle(&mut seeded());
        let probes = Items::numbered(numbers);
        race_builds(&items.slices());
        race_queries(&items.slices(), &probes.slices(), &strangers.slices());
    }
}
