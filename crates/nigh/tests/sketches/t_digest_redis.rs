//! The Redis-layout t-digest, where transcripts cannot reach: its paths, and fields that Redis damages.

use nigh::host::{Loading, supported_levels, with_level};
use nigh::redis::TDigest;
use nigh::{ErrorKind, Result};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::fields::{self, Field, LOADING};

/// Every field of a t-digest is a small number.
fn save(digest: &TDigest) -> Vec<f64> {
    let number = |field| match field {
        Field::Unsigned(value) => value as f64,
        Field::Double(value) => value,
        Field::String(_) => panic!("a t-digest has no strings"),
    };
    fields::save(digest).into_iter().map(number).collect()
}

fn load(numbers: &[f64]) -> Result<TDigest> {
    let field = |(at, number): (usize, &f64)| match at {
        3..=6 => Field::Unsigned(*number as u64),
        _ => Field::Double(*number),
    };
    let fields: Vec<_> = numbers.iter().enumerate().map(field).collect();
    fields::load(&fields, Loading { version: 0, ..LOADING })
}

#[test]
fn a_lone_value_is_saved_as_a_merged_node() {
    let mut digest = TDigest::default();
    digest.insert(42.0).unwrap();
    assert_eq!(save(&digest), [100.0, 42.0, 42.0, 610.0, 1.0, 0.0, 0.0, 1.0, 0.0, 42.0, 1.0]);
}

#[test]
fn the_lone_value_that_redis_leaves_out_is_rebuilt() {
    let digest = load(&[100.0, 42.0, 42.0, 610.0, 0.0, 1.0, 0.0, 0.0, 1.0]).unwrap();
    assert_eq!((digest.len(), digest.quantile(0.5)), (1, Some(42.0)));
}

#[test]
fn the_weightless_centroid_that_redis_then_carries_is_dropped() {
    let header = [100.0, 5.0, 42.0, 610.0, 3.0, 0.0, 1.0, 3.0, 0.0];
    let digest = load(&[&header[..], &[0.0, 5.0, 7.0], &[0.0, 1.0, 1.0]].concat()).unwrap();
    assert_eq!(
        (digest.len(), digest.quantile(0.0), digest.quantile(1.0)),
        (3, Some(5.0), Some(42.0))
    );
}

#[test]
fn an_outer_centroid_of_weight_two_gives_the_extreme() {
    let header = [1.0, 1.0, 3.0, 16.0, 3.0, 0.0, 2.0, 5.0, 0.0];
    let digest = load(&[&header[..], &[1.0, 2.0, 3.0], &[2.0, 1.0, 2.0]].concat()).unwrap();
    assert_eq!([0.0, 0.1, 0.8].map(|q| digest.quantile(q).unwrap()), [1.0, 1.0, 3.0]);
}

#[test]
fn a_trimmed_mean_within_one_centroid_rounds_as_in_redis() {
    let mut digest = TDigest::with_compression(1).unwrap();
    digest.insert_many(&[0.7, 0.501, 8.302, 1.303, 0.804, 4.505]).unwrap();
    assert_eq!(digest.trimmed_mean(0.34, 0.6), Some(1.828));
}

#[test]
fn damaged_fields_are_refused_or_give_a_working_digest() {
    let mut digest = TDigest::with_compression(5).unwrap();
    digest.insert_many(&Vec::from_iter((0..100).map(f64::from))).unwrap();
    let fields = save(&digest);
    for at in 0..fields.len() {
        assert_eq!(load(&fields[..at]).unwrap_err().kind(), ErrorKind::Corrupt);
        for bad in [f64::NAN, f64::INFINITY, f64::MIN, -1.0, 0.0, 0.5, 4e18, 1e19] {
            let mut damaged = fields.clone();
            damaged[at] = bad;
            let Ok(mut digest) = load(&damaged) else { continue };
            digest.insert_many(&[50.5; 100]).unwrap();
            let answers = [digest.quantile(0.3), digest.cdf(50.0), digest.trimmed_mean(0.1, 0.9)];
            assert!(answers.iter().all(|answer| answer.unwrap().is_finite()), "{bad} at {at}");
            assert_eq!(digest.try_clone().unwrap(), digest);
        }
    }
}

#[test]
fn values_near_the_largest_double_give_finite_rising_answers() {
    let (mut digest, mut random) =
        (TDigest::with_compression(3).unwrap(), SmallRng::seed_from_u64(1));
    for _ in 0..2000 {
        let sign = if random.random() { 1.0 } else { -1.0 };
        digest.insert(sign * f64::MAX * random.random_range(0.9..1.0)).unwrap();
    }
    let steps = || (0..=100).map(|step| f64::from(step) / 100.0);
    let quantiles = Vec::from_iter(steps().map(|q| digest.quantile(q).unwrap()));
    let shares = Vec::from_iter(steps().map(|x| digest.cdf((2.0 * x - 1.0) * f64::MAX).unwrap()));
    assert!(quantiles.is_sorted() && shares.is_sorted());
    assert!(quantiles.iter().chain(&shares).all(|answer| answer.is_finite()));
    assert!(digest.trimmed_mean(0.6, 1.0).unwrap().is_finite());
}

#[test]
fn batches_levels_and_reloads_give_one_state() {
    let mut random = SmallRng::seed_from_u64(2);
    let value = |_| [0.0, -0.0, 1.0, random.random::<f64>() - 0.5][random.random_range(0..4)];
    let values: Vec<f64> = (0..5000).map(value).collect();
    let mut start = TDigest::default();
    let mut source = TDigest::default();
    source.insert_many(&values).unwrap();
    // A merge leaves weighted nodes in the buffer.
    start.merge(&source).unwrap();
    let mut single = start.clone();
    values.iter().for_each(|value| single.insert(*value).unwrap());
    for level in supported_levels() {
        let mut digest = start.clone();
        for batch in values.chunks(333) {
            digest = digest.try_clone().unwrap();
            with_level(level, || digest.insert_many(batch)).unwrap();
        }
        assert!(digest.to_bytes() == single.to_bytes(), "{level:?}");
    }
}
