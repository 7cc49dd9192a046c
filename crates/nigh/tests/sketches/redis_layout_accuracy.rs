//! What the Redis layout says of its own error, against the error that it has.

use std::collections::HashMap;

use nigh::{SketchView, redis};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rand_distr::Zipf;

use crate::support::{ABSENT, SIGMAS, hits, numbered};

/// Full filters with different items, since the rate of a small one depends much on them.
fn full_blooms(capacity: u64, error: f64, expansion: u32, links: usize) -> Vec<redis::Bloom> {
    let fill = |run: u64| {
        let mut filter = redis::Bloom::with_expansion(capacity, error, expansion).unwrap();
        let mut item = run << 32;
        while filter.sub_filters() < links || filter.len() < filter.capacity() {
            filter.insert(item.to_le_bytes()).unwrap();
            item += 1;
        }
        filter
    };
    (0..16).map(fill).collect()
}

/// The share of false positives, and what chance may add to it or take from it.
fn measured(filters: &[redis::Bloom], probes: &[[u8; 8]]) -> (f64, f64) {
    let found: f64 = filters.iter().map(|filter| hits(filter.contains_many(probes))).sum();
    let tries = (filters.len() * probes.len()) as f64;
    (found / tries, SIGMAS * (found + 1.0).sqrt() / tries)
}

#[test]
fn a_bloom_filter_reports_its_real_error_or_up_to_three_times_that() {
    let probes = numbered(ABSENT..ABSENT + 100_000);
    for capacity in [1, 3, 10, 33, 100, 1000] {
        for (error, expansion, links) in
            [(0.1, 0, 1), (0.01, 2, 3), (1e-3, 2, 1), (1e-4, 1, 4), (1e-6, 0, 1), (1e-6, 2, 1)]
        {
            let filters = full_blooms(capacity, error, expansion, links);
            let (real, noise) = measured(&filters, &probes);
            let reported = filters.iter().map(|filter| filter.summary().error.unwrap());
            let reported = reported.sum::<f64>() / filters.len() as f64;
            println!("{capacity} at {error}, {links} links: {real:.2e}, reported {reported:.2e}");
            assert!(real - noise <= reported && reported <= 3.0 * (real + noise));
        }
    }
}

#[test]
fn a_bloom_filter_that_is_said_to_meet_its_error_does_and_others_do_not() {
    let probes = numbered(ABSENT..ABSENT + 50_000);
    for capacity in [1, 10, 30, 100, 300] {
        for error in [0.25, 0.1, 0.01, 1e-3, 1e-4] {
            for (expansion, links) in [(0, 1), (1, 32), (2, 7)] {
                let filters = full_blooms(capacity, error, expansion, links);
                let (real, noise) = measured(&filters, &probes[..(5.0 / error) as usize]);
                let meets = redis::Bloom::meets_error(capacity, error, expansion);
                let case = format!("{capacity} at {error} by {expansion}: {real:.2e}, {meets}");
                assert_eq!(filters[0].is_past_error(), !meets, "{case}");
                match meets {
                    true => assert!(real - noise <= 1.2 * error, "{case}"),
                    // The estimate leans high, so a filter may be turned down a little early.
                    false => assert!(real + noise >= 0.8 * error, "{case}"),
                }
            }
        }
    }
}

#[test]
fn usual_bloom_filters_meet_their_error_and_strict_ones_do_not() {
    for (capacity, error) in [(100, 0.01), (1000, 1e-3), (1_000_000, 0.01), (1_000_000, 1e-6)] {
        assert!(redis::Bloom::meets_error(capacity, error, 2), "{capacity} at {error}");
    }
    for (capacity, error) in [(10, 1e-6), (100, 1e-4), (10_000, 1e-6), (1_000_000, 1e-9)] {
        assert!(!redis::Bloom::meets_error(capacity, error, 2), "{capacity} at {error}");
    }
}

#[test]
fn a_cuckoo_filter_is_past_its_error_once_it_has_grown_beyond_it() {
    let (mut filter, probes) =
        (redis::Cuckoo::new(1024).unwrap(), numbered(ABSENT..ABSENT + 100_000));
    for (items, is_past) in [(0..700, false), (700..2000, true), (2000..30_000, true)] {
        filter.insert_many(&numbered(items)).unwrap();
        let real = hits(filter.contains_many(&probes)) / 1e5;
        assert!((filter.summary().error.unwrap() - real).abs() <= SIGMAS * (real / 1e5).sqrt());
        assert_eq!((filter.is_past_error(), real > 0.019), (is_past, is_past));
    }
}

#[test]
fn a_count_min_whose_counter_has_stopped_reports_what_it_lacks() {
    let mut sketch = redis::CountMin::new(0.001, 0.01).unwrap();
    (0..5).for_each(|item| _ = sketch.insert_weighted([item], 1 << 30));
    assert_eq!((sketch.is_past_error(), sketch.summary().error), (false, Some(0.001)));
    (0..20).for_each(|_| _ = sketch.insert_weighted("heavy", 1 << 30));
    let lacking = ((20 << 30) - sketch.count("heavy")) as f64 / sketch.total() as f64;
    assert!(sketch.is_past_error() && sketch.summary().error.unwrap() >= lacking);
}

struct Stream {
    items: Vec<[u8; 8]>,
    counts: HashMap<[u8; 8], u64>,
}

fn zipf(universe: f64, exponent: f64) -> Stream {
    let ranks = SmallRng::seed_from_u64(5).sample_iter(Zipf::new(universe, exponent).unwrap());
    let items = Vec::from_iter(ranks.take(1_000_000).map(|rank| (rank as u64).to_le_bytes()));
    let mut counts = HashMap::new();
    items.iter().for_each(|item| *counts.entry(*item).or_default() += 1);
    Stream { items, counts }
}

impl Stream {
    /// The share of the true top that is listed, and the worst miscount of any item as a share of all.
    fn judge(&self, top: &redis::TopK) -> (f64, f64) {
        let mut counts = Vec::from_iter(self.counts.values().copied());
        counts.sort_unstable_by(|a, b| b.cmp(a));
        let least = counts[top.k() as usize - 1];
        let right = top.top().into_iter().filter(|(item, _)| self.counts[*item] >= least).count();
        let miscounts = self.counts.iter().map(|(item, count)| count.abs_diff(top.count(item)));
        (right as f64 / f64::from(top.k()), miscounts.max().unwrap() as f64 / 1e6)
    }
}

#[test]
fn a_top_k_that_is_sized_from_k_finds_the_list_and_a_narrow_one_says_that_it_cannot() {
    for (universe, exponent) in [(1e5, 0.8), (1e6, 0.8), (1e4, 0.6), (1e6, 1.0), (1e5, 1.3)] {
        let stream = zipf(universe, exponent);
        for k in [1, 10, 100] {
            let (mut sized, mut narrow) =
                (redis::TopK::sized_for(k).unwrap(), redis::TopK::with_k(k).unwrap());
            for top in [&mut sized, &mut narrow] {
                top.insert_many(&stream.items).unwrap();
                let ((recall, miscount), reported) =
                    (stream.judge(top), top.summary().error.unwrap());
                println!(
                    "top {k} of Zipf({exponent}) over {universe}, width {}: recall {recall}, \
                     miscount {miscount}, reported {reported:.4}",
                    top.width()
                );
                assert!(miscount <= reported);
            }
            assert!(stream.judge(&sized).0 >= 0.98);
            assert!(narrow.is_past_error() && !sized.is_past_error());
        }
    }
}

#[test]
fn a_top_k_that_is_sized_from_k_lets_in_a_late_item_among_steady_ones() {
    let old = numbered(0..4000);
    for (weight, steady) in [(30, 0), (60, 0), (1000, 0), (1000, 400)] {
        let mut top = redis::TopK::sized_for(10).unwrap();
        old.iter().for_each(|item| _ = top.insert_weighted(item, weight).unwrap());
        let (mut singly, mut at_once) = (top.clone(), top.clone());
        for others in old.chunks(400).cycle().take(100) {
            let others = others[..steady].iter().map(|item| item.as_ref());
            let items = Vec::from_iter(others.chain([&b"late"[..]; 200]));
            top.insert_many(&items).unwrap();
            items.iter().for_each(|item| _ = singly.insert(item).unwrap());
        }
        let (first, count) = top.top()[0];
        assert!(first == b"late" && (18_500..=20_000).contains(&count), "{count} after {weight}");
        assert!(top == singly && !top.is_past_error());
        at_once.insert_weighted("late", 100_000).unwrap();
        assert!(at_once.count("late") > 99_000);
    }
}

#[test]
fn a_top_k_that_can_take_no_new_item_says_so() {
    let mut top = redis::TopK::with_dimensions(10, 100, 3, 0.9).unwrap();
    assert_eq!((top.summary().error, top.is_past_error()), (Some(0.0), false));
    numbered(0..2000).iter().for_each(|item| _ = top.insert_weighted(item, 1000).unwrap());
    top.insert_many(&["late"; 100_000]).unwrap();
    assert_eq!((top.count("late"), top.summary().error, top.is_past_error()), (0, Some(1.0), true));
}

#[test]
fn a_view_of_a_large_top_k_reports_the_same_error() {
    let mut top = redis::TopK::with_dimensions(10, 1_000_000, 2, 0.9).unwrap();
    top.insert_many(&numbered(0..10_000)).unwrap();
    let (error, file) = (top.summary().error, top.to_bytes());
    assert!(error > Some(0.0));
    assert_eq!(SketchView::new(&file).unwrap().summary().error, error);
}
