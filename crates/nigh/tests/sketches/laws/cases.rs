//! The sketches that the laws are tried on: every type, in each of its internal forms.

use std::time::Duration;

use nigh::{
    Bloom, BloomStyle, Bloomier, CountMin, CountingBloom, Cuckoo, HyperLogLog, Quota, RateLimiter,
    RecentFilter, Result, ScalableBloom, Sketch, TDigest, Theta, TopK, Windowed, datasketches,
    hash, redis,
};

use super::calls::{Form, insert};
use crate::traffic::window;

/// What a merge of two parts of a stream shares with the sketch of the whole.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Merge {
    State,
    Answers,
    /// Only the total weight.
    Total,
    /// Its sample, as far as both reach.
    Sample,
    Refused,
}

pub(super) struct Case {
    pub(super) name: &'static str,
    /// Empty, unless it is a Bloomier filter.
    pub(super) new: Sketch,
    pub(super) merge: Merge,
}

impl Case {
    pub(super) fn filled(&self, items: &[String]) -> Sketch {
        let mut sketch = self.new.clone();
        insert(&mut sketch, items, Form::Many).unwrap();
        sketch
    }
}

/// Items of 0 to 40 bytes, of which some come two or three times.
pub(super) fn stream(len: u64) -> Vec<String> {
    let item = |index: u64| {
        let id = if index.is_multiple_of(5) { index / 5 % (len / 10).max(1) } else { index };
        let width = hash(id.to_le_bytes(), 0) % if id % 64 < 8 { 41 } else { 16 };
        if id == 1 { String::new() } else { format!("{id:0width$}", width = width as usize) }
    };
    (0..len).map(item).collect()
}

/// Sized for a [`stream`] of `len` items, which makes some of them grow.
pub(super) fn cases(len: u64) -> Vec<Case> {
    fn case(name: &'static str, new: Result<impl Into<Sketch>>, merge: Merge) -> Case {
        Case { name, new: new.unwrap().into(), merge }
    }
    use BloomStyle::{Blocked, Classic};
    use Merge::{Answers, Refused, Sample, State, Total};
    const SEED: u64 = 0x0123_4567_89AB_CDEF;

    let (items, few, width) = (stream(len), len / 6, (len / 8) as u32);
    let entries =
        |bits: u32| Vec::from_iter(items.iter().map(|item| (item, hash(item, 2) >> (64 - bits))));
    let (coarse, fine) = if len < 1000 { (8, 14) } else { (11, 17) };
    vec![
        case("bloom", Bloom::with_style(len, 0.01, Blocked), State),
        case(
            "bloom-sliced",
            Bloom::with_bits(40 * len, 16, Blocked).and_then(|new| new.seeded(SEED)),
            State,
        ),
        case("bloom-classic", Bloom::with_style(len, 1e-5, Classic), State),
        case("bloom-sparse", Bloom::new(30 * len, 0.01), State),
        case("bloom-dense", Bloom::with_bits(2 * len, 7, Classic), State),
        case("scalable-bloom", ScalableBloom::new(len, 0.01), Answers),
        case(
            "scalable-bloom-grown",
            ScalableBloom::new(few, 0.01).and_then(|new| new.seeded(SEED)),
            Refused,
        ),
        case(
            "counting-bloom",
            CountingBloom::new(len, 0.01).and_then(|new| new.seeded(SEED)),
            State,
        ),
        case("bloomier", Bloomier::with_seed(&entries(9), 0.01, SEED), Refused),
        case("bloomier-wide", Bloomier::new(&entries(64), 1e-4), Refused),
        case("cuckoo", Cuckoo::new(len * 5 / 4, 0.01), Refused),
        case("cuckoo-wide", Cuckoo::new(len * 5 / 4, 1e-7), Refused),
        case("cuckoo-grown", Cuckoo::growing(few, 0.001).and_then(|new| new.seeded(SEED)), Refused),
        case(
            "hyperloglog",
            HyperLogLog::with_precision(coarse).and_then(|new| new.seeded(SEED)),
            State,
        ),
        case("hyperloglog-fine", HyperLogLog::with_precision(fine), State),
        case(
            "count-min",
            CountMin::with_dimensions(width.into(), 10).and_then(|new| new.seeded(SEED)),
            State,
        ),
        case("top-k", TopK::with_counters(5, width), Total),
        case("t-digest", TDigest::with_compression(width.min(100) / 2), Total),
        case("redis-bloom", redis::Bloom::new(2 * len, 0.001), Answers),
        case("redis-bloom-grown", redis::Bloom::new(few, 0.01), Refused),
        case("redis-cuckoo", redis::Cuckoo::new(4 * len), Refused),
        case("redis-cuckoo-grown", redis::Cuckoo::with_options(few, 3, 20, 2), Refused),
        case("redis-hyperloglog", Ok(redis::HyperLogLog::new()), Answers),
        case("redis-count-min", redis::CountMin::with_dimensions(width.into(), 9), State),
        case("redis-top-k", redis::TopK::with_dimensions(5, width, 5, 0.9), Refused),
        case("redis-t-digest", redis::TDigest::with_compression(width.min(100)), Total),
        case("theta", Theta::with_entries(width), Sample),
        case("theta-exact", Theta::with_entries(len as u32), State),
        case(
            "count-min-conservative",
            CountMin::with_dimensions(width.into(), 10).and_then(CountMin::conservative),
            Total,
        ),
        case("windowed-hyperloglog", Windowed::new(HyperLogLog::default(), window(12)), State),
        case(
            "windowed-count-min",
            CountMin::with_dimensions(width.into(), 3)
                .and_then(|new| Windowed::new(new, window(3))),
            State,
        ),
        case("recent-filter", RecentFilter::new(len, 0.01, window(12)), Refused),
        case(
            "recent-filter-grown",
            RecentFilter::new(few, 1e-6, window(40)).and_then(|new| new.seeded(SEED)),
            Refused,
        ),
        case(
            "rate-limiter",
            Quota::with_burst(7, Duration::from_secs(60), 2)
                .and_then(|quota| RateLimiter::new(quota, len / 16)?.seeded(SEED)),
            Refused,
        ),
        case("datasketches-hyperloglog", datasketches::HyperLogLog::with_precision(coarse), State),
        case(
            "datasketches-hyperloglog-fine",
            datasketches::HyperLogLog::with_precision(fine + 1),
            State,
        ),
        case("datasketches-hyperloglog-least", datasketches::HyperLogLog::with_precision(4), State),
        case(
            "windowed-datasketches-hyperloglog",
            Windowed::new(datasketches::HyperLogLog::default(), window(12)),
            State,
        ),
    ]
}
