//! t-digest inserts beside datasketches, on a million log-normal values.

use datasketches::tdigest::TDigestMut;
use nigh::{TDigest, redis};
use nigh_bench::items::log_normal;
use nigh_bench::race::Race;

use crate::report::{BATCHES, REDIS_LAYOUT, Report, SINGLY};

const VALUES: usize = 1_000_000;
const BATCH: usize = 1000;
/// The rival's default, a faster setting and a more accurate one.
const RIVAL_SIZES: [u16; 3] = [200, 100, 500];

pub(crate) fn compare(report: &mut Report) {
    let values: Vec<f64> = log_normal(1.0).take(VALUES).collect();
    let mut sorted = values.clone();
    sorted.sort_by(f64::total_cmp);
    accuracy(&values, &sorted, report);
    insert(&values, sorted[VALUES / 2], report);
    merge(&values, sorted[VALUES / 2], report);
}

fn rival(size: u16, values: &[f64]) -> TDigestMut {
    let mut digest = TDigestMut::new(size).expect("a valid size");
    values.iter().for_each(|value| digest.update(*value));
    digest
}

fn accuracy(values: &[f64], sorted: &[f64], report: &Report) {
    let report = |name: &str, bytes: usize, quantile: &mut dyn FnMut(f64) -> Option<f64>| {
        let errors = (500..1000).map(|per_mille| {
            let estimate = quantile(per_mille as f64 / 1000.0).unwrap_or(f64::INFINITY);
            (estimate / sorted[VALUES / 1000 * per_mille - 1] - 1.0).abs()
        });
        let worst = errors.fold(0.0, f64::max);
        report.error("t-digest worst error, p50 to p99.9", name, worst, &format!("{bytes} bytes"));
    };
    let (mut native, mut redis) = (TDigest::default(), redis::TDigest::default());
    native.insert_many(values).unwrap();
    redis.insert_many(values).unwrap();
    report(BATCHES, native.memory_bytes(), &mut |q| native.quantile(q));
    report(REDIS_LAYOUT, redis.memory_bytes(), &mut |q| redis.quantile(q));
    for size in RIVAL_SIZES {
        let mut digest = rival(size, values);
        let (name, bytes) = (format!("datasketches, k = {size}"), digest.estimated_size());
        report(&name, bytes, &mut |q| digest.quantile(q).ok().flatten());
    }
}

fn check(estimate: Option<f64>, median: f64) {
    assert!(estimate.is_some_and(|estimate| (estimate / median - 1.0).abs() < 0.05));
}

fn insert(values: &[f64], median: f64, report: &mut Report) {
    let mut race = Race::new(VALUES);
    race.enter(BATCHES, |watch| {
        let mut digest = TDigest::default();
        watch
            .time(|| values.chunks(BATCH).try_for_each(|batch| digest.insert_many(batch)))
            .unwrap();
        check(digest.quantile(0.5), median);
    });
    race.enter(SINGLY, |watch| {
        let mut digest = TDigest::default();
        watch.time(|| values.iter().try_for_each(|value| digest.insert(*value))).unwrap();
        check(digest.quantile(0.5), median);
    });
    race.enter(REDIS_LAYOUT, |watch| {
        let mut digest = redis::TDigest::default();
        watch
            .time(|| values.chunks(BATCH).try_for_each(|batch| digest.insert_many(batch)))
            .unwrap();
        check(digest.quantile(0.5), median);
    });
    for size in RIVAL_SIZES {
        race.enter(format!("datasketches, k = {size}"), move |watch| {
            check(watch.time(|| rival(size, values)).quantile(0.5).unwrap(), median);
        });
    }
    report.race("t-digest insert", &mut race);
}

fn merge(values: &[f64], median: f64, report: &mut Report) {
    let chunks = || values.chunks(10 * BATCH);
    let mut parts = vec![TDigest::default(); chunks().len()];
    for (part, chunk) in parts.iter_mut().zip(chunks()) {
        part.insert_many(chunk).unwrap();
    }
    let rival_parts: Vec<_> = chunks().map(|chunk| rival(RIVAL_SIZES[0], chunk)).collect();
    let mut race = Race::new(parts.len());
    race.enter(BATCHES, |watch| {
        let mut digest = TDigest::default();
        watch.time(|| parts.iter().try_for_each(|part| digest.merge(part))).unwrap();
        check(digest.quantile(0.5), median);
    });
    race.enter("datasketches, k = 200", |watch| {
        let mut digest = rival(RIVAL_SIZES[0], &[]);
        watch.time(|| rival_parts.iter().for_each(|part| digest.merge(part)));
        check(digest.quantile(0.5).unwrap(), median);
    });
    report.race("t-digest merge", &mut race);
}
