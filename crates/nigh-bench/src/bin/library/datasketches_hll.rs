//! The DataSketches layout of HyperLogLog beside datasketches, with the same hash and at precision 12.

use datasketches::hll::{HllSketch, HllType};
use nigh::datasketches::HyperLogLog;
use nigh_bench::race::Race;

use crate::input::{Input, Inputs, batch};
use crate::report::{BATCHES, Report, SINGLY};

const PRECISION: u8 = 12;

pub(crate) fn compare<'a, T: Input<'a>>(inputs: &Inputs<T>, report: &mut Report) {
    let (items, len) = (&inputs.members, inputs.len());
    let ours = || HyperLogLog::with_precision(PRECISION).unwrap().with_items(T::RULE).unwrap();
    let theirs = || HllSketch::new(PRECISION, HllType::Hll8).unwrap();
    let registers =
        |it: &HllSketch| HyperLogLog::from_datasketches(&it.serialize()).unwrap().registers();
    let mut reference = theirs();
    items.iter().for_each(|item| reference.update(item.for_datasketches()));
    let expected = registers(&reference);

    let mut race = Race::new(len);
    race.enter(BATCHES, |watch| {
        let mut sketch = ours();
        watch.time(|| batch!(items, sketch.insert_many, sketch.insert_iter)).unwrap();
        assert!(sketch.registers() == expected);
    })
    .enter(SINGLY, |watch| {
        let mut sketch = ours();
        watch.time(|| items.iter().for_each(|item| _ = sketch.insert(item.for_nigh()).unwrap()));
        assert!(sketch.registers() == expected);
    })
    .enter("datasketches, 8-bit", |watch| {
        let mut sketch = theirs();
        watch.time(|| items.iter().for_each(|item| sketch.update(item.for_datasketches())));
        assert!(registers(&sketch) == expected);
    });
    report.race("DataSketches HLL insert", &mut race);
}
