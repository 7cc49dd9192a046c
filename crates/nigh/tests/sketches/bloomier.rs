//! The Bloomier filter's promises.

use nigh::host::{supported_levels, with_level};
use nigh::{Bloomier, ErrorKind, sizing, with_memory_budget};

use crate::support::{ABSENT, assert_drawn_at, hits, numbered};

type Item = [u8; 8];

fn entries(count: u64, value_bits: u32) -> Vec<(Item, u64)> {
    let value = |item| nigh::hash(item, 1).checked_shr(64 - value_bits).unwrap_or(0);
    numbered(0..count).into_iter().map(|item| (item, value(item))).collect()
}

fn assert_gives_every_value(map: &Bloomier, entries: &[(Item, u64)]) {
    let (items, values): (Vec<Item>, Vec<_>) =
        entries.iter().map(|(item, value)| (*item, Some(*value))).unzip();
    assert!(map.get_many(&items) == values, "{map:?}");
}

/// False positives are binomial, and must lie within four deviations of the stated rate.
fn measure_error(map: &Bloomier, probes: u64) -> f64 {
    let wrong = hits(map.contains_many(&numbered(ABSENT..ABSENT + probes)));
    assert_drawn_at(map.false_positive_rate(), wrong, probes as f64);
    wrong / probes as f64
}

#[test]
fn a_million_bytes_at_an_error_of_1_in_256_fit_in_18_2_bits_each() {
    let entries = entries(1_000_000, 8);
    let map = Bloomier::new(&entries, 1.0 / 256.0).unwrap();
    assert_gives_every_value(&map, &entries);
    assert_eq!(map.false_positive_rate(), 1.0 / 256.0);
    let bits = 8.0 * map.memory_bytes() as f64 / 1e6;
    println!("{bits:.3} bits an item, error {}", measure_error(&map, 2_000_000));
    assert!(bits <= 18.2);
}

#[test]
fn every_width_of_fingerprint_and_value_works() {
    for fingerprint_bits in 1..=32 {
        for value_bits in [0, 1, 8, 25, 26, 31, 56, 57, 63, 64] {
            let entries = entries(200, value_bits);
            let map = Bloomier::new(&entries, 0.5f64.powi(fingerprint_bits)).unwrap();
            assert_eq!(map.value_bits(), value_bits);
            assert_gives_every_value(&map, &entries);
            assert_eq!(map.get(entries[0].0), Some(entries[0].1));
            measure_error(&map, 5000);
            assert_eq!(Bloomier::from_bytes(&map.to_bytes()).unwrap(), map);
        }
    }
}

/// Few seeds work at the last three sizes, which lie just after the segment length doubles.
#[test]
fn small_and_awkward_sizes_build_and_meet_the_error() {
    for count in (0..300).chain([3551, 11_521, 37_454]) {
        let entries = entries(count, 16);
        let map = Bloomier::with_seed(&entries, 0.01, count).unwrap();
        assert_eq!(map.len(), count);
        assert_gives_every_value(&map, &entries);
        measure_error(&map, 10_000);
    }
}

#[test]
fn an_empty_map_has_no_false_positives() {
    let map = Bloomier::from_items::<Item>(&[], 0.5).unwrap();
    assert!(numbered(0..100).iter().all(|item| map.get(item).is_none()));
    assert_eq!(measure_error(&map, 100), 0.0);
}

#[test]
fn a_repeated_item_counts_once_and_may_not_change_its_value() {
    let mut repeated = entries(1000, 8).repeat(3);
    let map = Bloomier::new(&repeated, 0.01).unwrap();
    assert_eq!(map.len(), 1000);
    assert_gives_every_value(&map, &repeated);
    assert_eq!(Bloomier::from_items(&["same"; 1000], 0.01).unwrap().len(), 1);

    repeated.extend([(*b"conflict", 7), (*b"conflict", 5)]);
    let error = Bloomier::new(&repeated, 0.01).unwrap_err();
    assert_eq!(error.to_string(), "the item 'conflict' has two values: 5 and 7");
}

#[test]
fn every_constructor_and_cpu_level_gives_the_same_filter() {
    let (members, probes) = (numbered(0..5000), numbered(4000..9000));
    let expected = Bloomier::new(&entries(5000, 0), 0.01).unwrap();
    let answers: Vec<_> = probes.iter().map(|probe| expected.contains(probe)).collect();
    let hashes: Vec<_> = members.iter().map(|item| nigh::hash(item, 0)).collect();
    assert_eq!(Bloomier::from_hashes(&hashes, 0.01, 0).unwrap(), expected);
    for level in supported_levels() {
        with_level(level, || {
            assert_eq!(Bloomier::from_items(&members, 0.01).unwrap(), expected);
            assert_eq!(expected.contains_many(&probes), answers);
        });
    }
}

#[test]
fn sizing_matches_the_map() {
    let bytes = sizing::bloomier_bytes(100_000, 0.001, 12).unwrap();
    let map = Bloomier::new(&entries(100_000, 12), 0.001).unwrap();
    assert_eq!(map.memory_bytes(), size_of::<Bloomier>() + bytes as usize);
    assert_eq!(sizing::bloomier_error(100_000, bytes, 12).unwrap(), 1.0 / 1024.0);
    assert_eq!(sizing::bloomier_error(100_000, bytes - 1, 12).unwrap(), 1.0 / 512.0);
    assert!(sizing::bloomier_error(100_000, 1000, 12).is_err());
    assert!(sizing::bloomier_bytes(u64::MAX, 0.01, 0).is_err());
    assert!(sizing::bloomier_bytes(10, 0.01, 65).is_err());
}

#[test]
fn bad_rates_and_a_small_budget_are_refused() {
    for error in [0.0, 1.0, f64::NAN, 1e-10] {
        let refusal = Bloomier::from_items(&["item"], error).unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::InvalidArgument);
    }
    let refusal = with_memory_budget(10_000, || Bloomier::new(&entries(500, 8), 0.01)).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::OutOfMemory);
}
