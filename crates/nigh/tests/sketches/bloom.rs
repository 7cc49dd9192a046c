//! How the Bloom filters behave, apart from their accuracy.

use nigh::host::{supported_levels, with_level};
use nigh::{
    AtomicBloom, Bloom, BloomStyle, CountingBloom, ErrorKind, Result, ScalableBloom, redis,
    with_memory_budget,
};

use crate::support::refusal;

/// About a third are repeats, some close together and some far apart.
fn stream(len: u64) -> Vec<String> {
    let number = |index: u64| match index % 6 {
        0 => index / 2,
        1 => index.saturating_sub(3),
        _ => index,
    };
    (0..len).map(|index| format!("item-{}", number(index))).collect()
}

/// Lets one check serve filters that can refuse an insert and those that cannot.
trait Settled<T> {
    fn settled(self) -> T;
}

impl<T> Settled<T> for Result<T> {
    fn settled(self) -> T {
        self.unwrap()
    }
}

impl Settled<bool> for bool {
    fn settled(self) -> bool {
        self
    }
}

impl Settled<()> for () {
    fn settled(self) {}
}

/// On every CPU level and in batches of every sort, also while a snapshot holds the arrays.
macro_rules! assert_batches_equal_singles {
    ($empty:expr) => {{
        let (empty, items, probes) = ($empty.unwrap(), stream(3000), stream(5000));
        let mut model = empty.clone();
        let added: Vec<bool> = items.iter().map(|item| model.insert(item).settled()).collect();
        let found: Vec<bool> = probes.iter().map(|item| model.contains(item)).collect();
        assert!(found[..items.len()].iter().all(|found| *found));
        for level in supported_levels() {
            for (batch, snapshot) in
                [(1, false), (1, true), (3, false), (33, false), (700, false), (700, true)]
            {
                with_level(level, || {
                    let (mut filter, mut answers) = (empty.clone(), Vec::new());
                    let image = snapshot.then(|| filter.image());
                    for items in items.chunks(batch) {
                        filter.insert_each(items, |new| answers.push(new)).settled();
                    }
                    assert!(answers == added && filter == model, "{model:?} {level:?} {batch}");
                    let answers =
                        probes.chunks(batch).flat_map(|probes| filter.contains_many(probes));
                    assert!(answers.eq(found.iter().copied()), "{model:?} {level:?} {batch}");
                    if let Some(image) = image {
                        assert_eq!(image.checksum(), empty.image().checksum());
                    }
                });
            }
        }
    }};
}

#[test]
fn batches_equal_one_at_a_time() {
    for (capacity, error) in [(2000, 0.2), (2000, 0.01), (60_000, 0.01), (60_000, 1e-6)] {
        assert_batches_equal_singles!(Bloom::with_style(capacity, error, BloomStyle::Blocked));
        assert_batches_equal_singles!(Bloom::with_style(capacity, error, BloomStyle::Classic));
        assert_batches_equal_singles!(CountingBloom::new(capacity, error));
    }
    for (capacity, error, expansion) in
        [(10, 0.2, 2), (400, 0.01, 1), (900, 1e-6, 3), (60_000, 0.01, 0)]
    {
        assert_batches_equal_singles!(ScalableBloom::with_expansion(capacity, error, expansion));
        assert_batches_equal_singles!(redis::Bloom::with_expansion(capacity, error, expansion));
    }
    // More hashes than are fetched at once.
    assert_batches_equal_singles!(redis::Bloom::new(3000, 1e-80));
}

#[test]
fn bad_parameters_are_refused() {
    let bad_rates = [0.0, 1.0, -0.5, f64::NAN, f64::INFINITY].map(|error| (10, error));
    for (capacity, error) in
        bad_rates.into_iter().chain([(0, 0.01), (u64::MAX, 0.01), (1 << 50, 1e-300)])
    {
        assert!(Bloom::new(capacity, error).is_err());
        assert!(Bloom::with_style(capacity, error, BloomStyle::Blocked).is_err());
        assert!(AtomicBloom::new(capacity, error).is_err());
        assert!(ScalableBloom::new(capacity, error).is_err());
        assert!(CountingBloom::new(capacity, error).is_err());
        assert!(redis::Bloom::new(capacity, error).is_err());
    }
    for (bits, hashes) in [(0, 8), (1024, 0), (1024, 136), (u64::MAX, 8), (1024, u32::MAX)] {
        for style in [BloomStyle::Blocked, BloomStyle::Classic] {
            assert_eq!(
                refusal(Bloom::with_bits(bits, hashes, style)),
                Some(ErrorKind::InvalidArgument)
            );
        }
    }
    assert!(Bloom::with_bits(1024, 7, BloomStyle::Blocked).is_err());
}

#[test]
fn extreme_parameters_work() {
    for error in [5e-324, 1e-30, 0.999_999] {
        for style in [BloomStyle::Blocked, BloomStyle::Classic] {
            let mut filter = Bloom::with_style(1, error, style).unwrap();
            assert!(filter.insert("a") && filter.contains("a"));
        }
        let mut filter = ScalableBloom::new(1, error).unwrap();
        filter.insert_many(&stream(100)).unwrap();
        assert!(filter.contains_many(&stream(100)).into_iter().all(|found| found));
    }
    let mut saturated = Bloom::with_bits(100, 7, BloomStyle::Classic).unwrap();
    assert_eq!((saturated.bits(), saturated.hashes(), saturated.capacity()), (105, 7, 10));
    saturated.insert_many(&stream(1000));
    assert_eq!(saturated.false_positive_rate(), 1.0);
    assert!((50..100).contains(&saturated.estimate()));
}

#[test]
fn a_refused_insert_keeps_the_items_before_it() {
    let items: Vec<String> = (0..1000).map(|number| number.to_string()).collect();
    macro_rules! check {
        ($type:ty) => {
            for (expansion, kind) in [(0, ErrorKind::Full), (2, ErrorKind::OutOfMemory)] {
                let mut filter = <$type>::with_expansion(300, 1e-9, expansion).unwrap();
                let (mut model, mut told) = (filter.clone(), 0);
                let outcome = with_memory_budget(100, || filter.insert_each(&items, |_| told += 1));
                assert_eq!((refusal(outcome), told), (Some(kind), 300));
                model.insert_many(&items[..300]).unwrap();
                assert_eq!(filter, model);
                assert_eq!(with_memory_budget(0, || filter.insert("7")), Ok(false));
            }
        };
    }
    check!(ScalableBloom);
    check!(redis::Bloom);
}

#[test]
fn endless_growth_ends_in_an_error() {
    let mut filter = ScalableBloom::with_expansion(1, 0.01, 1).unwrap();
    assert_eq!(refusal(filter.insert_many(&stream(10_000))), Some(ErrorKind::Full));
    assert_eq!(ScalableBloom::from_bytes(&filter.to_bytes()).unwrap().sub_filters(), 4096);
}

#[test]
fn a_refused_combination_says_why_and_changes_nothing() {
    let mut filter = Bloom::with_bits(4096, 8, BloomStyle::Blocked).unwrap();
    filter.insert("a");
    let before = filter.clone();
    for (other, cause) in [
        (Bloom::with_bits(8192, 8, BloomStyle::Blocked), "bits"),
        (Bloom::with_bits(4096, 16, BloomStyle::Blocked), "hashes"),
        (Bloom::with_bits(4096, 8, BloomStyle::Classic), "style"),
        (Bloom::with_bits(4096, 8, BloomStyle::Blocked).and_then(|other| other.seeded(1)), "seed"),
    ] {
        for operation in [Bloom::merge, Bloom::intersect] {
            let error = operation(&mut filter, other.as_ref().unwrap()).unwrap_err();
            assert!(
                error.kind() == ErrorKind::Mismatch && error.to_string().contains(cause),
                "{error}"
            );
            assert_eq!(filter, before);
        }
    }
}

#[test]
fn growing_filters_combine_until_they_grow() {
    let items: Vec<String> = (0..12_000).map(|number| number.to_string()).collect();
    macro_rules! check {
        ($type:ty) => {
            let filled = |items: &[String]| {
                let mut filter = <$type>::new(10_000, 0.01).unwrap();
                filter.insert_many(items).unwrap();
                filter
            };
            let (a, b) = (filled(&items[..6000]), filled(&items[4000..9000]));
            let (mut union, mut both, mut grown) = (a.clone(), a.clone(), filled(&items));
            union.merge(&b).unwrap();
            both.intersect(&b).unwrap();
            // The standard deviation of either estimate is under 25.
            assert!(union.len().abs_diff(9000) < 100 && both.len().abs_diff(2000) < 100);
            assert!(items[..9000].iter().all(|item| union.contains(item)));
            assert!(items[4000..6000].iter().all(|item| both.contains(item)));
            assert!(union.merge(&grown).unwrap_err().to_string().contains("grown"));
            assert!(grown.intersect(&a).unwrap_err().to_string().contains("grown"));
            assert_eq!(
                refusal(union.merge(&<$type>::new(20_000, 0.01).unwrap())),
                Some(ErrorKind::Mismatch)
            );
        };
    }
    check!(ScalableBloom);
    check!(redis::Bloom);
}

#[test]
fn stray_bits_of_an_intersection_count_against_the_capacity() {
    let filled = |start: u64| {
        let mut filter = ScalableBloom::new(50_000, 0.01).unwrap();
        (start..start + 50_000).for_each(|number| _ = filter.insert(number.to_le_bytes()));
        filter
    };
    let mut both = filled(0);
    both.intersect(&filled(50_000)).unwrap();
    both.insert_many(&stream(60_000)).unwrap();
    assert!(both.len() < 50_000 && both.sub_filters() == 2 && both.false_positive_rate() < 0.01);
}

#[test]
fn threads_build_the_filter_that_one_would() {
    let items = stream(40_000);
    for (error, style) in
        [(0.01, BloomStyle::Blocked), (1e-6, BloomStyle::Blocked), (0.01, BloomStyle::Classic)]
    {
        let mut model = Bloom::with_style(30_011, error, style).unwrap().seeded(3).unwrap();
        model.insert("before");
        let shared = AtomicBloom::try_from(&model).unwrap();
        std::thread::scope(|scope| {
            for part in items.chunks(10_000) {
                scope.spawn(|| {
                    shared.insert_many(&part[..5000]);
                    for item in &part[5000..] {
                        shared.insert(item);
                        assert!(shared.contains(item) && !shared.insert(item));
                    }
                });
            }
        });
        model.insert_many(&items);
        let hashes = Vec::from_iter(items.iter().map(|item| nigh::hash(item, shared.seed())));
        shared.insert_hashes_each(&hashes, |absent| assert!(!absent));
        assert!(!shared.contains_hashes(&hashes).contains(&false));
        assert_eq!(shared.to_bloom().unwrap(), model);
        assert_eq!(shared.contains_many(&stream(60_000)), model.contains_many(&stream(60_000)));
    }
}

#[test]
fn a_saturated_counter_sticks() {
    let mut filter = CountingBloom::new(100, 1e-4).unwrap();
    for copies in 1..=20 {
        filter.insert("often");
        assert_eq!(filter.count("often"), copies.min(15));
    }
    assert!((0..30).all(|_| filter.remove("often")));
    assert_eq!(filter.count_many(&["often", "never"]), [15, 0]);
}

#[test]
fn removing_undoes_inserting_and_ignores_absent_items() {
    let (items, empty) = (stream(1000), CountingBloom::new(1000, 0.01).unwrap());
    let mut filter = empty.clone();
    filter.insert_many(&items);
    let full = filter.clone();
    for absent in (0..1000).map(|number| number.to_string()).filter(|item| !full.contains(item)) {
        assert!(!filter.remove(absent));
    }
    assert_eq!(filter, full);
    assert!(items.iter().all(|item| filter.remove(item)));
    assert_eq!(filter, empty);
}

#[test]
fn merged_counters_equal_the_whole_stream() {
    // Overfull, so that some counters stick.
    let (items, mut whole) = (stream(1500), CountingBloom::new(100, 0.01).unwrap());
    let (mut first, mut second) = (whole.clone(), whole.clone());
    whole.insert_many(&items);
    first.insert_many(&items[..700]);
    second.insert_many(&items[700..]);
    first.merge(&second).unwrap();
    assert_eq!(first, whole);
}
