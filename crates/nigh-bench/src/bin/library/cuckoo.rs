//! Cuckoo filters beside the `cuckoofilter` crate.

use std::hash::{BuildHasher, Hash, Hasher};

use cuckoofilter::CuckooFilter;
use foldhash::fast::{FixedState, FoldHasher};
use nigh::Cuckoo;
use nigh_bench::race::Race;

use crate::input::{Input, Inputs, batch, count, trues};
use crate::report::{BATCHES, Report, SINGLY};

/// Nine-bit fingerprints: the narrowest that err clearly less than the rival's fixed eight bits.
const ERROR: f64 = 0.015;
const RIVAL: &str = "cuckoofilter";

/// The rival takes a hasher that has a `Default`. Its own, SipHash, is much slower.
struct Fold(FoldHasher<'static>);

impl Default for Fold {
    #[inline]
    fn default() -> Self {
        Self(FixedState::default().build_hasher())
    }
}

impl Hasher for Fold {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        self.0.write(bytes);
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0.finish()
    }
}

struct Bare<T>(T);

impl<'a, T: Input<'a>> Hash for Bare<T> {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.write(state);
    }
}

/// Tells how many items the rival dropped.
fn fill_rival<'a, T: Input<'a>>(filter: &mut CuckooFilter<Fold>, items: &[T]) -> usize {
    items.iter().filter(|item| filter.add(&Bare(**item)).is_err()).count()
}

pub(crate) fn compare<'a, T: Input<'a>>(inputs: &Inputs<T>, report: &mut Report) {
    let (Inputs { members, absent, probes, .. }, len) = (inputs, inputs.len());
    let new = || Cuckoo::new(len as u64, ERROR).unwrap();
    let fill = |filter: &mut Cuckoo| batch!(members, filter.insert_many, filter.insert_iter);
    let mut inserts = Race::new(len);
    inserts
        .enter(BATCHES, |watch| {
            let mut filter = new();
            watch.time(|| fill(&mut filter)).unwrap();
            assert_eq!(filter.len(), len as u64);
        })
        .enter(SINGLY, |watch| {
            let mut filter = new();
            let insert = |item: &T| filter.insert(item.for_nigh());
            watch.time(|| members.iter().try_for_each(insert)).unwrap();
            assert_eq!(filter.len(), len as u64);
        })
        .enter(RIVAL, |watch| {
            let mut filter = CuckooFilter::with_capacity(len);
            let dropped = watch.time(|| fill_rival(&mut filter, members));
            assert_eq!(filter.len() + dropped, len);
        });
    report.race("Cuckoo insert", &mut inserts);

    let (mut ours, mut rival) = (new(), CuckooFilter::with_capacity(len));
    fill(&mut ours).unwrap();
    fill_rival(&mut rival, members);
    let ask = |items| trues(batch!(items, ours.contains_many, ours.contains_iter));
    let ask_singly = |items| count(items, |item: T| ours.contains(item.for_nigh()));
    let ask_rival = |items| count(items, |item: T| rival.contains(&Bare(item)));
    report.filter_error("Cuckoo error", BATCHES, [ask(absent), len, ours.memory_bytes()]);
    report.filter_error("Cuckoo error", RIVAL, [ask_rival(absent), len, rival.memory_usage()]);

    let mut queries = Race::new(len);
    queries
        .enter(BATCHES, |watch| inputs.check_found(watch.time(|| ask(probes))))
        .enter(SINGLY, |watch| inputs.check_found(watch.time(|| ask_singly(probes))))
        .enter(RIVAL, |watch| inputs.check_found(watch.time(|| ask_rival(probes))));
    report.race("Cuckoo query", &mut queries);
}
