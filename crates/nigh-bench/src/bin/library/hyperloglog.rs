//! HyperLogLog at precision 14 beside hyperloglockless and datasketches.

use datasketches::hll::{HllSketch, HllType};
use foldhash::fast::FixedState;
use nigh::{HyperLogLog, redis};
use nigh_bench::race::Race;

use crate::input::{Input, Inputs, batch};
use crate::report::{BATCHES, REDIS_LAYOUT, Report, SINGLY};

const PRECISION: u8 = 14;

/// Five standard errors.
fn check(estimate: u64, truth: usize) {
    assert!((estimate as f64 / truth as f64 - 1.0).abs() < 0.04, "{estimate} for {truth}");
}

fn lockless() -> hyperloglockless::HyperLogLog<FixedState> {
    hyperloglockless::HyperLogLog::with_hasher(PRECISION, FixedState::default())
}

pub(crate) fn compare<'a, T: Input<'a>>(inputs: &Inputs<T>, report: &mut Report) {
    let (items, len) = (&inputs.members, inputs.len());
    let mut race = Race::new(len);
    race.enter(BATCHES, |watch| {
        let mut sketch = HyperLogLog::default();
        watch.time(|| batch!(items, sketch.insert_many, sketch.insert_iter)).unwrap();
        check(sketch.estimate(), len);
    })
    .enter(SINGLY, |watch| {
        let mut sketch = HyperLogLog::default();
        watch.time(|| items.iter().for_each(|item| _ = sketch.insert(item.for_nigh()).unwrap()));
        check(sketch.estimate(), len);
    })
    .enter(REDIS_LAYOUT, |watch| {
        let mut sketch = redis::HyperLogLog::new();
        watch.time(|| batch!(items, sketch.insert_many, sketch.insert_iter)).unwrap();
        check(sketch.estimate(), len);
    })
    .enter("hyperloglockless", |watch| {
        let mut sketch = lockless();
        watch.time(|| sketch.insert_all(items));
        check(sketch.count() as u64, len);
    })
    .enter("datasketches, 8-bit", |watch| {
        let mut sketch = HllSketch::new(PRECISION, HllType::Hll8).unwrap();
        watch.time(|| items.iter().for_each(|item| sketch.update(item.for_datasketches())));
        check(sketch.estimate() as u64, len);
    });
    report.race("HyperLogLog insert", &mut race);
    compare_unions(items, report);
}

/// The times are for each sketch in the union.
fn compare_unions<'a, T: Input<'a>>(items: &[T], report: &mut Report) {
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for part in items.chunks(items.len().div_ceil(30)) {
        let (mut our, mut their) = (HyperLogLog::default(), lockless());
        batch!(part, our.insert_many, our.insert_iter).unwrap();
        part.iter().for_each(|item| their.insert_hash(nigh::hash(item.for_nigh(), 0)));
        ours.push(our);
        theirs.push(their);
    }
    let mut race = Race::new(ours.len());
    race.enter(BATCHES, |watch| {
        let all: Vec<_> = ours.iter().collect();
        check(watch.time(|| HyperLogLog::union(&all).unwrap().estimate()), items.len());
    })
    .enter("hyperloglockless", |watch| {
        let mut union = lockless();
        watch.time(|| theirs.iter().for_each(|sketch| union.union(sketch).unwrap()));
        check(union.count() as u64, items.len());
    });
    report.race("HyperLogLog union", &mut race);
}
