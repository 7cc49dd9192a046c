//! The scalar functions: questions to a sketch, operations on two, and conversions.

use std::sync::Arc;

use nigh::{Cardinality, Import, ItemRule, Quantiles, Sketch, ValueType};

use crate::Result;
use crate::api::Declared::{self, Any, Bigint, Blob, Boolean, Double, List, Map, Struct, Varchar};
use crate::api::{Scalar, Value, Vector};
use crate::decoded::{Decoded, Opened};
use crate::settings;
use crate::values::{self, Picks, Values};

type Run = fn(&[Vector<'_>], &mut Decoded, &mut [Value]) -> Result;

const fn scalar(
    name: &'static str,
    parameters: &'static [Declared],
    result: Declared,
    run: Run,
) -> Scalar<Decoded> {
    Scalar { name, parameters, result, run }
}

const BOUNDS: Declared = Struct(&[("low", Bigint), ("high", Bigint)]);
const TOP: Declared =
    Struct(&[("item", Varchar), ("count", Bigint), ("low", Bigint), ("high", Bigint)]);
const TOP_BYTES: Declared =
    Struct(&[("item", Blob), ("count", Bigint), ("low", Bigint), ("high", Bigint)]);
const INFO: Declared = Struct(&[
    ("kind", Varchar),
    ("layout", Varchar),
    ("bytes", Bigint),
    ("items", Bigint),
    ("fill", Double),
    ("error", Double),
    ("parameters", Map),
]);

/// The overloads of a function stand together.
#[rustfmt::skip]
pub(crate) static ALL: &[Scalar<Decoded>] = &[
    scalar("nigh_estimate", &[Blob], Bigint, |a, d, v| describe(a, d, v, estimate)),
    scalar("nigh_bounds", &[Blob], BOUNDS, |a, d, v| describe(a, d, v, bounds)),
    scalar("nigh_top", &[Blob], List(&TOP), |a, d, v| describe(a, d, v, |it| top(it, true))),
    scalar("nigh_top_bytes", &[Blob], List(&TOP_BYTES), |a, d, v| describe(a, d, v, |it| top(it, false))),
    scalar("nigh_info", &[Blob], INFO, |a, d, v| describe(a, d, v, info)),
    scalar("nigh_quantile", &[Blob, Double], Double, quantiles),
    scalar("nigh_quantile", &[Blob, List(&Double)], List(&Double), quantiles),
    scalar("nigh_count", &[Blob, Any], Bigint, |a, d, v| look_up(a, d, v, counts)),
    scalar("nigh_contains", &[Blob, Any], Boolean, |a, d, v| look_up(a, d, v, memberships)),
    scalar("nigh_union", &[Blob, Blob], Blob, |a, d, v| combine(a, d, v, Sketch::unite)),
    scalar("nigh_intersect", &[Blob, Blob], Blob, |a, d, v| combine(a, d, v, Sketch::intersect)),
    scalar("nigh_subtract", &[Blob, Blob], Blob, |a, d, v| combine(a, d, v, Sketch::subtract)),
    scalar("nigh_to_datasketches", &[Blob], Blob, |a, d, v| describe(a, d, v, image)),
    scalar("nigh_from_datasketches", &[Blob], Blob, import),
    scalar("nigh_from_datasketches", &[Blob, Any], Blob, import),
];

/// Answers a question that needs nothing but the sketch.
fn describe(
    arguments: &[Vector<'_>],
    decoded: &mut Decoded,
    answers: &mut [Value],
    ask: fn(&Opened) -> Result<Value>,
) -> Result {
    decoded.each(&arguments[0], |opened, rows| {
        let copies = std::iter::repeat_n(ask(opened)?, rows.len());
        rows.iter().zip(copies).for_each(|(row, answer)| answers[*row] = answer);
        Ok(())
    })
}

/// The trait that answers a question, if the sketch has it.
fn asked<'a, T>(opened: &'a Opened, lend: fn(&'a Sketch) -> Option<T>, what: &str) -> Result<T> {
    let sketch = opened.answering()?;
    lend(sketch).ok_or_else(|| format!("a {} sketch has no {what}", sketch.kind()).into())
}

fn cardinality(opened: &Opened) -> Result<Cardinality> {
    Ok(asked(opened, Sketch::as_distinct_count, "count of distinct items")?.cardinality())
}

fn estimate(opened: &Opened) -> Result<Value> {
    Value::count(cardinality(opened)?.estimate)
}

fn bounds(opened: &Opened) -> Result<Value> {
    let Cardinality { low, high, .. } = cardinality(opened)?;
    Ok(Value::Nested([Value::count(low)?, Value::count(high)?].into()))
}

fn optional_count(count: Option<u64>) -> Result<Value> {
    count.map_or(Ok(Value::Null), Value::count)
}

fn top(opened: &Opened, as_text: bool) -> Result<Value> {
    let ranked = asked(opened, Sketch::as_ranked_items, "heaviest items")?.ranked();
    let rows = ranked.iter().map(|row| {
        if as_text && str::from_utf8(row.item).is_err() {
            return Err("an item is not UTF-8 text: nigh_top_bytes lists the items as BLOBs".into());
        }
        let (low, high) = row.bounds.unzip();
        let (item, count) = (Value::string(row.item)?, Value::count(row.count)?);
        Ok(Value::Nested([item, count, optional_count(low)?, optional_count(high)?].into()))
    });
    rows.collect::<Result<_>>().map(Value::Nested)
}

fn info(opened: &Opened) -> Result<Value> {
    let summary = opened.sketch.summary();
    let parameters = summary.parameters.iter().map(|(name, value)| {
        Ok(Value::Nested([Value::string(*name)?, Value::string(value.to_string())?].into()))
    });
    Ok(Value::Nested(Box::new([
        Value::string(summary.kind.name())?,
        Value::string(summary.layout.name())?,
        Value::count(summary.bytes as u64)?,
        optional_count(summary.items)?,
        Value::real(summary.fill),
        Value::real(summary.error),
        Value::Nested(parameters.collect::<Result<_>>()?),
    ])))
}

/// Each row has one share, or a list of them.
fn quantiles(arguments: &[Vector<'_>], decoded: &mut Decoded, answers: &mut [Value]) -> Result {
    let (shares, elements) = (&arguments[1], arguments[1].elements());
    decoded.each(&arguments[0], |opened, rows| {
        let digest = asked(opened, Sketch::as_quantiles, "quantiles")?;
        for row in rows.iter().copied().filter(|row| shares.is_valid(*row)) {
            answers[row] = match &elements {
                None => quantile(digest, shares, row)?,
                Some(elements) => {
                    let all = shares.span(row).map(|place| quantile(digest, elements, place));
                    Value::Nested(all.collect::<Result<_>>()?)
                }
            };
        }
        Ok(())
    })
}

fn quantile(digest: &dyn Quantiles, shares: &Vector<'_>, place: usize) -> Result<Value> {
    match shares.is_valid(place).then(|| shares.slots::<f64>()[place]) {
        None => Ok(Value::Null),
        Some(share @ 0.0..=1.0) => Ok(Value::real(digest.quantile(share))),
        Some(share) => Err(format!("{share} is no quantile from 0 to 1").into()),
    }
}

/// Answers a question about each row's item.
fn look_up(
    arguments: &[Vector<'_>],
    decoded: &mut Decoded,
    answers: &mut [Value],
    ask: fn(&Opened, Values<'_>) -> Result<Vec<Value>>,
) -> Result {
    decoded.each(&arguments[0], |opened, rows| {
        values::read_items(&arguments[1], Picks::of(rows), &mut |items, rows| {
            rows.iter().zip(ask(opened, items)?).for_each(|(row, answer)| answers[*row] = answer);
            Ok(())
        })
    })
}

fn counts(opened: &Opened, items: Values<'_>) -> Result<Vec<Value>> {
    let counts = match items {
        Values::Items(items) => opened.sketch.count_at(items, opened.time(), None)?,
        Values::Integers(all) => opened.sketch.count_integers_at(all, opened.time(), None)?,
        Values::Numbers(_) => unreachable!("items were read"),
    };
    counts.into_iter().map(Value::count).collect()
}

fn memberships(opened: &Opened, items: Values<'_>) -> Result<Vec<Value>> {
    let found = match items {
        Values::Items(items) => opened.sketch.contains_at(items, opened.time(), None)?,
        Values::Integers(all) => opened.sketch.contains_integers_at(all, opened.time(), None)?,
        Values::Numbers(_) => unreachable!("items were read"),
    };
    Ok(found.into_iter().map(Value::Boolean).collect())
}

fn combine(
    arguments: &[Vector<'_>],
    decoded: &mut Decoded,
    answers: &mut [Value],
    operation: fn(&mut Sketch, &Sketch) -> nigh::Result<()>,
) -> Result {
    let (left, right) = (&arguments[0], &arguments[1]);
    let mut open = |column: &Vector<'_>, row: usize| {
        let (file, next) = (column.strings(), (row + 1) % column.len());
        decoded.open(file(row), std::ptr::eq(file(row), file(next)))
    };
    for row in (0..left.len()).filter(|row| left.is_valid(*row) && right.is_valid(*row)) {
        let mut result = match Arc::try_unwrap(open(left, row)?) {
            Ok(opened) => opened.sketch,
            Err(kept) => kept.sketch.clone(),
        };
        operation(&mut result, &open(right, row)?.sketch)?;
        answers[row] = Value::string(result.to_bytes())?;
    }
    Ok(())
}

fn image(opened: &Opened) -> Result<Value> {
    Value::string(opened.sketch.to_datasketches()?)
}

fn import(arguments: &[Vector<'_>], _: &mut Decoded, answers: &mut [Value]) -> Result {
    let (column, image, mut import) = (&arguments[0], arguments[0].strings(), Import::default());
    settings::for_each(&arguments[1..], &["items"], |setting| {
        import = match setting.name {
            "items" => import.items(setting.word::<ItemRule>()?),
            "values" => import.values(setting.word::<ValueType>()?),
            _ => return setting.unknown(),
        };
        Ok(())
    })?;
    for row in (0..column.len()).filter(|row| column.is_valid(*row)) {
        answers[row] = Value::string(Sketch::from_datasketches(image(row), import)?.to_bytes())?;
    }
    Ok(())
}
