//! Theta sketches of 4,096 entries beside datasketches, with the same hash.

use datasketches::theta::ThetaSketchBuilder;
use nigh::Theta;
use nigh_bench::race::Race;

use crate::input::{Input, Inputs, batch};
use crate::report::{BATCHES, Report, SINGLY};

/// Five standard errors.
fn check(estimate: u64, truth: usize) {
    assert!((estimate as f64 / truth as f64 - 1.0).abs() < 0.08, "{estimate} for {truth}");
}

pub(crate) fn compare<'a, T: Input<'a>>(inputs: &Inputs<T>, report: &mut Report) {
    let (items, len) = (&inputs.members, inputs.len());
    let mut race = Race::new(len);
    race.enter(BATCHES, |watch| {
        let mut sketch = Theta::default().with_items(T::RULE).unwrap();
        watch.time(|| batch!(items, sketch.insert_many, sketch.insert_iter)).unwrap();
        check(sketch.estimate(), len);
    })
    .enter(SINGLY, |watch| {
        let mut sketch = Theta::default().with_items(T::RULE).unwrap();
        watch.time(|| items.iter().for_each(|item| _ = sketch.insert(item.for_nigh()).unwrap()));
        check(sketch.estimate(), len);
    })
    .enter("datasketches", |watch| {
        let mut sketch = ThetaSketchBuilder::default().build().unwrap();
        watch.time(|| items.iter().for_each(|item| sketch.update(item.for_datasketches())));
        check(sketch.estimate() as u64, len);
    });
    report.race("Theta insert", &mut race);
}
