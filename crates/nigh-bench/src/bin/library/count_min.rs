//! Count-Min of 7 rows of 2,000 beside datasketches, which has a hash of its own.

use datasketches::countmin::CountMinSketch;
use nigh::{CountMin, redis};
use nigh_bench::race::Race;

use crate::input::{Input, Inputs, batch};
use crate::report::{BATCHES, REDIS_LAYOUT, Report, SINGLY};

const WIDTH: u32 = 2000;
const DEPTH: u8 = 7;
const RIVAL: &str = "datasketches";

pub(crate) fn compare<'a, T: Input<'a>>(inputs: &Inputs<T>, report: &mut Report) {
    let (items, len) = (&inputs.members, inputs.len() as u64);
    // Every item is distinct, so a count is the least of seven counters of this mean.
    let mean = len as f64 / f64::from(WIDTH);
    let check = |count: u64| assert!((count as f64 - mean).abs() < 6.0 * mean.sqrt(), "{count}");
    let mut ours = CountMin::with_dimensions(WIDTH.into(), DEPTH.into()).unwrap();
    let mut redis = redis::CountMin::with_dimensions(WIDTH.into(), DEPTH.into()).unwrap();
    let new_rival = || CountMinSketch::<u64>::new(DEPTH, WIDTH).unwrap();
    let (mut singly, mut rival) = (ours.clone(), new_rival());

    let mut inserts = Race::new(items.len());
    inserts
        .enter(BATCHES, |watch| {
            ours.clear();
            watch.time(|| batch!(items, ours.insert_many, ours.insert_iter));
            check(ours.count(items[0].for_nigh()));
        })
        .enter(SINGLY, |watch| {
            singly.clear();
            watch.time(|| items.iter().for_each(|item| _ = singly.insert(item.for_nigh())));
            check(singly.count(items[0].for_nigh()));
        })
        .enter(REDIS_LAYOUT, |watch| {
            redis.clear();
            watch.time(|| batch!(items, redis.insert_many, redis.insert_iter));
            check(redis.count(items[0].for_nigh()));
        })
        .enter(RIVAL, |watch| {
            rival = new_rival();
            watch.time(|| items.iter().for_each(|item| rival.update(item.for_datasketches())));
            check(rival.estimate(items[0].for_datasketches()));
        });
    report.race("Count-Min insert", &mut inserts);
    drop(inserts);

    let ask = || batch!(items, ours.count_many, ours.count_iter).iter().sum::<u64>();
    let ask_singly = || items.iter().map(|item| ours.count(item.for_nigh())).sum::<u64>();
    let ask_rival =
        || items.iter().map(|item| rival.estimate(item.for_datasketches())).sum::<u64>();
    let mut queries = Race::new(items.len());
    queries
        .enter(BATCHES, |watch| check(watch.time(ask) / len))
        .enter(SINGLY, |watch| check(watch.time(ask_singly) / len))
        .enter(RIVAL, |watch| check(watch.time(ask_rival) / len));
    report.race("Count-Min query", &mut queries);
}
