//! Sketches that are chosen at run time.

use nigh::{
    Bloom, CountMin, ErrorDetail, ErrorKind, HyperLogLog, Kind, Layout, Rows, Sketch, Spec,
    TDigest, TopK, redis,
};

use crate::support::refusal;
use crate::traffic::{PANE, START, window};

const ITEMS: [&[u8]; 3] = [b"ada", b"ben", b"ada"];

/// One for every type that can start empty, with and without a window.
fn all_specs() -> Vec<Spec> {
    let plain =
        Kind::ALL.iter().flat_map(|kind| Layout::ALL.iter().map(|it| Spec::new(*kind).layout(*it)));
    let small = plain.map(|spec| spec.capacity(spec.takes("capacity").then_some(100)));
    small
        .flat_map(|spec| [spec, spec.window(window(12))])
        .filter(|spec| spec.build().is_ok())
        .collect()
}

fn fill(sketch: &mut Sketch) {
    let rows =
        if sketch.takes_numbers() { Rows::numbers(&[1.0, 2.0, 1.0]) } else { Rows::items(&ITEMS) };
    sketch.add_rows(rows.at(START * PANE)).unwrap();
}

#[test]
fn every_kind_is_made_filled_asked_and_emptied_without_being_named() {
    let mut kinds = vec![Kind::Bloomier, Kind::RateLimiter];
    for spec in all_specs() {
        let mut sketch = spec.build().unwrap();
        assert!(sketch.is_empty(), "{spec}");
        fill(&mut sketch);
        kinds.push(sketch.kind());
        assert_eq!(
            sketch.empty_like().unwrap().to_bytes(),
            spec.build().unwrap().to_bytes(),
            "{spec}"
        );
        let now = sketch.time().unwrap_or(0);
        let asked = sketch.answers_at(now, None).unwrap().unwrap_or(sketch);
        let answers = [
            asked.contains_at(&[b"ada", b"cai"], now, None).ok().map(|it| it == [true, false]),
            asked.count_at(&[b"ada"], 0, None).ok().map(|it| it == [2]),
            asked.as_distinct_count().map(|it| it.cardinality().estimate == 2),
            asked.as_ranked_items().map(|it| it.ranked()[0].item == b"ada" && it.lists(b"ben")),
            asked.as_quantiles().map(|it| (it.count(), it.quantile(1.0)) == (3, Some(2.0))),
        ];
        assert!(answers.contains(&Some(true)) && !answers.contains(&Some(false)), "{spec}");
    }
    assert!(Kind::ALL.iter().all(|kind| kinds.contains(kind)));
}

#[test]
fn the_defaults_are_those_of_the_manual() {
    let built = |kind| Spec::new(kind).build().unwrap();
    assert_eq!(built(Kind::Bloom), Bloom::new(1_000_000, 0.001).unwrap().into());
    assert_eq!(built(Kind::CountMin), CountMin::new(0.0001, 0.01).unwrap().into());
    assert_eq!(built(Kind::HyperLogLog), HyperLogLog::default().into());
    assert_eq!(built(Kind::TopK), TopK::with_k(10).unwrap().into());
    assert_eq!(built(Kind::TDigest), TDigest::new(0.01).unwrap().into());
}

#[test]
fn a_size_and_its_error_agree() {
    for spec in all_specs().into_iter().filter(|spec| spec.bytes().is_ok()) {
        let bytes = spec.bytes().unwrap();
        let error = spec.error_within(bytes).unwrap();
        assert!(error <= 1.01 * spec.target_error(), "{spec}: {error}");
        assert!(spec.error(error).bytes().unwrap() <= bytes, "{spec}");
    }
}

#[test]
fn a_setting_without_effect_and_an_unknown_name_are_refused() {
    let of_redis = |kind| Spec::new(kind).layout(Layout::Redis);
    for (spec, setting) in [
        (Spec::new(Kind::Theta).seed(1), "seed"),
        (Spec::new(Kind::Bloom).window(window(12)), "window"),
        (Spec::new(Kind::HyperLogLog).capacity(9), "capacity"),
        (of_redis(Kind::HyperLogLog).error(0.1), "error"),
        (of_redis(Kind::CountMin).conservative(true), "conservative"),
        (of_redis(Kind::Theta), "layout"),
        (Spec::new(Kind::Bloom).layout(Layout::DataSketches), "layout"),
        (Spec::new(Kind::HyperLogLog).layout(Layout::DataSketches).seed(1), "seed"),
        (Spec::new(Kind::HyperLogLog).items(nigh::ItemRule::Integers), "items"),
        (Spec::new(Kind::Theta).precision(12), "precision"),
    ] {
        assert_eq!(spec.build().unwrap_err().detail(), Some(&ErrorDetail::Setting(setting)));
    }
    assert!(Kind::ALL.iter().all(|kind| kind.name().to_uppercase().parse() == Ok(*kind)));
    assert!("blum".parse::<Kind>().unwrap_err().to_string().contains("count-min"));
}

#[test]
fn a_mismatch_names_what_was_chosen() {
    let (bloom, counts) = (Spec::new(Kind::Bloom).capacity(5000), Spec::new(Kind::CountMin));
    let [counting, scalable] =
        [Kind::CountingBloom, Kind::ScalableBloom].map(|it| Spec::new(it).capacity(5000));
    let (top, ring) = (Spec::new(Kind::TopK), Spec::new(Kind::HyperLogLog).window(window(12)));
    let (redis_bloom, redis_counts) = (bloom.layout(Layout::Redis), counts.layout(Layout::Redis));
    for (ours, theirs, difference) in [
        (bloom.error(0.01), bloom, "error: 0.01 and 0.001"),
        (
            bloom.error(0.025),
            bloom.capacity(9000),
            "capacity: 5000 and 9000, and in error: 0.025 and 0.001",
        ),
        (bloom, redis_bloom, "layout: native and redis"),
        (bloom, bloom.seed(7), "seed: 0 and 7"),
        (redis_bloom, redis_bloom.error(0.02), "error: 0.001 and 0.02"),
        (counting, counting.error(0.05), "error: 0.001 and 0.05"),
        (scalable, scalable.error(0.05), "error: 0.001 and 0.05"),
        (counts.error(0.001), counts, "error: 0.001 and 0.0001"),
        (counts, counts.probability(0.001), "probability: 0.01 and 0.001"),
        (redis_counts, redis_counts.error(0.003), "error: 0.0001 and 0.003"),
        (top.error(0.01), top.error(0.002), "error: 0.01 and 0.002"),
        (ring.error(0.01), ring.error(0.1), "error: 0.01 and 0.1"),
    ] {
        let error = ours.build().unwrap().merge(&theirs.build().unwrap()).unwrap_err();
        assert_eq!(error.to_string(), format!("the sketches differ in {difference}"));
        assert_eq!(error.kind(), ErrorKind::Mismatch);
    }
}

#[test]
fn a_collected_filter_fits_its_items() {
    for spec in [Kind::Bloom, Kind::Cuckoo, Kind::Bloomier].map(Spec::new) {
        for spec in [spec, spec.layout(Layout::Redis)].iter().filter(|it| it.collector().is_ok()) {
            let mut collector = spec.collector().unwrap();
            (0..50).for_each(|_| collector.add(Rows::items(&ITEMS)).unwrap());
            let filter = collector.finish().unwrap();
            assert_eq!(filter.contains_at(&ITEMS, 0, None).unwrap(), [true; 3]);
            assert!(filter.summary().items == Some(2) && filter.memory_bytes() < 2000, "{spec}");
        }
    }
    let mut map = Spec::new(Kind::Bloomier).collector().unwrap();
    map.add(Rows::items(&ITEMS).weights(&[1, 2, 1])).unwrap();
    assert_eq!(refusal(map.add(Rows::items(&ITEMS))), Some(ErrorKind::InvalidArgument));
}

#[test]
fn extend_is_insert() {
    fn extended<S: for<'a> Extend<&'a [u8]> + Into<Sketch> + Clone>(mut sketch: S) {
        let mut filled = sketch.clone().into();
        fill(&mut filled);
        sketch.extend(ITEMS);
        assert_eq!(sketch.into(), filled);
    }
    extended(Bloom::new(9, 0.1).unwrap());
    extended(HyperLogLog::default());
    extended(redis::CountMin::new(0.1, 0.1).unwrap());
    extended(TopK::with_k(1).unwrap());
}
