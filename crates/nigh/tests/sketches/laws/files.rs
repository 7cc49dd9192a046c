//! The sketch file: damaged ones, stored ones, and serde.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use nigh::host::{CHECKSUM_LEN, HEADER_LEN};
use nigh::{
    Bloom, Clock, ErrorKind, ItemRule, RecentFilter, Sketch, TDigest, Theta, TopK, Windowed,
    datasketches, hash, with_memory_budget,
};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::calls::{Form, answers, insert};
use super::cases::{cases, stream};
use super::{LARGE, SMALL, probes};
use crate::exchange::imported;
use crate::support::refusal;
use crate::traffic::{PANE, START, window};

/// A small sketch of each case, and the forms that no small stream reaches.
pub(super) fn samples() -> Vec<(&'static str, Sketch)> {
    let (cases, items) = (cases(SMALL), stream(SMALL));
    let counter = cases.iter().find(|case| case.name == "redis-hyperloglog").unwrap();
    let dense = ("redis-hyperloglog-dense", counter.filled(&stream(3000)));
    let filter = cases.iter().find(|case| case.name == "cuckoo").unwrap();
    let counted = ("cuckoo-counted", filter.filled(&[&items[..40]; 6].concat()));
    let grown = cases.iter().find(|case| case.name == "cuckoo-grown").unwrap();
    let repeats = [&items[..], &[&items[..2]; 50].concat()].concat();
    let surplus = ("cuckoo-surplus", grown.filled(&repeats));
    cases
        .iter()
        .map(|case| (case.name, case.filled(&items)))
        .chain([dense, counted, surplus])
        .chain(aged())
        .chain(converted())
        .chain(with_item_rules())
        .collect()
}

/// The rules other than text, which refuse the items of the cases.
fn with_item_rules() -> [(&'static str, Sketch); 5] {
    let ids = Vec::from_iter(nigh::items::integers(-20..220));
    let mut sample = Theta::with_entries(16).unwrap().with_items(ItemRule::Integers).unwrap();
    let counter = datasketches::HyperLogLog::with_precision(8).unwrap();
    let mut counter = counter.with_items(ItemRule::Integers).unwrap();
    let mut ring = Windowed::new(sample.clone(), window(3)).unwrap();
    sample.insert_many(&ids).unwrap();
    counter.insert_many(&ids).unwrap();
    ring.insert_many(START * PANE, &ids).unwrap();
    let imported = datasketches::HyperLogLog::from_datasketches(&counter.to_datasketches());
    [
        ("theta-unknown", Theta::from_datasketches(&sample.to_datasketches()).unwrap().into()),
        ("theta-integers", sample.into()),
        ("windowed-theta-integers", ring.into()),
        ("datasketches-hyperloglog-unknown", imported.unwrap().into()),
        ("datasketches-hyperloglog-integers", counter.into()),
    ]
}

/// Windows through which time has passed.
fn aged() -> [(&'static str, Sketch); 4] {
    let mut sample = Windowed::new(Theta::with_entries(16).unwrap(), window(3)).unwrap();
    let mut top = Windowed::new(TopK::with_counters(2, 4).unwrap(), window(3)).unwrap();
    let mut digest = Windowed::new(TDigest::with_compression(2).unwrap(), window(3)).unwrap();
    let mut filter = RecentFilter::new(40, 0.01, window(3).with_clock(Clock::Event)).unwrap();
    let items = stream(SMALL);
    for (pane, items) in [0, 1, 2, 4, 5, 0, 3, 6].into_iter().zip(items.chunks(30)) {
        let time = (START + pane) * PANE;
        sample.insert_many(time, items).unwrap();
        top.insert_many(time, items).unwrap();
        items.iter().for_each(|item| digest.insert(time, item.len() as f64).unwrap());
        filter.insert_many(time, items).unwrap();
    }
    [
        ("windowed-theta", sample.into()),
        ("windowed-top-k", top.into()),
        ("windowed-t-digest", digest.into()),
        ("recent-filter-aged", filter.into()),
    ]
}

/// Sketches that carry the error of an import.
fn converted() -> [(&'static str, Sketch); 3] {
    let digest = Sketch::from(imported::<TDigest>("kll.double"));
    let mut ring =
        Windowed::new(Sketch::from(TDigest::with_compression(2).unwrap()), window(3)).unwrap();
    ring.merge_at(START * PANE, &digest).unwrap();
    [
        ("imported-t-digest", digest),
        ("imported-top-k", imported::<TopK>("frequent.string").into()),
        ("imported-windowed", ring.into()),
    ]
}

/// Gives damaged bytes the checksum that lets them reach the decoder.
pub(super) fn resealed(mut file: Vec<u8>) -> Vec<u8> {
    file.truncate(file.len() - CHECKSUM_LEN);
    file.extend(hash(&file, 0).to_le_bytes());
    file
}

#[test]
fn any_damage_is_noticed() {
    for (name, sketch) in samples() {
        let file = sketch.to_bytes();
        for at in 0..file.len() {
            let mut damaged = file.clone();
            damaged[at] ^= 1 << (at % 8);
            assert!(Sketch::from_bytes(&damaged).is_err(), "{name} at {at}");
            assert_eq!(refusal(Sketch::from_bytes(&file[..at])), Some(ErrorKind::Corrupt));
        }
        let longer = [&file[..], &[0]].concat();
        assert_eq!(refusal(Sketch::from_bytes(&longer)), Some(ErrorKind::Corrupt));
    }
}

#[test]
fn a_newer_file_or_another_type_is_refused_as_such() {
    for (_, sketch) in samples() {
        let file = sketch.to_bytes();
        for version_or_kind in [4, 5] {
            let mut newer = file.clone();
            newer[version_or_kind] = 99;
            let outcome = Sketch::from_bytes(&resealed(newer));
            assert_eq!(refusal(outcome), Some(ErrorKind::UnsupportedVersion));
        }
        let expected = (!matches!(sketch, Sketch::Bloom(_))).then_some(ErrorKind::Mismatch);
        assert_eq!(refusal(Bloom::from_bytes(&file)), expected);
    }
}

#[test]
fn whatever_a_decoder_accepts_can_be_used() {
    const BUDGET: usize = 1 << 20;
    let (mut random, items) = (StdRng::seed_from_u64(1), stream(70));
    for (name, intact) in samples() {
        let file = intact.to_bytes();
        let body = HEADER_LEN..file.len() - CHECKSUM_LEN;
        // The parameters come first, so each of their bytes gets each of several values.
        let parameters =
            body.clone().take(80).flat_map(|at| [0, 1, 0x40, 0x80, 0xFF].map(|byte| (at, 1, byte)));
        let words = body.clone().take(80).flat_map(|at| [0, 0xFF].map(|byte| (at, 8, byte)));
        let anywhere = (0..300).map(|_| (random.random_range(body.clone()), 1, random.random()));
        let mut accepted = 0;
        for (at, len, byte) in parameters.chain(words).chain(anywhere) {
            let mut damaged = file.clone();
            damaged[at..at + len].fill(byte);
            let damaged = resealed(damaged);
            let Ok(mut sketch) = with_memory_budget(BUDGET, || Sketch::from_bytes(&damaged)) else {
                continue;
            };
            accepted += 1;
            sketch.summary();
            answers(&sketch, &items, Form::Many);
            with_memory_budget(BUDGET, || {
                _ = insert(&mut sketch, &items, Form::Many);
                _ = insert(&mut sketch, &items[..5], Form::Single);
                _ = sketch.merge(&intact);
                _ = intact.clone().merge(&sketch);
                _ = sketch.intersect(&intact);
                _ = sketch.subtract(&intact);
                for step in [1, 2, 9].map(|panes| panes * PANE) {
                    _ = match &mut sketch {
                        Sketch::Windowed(ring) => ring.advance(ring.time() + step),
                        Sketch::RecentFilter(filter) => {
                            filter.insert_many(filter.time() + step, &items)
                        }
                        _ => Ok(()),
                    };
                }
            });
            let copy = Sketch::from_bytes(&sketch.to_bytes());
            assert!(copy.as_ref() == Ok(&sketch), "{name}, {len} of {byte} at {at}: {copy:?}");
        }
        assert!(accepted > 0, "{name}");
    }
}

/// The committed file. One that is missing, as for a new case, is written and fails the test once.
fn fixture(name: &str, expected: &[u8]) -> Option<Vec<u8>> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name);
    let stored = fs::read(&path).ok();
    if stored.is_none() {
        fs::write(path, expected).unwrap();
    }
    stored
}

#[test]
fn stored_files_are_still_read_and_written_alike() {
    let mut written = Vec::new();
    for (name, sketch) in samples() {
        let Some(stored) = fixture(&format!("{name}.nigh"), &sketch.to_bytes()) else {
            written.push(name);
            continue;
        };
        assert_eq!(Sketch::from_bytes(&stored).unwrap(), sketch, "{name}");
        assert!(stored == sketch.to_bytes(), "{name}");
    }
    assert!(written.is_empty(), "commit the new fixtures: {written:?}");
}

/// Replicas and replayed logs need the same bytes from the same writes, in every release.
#[test]
fn states_and_answers_keep_their_fingerprints() {
    let (items, probes, mut lines) = (stream(LARGE), probes(LARGE), String::new());
    for case in cases(LARGE) {
        let mut sketch = case.filled(&items[..items.len() / 2]);
        let second_half = &items[items.len() / 2..];
        if sketch.merge(&case.filled(second_half)).is_err() {
            insert(&mut sketch, second_half, Form::Many).unwrap();
        }
        let answers = answers(&sketch, &probes, Form::Many).into_iter().flat_map(u64::to_le_bytes);
        let [state, answers] = [sketch.to_bytes(), answers.collect()].map(|bytes| hash(bytes, 0));
        writeln!(lines, "{state:016x} {answers:016x} {}", case.name).unwrap();
    }
    let pinned =
        fixture("fingerprints.txt", lines.as_bytes()).expect("commit the new fingerprints");
    assert_eq!(lines, String::from_utf8(pinned).unwrap());
}

#[cfg(feature = "serde")]
#[test]
fn serde_carries_the_file() {
    for (name, sketch) in samples() {
        let json = serde_json::to_string(&sketch).unwrap();
        assert_eq!(serde_json::from_str::<Vec<u8>>(&json).unwrap(), sketch.to_bytes(), "{name}");
        assert_eq!(serde_json::from_str::<Sketch>(&json).unwrap(), sketch, "{name}");
        let as_bloom = serde_json::from_str::<Bloom>(&json).ok().map(Sketch::from);
        assert_eq!(as_bloom, Some(sketch).filter(|sketch| matches!(sketch, Sketch::Bloom(_))));
    }
    assert!(serde_json::from_str::<Sketch>("[78, 73, 71, 72]").is_err());
}
