//! What is asked of a sketch, in either layout.

use std::time::Duration;

use nigh::host::Either;
use nigh::{Cardinality, HyperLogLog, Parameter, Sketch, Summary, TDigest, either, redis};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::unsuited;
use crate::error::{Result, wrong_value};

/// An item with its count, and its bounds where the layout has them.
pub(super) type Ranked = (Vec<u8>, u64, Option<u64>, Option<u64>);

pub(super) fn contains(
    sketch: &Sketch,
    items: &[&[u8]],
    time: u64,
    last: Option<Duration>,
) -> Result<Vec<bool>> {
    match (sketch, last) {
        (Sketch::RecentFilter(filter), Some(last)) => Ok(filter.contains_last(time, last, items)?),
        (Sketch::RecentFilter(filter), None) => Ok(filter.contains_many(time, items)),
        _ => sketch
            .as_membership()
            .map_or_else(|| unsuited(sketch), |it| Ok(it.contains_items(items))),
    }
}

pub(super) fn counts(
    sketch: &Sketch,
    items: &[&[u8]],
    time: u64,
    last: Option<Duration>,
) -> Result<Vec<u64>> {
    match sketch {
        Sketch::Windowed(ring) => match ring.counts_within(time, last, items) {
            Some(counts) => Ok(counts?),
            None => counts(&ring.merged_within(time, last)?, items, time, last),
        },
        _ => sketch.as_frequency().map_or_else(|| unsuited(sketch), |it| Ok(it.count_items(items))),
    }
}

pub(super) fn cardinality(sketch: &Sketch, others: &[Sketch]) -> Result<Cardinality> {
    fn all<'a, T: nigh::host::Variant>(first: &'a T, others: &'a [Sketch]) -> Result<Vec<&'a T>> {
        let others = others.iter().map(T::of).chain([Some(first)]).collect::<Option<_>>();
        others.map_or_else(|| wrong_value("all must be HyperLogLogs of one layout"), Ok)
    }
    Ok(match (sketch, others) {
        (Sketch::HyperLogLog(counter), []) => counter.cardinality(),
        (Sketch::RedisHyperLogLog(counter), []) => counter.cardinality(),
        (Sketch::Theta(counter), []) => counter.cardinality(),
        (Sketch::HyperLogLog(counter), _) => HyperLogLog::intersection(&all(&**counter, others)?)?,
        (Sketch::RedisHyperLogLog(counter), _) => {
            redis::HyperLogLog::intersection(&all(&**counter, others)?)?
        }
        _ => return unsuited(sketch),
    })
}

pub(super) fn top(sketch: &Sketch) -> Result<Vec<Ranked>> {
    Ok(match sketch {
        Sketch::TopK(top) => top
            .top()
            .iter()
            .map(|it| (it.item.into(), it.count, Some(it.low), Some(it.high)))
            .collect(),
        Sketch::RedisTopK(top) => {
            top.top().into_iter().map(|(item, count)| (item.into(), count, None, None)).collect()
        }
        _ => return unsuited(sketch),
    })
}

fn digest(sketch: &Sketch) -> Result<Either<&TDigest, &redis::TDigest>> {
    Either::of(sketch).map_or_else(|| unsuited(sketch), Ok)
}

pub(super) fn quantiles(
    sketch: &Sketch,
    arguments: &[f64],
    inverse: bool,
) -> Result<Vec<Option<f64>>> {
    let ready = match digest(sketch)? {
        Either::Native(digest) => Either::Native(digest.distribution()),
        Either::Redis(digest) => Either::Redis(digest.compressed()),
    };
    let answer = |it: &f64| either!(&ready, values => if inverse { values.cdf(*it) } else { values.quantile(*it) });
    Ok(arguments.iter().map(answer).collect())
}

pub(super) fn trimmed_mean(sketch: &Sketch, low: f64, high: f64) -> Result<Option<f64>> {
    if !(0.0 <= low && low < high && high <= 1.0) {
        return wrong_value("the quantiles must be from 0 to 1, and the lower one first");
    }
    Ok(either!(digest(sketch)?, digest => digest.trimmed_mean(low, high)))
}

pub(super) fn described(py: Python<'_>, summary: Summary) -> PyResult<Bound<'_, PyDict>> {
    let info = PyDict::new(py);
    info.set_item("kind", summary.kind.name())?;
    info.set_item("layout", summary.layout.name())?;
    info.set_item("bytes", summary.bytes)?;
    info.set_item("items", summary.items)?;
    info.set_item("fill", summary.fill)?;
    info.set_item("error", summary.error)?;
    for (name, value) in summary.parameters {
        let name = name.replace('-', "_");
        match value {
            Parameter::Integer(value) => info.set_item(name, value),
            Parameter::Real(value) => info.set_item(name, value),
            other => info.set_item(name, other.to_string()),
        }?;
    }
    Ok(info)
}
