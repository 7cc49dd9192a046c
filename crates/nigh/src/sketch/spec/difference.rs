//! Says why two sketches do not combine in terms of what their makers chose, and not of what followed.

use super::inversion::{count_min_base, roundest};
use super::recipes;
use crate::{Error, ErrorDetail, Sketch};

/// These are chosen themselves.
const CHOSEN: [&str; 8] =
    ["kind", "layout", "items", "seed", "update", "conservative update", "span", "panes"];

/// `error`, reworded if it is about a size. Its detail stays.
#[cold]
pub(crate) fn explained(error: Error, ours: &Sketch, theirs: &Sketch) -> Error {
    match error.detail() {
        Some(ErrorDetail::Difference { property, .. }) if !CHOSEN.contains(property) => {}
        _ => return error,
    }
    let pairs = choices(ours).into_iter().zip(choices(theirs));
    let differences = Vec::from_iter(pairs.filter_map(|((name, ours), (_, theirs))| {
        let (ours, theirs) = ours.zip(theirs).filter(|(ours, theirs)| ours != theirs)?;
        Some(format!("{name}: {ours} and {theirs}"))
    }));
    match differences.is_empty() {
        true => error,
        false => {
            error.reworded(format!("the sketches differ in {}", differences.join(", and in ")))
        }
    }
}

fn choices(sketch: &Sketch) -> [(&'static str, Option<f64>); 4] {
    let sketch = if let Sketch::Windowed(ring) = sketch { ring.template() } else { sketch };
    let summary = sketch.summary();
    let probability = summary.integer("depth").and_then(|depth| {
        let rows = |chance: f64| -libm::log(chance) / libm::log(count_min_base(sketch));
        roundest(depth, |chance| Some(rows(chance).ceil() as u64))
    });
    [
        ("capacity", summary.integer("capacity").map(|it| it as f64)),
        ("k", summary.integer("k").map(|it| it as f64)),
        ("error", (recipes::of(sketch.kind()).chosen_error)(sketch, &summary)),
        ("probability", probability),
    ]
}
