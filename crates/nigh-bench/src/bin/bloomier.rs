//! Bloomier filters without values beside the `xorf` crate's `BinaryFuse8`, both at an error of 2^-8.
//! Arguments pick the sizes: `100k`, `1m` and `4m`. Half of the items queried are present.

use nigh::Bloomier;
use nigh_bench::items::{Items, foldhash, trues};
use nigh_bench::race::{Race, bits_each, report_error, wanted};
use xorf::{BinaryFuse8, Filter};

const ERROR: f64 = 1.0 / 256.0;
const ROUNDS: usize = 9;

/// The rival takes only `u64` keys, so its user must hash.
fn build_rival(items: &[&[u8]]) -> BinaryFuse8 {
    items.iter().map(|item| foldhash(item)).collect::<Vec<_>>().try_into().unwrap()
}

fn count(items: &[&[u8]], contains: impl Fn(&[u8]) -> bool) -> usize {
    items.iter().filter(|item| contains(item)).count()
}

fn race_builds(size: &str, items: &[&[u8]]) {
    let mut race = Race::new(format!("bloomier build {size}"), items.len());
    race.enter("nigh", |watch| {
        assert!(watch.time(|| Bloomier::from_items(items, ERROR)).unwrap().contains(items[0]));
    });
    race.enter("xorf", |watch| {
        assert!(watch.time(|| build_rival(items)).contains(&foldhash(items[0])));
    });
    race.run(ROUNDS);
}

fn race_queries(size: &str, items: &[&[u8]], probes: &[&[u8]], strangers: &[&[u8]]) {
    let (ours, rival) = (Bloomier::from_items(items, ERROR).unwrap(), build_rival(items));
    let ask_ours = |items| count(items, |item| ours.contains(item));
    let ask_rival = |items| count(items, |item| rival.contains(&foldhash(item)));
    let sizes = [("nigh", ours.memory_bytes()), ("xorf", rival.len())];
    for ((name, bytes), wrong) in sizes.into_iter().zip([ask_ours(strangers), ask_rival(strangers)])
    {
        let (error, memory) =
            (wrong as f64 / strangers.len() as f64, bits_each(bytes, items.len()));
        report_error(&format!("bloomier error {size}"), name, error, memory);
    }
    assert_eq!([ask_ours(items), ask_rival(items)], [items.len(); 2]);

    let expected = ask_ours(probes);
    let mut race = Race::new(format!("bloomier query {size}"), probes.len());
    race.enter("nigh", |watch| {
        assert_eq!(watch.time(|| trues(ours.contains_many(probes))), expected);
    });
    race.enter("nigh, one at a time", |watch| {
        assert_eq!(watch.time(|| ask_ours(probes)), expected)
    });
    race.enter("xorf", |watch| {
        assert!(watch.time(|| ask_rival(probes)) >= probes.len() / 2);
    });
    race.enter_hashing(probes).enter_line_reads(3 * probes.len(), ours.memory_bytes()).run(ROUNDS);
}

fn main() {
    let sizes = [("100k", 100_000), ("1m", 1_000_000), ("4m", 4_000_000)];
    for (size, len) in sizes.into_iter().filter(|(size, _)| wanted(size)) {
        let (items, strangers) = (Items::numbered(0..len), Items::numbered(len..2 * len));
        let probes = Items::shuffled(len / 2..len + len / 2);
        race_builds(size, &items.slices());
        race_queries(size, &items.slices(), &probes.slices(), &strangers.slices());
    }
}
