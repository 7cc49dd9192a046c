//! t-digest inserts beside datasketches, on a million log-normal values.
//!
//! Arguments pick the parts: `accuracy`, `insert` and `merge`.

use datasketches::tdigest::TDigestMut;
use nigh::{TDigest, redis};
use nigh_bench::items::log_normal;
use nigh_bench::race::{Race, report_error, wanted};

const VALUES: usize = 1_000_000;
const BATCH: usize = 1000;
const ROUNDS: usize = 21;
/// The rival's default, a faster setting and a more accurate one.
const RIVAL_SIZES: [u16; 3] = [200, 100, 500];

fn main() -> anyhow::Result<()> {
    let values: Vec<f64> = log_normal(1.0).take(VALUES).collect();
    let mut sorted = values.clone();
    sorted.sort_by(f64::total_cmp);
    if wanted("accuracy") {
        accuracy(&values, &sorted)?;
    }
    if wanted("insert") {
        insert(&values, sorted[VALUES / 2]);
    }
    if wanted("merge") {
        merge(&values, sorted[VALUES / 2])?;
    }
    Ok(())
}

fn rival(size: u16, values: &[f64]) -> TDigestMut {
    let mut digest = TDigestMut::new(size).expect("a valid size");
    values.iter().for_each(|value| digest.update(*value));
    digest
}

fn accuracy(values: &[f64], sorted: &[f64]) -> anyhow::Result<()> {
    let report = |name: &str, bytes: usize, quantile: &mut dyn FnMut(f64) -> Option<f64>| {
        let errors = (500..1000).map(|per_mille| {
            let estimate = quantile(per_mille as f64 / 1000.0).unwrap_or(f64::INFINITY);
            (estimate / sorted[VALUES / 1000 * per_mille - 1] - 1.0).abs()
        });
        let worst = errors.fold(0.0, f64::max);
        report_error("t-digest worst error, p50 to p99.9", name, worst, (bytes as f64, "bytes"));
    };
    let (mut native, mut redis) = (TDigest::default(), redis::TDigest::default());
    native.insert_many(values)?;
    redis.insert_many(values)?;
    report("nigh", native.memory_bytes(), &mut |q| native.quantile(q));
    report("nigh, Redis layout", redis.memory_bytes(), &mut |q| redis.quantile(q));
    for size in RIVAL_SIZES {
        let mut digest = rival(size, values);
        let (name, bytes) = (format!("datasketches, k = {size}"), digest.estimated_size());
        report(&name, bytes, &mut |q| digest.quantile(q).ok().flatten());
    }
    Ok(())
}

fn check(estimate: Option<f64>, median: f64) {
    assert!(estimate.is_some_and(|estimate| (estimate / median - 1.0).abs() < 0.05));
}

fn insert(values: &[f64], median: f64) {
    let mut race = Race::new("t-digest insert", VALUES);
    race.enter("nigh", |watch| {
        let mut digest = TDigest::default();
        watch
            .time(|| values.chunks(BATCH).try_for_each(|batch| digest.insert_many(batch)))
            .unwrap();
        check(digest.quantile(0.5), median);
    });
    race.enter("nigh, one at a time", |watch| {
        let mut digest = TDigest::default();
        watch.time(|| values.iter().try_for_each(|value| digest.insert(*value))).unwrap();
        check(digest.quantile(0.5), median);
    });
    race.enter("nigh, Redis layout", |watch| {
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
    race.run(ROUNDS);
}

fn merge(values: &[f64], median: f64) -> anyhow::Result<()> {
    let chunks = || values.chunks(10 * BATCH);
    let mut parts = vec![TDigest::default(); chunks().len()];
    for (part, chunk) in parts.iter_mut().zip(chunks()) {
        part.insert_many(chunk)?;
    }
    let rival_parts: Vec<_> = chunks().map(|chunk| rival(RIVAL_SIZES[0], chunk)).collect();
    let mut race = Race::new("t-digest merge", parts.len());
    race.enter("nigh", |watch| {
        let mut digest = TDigest::default();
        watch.time(|| parts.iter().try_for_each(|part| digest.merge(part))).unwrap();
        check(digest.quantile(0.5), median);
    });
    race.enter("datasketches, k = 200", |watch| {
        let mut digest = rival(RIVAL_SIZES[0], &[]);
        watch.time(|| rival_parts.iter().for_each(|part| digest.merge(part)));
        check(digest.quantile(0.5).unwrap(), median);
    });
    race.run(ROUNDS);
    Ok(())
}
