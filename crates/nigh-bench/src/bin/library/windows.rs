//! Sketches with a window, at a steady rate, beside the same without one. They have no rival, so
//! times are over the plain sketch's. Integers come as text.

use std::time::Duration;

use nigh::{Bloom, CountMin, HyperLogLog, RecentFilter, TDigest, Theta, TopK, Window, Windowed};
use nigh_bench::items::log_normal;
use nigh_bench::race::Race;

use crate::input::{Inputs, trues};
use crate::report::Report;

const PANES: usize = 12;
const PANE: u64 = 60_000;
const PLAIN: &str = "plain";
const WINDOWED: &str = "with a window";

fn window() -> Window {
    Window::new(Duration::from_millis(PANES as u64 * PANE)).unwrap()
}

/// Spreads the items over the next window, from `time` on.
fn through_a_window<T>(time: &mut u64, items: &[T], mut insert: impl FnMut(u64, &[T])) {
    for items in items.chunks(items.len().div_ceil(PANES)) {
        *time += PANE;
        insert(*time, items);
    }
}

fn compare_filters(inputs: &Inputs<&[u8]>, error: f64, report: &mut Report) {
    let (Inputs { members, absent, probes, .. }, len) = (inputs, inputs.len());
    let new_bloom = || Bloom::new(len as u64, error).unwrap();
    // An item comes back only after it has left the window, so nearly every add is of a new one.
    let steady = || {
        let (mut filter, mut time) = (RecentFilter::new(len as u64, error, window()).unwrap(), 0);
        for items in [absent, members, absent, members] {
            through_a_window(&mut time, items, |at, items| filter.insert_many(at, items).unwrap());
        }
        (filter, time)
    };
    let ((mut filter, mut time), mut turns) = (steady(), [absent, members].into_iter().cycle());
    let mut inserts = Race::new(len);
    inserts
        .enter(PLAIN, |watch| {
            let mut bloom = new_bloom();
            watch.time(|| bloom.insert_many(members));
            assert!(bloom.contains(members[0]));
        })
        .enter(WINDOWED, |watch| {
            let items = turns.next().unwrap();
            let insert = |at, items: &[&[u8]]| filter.insert_many(at, items).unwrap();
            watch.time(|| through_a_window(&mut time, items, insert));
            assert!(filter.contains(time, items[0]));
        });
    report.times(&format!("Filter insert at {error}"), &mut inserts);

    let ((filter, time), mut bloom) = (steady(), new_bloom());
    bloom.insert_many(members);
    // The oldest pane still has some of these.
    let gone = &absent[..len - len.div_ceil(PANES)];
    let wrong = trues(filter.contains_many(time, gone)) as f64 / gone.len() as f64;
    let bits = format!("{:.2} bits an item", 8.0 * filter.memory_bytes() as f64 / len as f64);
    report.error(&format!("Filter error at {error}"), WINDOWED, wrong, &bits);
    let check =
        |found: Vec<bool>| assert!((len * 49 / 100..len * 56 / 100).contains(&trues(found)));
    let mut queries = Race::new(len);
    queries
        .enter(PLAIN, |watch| check(watch.time(|| bloom.contains_many(probes))))
        .enter(WINDOWED, |watch| check(watch.time(|| filter.contains_many(time, probes))));
    report.times(&format!("Filter query at {error}"), &mut queries);
}

pub(crate) fn compare(inputs: &Inputs<&[u8]>, report: &mut Report) {
    [0.01, 0.001, 1e-6].into_iter().for_each(|error| compare_filters(inputs, error, report));
    macro_rules! ring {
        ($work:literal, $new:expr, $items:expr) => {{
            let (items, mut time) = (&$items[..], 0);
            let mut ring = Windowed::new($new, window()).unwrap();
            let mut race = Race::new(items.len());
            race.enter(PLAIN, |watch| {
                let mut sketch = $new;
                let _ = watch.time(|| sketch.insert_many(items));
                assert!(!sketch.is_empty());
            })
            .enter(WINDOWED, |watch| {
                let insert = |at, items: &[_]| ring.insert_many(at, items).unwrap();
                watch.time(|| through_a_window(&mut time, items, insert));
                assert!(!ring.is_empty());
            });
            report.times($work, &mut race);
        }};
    }
    ring!("HyperLogLog insert", HyperLogLog::default(), inputs.members);
    ring!("Theta insert", Theta::default(), inputs.members);
    ring!("Count-Min insert", CountMin::new(0.001, 0.01).unwrap(), inputs.skewed);
    ring!("Top-K insert", TopK::with_k(100).unwrap(), inputs.skewed);
    let values = Vec::from_iter(log_normal(1.0).take(inputs.len()));
    ring!("t-digest insert", TDigest::default(), values);
}
