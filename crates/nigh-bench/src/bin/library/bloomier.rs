//! Bloomier filters without values beside the `xorf` crate's `BinaryFuse8`, both at an error of 2^-8.

use nigh::Bloomier;
use nigh_bench::race::Race;
use xorf::{BinaryFuse8, Filter};

use crate::input::{Input, Inputs, batch, count, trues};
use crate::report::{BATCHES, Report, SINGLY};

const ERROR: f64 = 1.0 / 256.0;

fn build<'a, T: Input<'a>>(items: &[T]) -> Bloomier {
    batch!(items, Bloomier::from_items, Bloomier::from_items_iter, ERROR).unwrap()
}

/// The rival takes only `u64` keys, so its user must hash.
fn build_rival<'a, T: Input<'a>>(items: &[T]) -> BinaryFuse8 {
    items.iter().map(|item| item.foldhash()).collect::<Vec<_>>().try_into().unwrap()
}

pub(crate) fn compare<'a, T: Input<'a>>(inputs: &Inputs<T>, report: &mut Report) {
    let Inputs { members, absent, probes, .. } = inputs;
    let (len, first) = (inputs.len(), members[0]);
    let mut builds = Race::new(len);
    builds
        .enter(BATCHES, |watch| assert!(watch.time(|| build(members)).contains(first.for_nigh())))
        .enter("xorf", |watch| {
            assert!(watch.time(|| build_rival(members)).contains(&first.foldhash()));
        });
    report.race("Bloomier build", &mut builds);

    let (ours, rival) = (build(members), build_rival(members));
    let ask = |items| trues(batch!(items, ours.contains_many, ours.contains_iter));
    let ask_singly = |items| count(items, |item: T| ours.contains(item.for_nigh()));
    let ask_rival = |items| count(items, |item: T| rival.contains(&item.foldhash()));
    assert_eq!([ask(members), ask_rival(members)], [len; 2]);
    report.filter_error("Bloomier error", BATCHES, [ask(absent), len, ours.memory_bytes()]);
    report.filter_error("Bloomier error", "xorf", [ask_rival(absent), len, rival.len()]);

    let mut queries = Race::new(len);
    queries
        .enter(BATCHES, |watch| inputs.check_found(watch.time(|| ask(probes))))
        .enter(SINGLY, |watch| inputs.check_found(watch.time(|| ask_singly(probes))))
        .enter("xorf", |watch| inputs.check_found(watch.time(|| ask_rival(probes))));
    report.race("Bloomier query", &mut queries);
}
