//! The error and memory of the native Bloom filters.

use std::ops::Range;

use nigh::{Bloom, BloomStyle, CountingBloom, ScalableBloom, hash, sizing};

use crate::support::{ABSENT, SIGMAS, assert_drawn_at, hits, users};

fn hashes(numbers: Range<u64>) -> Vec<u64> {
    numbers.map(|number| hash(number.to_le_bytes(), 0)).collect()
}

fn bits_each(bytes: usize, items: u64) -> f64 {
    bytes as f64 * 8.0 / items as f64
}

fn mean_and_standard_error(samples: &[f64]) -> (f64, f64) {
    let count = samples.len() as f64;
    let mean = samples.iter().sum::<f64>() / count;
    let variance =
        samples.iter().map(|sample| (sample - mean).powi(2)).sum::<f64>() / (count - 1.0);
    (mean, (variance / count).sqrt())
}

/// The mean rate that many full filters report, its standard error, and their false positives.
fn sample(new: impl Fn() -> Bloom, filters: u64, probes: &[u64]) -> (f64, f64, f64) {
    let (mut rates, mut found) = (Vec::new(), 0.0);
    for index in 0..filters {
        let mut filter = new();
        let inserted = hashes(index * filter.capacity()..(index + 1) * filter.capacity());
        filter.insert_hashes(&inserted);
        assert_eq!(hits(filter.contains_hashes(&inserted)), inserted.len() as f64);
        rates.push(filter.false_positive_rate());
        found += hits(filter.contains_hashes(probes));
    }
    let (mean, standard_error) = mean_and_standard_error(&rates);
    (mean, standard_error, found)
}

#[test]
fn tiny_filters_meet_one_in_a_million() {
    let probes = hashes(ABSENT..ABSENT + 25_000);
    for capacity in [10, 100] {
        let (mean, standard_error, found) =
            sample(|| Bloom::new(capacity, 1e-6).unwrap(), 12_000, &probes);
        println!("capacity {capacity}: {found} in 300 million; the bits give {mean:.3e}");
        assert!(mean <= 1e-6 + SIGMAS * standard_error, "{mean}");
        assert_drawn_at(mean, found, 3e8);
    }
}

#[test]
fn both_styles_meet_every_error() {
    let probes = hashes(ABSENT..ABSENT + 4000);
    for style in [BloomStyle::Blocked, BloomStyle::Classic] {
        for error in [0.6, 0.25, 0.03, 1e-3, 1e-4, 1e-6, 1e-12] {
            for capacity in [1, 37, 2000] {
                let new = || Bloom::with_style(capacity, error, style).unwrap();
                let (mean, standard_error, found) = sample(new, 100, &probes);
                assert!(
                    mean <= error + SIGMAS * standard_error,
                    "{style} {capacity} {error}: {mean}"
                );
                assert_drawn_at(mean, found, 400_000.0);
            }
        }
    }
}

#[test]
fn full_at_one_percent_takes_10_2_bits() {
    let mut filter = Bloom::new(1_000_000, 0.01).unwrap();
    let inserted = users(0..1_000_000);
    filter.insert_many(&inserted);
    assert_eq!(hits(filter.contains_many(&inserted)), 1e6);

    let found = hits(filter.contains_many(&users(ABSENT..ABSENT + 2_000_000)));
    let bits = bits_each(filter.memory_bytes(), 1_000_000);
    println!("full at 1%: {:.3}% in {bits:.2} bits", found / 2e4);
    assert_eq!(filter.style(), BloomStyle::Blocked);
    assert!(bits <= 10.2 && filter.false_positive_rate() <= 0.01);
    assert_drawn_at(filter.false_positive_rate(), found, 2e6);
}

#[test]
fn two_cache_lines_meet_one_in_a_million() {
    let mut filter = Bloom::new(200_000, 1e-6).unwrap();
    assert_eq!((filter.style(), filter.hashes()), (BloomStyle::Blocked, 16));
    filter.insert_hashes(&hashes(0..200_000));
    let batches = (0..50).map(|batch| ABSENT + batch * 1_000_000);
    let found =
        batches.map(|start| hits(filter.contains_hashes(&hashes(start..start + 1_000_000)))).sum();
    println!(
        "blocked at 1e-6: {found} in 50 million, {:.1} bits",
        bits_each(filter.memory_bytes(), 200_000)
    );
    assert!(filter.false_positive_rate() <= 1e-6);
    assert_drawn_at(filter.false_positive_rate(), found, 5e7);
}

#[test]
fn grown_from_100_to_a_million_takes_32_bits() {
    let mut filter = ScalableBloom::new(100, 0.01).unwrap();
    let inserted = users(0..1_000_000);
    filter.insert_many(&inserted).unwrap();
    assert_eq!(hits(filter.contains_many(&inserted)), 1e6);

    let found = hits(filter.contains_many(&users(ABSENT..ABSENT + 1_000_000)));
    let bits = bits_each(filter.memory_bytes(), 1_000_000);
    println!("grown: {:.3}% in {bits:.1} bits, {} sub-filters", found / 1e4, filter.sub_filters());
    assert!(bits <= 32.0 && filter.false_positive_rate() <= 0.01);
    assert_drawn_at(filter.false_positive_rate(), found, 1e6);
}

/// After 100 sub-filters the series has given out 99.99% of the error.
#[test]
fn the_error_holds_however_far_it_grows() {
    for error in [0.25, 0.01] {
        let rates = (0..30).map(|seed| {
            let mut filter = ScalableBloom::with_expansion(200, error, 1).unwrap();
            filter.insert_hashes(&hashes(seed << 20..(seed << 20) + 27_000)).unwrap();
            assert!(filter.sub_filters() >= 100);
            filter.false_positive_rate()
        });
        let (mean, standard_error) = mean_and_standard_error(&rates.collect::<Vec<_>>());
        println!("over 100 sub-filters at {error}: {mean:.5}");
        assert!(mean <= error + SIGMAS * standard_error, "{mean}");
    }
}

#[test]
fn counting_takes_39_bits_and_loses_nothing() {
    let mut filter = CountingBloom::new(500_000, 0.01).unwrap();
    let (inserted, absent) = (users(0..500_000), users(ABSENT..ABSENT + 1_000_000));
    filter.insert_many(&inserted);
    let (found, bits) =
        (hits(filter.contains_many(&absent)), bits_each(filter.memory_bytes(), 500_000));
    assert!(bits <= 39.0 && filter.false_positive_rate() <= 0.01);
    assert_drawn_at(filter.false_positive_rate(), found, 1e6);

    let (removed, kept) = inserted.split_at(250_000);
    assert!(removed.iter().all(|item| filter.remove(item)));
    assert_eq!(hits(filter.contains_many(kept)), 250_000.0);
    let left = hits(filter.contains_many(removed));
    println!(
        "counting: {:.3}% in {bits:.1} bits; half removed, {:.3}%",
        found / 1e4,
        left / 2500.0
    );
    assert_drawn_at(filter.false_positive_rate(), left, 250_000.0);
    assert!(filter.false_positive_rate() < 0.001);
}

#[test]
fn a_sparse_filter_is_stored_near_its_entropy() {
    for style in [BloomStyle::Blocked, BloomStyle::Classic] {
        let mut filter = Bloom::with_style(1_000_000, 0.01, style).unwrap();
        filter.insert_many(&users(0..10_000));
        let bits = filter.bits() as f64;
        let set = 1.0 - (-10_000.0 * f64::from(filter.hashes()) / bits).exp();
        let entropy = bits / 8.0 * -(set * set.log2() + (1.0 - set) * (1.0 - set).log2());
        let stored = filter.to_bytes();
        println!("{style} at 1% of capacity: {} bytes, entropy {entropy:.0}", stored.len());
        assert!(stored.len() as f64 <= 1.15 * entropy);
        assert_eq!(Bloom::from_bytes(&stored).unwrap(), filter);
    }
}

/// The standard deviation of the estimate of `items` from the clear bits (Whang and others, 1990).
fn estimate_deviation(filter: &Bloom, items: f64) -> f64 {
    let (bits, hashes) = (filter.bits() as f64, f64::from(filter.hashes()));
    let load = items * hashes / bits;
    let spread = match filter.style() {
        // An item's eight bits share a block, so loads vary together: at worst, eightfold.
        BloomStyle::Blocked => 8.0,
        _ => 1.0,
    };
    (spread * bits * (load.exp() - load - 1.0)).sqrt() / hashes
}

#[test]
fn estimates_follow_unions_and_intersections() {
    for style in [BloomStyle::Blocked, BloomStyle::Classic] {
        let filled = |numbers| {
            let mut filter = Bloom::with_style(100_000, 0.01, style).unwrap();
            filter.insert_hashes(&hashes(numbers));
            filter
        };
        for shared in [0, 1000, 30_000, 60_000] {
            let (a, b) = (filled(0..60_000), filled(60_000 - shared..120_000 - shared));
            let (mut union, mut both) = (a.clone(), a.clone());
            union.merge(&b).unwrap();
            both.intersect(&b).unwrap();
            assert_eq!(union, filled(0..120_000 - shared));
            assert_eq!(hits(both.contains_hashes(&hashes(60_000 - shared..60_000))), shared as f64);

            let (one, all) =
                (estimate_deviation(&a, 6e4), estimate_deviation(&a, (120_000 - shared) as f64));
            println!(
                "{style}, {shared} shared: union {}, intersection {}",
                union.estimate(),
                both.estimate()
            );
            assert!(a.estimate().abs_diff(60_000) as f64 <= SIGMAS * one);
            assert!(union.estimate().abs_diff(120_000 - shared) as f64 <= SIGMAS * all);
            // The errors of the three estimates partly cancel, so this is an upper bound.
            assert!(both.estimate().abs_diff(shared) as f64 <= SIGMAS * all);

            let mut again = filled(0..0);
            again.merge(&both).unwrap();
            assert_eq!(again.estimate(), both.estimate());
        }
    }
}

#[test]
fn sizing_matches_the_filters_and_inverts() {
    for capacity in [1, 100, 5000, 1_000_000] {
        for error in [0.3, 0.01, 1e-4, 1e-9] {
            let bytes = sizing::bloom_bytes(capacity, error).unwrap();
            let filter = Bloom::new(capacity, error).unwrap();
            let classic = Bloom::with_style(capacity, error, BloomStyle::Classic).unwrap();
            assert_eq!(bytes, filter.bits().div_ceil(8));
            assert!(filter.bits() as f64 <= 1.1 * classic.bits() as f64);
            let best = sizing::bloom_error(capacity, bytes).unwrap();
            assert!(sizing::bloom_bytes(capacity, best).unwrap() <= bytes);
            assert!(best <= error * 1.0001, "{capacity} {error} {best}");

            let bytes = sizing::counting_bloom_bytes(capacity, error).unwrap();
            let memory = CountingBloom::new(capacity, error).unwrap().memory_bytes();
            assert_eq!(bytes as usize, memory - size_of::<CountingBloom>());
            let best = sizing::counting_bloom_error(capacity, bytes).unwrap();
            assert!(sizing::counting_bloom_bytes(capacity, best).unwrap() <= bytes);
            assert!(best <= error * 1.0001, "{capacity} {error} {best}");
        }
    }
    assert!(sizing::bloom_error(1_000_000, 10).is_err());
    assert!(sizing::bloom_error(0, 10).is_err());
}
