//! Top-100 inserts beside heavykeeper's three sketches. Only its `TopK` takes foldhash.

use std::borrow::Borrow;
use std::collections::{HashMap, HashSet};

use foldhash::fast::FixedState;
use heavykeeper::{BucketedTopK, CuckooTopK};
use nigh::{TopK, redis};
use nigh_bench::race::Race;

use crate::input::{Input, Inputs, batch};
use crate::report::{BATCHES, REDIS_LAYOUT, Report, SINGLY};

const K: usize = 100;
const DECAY: f64 = 0.9;
/// Widths and depths for the rival. A power of two spares it a division.
const RIVAL_SIZES: [(usize, usize); 2] = [(2048, 2), (2048, 4)];

/// The items whose counts earn them a place on the list.
fn heaviest<'a, T: Input<'a>>(items: &[T]) -> Vec<T> {
    let mut counts = HashMap::<T, u64>::new();
    items.iter().for_each(|item| *counts.entry(*item).or_default() += 1);
    let mut highest: Vec<u64> = counts.values().copied().collect();
    let least = *highest.select_nth_unstable_by(K - 1, |a, b| b.cmp(a)).1;
    counts.into_iter().filter(|(_, count)| *count >= least).map(|(item, _)| item).collect()
}

pub(crate) fn compare<'a, T: Input<'a>>(inputs: &Inputs<T>, report: &mut Report) {
    let (items, heaviest) = (&inputs.skewed, &heaviest(&inputs.skewed));
    let check = &|is_listed: &dyn Fn(&T) -> bool, least: usize| {
        let found = heaviest.iter().filter(|item| is_listed(item)).count();
        assert!(found >= least, "{found} of the top {K} are listed");
    };
    let mut race = Race::new(items.len());
    race.enter(BATCHES, |watch| {
        let mut top = TopK::with_k(K as u32).unwrap();
        watch.time(|| batch!(items, top.insert_many, top.insert_iter)).unwrap();
        check(&|item| top.contains(item.for_nigh()), K);
    })
    .enter(SINGLY, |watch| {
        let mut top = TopK::with_k(K as u32).unwrap();
        watch.time(|| items.iter().try_for_each(|item| top.insert(item.for_nigh()))).unwrap();
        check(&|item| top.contains(item.for_nigh()), K);
    })
    .enter(REDIS_LAYOUT, |watch| {
        let mut top = redis::TopK::with_dimensions(K as u32, 2000, 5, DECAY).unwrap();
        watch.time(|| batch!(items, top.insert_many, top.insert_iter)).unwrap();
        check(&|item| top.contains(item.for_nigh()), K * 9 / 10);
    });
    type Kept<'a, T> = <<T as Input<'a>>::Borrowed as ToOwned>::Owned;
    macro_rules! rival {
        ($name:literal, $make:expr) => {
            for (width, depth) in RIVAL_SIZES {
                race.enter(format!("heavykeeper, {} {width} x {depth}", $name), move |watch| {
                    let mut top = $make(width, depth);
                    let add = |item: &T| top.add::<T::Borrowed>(item.borrow(), 1);
                    watch.time(|| items.iter().for_each(add));
                    let list = top.list();
                    let listed: HashSet<&T::Borrowed> =
                        list.iter().map(|node| node.item.borrow()).collect();
                    check(&|item| listed.contains(item.borrow()), K * 9 / 10);
                });
            }
        };
    }
    rival!("TopK", |width, depth| {
        heavykeeper::TopK::<Kept<T>, _>::with_hasher(K, width, depth, DECAY, FixedState::default())
    });
    rival!("BucketedTopK", |width, depth| BucketedTopK::<Kept<T>>::new(K, width, depth, DECAY));
    rival!("CuckooTopK", |width, depth| CuckooTopK::<Kept<T>>::new(K, width, depth, DECAY));
    report.race("Top-K insert", &mut race);
}
