//! Count-Min's bounds and exact promises, in both layouts.

use std::collections::HashMap;

use nigh::host::{supported_levels, with_level};
use nigh::{CountMin, ErrorKind, redis, sizing, with_memory_budget};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use rand_distr::Zipf;

use crate::support::SIGMAS;

/// Skewed items, with weights from 0 to 9.
fn events(len: usize) -> Vec<(String, u64)> {
    let (mut random, ranks) = (StdRng::seed_from_u64(1), Zipf::new(100_000.0, 0.8).unwrap());
    let event = |_| (format!("user-{}", random.sample(ranks)), random.random_range(0..10));
    (0..len).map(event).collect()
}

/// The most of `trials` that may fail, four standard deviations above the mean.
fn most_failures(trials: usize, probability: f64) -> usize {
    let mean = trials as f64 * probability;
    (mean + SIGMAS * mean.sqrt()) as usize
}

macro_rules! in_both_layouts {
    ($($layout:ident: $type:ty),+) => {$(
        mod $layout {
            use super::*;

            fn sized(width: u64, depth: u64) -> $type {
                <$type>::with_dimensions(width, depth).unwrap()
            }

            #[test]
            fn counts_are_never_low_and_rarely_past_the_bound() {
                let events = events(500_000);
                let mut sketch = <$type>::new(0.001, 0.01).unwrap();
                sketch.insert_weighted_many(&events);
                let mut truth = HashMap::<&str, u64>::new();
                events.iter().for_each(|(item, weight)| *truth.entry(item).or_default() += weight);
                assert_eq!(sketch.total(), truth.values().sum::<u64>());
                assert!(sketch.error() <= 0.001 && sketch.failure_probability() <= 0.01);

                let excess = |(item, n)| sketch.count(item).checked_sub(n).expect("too low");
                let excesses: Vec<u64> = truth.into_iter().map(excess).collect();
                let past = excesses.iter().filter(|excess| **excess > sketch.error_bound()).count();
                let worst = *excesses.iter().max().unwrap() as f64 / sketch.total() as f64;
                println!("{past} of {} past the bound; the worst by {worst:.6}", excesses.len());
                assert!(past <= most_failures(excesses.len(), 0.01));
            }

            /// The worst stream has all of its weight in items just above the bound.
            #[test]
            fn the_bound_holds_for_the_worst_stream() {
                let probes: Vec<_> = (0..300_000).map(|n| format!("absent-{n}")).collect();
                for probability in [0.05, 0.001, 1e-5] {
                    let mut sketch = <$type>::new(0.01, probability).unwrap();
                    sketch.insert_many(&Vec::from_iter((0..99).map(|n| format!("heavy-{n}"))));
                    assert_eq!(sketch.error_bound(), 0);
                    let past = sketch.count_many(&probes).into_iter().filter(|n| *n > 0).count();
                    println!("asked for {probability}: {past} of {}", probes.len());
                    assert!(past <= most_failures(probes.len(), probability), "{probability}");
                }
            }

            #[test]
            fn batches_equal_single_calls_at_every_level() {
                let events = events(1000);
                let items: Vec<_> = events.iter().map(|(item, n)| item.repeat(*n as usize % 4)).collect();
                for (width, depth) in [(1, 1), (7, 3), (50, 8), (31, 9), (20_000, 17)] {
                    let mut single = sized(width, depth);
                    let running: Vec<_> =
                        events.iter().map(|(item, n)| single.insert_weighted(item, *n)).collect();
                    items.iter().for_each(|item| _ = single.insert(item));
                    let counts: Vec<_> = items.iter().map(|item| single.count(item)).collect();

                    for (level, size) in supported_levels().flat_map(|l| [(l, 1), (l, 37)]) {
                        let (mut batched, mut reported) = (sized(width, depth), Vec::new());
                        with_level(level, || {
                            for events in events.chunks(size) {
                                batched.insert_weighted_each(events, |count| reported.push(count));
                            }
                            items.chunks(size).for_each(|items| batched.insert_many(items));
                            assert_eq!(batched.count_many(&items), counts);
                        });
                        assert!(batched == single && reported == running, "{level:?} {depth}");
                    }
                }
            }

            #[test]
            fn a_merge_is_the_sketch_of_both_streams() {
                let events = events(5000);
                let parts = [&events[..2000], &events[2000..], &events];
                let [mut first, second, whole] = parts.map(|part| {
                    let mut sketch = sized(300, 5);
                    sketch.insert_weighted_many(part);
                    sketch
                });
                assert_eq!(whole.weighted_sum(&[(&second, -1), (&whole, 1)]).unwrap(), first);
                let negative = whole.weighted_sum(&[(&second, 1), (&first, -1)]);
                assert_eq!(negative.unwrap_err().kind(), ErrorKind::Overflow);

                first.merge(&second).unwrap();
                for (other, what) in [(sized(301, 5), "width"), (sized(300, 4), "depth")] {
                    assert!(first.merge(&other).unwrap_err().to_string().contains(what));
                }
                assert_eq!(<$type>::from_bytes(&first.to_bytes()).unwrap(), whole);
                first.clear();
                assert_eq!(first, sized(300, 5));
            }

            #[test]
            fn nothing_wraps() {
                let mut sketch = sized(100, 3);
                let limit = sketch.insert_weighted("a", u64::MAX);
                sketch.insert_weighted_many(&[("a", u64::MAX - 1); 20]);
                sketch.merge(&sketch.clone()).unwrap();
                assert_eq!((sketch.insert("a"), sketch.total()), (limit, u64::MAX));
            }

            #[test]
            fn bad_parameters_are_refused() {
                for (width, depth) in [(0, 1), (1, 0), (1 << 30, 1 << 40), (u64::MAX, 1)] {
                    let error = <$type>::with_dimensions(width, depth).unwrap_err();
                    assert_eq!(error.kind(), ErrorKind::InvalidArgument);
                }
                for rate in [0.0, 1.0, -0.5, f64::NAN] {
                    assert!(<$type>::new(rate, 0.1).is_err() && <$type>::new(0.1, rate).is_err());
                }
                assert!(<$type>::new(1e-300, 0.1).is_err());
                let huge = with_memory_budget(1 << 20, || <$type>::with_dimensions(1, 1 << 50));
                assert_eq!(huge.unwrap_err().kind(), ErrorKind::OutOfMemory);
            }
        }
    )+};
}

in_both_layouts!(native_layout: CountMin, redis_layout: redis::CountMin);

#[test]
fn five_billion_is_exact_natively() {
    let mut sketch = CountMin::new(0.001, 0.01).unwrap();
    assert_eq!(sketch.insert_weighted("a", 5_000_000_000), 5_000_000_000);
    assert_eq!(CountMin::from_bytes(&sketch.to_bytes()).unwrap().count("a"), 5_000_000_000);
    let mut sketch = redis::CountMin::new(0.001, 0.01).unwrap();
    assert_eq!(sketch.insert_weighted("a", 5_000_000_000), u64::from(u32::MAX));
}

/// With half of each row in use, an absent item is counted with the product of the rows' fills only
/// if no two rows are related. Columns that step from one another would add about n / width^2.
#[test]
fn native_rows_are_independent() {
    const SKETCHES: usize = 4000;
    const PROBES: usize = 50;
    let mut random = StdRng::seed_from_u64(2);
    for depth in [8, 12] {
        let mut counted = 0;
        for _ in 0..SKETCHES {
            let mut sketch = CountMin::with_dimensions(32, depth).unwrap();
            (0..22).for_each(|_| _ = sketch.insert_hash(random.random()));
            counted += (0..PROBES).filter(|_| sketch.count_hash(random.random()) > 0).count();
        }
        let expected = (1.0 - (31.0f64 / 32.0).powi(22)).powi(depth as i32);
        assert!(counted <= most_failures(SKETCHES * PROBES, expected), "{depth}: {counted}");
    }
}

#[test]
fn seeds_and_hashes_agree() {
    let seeded = || CountMin::with_dimensions(64, 10).unwrap().seeded(9).unwrap();
    let (mut by_item, mut by_hash) = (seeded(), seeded());
    let items: Vec<_> = events(40).into_iter().map(|(item, _)| item).collect();
    by_item.insert_many(&items);
    by_item.insert_weighted("c", 300);
    by_hash.insert_hashes(&Vec::from_iter(items.iter().map(|item| nigh::hash(item, 9))));
    by_hash.insert_weighted_hash(nigh::hash("c", 9), 300);
    assert_eq!(by_item, by_hash);
    assert_eq!(by_item.count_hash(nigh::hash("c", 9)), 300);

    let error = by_item.merge(&CountMin::with_dimensions(64, 10).unwrap()).unwrap_err();
    assert!(error.to_string().contains("seed") && by_item.seeded(1).is_err());
}

#[test]
fn redis_dimensions_are_worked_out_in_single_precision() {
    for (error, probability, dimensions) in
        [(0.1, 0.125, (20, 3)), (0.03, 0.001, (67, 10)), (0.1, 0.249_999_999_9, (20, 2))]
    {
        let sketch = redis::CountMin::new(error, probability).unwrap();
        assert_eq!((sketch.width(), sketch.depth()), dimensions);
    }
    assert!(redis::CountMin::new(0.1, 1e-300).is_err());
    assert!(redis::CountMin::new(0.1, 0.999_999_999).is_err());
}

#[test]
fn sizing_agrees_with_the_sketch() {
    for (error, probability) in [(0.5, 0.5), (0.001, 0.01), (0.0003, 1e-9)] {
        let sketch = CountMin::new(error, probability).unwrap();
        let bytes = sizing::count_min_bytes(error, probability).unwrap();
        assert_eq!(sketch.memory_bytes(), size_of::<CountMin>() + bytes as usize);
        assert_eq!(sizing::count_min_error(bytes, probability).unwrap(), sketch.error());
    }
    assert!(sizing::count_min_error(16, 0.01).is_err());
}

#[test]
fn conservative_counts_are_never_low_and_far_closer() {
    for (skew, width) in [(0.8, 2719), (1.1, 2719), (1.5, 272)] {
        let ranks = StdRng::seed_from_u64(2).sample_iter(Zipf::new(100_000.0, skew).unwrap());
        let items = Vec::from_iter(ranks.take(500_000).map(|rank: f64| format!("user-{rank}")));
        let mut truth = HashMap::<&str, u64>::new();
        items.iter().for_each(|item| *truth.entry(item).or_default() += 1);
        let mut heaviest = Vec::from_iter(truth);
        heaviest.sort_by_key(|&(item, count)| (std::cmp::Reverse(count), item));

        let mut plain = CountMin::with_dimensions(width, 5).unwrap();
        let [mut careful, mut merged, mut half] =
            [(); 3].map(|()| plain.clone().conservative().unwrap());
        plain.insert_many(&items);
        careful.insert_many(&items);
        merged.insert_many(&items[..250_000]);
        half.insert_many(&items[250_000..]);
        merged.merge(&half).unwrap();
        for sketch in [&careful, &merged] {
            assert!(
                heaviest
                    .iter()
                    .all(|(item, n)| (*n..=plain.count(item)).contains(&sketch.count(item)))
            );
        }
        let [all, top] = [&heaviest[..], &heaviest[..100]].map(|items| {
            [&plain, &careful].map(|sketch| {
                items.iter().map(|(item, n)| sketch.count(item) - n).sum::<u64>() as f64
                    / items.len() as f64
            })
        });
        println!(
            "Zipf {skew}, width {width}: too high by {all:.2?}, and in the top 100 by {top:.2?}"
        );
        assert!(all[1] < 0.7 * all[0] && top[1] < 0.1 * top[0]);
    }
}

#[test]
fn a_conservative_sketch_neither_mixes_nor_subtracts() {
    let mut plain = CountMin::with_dimensions(10, 2).unwrap();
    let careful = plain.clone().conservative().unwrap();
    assert!(plain.merge(&careful).unwrap_err().to_string().contains("update"));
    assert!(careful.weighted_sum(&[(&careful, 2)]).unwrap().is_conservative());
    assert!(careful.weighted_sum(&[(&careful, 2), (&careful, -1)]).is_err());
    plain.insert("item");
    assert_eq!(plain.conservative().unwrap_err().kind(), ErrorKind::InvalidArgument);
}
