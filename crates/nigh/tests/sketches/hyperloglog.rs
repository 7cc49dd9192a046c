//! What HyperLogLog promises exactly, in both layouts.

use std::ops::Range;

use nigh::host::{supported_levels, with_level};
use nigh::{ErrorKind, HyperLogLog, redis, sizing, with_memory_budget};

use crate::support::users;

fn native(precision: u8, numbers: Range<u64>) -> HyperLogLog {
    let mut sketch = HyperLogLog::with_precision(precision).unwrap();
    sketch.insert_many(&users(numbers)).unwrap();
    sketch
}

fn in_redis(numbers: Range<u64>) -> redis::HyperLogLog {
    let mut sketch = redis::HyperLogLog::new();
    sketch.insert_many(&users(numbers)).unwrap();
    sketch
}

#[test]
fn the_redis_layout_gives_the_figures_of_redis() {
    for (count, estimate, len) in [(1000, 1004, 1902), (100_000, 100_165, 12_304)] {
        let sketch = in_redis(1..count + 1);
        assert_eq!((sketch.estimate(), sketch.as_redis_value().len()), (estimate, len));
        assert!(sketch.memory_bytes() <= len + 40);
    }
}

#[test]
fn a_union_is_the_sketch_of_both_streams_at_the_lower_precision() {
    let streams =
        [(0, 0), (0, 20), (15, 24), (15, 40), (1000, 1537), (5, 60_000), (55_000, 60_000)];
    for (ours, theirs) in [(8, 8), (14, 14), (8, 14), (13, 12), (16, 9), (22, 17)] {
        for (split, end) in streams {
            let (mut a, b) = (native(ours, 0..split), native(theirs, split / 2..end));
            // An empty source has no say in the precision.
            let lower = |source: &HyperLogLog, other: u8| {
                native(if source.is_empty() { other } else { ours.min(theirs) }, 0..end)
            };
            assert_eq!(HyperLogLog::union(&[&b, &a, &b]).unwrap(), lower(&a, theirs));
            let whole = lower(&b, ours);
            a.merge(&b).unwrap();
            assert_eq!(a, whole);
            assert_eq!(a.to_bytes(), whole.to_bytes());
        }
    }
}

#[test]
fn the_highest_ranks_survive_the_sparse_form_and_folding() {
    let extremes = [0, 1, 1 << 63 | 2, 3 << 25 | 3, u64::MAX];
    let filler: Vec<u64> = (0..200).map(|n| 1 << 40 | n << 8 | 77).collect();
    let build = |precision, first: &[u64], then: &[u64]| {
        let mut sketch = HyperLogLog::with_precision(precision).unwrap();
        sketch.insert_hashes(first).unwrap();
        let mut sketch = HyperLogLog::from_bytes(&sketch.to_bytes()).unwrap();
        sketch.insert_hashes(then).unwrap();
        sketch
    };
    let direct = build(8, &filler, &extremes);
    assert_eq!(build(8, &extremes, &filler), direct);
    let mut folded = native(8, 0..0);
    folded.merge(&build(10, &extremes, &filler)).unwrap();
    assert_eq!(folded, direct);
    assert_eq!(HyperLogLog::from_bytes(&direct.to_bytes()).unwrap(), direct);
}

#[test]
fn a_saturated_sketch_counts_every_hash() {
    let mut sketch = HyperLogLog::with_precision(8).unwrap();
    sketch.insert_hashes(&Vec::from_iter(0..256)).unwrap();
    assert_eq!(sketch.estimate(), u64::MAX);
    assert_eq!(HyperLogLog::intersection(&[&sketch, &sketch]).unwrap().high, u64::MAX);
    assert_eq!(HyperLogLog::from_bytes(&sketch.to_bytes()).unwrap(), sketch);
}

#[test]
fn a_redis_merge_counts_as_both_streams() {
    for (split, end) in [(10, 30), (1000, 1600), (1500, 3000), (10, 9000), (9000, 9010)] {
        let mut merged = in_redis(0..split);
        merged.merge(&in_redis(split / 2..end)).unwrap();
        assert_eq!(merged.estimate(), in_redis(0..end).estimate());
    }
}

#[test]
fn batches_equal_single_inserts_at_every_level() {
    let items = users(0..7000);
    let (mut ours, mut theirs) = (HyperLogLog::default(), redis::HyperLogLog::new());
    let mut changes = Vec::new();
    for item in &items {
        changes.push((ours.insert(item).unwrap(), theirs.insert(item).unwrap()));
    }
    for level in supported_levels() {
        for size in [2, 67, 7000] {
            let (mut a, mut b) = (HyperLogLog::default(), redis::HyperLogLog::new());
            with_level(level, || {
                for (items, changes) in items.chunks(size).zip(changes.chunks(size)) {
                    assert_eq!(a.insert_many(items).unwrap(), changes.iter().any(|c| c.0));
                    assert_eq!(b.insert_many(items).unwrap(), changes.iter().any(|c| c.1));
                }
                assert!(!a.insert_many(&items).unwrap() && !b.insert_many(&items).unwrap());
            });
            let bytes = with_level(level, || (a.to_bytes(), b.to_bytes()));
            assert_eq!(bytes, (ours.to_bytes(), theirs.to_bytes()), "{level:?} {size}");
        }
    }
}

#[test]
fn a_long_batch_of_few_items_stays_sparse() {
    for distinct in [24, 25] {
        let mut sketch = HyperLogLog::with_precision(8).unwrap();
        sketch.insert_many(&vec![users(0..distinct); 20].concat()).unwrap();
        assert_eq!(sketch, native(8, 0..distinct));
    }
}

#[test]
fn intersections_take_mixed_precisions_and_either_layout() {
    let (fine, coarse, small) = (native(16, 0..90_000), native(12, 0..70_000), native(14, 0..500));
    let same_precision = HyperLogLog::intersection(&[&native(12, 0..90_000), &coarse]).unwrap();
    assert_eq!(HyperLogLog::intersection(&[&fine, &coarse]).unwrap(), same_precision);
    assert!(HyperLogLog::intersection(&[&small, &fine]).unwrap().estimate.abs_diff(500) < 20);
    assert_eq!(HyperLogLog::intersection(&[&fine, &HyperLogLog::default()]).unwrap().high, 0);

    let (a, b) = (in_redis(0..1000), in_redis(400..9000));
    let common = redis::HyperLogLog::intersection(&[&a, &b]).unwrap();
    assert!((common.low..=common.high).contains(&600) && common.high - common.low < 200);
}

#[test]
fn a_refused_allocation_changes_nothing() {
    let (more, large, large_in_redis) = (users(100..5000), native(14, 0..5000), in_redis(0..5000));
    for budget in [0, 600, 5000, 12_000] {
        let (mut ours, mut theirs) = (native(14, 0..96), in_redis(0..96));
        let errors = [
            with_memory_budget(budget, || ours.insert_many(&more)).unwrap_err(),
            with_memory_budget(budget, || ours.merge(&large)).unwrap_err(),
            with_memory_budget(0, || ours.insert("one more")).unwrap_err(),
            with_memory_budget(budget, || theirs.insert_many(&more)).unwrap_err(),
            with_memory_budget(budget, || theirs.merge(&large_in_redis)).unwrap_err(),
            with_memory_budget(0, || theirs.insert("one more")).unwrap_err(),
        ];
        assert!(errors.iter().all(|error| error.kind() == ErrorKind::OutOfMemory));
        assert_eq!((ours, theirs), (native(14, 0..96), in_redis(0..96)));
    }
}

#[test]
fn bad_parameters_are_refused_by_name() {
    fn refused<T: std::fmt::Debug>(result: nigh::Result<T>, cause: &str) {
        let message = result.unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    for precision in [0, 7, 23, 255] {
        refused(HyperLogLog::with_precision(precision), "8 to 22");
    }
    for error in [0.0, -0.1, 1.0, f64::NAN, 0.0005] {
        refused(HyperLogLog::new(error), "standard error");
    }
    let (mut sketch, seeded) = (native(14, 0..10), HyperLogLog::default().seeded(7).unwrap());
    refused(sketch.merge(&seeded), "seed: 0 and 7");
    refused(HyperLogLog::intersection(&[&sketch, &seeded]), "seed");
    refused(HyperLogLog::intersection(&[&sketch]), "2 to 8");
    refused(HyperLogLog::intersection(&[&sketch; 9]), "2 to 8");
    refused(HyperLogLog::union(&[]), "at least one");
    refused(sketch.seeded(1), "empty");
    refused(sizing::hyperloglog_error(191), "192 bytes");

    let mut one_short = in_redis(0..0).into_redis_value();
    one_short[17] -= 1;
    refused(redis::HyperLogLog::from_redis_value(one_short), "do not cover");
    refused(redis::HyperLogLog::from_redis_value(b"HYLL".to_vec()), "not a HyperLogLog");
}

#[test]
fn sizing_agrees_with_the_sketch() {
    for (error, precision) in [(0.9, 8), (0.065, 8), (0.064, 9), (0.01, 14), (0.000_508, 22)] {
        let mut sketch = HyperLogLog::new(error).unwrap();
        let bytes = sizing::hyperloglog_bytes(error).unwrap();
        assert_eq!(sketch.precision(), precision);
        assert_eq!(sizing::hyperloglog_error(bytes).unwrap(), sketch.standard_error());
        for item in users(0..50_000) {
            sketch.insert(item).unwrap();
            assert!(sketch.memory_bytes() <= size_of::<HyperLogLog>() + bytes as usize);
        }
        assert_eq!(sketch.memory_bytes(), size_of::<HyperLogLog>() + bytes as usize);
    }
}

#[test]
fn the_count_does_not_fall_where_the_sketch_turns_dense() {
    for (precision, seed) in
        (8..=22).flat_map(|precision| (0..6).map(move |seed| (precision, seed)))
    {
        let mut sketch = HyperLogLog::with_precision(precision).unwrap().seeded(seed).unwrap();
        let is_sparse =
            |sketch: &HyperLogLog| sketch.summary().parameters[1].1.to_string() == "sparse";
        let (mut items, mut before) = ((0..).map(|number| format!("u{number}")), 0);
        while is_sparse(&sketch) {
            before = sketch.estimate();
            sketch.insert(items.next().unwrap()).unwrap();
        }
        for item in items.take(10) {
            let count = sketch.cardinality();
            assert!(
                count.estimate >= before && count.low <= count.estimate,
                "{precision}: {before}, {count:?}"
            );
            before = count.estimate;
            sketch.insert(item).unwrap();
        }
    }
}

#[test]
fn an_empty_source_changes_nothing_however_coarse() {
    for (precision, items) in [(14, 10), (14, 50_000), (18, 3000), (9, 3000)] {
        let (fine, empty) = (native(precision, 0..items), native(8, 0..0));
        let mut merged = fine.clone();
        merged.merge(&empty).unwrap();
        assert_eq!(merged, fine);
        for sketches in [[&fine, &empty], [&empty, &fine]] {
            assert_eq!(HyperLogLog::union(&sketches).unwrap(), fine);
        }
        let mut destination = empty;
        destination.merge(&fine).unwrap();
        assert_eq!(destination, native(8, 0..items));
    }
}
