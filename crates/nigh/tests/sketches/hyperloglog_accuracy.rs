//! HyperLogLog's errors and intervals, against what theory predicts.

use nigh::HyperLogLog;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use rand_distr::Exp1;

use crate::support::{SIGMAS, users};
use crate::trials::Trials;

const MILLION: u64 = 1_000_000;

/// Hashes that leave a sketch as `count` random ones would. When there are many to a register, only
/// its highest rank is drawn: the least of n uniform numbers is nearly exponential with mean 1 / n.
fn stream(random: &mut StdRng, precision: u8, count: u64) -> Vec<u64> {
    let registers = 1u64 << precision;
    if count <= 64 * registers {
        return (0..count).map(|_| random.random()).collect();
    }
    let highest = |register| {
        let least = random.sample::<f64, _>(Exp1) * registers as f64 / count as f64;
        let zeros = -least.log2() as u32;
        register | 1u64.unbounded_shl(zeros + u32::from(precision))
    };
    (0..registers).map(highest).collect()
}

fn sketch_of(precision: u8, streams: &[&[u64]]) -> HyperLogLog {
    let mut sketch = HyperLogLog::with_precision(precision).unwrap();
    for hashes in streams {
        sketch.insert_hashes(hashes).unwrap();
    }
    sketch
}

fn check_estimates(precision: u8, runs: usize, counts: &[u64]) {
    let mut random = StdRng::seed_from_u64(precision.into());
    let standard_error = 1.04 / f64::from(1 << precision).sqrt();
    for &count in counts {
        let mut trials = Trials::default();
        for _ in 0..runs {
            let hashes = stream(&mut random, precision, count);
            trials.record(sketch_of(precision, &[&hashes]).cardinality(), count);
        }
        let predicted = standard_error * count as f64;
        let (bias, spread) = (trials.errors / trials.runs / predicted, trials.spread() / predicted);
        let report = format!(
            "p {precision}, n {count}: bias {bias:+.3}, spread {spread:.3}, coverage {:.3}",
            trials.coverage()
        );
        println!("{report}");
        // The reciprocal of a mean is high by its relative variance.
        // At the first dense count no estimate is too low. That leaves the mean of the upper half of
        // a normal error, whose spread is 0.71 there.
        let first_dense = (3 << precision.min(19) >> 5) + 1;
        let expected = if count == first_dense { 0.71 / std::f64::consts::TAU.sqrt() } else { 0.0 };
        assert!(
            (bias - expected).abs() <= standard_error + SIGMAS / trials.runs.sqrt(),
            "{report}"
        );
        assert!(spread <= *trials.spread_tolerance().end(), "{report}");
        // Below a few dozen items a register, the error is smaller than predicted.
        assert!(count < 64 << precision || trials.spread_tolerance().contains(&spread), "{report}");
        assert!(trials.covers_95_in_100(), "{report}");
    }
}

#[test]
fn estimates_at_the_lowest_precision() {
    check_estimates(8, 2000, &[1, 2, 10, 24, 25, 100, 256, 640, 1300, 10_000]);
    check_estimates(8, 2000, &[6, 9, 12, 15, 18].map(|power| 10u64.pow(power)));
}

#[test]
fn estimates_at_the_default_precision() {
    check_estimates(14, 300, &[1, 100, 1536, 1537, 10_000, 41_000, 82_000]);
    check_estimates(14, 300, &[7, 12, 18].map(|power| 10u64.pow(power)));
}

#[test]
fn estimates_at_high_precisions() {
    check_estimates(18, 30, &[24_576, 24_577, 650_000, 10u64.pow(18)]);
    check_estimates(22, 4, &[49_152, 49_153, MILLION, 10u64.pow(18)]);
}

#[test]
fn real_items_meet_the_standard_error() {
    let items = users(0..50_000);
    let mut trials = Trials::default();
    for seed in 0..200 {
        let mut sketch = HyperLogLog::with_precision(9).unwrap().seeded(seed).unwrap();
        sketch.insert_many(&items).unwrap();
        trials.record(sketch.cardinality(), 50_000);
    }
    let spread = trials.spread() / (50_000.0 * 1.04 / 512f64.sqrt());
    assert!(trials.spread_tolerance().contains(&spread), "{spread}");
}

/// Each region is a number of items, and the bits of the sets that hold them.
fn intersections(precision: u8, runs: usize, sets: usize, regions: &[(u64, u8)]) -> Trials {
    let mut random = StdRng::seed_from_u64(sets as u64);
    let in_all = regions.iter().filter(|(_, members)| members.count_ones() as usize == sets);
    let truth = in_all.map(|(count, _)| count).sum();
    let mut trials = Trials::default();
    for _ in 0..runs {
        let streams: Vec<_> =
            regions.iter().map(|(count, _)| stream(&mut random, precision, *count)).collect();
        let sketch = |set: usize| {
            let own = regions.iter().zip(&streams).filter(|(region, _)| region.1 >> set & 1 == 1);
            sketch_of(precision, &own.map(|(_, hashes)| &hashes[..]).collect::<Vec<_>>())
        };
        let sketches: Vec<_> = (0..sets).map(sketch).collect();
        trials.record(HyperLogLog::intersection(&Vec::from_iter(&sketches)).unwrap(), truth);
    }
    let report = format!(
        "p {precision}, {sets} sets, {:?} ... {:?}: spread {:.1}, half-width {:.1}, coverage {:.3}",
        regions[0],
        regions[regions.len() - 1],
        trials.spread(),
        trials.widths / trials.runs / 2.0,
        trials.coverage()
    );
    println!("{report}");
    assert!(trials.covers_95_in_100(), "{report}");
    trials
}

/// Sets that each have `own` items besides those common to all.
fn flower(sets: usize, own: u64, common: u64) -> Vec<(u64, u8)> {
    (0..sets).map(|set| (own, 1 << set)).chain([(common, u8::MAX >> (8 - sets))]).collect()
}

#[test]
fn intervals_of_large_overlaps_are_honest_and_tight() {
    for (precision, runs, sets, own, common) in [
        (14, 200, 2, 2 * MILLION, 2 * MILLION),
        (10, 1000, 2, 9 * MILLION, 3 * MILLION),
        (10, 1000, 2, MILLION, 9 * MILLION),
        (10, 1000, 3, MILLION, MILLION),
        (10, 300, 5, MILLION, 2 * MILLION),
        (10, 150, 8, MILLION, 4 * MILLION),
    ] {
        let trials = intersections(precision, runs, sets, &flower(sets, own, common));
        // 1.96 deviations each way, and a quarter more for the cautious constant and unseen items.
        let widest = 2.0 * 1.96 * 1.25 * trials.spread() / trials.spread_tolerance().start();
        assert!(trials.widths / trials.runs <= widest, "{sets} sets");
    }
}

#[test]
fn intervals_hold_where_intersections_are_hard() {
    for precision in [8, 10] {
        for sets in [2, 4, 8] {
            intersections(precision, 1200 / sets, sets, &flower(sets, MILLION, 0));
            intersections(precision, 1200 / sets, sets, &flower(sets, 0, MILLION));
            intersections(precision, 1200 / sets, sets, &flower(sets, 150, 60));
        }
        // A small set beside, across and inside a large one.
        for (outside, inside) in [(10, 0), (3000, 0), (3000, 3000), (20_000, 20_000), (0, 3000)] {
            intersections(precision, 300, 2, &[(outside, 0b01), (MILLION, 0b10), (inside, 0b11)]);
        }
        // Any two overlap, and all three do not; then eight sets that each lack one part.
        intersections(precision, 500, 3, &[0b011, 0b101, 0b110].map(|sets| (MILLION, sets)));
        intersections(precision, 150, 8, &Vec::from_iter((0..8).map(|set| (MILLION, !(1 << set)))));
    }
}

#[test]
fn small_intersections_are_nearly_exact() {
    let trials = intersections(14, 200, 3, &flower(3, 700, 300));
    assert!(trials.widths / trials.runs < 1.0 && trials.spread() < 0.1);
    intersections(20, 60, 2, &flower(2, 20_000, 10_000));
}

#[test]
fn a_stored_sketch_is_near_its_entropy() {
    let mut random = StdRng::seed_from_u64(0);
    for count in [100, 1536, 1537, 10_000, 100_000, 10 * MILLION, 10u64.pow(18)] {
        let sketch = sketch_of(14, &[&stream(&mut random, 14, count)]);
        let bytes = sketch.to_bytes();
        println!(
            "{count} items: {} bytes stored, {} in memory",
            bytes.len(),
            sketch.memory_bytes()
        );
        // 2.83 bits a register are 5,800 bytes.
        assert!(bytes.len() as u64 <= (50 + 3 * count).min(6000), "{count}: {}", bytes.len());
        assert_eq!(HyperLogLog::from_bytes(&bytes).unwrap(), sketch);
    }
}
