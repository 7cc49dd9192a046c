//! The native Top-K, against exact counts.

use std::collections::{HashMap, HashSet};

use nigh::host::{supported_levels, with_level};
use nigh::{ErrorKind, TopK, sizing, with_memory_budget};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rand_distr::Zipf;

type Stream = Vec<(String, u64)>;

fn zipf(seed: u64, events: usize) -> Stream {
    let ranks = SmallRng::seed_from_u64(seed).sample_iter(Zipf::new(100_000.0, 0.8).unwrap());
    ranks.take(events).map(|rank: f64| (format!("user-{rank}"), 1)).collect()
}

/// Items of 0 to 40 bytes, with weights from 0 to a million, whose leaders keep changing.
fn unruly(seed: u64, events: usize) -> Stream {
    let mut random = SmallRng::seed_from_u64(seed);
    let event = |index: usize| {
        let id = (random.random::<f64>().powi(4) * 900.0) as usize + index / 100;
        let item = if id.is_multiple_of(97) {
            String::new()
        } else {
            format!("{id:0width$}", width = id % 41)
        };
        (item, (random.random::<f64>().powi(40) * 1e6) as u64 + random.random_range(0..3))
    };
    (0..events).map(event).collect()
}

fn exact(stream: &[(String, u64)]) -> HashMap<&[u8], u64> {
    let mut counts = HashMap::new();
    for (item, weight) in stream {
        *counts.entry(item.as_bytes()).or_default() += weight;
    }
    counts
}

fn in_chunks(empty: &TopK, stream: &[(String, u64)], chunks: usize) -> TopK {
    let mut whole = empty.clone();
    for chunk in stream.chunks(stream.len().div_ceil(chunks)) {
        let mut part = empty.clone();
        part.insert_weighted_many(chunk).unwrap();
        whole.merge(&part).unwrap();
    }
    whole
}

fn assert_guarantees(top: &TopK, counts: &HashMap<&[u8], u64>) {
    assert_eq!(top.total(), counts.values().sum::<u64>());
    assert!(top.error_bound() <= top.total() / u64::from(top.counters() / 2));
    let rows = top.top();
    assert!(rows.is_sorted_by(|a, b| a.count >= b.count));
    for row in &rows {
        assert_eq!((row.low, row.high), top.bounds(row.item));
    }
    let listed: HashSet<_> = rows.iter().map(|row| row.item).collect();
    for (item, count) in counts {
        let (low, high) = top.bounds(item);
        assert!(low <= *count && *count <= high && high - low <= top.error_bound());
        assert_eq!(top.contains(item), listed.contains(item));
        assert!(top.contains(item) || low <= rows.last().map_or(0, |row| row.count));
    }
}

#[test]
fn the_defaults_find_the_top_of_a_flat_zipf_stream_whole_or_merged() {
    for seed in 0..3 {
        let stream = zipf(seed, 500_000);
        let counts = exact(&stream);
        let mut highest = Vec::from_iter(counts.values().copied());
        highest.sort_unstable_by(|a, b| b.cmp(a));
        for (k, chunks) in [(10, 1), (100, 1), (10, 50), (100, 7), (100, 50), (100, 1000)] {
            let top = in_chunks(&TopK::with_k(k).unwrap(), &stream, chunks);
            let rows = top.top();
            let found = rows.iter().filter(|row| counts[row.item] >= highest[k as usize - 1]);
            let (recall, bytes) = (found.count() as f64 / f64::from(k), top.memory_bytes());
            let bound = top.error_bound();
            println!("top {k} in {chunks} chunks: recall {recall}, {bytes} bytes, bound {bound}");
            assert!(recall >= 0.97 && bytes <= 512_000);
            assert_guarantees(&top, &counts);
        }
    }
}

#[test]
fn bounds_hold_in_tiny_sketches_with_weights_and_merges() {
    for seed in 0..20 {
        let stream = unruly(seed, 5000);
        let counts = exact(&stream);
        for (k, counters) in [(1, 2), (1, 3), (5, 10), (5, 37), (20, 200)] {
            for chunks in [1, 2, 30] {
                let top = in_chunks(&TopK::with_counters(k, counters).unwrap(), &stream, chunks);
                assert_eq!(top.top().len(), k as usize);
                assert_guarantees(&top, &counts);
                assert_eq!(TopK::from_bytes(&top.to_bytes()).unwrap(), top);
            }
        }
    }
}

#[test]
fn counts_are_exact_while_every_item_has_a_counter() {
    let stream = unruly(1, 20_000);
    let mut counts = exact(&stream);
    counts.retain(|_, count| *count > 0);
    let top = in_chunks(&TopK::with_counters(3, counts.len() as u32).unwrap(), &stream, 4);
    assert_eq!(top.error_bound(), 0);
    assert!(counts.iter().all(|(item, count)| top.bounds(item) == (*count, *count)));
}

#[test]
fn the_expelled_items_are_those_that_leave_the_list() {
    let (mut top, mut expulsions) = (TopK::with_counters(4, 16).unwrap(), 0);
    let listed =
        |top: &TopK| HashSet::<Vec<u8>>::from_iter(top.top().iter().map(|row| row.item.into()));
    for event in unruly(2, 5000) {
        let (before, mut expelled) = (listed(&top), HashSet::new());
        top.insert_weighted_each(&[event], |item| expelled.extend(item.map(Vec::from))).unwrap();
        assert_eq!(expelled, &before - &listed(&top));
        expulsions += expelled.len();
    }
    assert!(expulsions > 10);
}

#[test]
fn batches_levels_and_reloads_give_one_state() {
    for stream in [unruly(3, 8000), zipf(3, 8000)] {
        let empty = TopK::with_counters(10, 100).unwrap();
        let (mut single, mut expected) = (empty.clone(), Vec::new());
        for event in &stream {
            let note = |item: Option<&[u8]>| expected.push(item.map(Vec::from));
            single.clone().insert_weighted_each(std::slice::from_ref(event), note).unwrap();
            single.insert_weighted(&event.0, event.1).unwrap();
        }
        for level in supported_levels() {
            let (mut top, mut expelled) = (empty.clone(), Vec::new());
            for batch in stream.chunks(777) {
                let note = |item: Option<&[u8]>| expelled.push(item.map(Vec::from));
                with_level(level, || top.insert_weighted_each(batch, note)).unwrap();
                top = top.try_clone().unwrap();
            }
            assert!(top.to_bytes() == single.to_bytes() && expelled == expected, "{level:?}");
        }
    }
}

#[test]
fn a_refusal_changes_nothing() {
    let mut top = TopK::with_k(2).unwrap();
    top.insert_weighted_many(&[("a", 1), ("b", 1), ("c", 1), ("d", i64::MAX as u64 - 4)]).unwrap();
    let before = top.clone();
    assert_eq!(top.insert_weighted("a", 2).unwrap_err().kind(), ErrorKind::Overflow);
    assert_eq!(top.merge(&before).unwrap_err().kind(), ErrorKind::Overflow);
    let starved = with_memory_budget(0, || top.insert("e"));
    assert_eq!(starved.unwrap_err().kind(), ErrorKind::OutOfMemory);
    let other_k = top.merge(&TopK::with_k(3).unwrap()).unwrap_err();
    assert_eq!(other_k.to_string(), "the sketches differ in k: 2 and 3");
    let other_size = top.merge(&TopK::with_counters(2, 9).unwrap()).unwrap_err();
    assert_eq!(other_size.to_string(), "the sketches differ in counters: 4096 and 9");
    assert_eq!(top, before);
    let bad =
        [TopK::with_k(0), TopK::with_k(u32::MAX), TopK::new(1, f64::NAN), TopK::new(1, 1e-12)];
    assert!(bad.iter().all(|top| top.as_ref().unwrap_err().kind() == ErrorKind::InvalidArgument));
}

#[test]
fn a_sketch_of_few_items_is_small() {
    let mut top = TopK::with_k(100).unwrap();
    top.insert_many(&["a", "b", "c", "a"]).unwrap();
    assert!(top.memory_bytes() <= 512, "{}", top.memory_bytes());
}

#[test]
fn sizing_matches_a_full_sketch() {
    let stream = zipf(4, 50_000);
    for (k, error) in [(1, 0.3), (10, 0.01), (100, 0.0003), (500, 0.1)] {
        let mut top = TopK::new(k, error).unwrap();
        top.insert_weighted_many(&stream).unwrap();
        assert!(top.error_bound() as f64 <= error * top.total() as f64);
        let bytes = sizing::top_k_bytes(k, error).unwrap();
        let allocated = (top.memory_bytes() - size_of::<TopK>()) as u64;
        assert!((bytes * 9 / 10..=bytes).contains(&allocated));
        let reachable = sizing::top_k_error(k, bytes).unwrap();
        assert!(
            reachable <= error.next_up() && sizing::top_k_bytes(k, reachable).unwrap() <= bytes
        );
    }
    assert!(sizing::top_k_error(100, 1000).is_err());
}

#[test]
fn no_unlisted_item_exceeds_the_bound_that_is_given_for_them() {
    for (seed, counters) in (0..6).zip([4, 10, 64, 300, 5000, 200_000]) {
        for stream in [zipf(seed, 30_000), unruly(seed, 30_000)] {
            let (mut top, mut truth) =
                (TopK::with_counters(2, counters).unwrap(), HashMap::<_, u64>::new());
            for (item, weight) in &stream {
                top.insert_weighted(item, *weight).unwrap();
                *truth.entry(item).or_default() += weight;
            }
            let unlisted = truth.iter().filter(|(item, _)| !top.contains(item));
            let most = unlisted.map(|(_, count)| *count).max().unwrap();
            assert!(
                (most..=most + top.error_bound()).contains(&top.unlisted_bound()),
                "{counters}"
            );
        }
    }
}
