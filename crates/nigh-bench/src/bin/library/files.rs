//! Writing, reading and viewing sketch files, beside a plain copy of the sketch.

use nigh::{
    Bloom, CountMin, CountingBloom, Cuckoo, HyperLogLog, Insert, SketchView, Stored, TopK, redis,
};
use nigh_bench::items::{Items, Shape};
use nigh_bench::race::Race;

use crate::report::Report;

const ERROR: f64 = 0.01;

pub(crate) fn compare(len: u64, report: &mut Report) {
    let items = Items::new(Shape::Uuids, 0..len);
    let items = &Vec::from_iter(items.iter().map(str::as_bytes));
    race("Bloom", Bloom::new(len, ERROR), items, report);
    race("Compressed Bloom", Bloom::new(10 * len, ERROR), items, report);
    race("Redis-layout Bloom", redis::Bloom::new(len, ERROR), items, report);
    race("Counting Bloom", CountingBloom::new(len, ERROR), items, report);
    race("Cuckoo", Cuckoo::new(len, ERROR), items, report);
    race("HyperLogLog", HyperLogLog::new(ERROR), items, report);
    race("Count-Min", CountMin::new(0.001, ERROR), items, report);
    race("Top-K", TopK::with_k(100), items, report);
}

/// The times are for each kilobyte of the sketch's memory.
fn race<S: Insert + Stored>(
    name: &str,
    new: nigh::Result<S>,
    items: &[&[u8]],
    report: &mut Report,
) {
    let mut sketch = new.unwrap();
    sketch.insert_items(items).unwrap();
    let (sketch, file) = (&sketch, &sketch.to_bytes());
    let mut race = Race::new(sketch.summary().bytes.div_ceil(1000));
    race.enter("clone", |watch| assert!(watch.time(|| sketch.clone()) == *sketch))
        .enter("to_bytes", |watch| assert!(watch.time(|| sketch.to_bytes()) == *file))
        .enter("write_to", |watch| {
            let mut written = Vec::with_capacity(file.len());
            watch.time(|| sketch.write_to(&mut written)).unwrap();
            assert!(written == *file);
        })
        .enter("from_bytes", |watch| {
            assert!(watch.time(|| S::from_bytes(file)).unwrap() == *sketch)
        })
        .enter("read_from", |watch| {
            assert!(watch.time(|| S::read_from(&file[..])).unwrap() == *sketch);
        })
        .enter("view", |watch| {
            assert_eq!(watch.time(|| SketchView::new(file)).unwrap().kind(), sketch.summary().kind);
        });
    report.times(&format!("{name} file"), &mut race);
}
