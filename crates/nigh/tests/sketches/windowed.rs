//! Rings of every kind, against an exact model.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use nigh::parse_span;
use nigh::{
    Bloom, CountMin, ErrorKind, HyperLogLog, RecentFilter, Sketch, TDigest, Theta, TopK, Window,
    Windowed, redis, with_memory_budget,
};

use crate::support::{SIGMAS, refusal};
use crate::traffic::{PANE, START, items, stormy, window};

/// Later events have higher values, so one that should have left shows in the minimum.
fn value(time: u64, id: u64) -> f64 {
    (time / PANE * 1000 + id % 1000) as f64
}

#[test]
fn every_kind_answers_for_the_window_and_at_most_one_pane_more() {
    for panes in [12, 2] {
        let mut distinct = Windowed::new(HyperLogLog::default(), window(panes)).unwrap();
        let mut sample = Windowed::new(Theta::with_entries(1024).unwrap(), window(panes)).unwrap();
        let mut counts =
            Windowed::new(CountMin::new(0.001, 0.001).unwrap(), window(panes)).unwrap();
        let mut top = Windowed::new(TopK::with_counters(5, 512).unwrap(), window(panes)).unwrap();
        let mut digest = Windowed::new(TDigest::default(), window(panes)).unwrap();
        let (mut model, mut dropped) = (BTreeMap::<u64, Vec<(u64, u64)>>::new(), 0);
        for (step, (time, ids)) in stormy(panes, 400).into_iter().enumerate() {
            distinct.insert_many(time, &items(&ids)).unwrap();
            sample.insert_many(time, &items(&ids)).unwrap();
            counts.insert_many(time, &items(&ids)).unwrap();
            top.insert_many(time, &items(&ids)).unwrap();
            ids.iter().for_each(|id| digest.insert(time, value(time, *id)).unwrap());
            if time / PANE + u64::from(panes) < distinct.time() / PANE {
                dropped += ids.len() as u64;
            } else {
                model.entry(time / PANE).or_default().extend(ids.iter().map(|id| (time, *id)));
            }
            assert_eq!([distinct.dropped(), top.dropped(), digest.dropped()], [dropped; 3]);

            // Now or later, and of the whole window or its last pane.
            let now = distinct.time() + [0, 0, 0, 2, 14][step % 5] * PANE;
            let reach = if step % 3 == 2 { 1 } else { u64::from(panes) };
            let last = Duration::from_millis(reach * PANE);
            let events = Vec::from_iter(model.range(now / PANE - reach..).flat_map(|(_, all)| all));
            let mut truth = HashMap::<[u8; 8], u64>::new();
            events.iter().for_each(|(_, id)| *truth.entry(id.to_le_bytes()).or_default() += 1);

            let mut whole = HyperLogLog::default();
            whole.insert_iter(truth.keys()).unwrap();
            assert_eq!(distinct.merged_last(now, last).unwrap(), whole);
            let estimate = sample.merged_last(now, last).unwrap().estimate();
            assert!(
                estimate.abs_diff(truth.len() as u64) as f64 <= SIGMAS * truth.len() as f64 / 32.0
            );
            let (summed, ranked) =
                (counts.merged_last(now, last).unwrap(), top.merged_last(now, last).unwrap());
            assert_eq!([summed.total(), ranked.total()], [events.len() as u64; 2]);
            for item in items(&Vec::from_iter(0..50)) {
                let (count, (low, high)) =
                    (truth.get(&item).copied().unwrap_or(0), ranked.bounds(item));
                assert!((low..=high).contains(&count) && summed.count(item) >= count);
                assert!(summed.count(item) <= count + summed.error_bound() + 1);
                assert!(reach == 1 || counts.count(now, item) == summed.count(item));
            }
            let mut values = Vec::from_iter(events.iter().map(|(time, id)| value(*time, *id)));
            values.sort_by(f64::total_cmp);
            let merged = digest.merged_last(now, last).unwrap();
            assert_eq!(
                (merged.len(), merged.min()),
                (values.len() as u64, values.first().copied())
            );
            if let Some(median) = values.get(values.len() / 2) {
                assert!((merged.cdf(*median).unwrap() - 0.5).abs() < 0.03);
            }
        }
    }
}

#[test]
fn a_cache_changes_no_answer_no_byte_and_no_count_of_memory() {
    let mut top = Windowed::new(TopK::with_counters(5, 64).unwrap(), window(12)).unwrap();
    let mut digest = Windowed::new(TDigest::with_compression(10).unwrap(), window(12)).unwrap();
    for (time, ids) in stormy(12, 100) {
        top.insert_many(time, &items(&ids)).unwrap();
        digest.insert_many(time, &Vec::from_iter(ids.iter().map(|id| value(time, *id)))).unwrap();
        let (bytes, files) = (top.memory_bytes(), (top.to_bytes(), digest.to_bytes()));
        for now in [top.time(), top.time(), top.time() + 3 * PANE] {
            let fresh = Windowed::<TopK>::from_bytes(&files.0).unwrap();
            assert!(top.merged(now).unwrap().to_bytes() == fresh.merged(now).unwrap().to_bytes());
            let fresh = Windowed::<TDigest>::from_bytes(&files.1).unwrap();
            assert!(
                digest.merged(now).unwrap().to_bytes() == fresh.merged(now).unwrap().to_bytes()
            );
        }
        assert!((top.memory_bytes(), (top.to_bytes(), digest.to_bytes())) == (bytes, files));
    }
}

#[test]
fn rings_merge_pane_by_pane_if_they_line_up() {
    let new =
        |panes| Windowed::new(CountMin::with_dimensions(50, 3).unwrap(), window(panes)).unwrap();
    let [mut whole, mut early, mut late] = [12; 3].map(new);
    for pane in 0..30 {
        whole.insert((START + pane) * PANE, [pane as u8]).unwrap();
        let part = if pane < 25 && pane % 2 == 0 { &mut early } else { &mut late };
        part.insert((START + pane) * PANE, [pane as u8]).unwrap();
    }
    early.merge(&late).unwrap();
    assert_eq!(early, whole);

    let finer = Window::with_panes(window(12).span(), 24).unwrap();
    for (other, cause) in [
        (new(6), "span"),
        (Windowed::new(CountMin::with_dimensions(50, 3).unwrap(), finer).unwrap(), "panes"),
        (Windowed::new(CountMin::with_dimensions(51, 3).unwrap(), window(12)).unwrap(), "width"),
    ] {
        assert!(early.merge(&other).unwrap_err().to_string().contains(cause));
        assert_eq!(early, whole);
    }
    assert_eq!(refusal(Windowed::<TopK>::from_bytes(&whole.to_bytes())), Some(ErrorKind::Mismatch));
}

#[test]
fn a_refusal_changes_nothing() {
    let mut digest = Windowed::new(TDigest::default(), window(12)).unwrap();
    digest.insert(START * PANE, 1.0).unwrap();
    let (before, later) = (digest.clone(), (START + 99) * PANE);
    assert!(digest.insert(later, f64::NAN).is_err() && digest.insert(0, f64::NAN).is_err());
    assert!(
        digest.insert(START * PANE + 1, f64::NAN).is_err() && digest.advance(u64::MAX).is_err()
    );
    assert!(with_memory_budget(0, || digest.insert((START + 1) * PANE, 2.0)).is_err());
    assert_eq!(digest, before);

    let filled = before.merged(before.time()).unwrap().into();
    let others: [Sketch; 3] =
        [Bloom::new(1, 0.1).unwrap().into(), redis::HyperLogLog::new().into(), filled];
    for sketch in others {
        assert_eq!(refusal(Windowed::new(sketch, window(12))), Some(ErrorKind::InvalidArgument));
    }
}

#[test]
fn a_new_pane_may_have_the_memory_of_those_that_it_pushes_out() {
    let mut counts = Windowed::new(CountMin::with_dimensions(9999, 3).unwrap(), window(2)).unwrap();
    (0..3).for_each(|pane| counts.insert((START + pane) * PANE, "a").unwrap());
    for pane in 3..9 {
        with_memory_budget(100, || counts.insert((START + pane) * PANE, "a")).unwrap();
    }
    assert_eq!(counts.count(counts.time(), "a"), 3);
}

#[test]
fn a_read_of_the_past_is_answered_or_refused_and_a_rewind_keeps_every_event() {
    let mut counts = Windowed::new(CountMin::with_dimensions(99, 3).unwrap(), window(12)).unwrap();
    let (at, last) = (|pane| (START + pane) * PANE, Duration::from_millis(2 * PANE));
    (0..=12).for_each(|pane| counts.insert_weighted_many(at(pane), &[("a", 1 << pane)]).unwrap());
    assert_eq!(counts.count_last(at(2), last, &["a"]).unwrap(), [0b111]);
    assert_eq!(counts.merged_last(at(5), last).unwrap().total(), 0b111_000);
    assert!(counts.merged_last(at(1), last).is_err() && counts.merged(at(11)).is_err());

    counts.rewind(at(9)).unwrap();
    assert_eq!((counts.time(), counts.count(at(9), "a")), (at(9), (1 << 13) - 1));
    assert_eq!(counts.count(at(21), "a"), 1 << 9 | 1 << 12);
    let heavy = counts.insert_weighted_many(at(10), &[("b", i64::MAX as u64)]);
    assert_eq!(refusal(heavy), Some(ErrorKind::Overflow));
}

#[test]
fn spans_and_panes_have_their_ranges() {
    let spans =
        ["250ms", "90S", "5m", "24h", "7d"].map(|text| parse_span(text).unwrap().as_millis());
    assert_eq!(spans, [250, 90_000, 300_000, 86_400_000, 604_800_000]);
    for text in ["", "0s", "5", "m", "1.5h", "-1s", "1w", "1M", "5 m", "99999999999999999999d"] {
        assert!(parse_span(text).is_err(), "{text}");
    }
    assert!(
        [0, 1, 1001]
            .iter()
            .all(|panes| Window::with_panes(Duration::from_secs(1), *panes).is_err())
    );
    assert_eq!(Window::new(Duration::from_secs(1)).unwrap().pane(), Duration::from_millis(84));
}

/// Both have 40 panes for a span of 10 ms, and events of each of those panes up to the time 1,059.
#[test]
fn stored_windows_with_more_panes_than_their_span_takes_answer_for_the_span() {
    let top =
        Windowed::<TopK>::from_bytes(include_bytes!("../fixtures/short-panes/top-k.nigh")).unwrap();
    assert_eq!(top.merged(1059).unwrap().total(), 11);
    let mut filter =
        RecentFilter::from_bytes(include_bytes!("../fixtures/short-panes/filter.nigh")).unwrap();
    assert_eq!(filter.contains_many(1059, &["1048.0", "1049.0", "1059.0"]), [false, true, true]);
    for time in 1060..1200 {
        assert!(filter.insert(time, format!("{time}.0")).unwrap());
        assert!(filter.len(time) == 11 && filter.contains(time, format!("{}.0", time - 10)));
        assert!(RecentFilter::from_bytes(&filter.to_bytes()).unwrap() == filter);
    }
}
