//! The native t-digest on values that lie in clusters, with wide empty ranges between them.

use nigh::TDigest;
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_distr::{Exp1, StandardNormal};

/// Each cluster's place, width and share.
type Clusters = &'static [(f64, f64, f64)];
type Shape = fn(&mut SmallRng) -> f64;

const CLUSTERS: [Clusters; 9] = [
    &[(0.0, 7.0, 0.951), (1500.0, 0.0, 0.049)],
    &[(0.0, 7.0, 0.5), (1500.0, 7.0, 0.5)],
    &[(0.0, 1.0, 0.3), (20.0, 1.0, 0.7)],
    &[(-1e9, 0.0, 0.02), (0.0, 5.0, 0.98)],
    &[(0.0, 7.0, 0.97), (1500.0, 0.0, 0.01), (3000.0, 0.0, 0.01), (5000.0, 0.0, 0.01)],
    &[(0.0, 7.0, 0.5), (400.0, 1.0, 0.002), (1500.0, 7.0, 0.498)],
    &[(0.0, 7.0, 0.6), (100.0, 0.0, 0.001), (1500.0, 70.0, 0.399)],
    &[(1.0, 0.2, 0.4), (10.0, 0.2, 0.01), (100.0, 2.0, 0.3), (1000.0, 20.0, 0.29)],
    &[(0.0, 1.0, 0.2), (50.0, 1.0, 0.2), (100.0, 1.0, 0.2), (150.0, 1.0, 0.2), (200.0, 1.0, 0.2)],
];

const SHAPES: [(&str, Shape); 3] = [
    ("uniform", |random| random.random()),
    ("normal", |random| random.sample::<f64, _>(StandardNormal) / 6.0),
    ("exponential", |random| random.sample::<f64, _>(Exp1) / 8.0),
];

fn digest_of(values: &[f64], compression: u32, parts: usize) -> TDigest {
    let mut whole = TDigest::with_compression(compression).unwrap();
    for values in values.chunks(values.len().div_ceil(parts)) {
        let mut part = TDigest::with_compression(compression).unwrap();
        part.insert_many(values).unwrap();
        whole.merge(&part).unwrap();
    }
    whole
}

#[test]
fn p95_of_latencies_with_a_timeout_is_a_latency() {
    let mut random = SmallRng::seed_from_u64(1);
    let mut values = Vec::from_iter((0..95_100).map(|_| 7.0 * random.random::<f64>()));
    values.resize(100_000, 1500.0);
    values.shuffle(&mut random);
    let digest = digest_of(&values, 100, 1);
    assert!((digest.quantile(0.95).unwrap() - 6.993).abs() < 0.01);
    assert_eq!([8.0, 1499.0].map(|value| digest.rank(value)), [Some(95_100); 2]);
    assert_eq!(digest.value_at_rank(95_100), Some(1500.0));
}

/// No value has a rank in the middle three fifths of a gap, so no quantile lies there either.
#[test]
fn no_rank_lies_deep_inside_a_gap() {
    let (mut random, mut failures) = (SmallRng::seed_from_u64(2), Vec::new());
    for (clusters, (shape, draw)) in CLUSTERS.iter().flat_map(|all| SHAPES.map(|it| (all, it))) {
        for len in [1000.0, 20_000.0, 200_000.0] {
            let groups = Vec::from_iter(clusters.iter().map(|(place, width, share)| {
                Vec::from_iter(
                    (0..(share * len) as usize).map(|_| place + width * draw(&mut random)),
                )
            }));
            let gaps = Vec::from_iter(groups.windows(2).map(|pair| {
                let low = pair[0].iter().copied().fold(f64::MIN, f64::max);
                let high = pair[1].iter().copied().fold(f64::MAX, f64::min);
                [0.2, 0.8].map(|share| low + (high - low) * share)
            }));
            let (in_turn, mut shuffled) = (groups.concat(), groups.concat());
            shuffled.shuffle(&mut random);
            for (order, values) in [("in turn", in_turn), ("shuffled", shuffled)] {
                for (compression, parts) in [(100, 1), (100, 2), (100, 50), (580, 1), (580, 7)] {
                    let digest = digest_of(&values, compression, parts);
                    let inside = |[low, high]: &[f64; 2]| digest.cdf(*low) != digest.cdf(*high);
                    failures.extend(gaps.iter().filter(|gap| inside(gap)).map(|gap| {
                        format!(
                            "{clusters:?} {shape} {len} {order} {compression} in {parts}: {gap:.0?}"
                        )
                    }));
                }
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
