//! Files that are streamed or viewed, and the limit on decoding.

use std::io::{self, Read, Write};

use nigh::host::HEADER_LEN;
use nigh::{
    Bloom, BloomStyle, CountMin, ErrorDetail, ErrorKind, Result, Sketch, SketchView, Stored,
    with_memory_budget,
};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::cases::{cases, stream};
use super::files::{resealed, samples};
use super::{LARGE, probes, slices};
use crate::support::{refusal, users};

/// Moves a few bytes at a time, and fails after `healthy` of them.
struct Faltering<T> {
    inner: T,
    healthy: usize,
}

impl<T> Faltering<T> {
    fn next_len(&mut self, asked: usize) -> io::Result<usize> {
        let len = asked.min(1 + self.healthy % 1000).min(self.healthy);
        self.healthy -= len;
        if len == 0 && asked > 0 { Err(io::ErrorKind::TimedOut.into()) } else { Ok(len) }
    }
}

impl<T: Read> Read for Faltering<T> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.next_len(buffer.len())?;
        self.inner.read(&mut buffer[..len])
    }
}

impl<T: Write> Write for Faltering<T> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let len = self.next_len(bytes.len())?;
        self.inner.write(&bytes[..len])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Every case with large arrays: nearly empty, part full and full, so in each encoding.
fn large_samples() -> Vec<(&'static str, Sketch)> {
    let items = stream(5 * LARGE);
    let fills = [3, items.len() / 5, items.len()];
    let cases = cases(5 * LARGE);
    cases.iter().flat_map(|case| fills.map(|len| (case.name, case.filled(&items[..len])))).collect()
}

fn streamed<S: Stored>(sketch: &S) -> Vec<u8> {
    let mut out = Faltering { inner: Vec::new(), healthy: usize::MAX };
    sketch.write_to(&mut out).unwrap();
    out.inner
}

#[test]
fn a_stream_carries_the_same_file_and_no_more_is_read() {
    for (name, sketch) in samples().into_iter().chain(large_samples()) {
        let file = streamed(&sketch);
        assert!(file == sketch.to_bytes(), "{name}");
        let followed = [&file[..], b"next"].concat();
        let mut input = Faltering { inner: &followed[..], healthy: usize::MAX };
        assert!(Sketch::read_from(&mut input).unwrap() == sketch, "{name}");
        assert_eq!(input.inner, b"next", "{name}");
    }
}

#[test]
fn a_failing_stream_gives_its_own_error_and_a_damaged_one_is_corrupt() {
    for (name, sketch) in samples() {
        let file = sketch.to_bytes();
        for at in (0..file.len()).step_by(1 + file.len() / 200) {
            let written = sketch.write_to(Faltering { inner: io::sink(), healthy: at });
            assert_eq!(written.unwrap_err().kind(), io::ErrorKind::TimedOut, "{name} at {at}");
            let error = Sketch::read_from(Faltering { inner: &file[..], healthy: at }).unwrap_err();
            assert_eq!(
                error.detail(),
                Some(&ErrorDetail::Io(io::ErrorKind::TimedOut)),
                "{name} at {at}"
            );
            assert_eq!(refusal(Sketch::read_from(&file[..at])), Some(ErrorKind::Corrupt));

            let mut damaged = file.clone();
            damaged[at] ^= 1 << (at % 8);
            let expected = refusal(Sketch::from_bytes(&damaged));
            assert_eq!(refusal(Sketch::read_from(&damaged[..])), expected, "{name} at {at}");
            assert_eq!(refusal(SketchView::new(&damaged)), expected, "{name} at {at}");
        }
    }
}

/// The view must say all that the loaded sketch does, and refuse the questions that it lacks.
fn assert_view_agrees(view: &SketchView<'_>, sketch: &Sketch, probes: &[&[u8]], name: &str) {
    let filter = sketch.as_membership();
    assert_eq!(
        (view.kind(), view.layout(), view.is_filter()),
        (sketch.kind(), sketch.layout(), filter.is_some())
    );
    // The first few are answered from single pages, and the rest from a loaded filter.
    for probes in [&probes[..1], &probes[probes.len() - 2..], probes] {
        assert_eq!(format!("{:?}", view.summary()), format!("{:?}", sketch.summary()), "{name}");
        assert_eq!(
            view.contains_many(probes).ok(),
            filter.map(|filter| filter.contains_items(probes)),
            "{name}"
        );
        let counts = filter.and(sketch.as_frequency()).map(|filter| filter.count_items(probes));
        assert_eq!(view.count_many(probes).ok(), counts, "{name}");
        let values =
            if let Sketch::Bloomier(map) = sketch { Some(map.get_many(probes)) } else { None };
        assert_eq!(view.get_many(probes).ok(), values, "{name}");
    }
}

#[test]
fn a_view_answers_as_the_loaded_sketch() {
    let probes = probes(5 * LARGE);
    for (name, sketch) in samples().into_iter().chain(large_samples()) {
        // At an odd address, as nothing aligns a file's arrays.
        let file = [&[0], &sketch.to_bytes()[..]].concat();
        let (view, loaded) = (SketchView::new(&file[1..]), Sketch::from_bytes(&file[1..]));
        assert_view_agrees(&view.unwrap(), &loaded.unwrap(), &slices(&probes), name);
    }
}

#[test]
fn a_view_of_a_sparse_filter_answers_from_single_pages_on_several_threads() {
    let items = users(0..200);
    for case in cases(200 * LARGE).into_iter().filter(|case| case.new.as_membership().is_some()) {
        let sketch = case.filled(&items[..100]);
        let (file, filter) = (sketch.to_bytes(), sketch.as_membership().unwrap());
        for items in items.chunks(20) {
            let view = &SketchView::new(&file).unwrap();
            std::thread::scope(|scope| {
                let expected = filter.contains_items(&slices(items));
                for (item, expected) in items.iter().zip(expected).step_by(4) {
                    scope.spawn(move || {
                        assert_eq!(view.contains(item), Ok(expected), "{}", case.name)
                    });
                }
            });
        }
    }
}

#[test]
fn a_view_accepts_just_the_mutated_files_that_load() {
    let (mut random, probes) = (StdRng::seed_from_u64(1), probes(LARGE));
    for (name, sketch) in large_samples().into_iter().step_by(3) {
        let file = sketch.to_bytes();
        for _ in 0..40 {
            let mut damaged = file.clone();
            damaged[random.random_range(HEADER_LEN..file.len().min(150))] = random.random();
            let damaged = resealed(damaged);
            match with_memory_budget(64 << 20, || Sketch::from_bytes(&damaged)) {
                Ok(sketch) => assert_view_agrees(
                    &SketchView::new(&damaged).unwrap(),
                    &sketch,
                    &slices(&probes[..40]),
                    name,
                ),
                Err(error) if error.kind() == ErrorKind::OutOfMemory => {}
                Err(error) => {
                    assert_eq!(refusal(SketchView::new(&damaged)), Some(error.kind()), "{name}")
                }
            }
        }
    }
}

/// A file of under 100 bytes, for a filter of 400 MB.
fn tiny_file() -> Vec<u8> {
    let mut filter = Bloom::with_bits(3_200_000_000, 8, BloomStyle::Blocked).unwrap();
    filter.insert("ada");
    filter.to_bytes()
}

#[test]
fn a_tiny_file_is_not_expanded_past_the_limit_unless_a_budget_raises_it() {
    let counts = CountMin::with_dimensions(40_000_000, 1).unwrap().to_bytes();
    for file in [tiny_file(), counts] {
        let loads: [&dyn Fn() -> Result<Sketch>; 2] =
            [&|| Sketch::from_bytes(&file), &|| Sketch::read_from(&file[..])];
        for load in loads {
            let error = load().unwrap_err();
            assert_eq!(error.kind(), ErrorKind::OutOfMemory);
            let Some(&ErrorDetail::Expansion { bytes, limit, .. }) = error.detail() else {
                panic!("{error}")
            };
            assert!(limit == 256 << 20 && bytes >= 320_000_000, "{error}");
            assert_eq!(
                refusal(with_memory_budget(bytes as usize - 1, load)),
                Some(ErrorKind::OutOfMemory)
            );
            with_memory_budget(bytes as usize, load).unwrap();
            with_memory_budget(usize::MAX, load).unwrap();
        }
        assert!(
            with_memory_budget(1000, || SketchView::new(&file)).unwrap().summary().bytes
                >= 320_000_000
        );
    }
}

#[cfg(feature = "serde")]
#[test]
fn serde_has_the_same_limit() {
    let json = serde_json::to_string(&tiny_file()).unwrap();
    assert!(serde_json::from_str::<Bloom>(&json).is_err());
    assert!(
        with_memory_budget(1 << 30, || serde_json::from_str::<Bloom>(&json))
            .unwrap()
            .contains("ada")
    );
}

#[test]
fn a_view_past_the_limit_goes_on_answering() {
    let file = tiny_file();
    let (view, mut items) = (SketchView::new(&file).unwrap(), users(0..30_000));
    items.push("ada".into());
    let found = view.contains_many(&items).unwrap();
    assert_eq!(found.iter().position(|found| *found), Some(30_000));
}

#[test]
fn a_large_file_opens_with_no_budget_unless_its_length_is_only_claimed() {
    let mut filter = Bloom::new(250_000_000, 0.01).unwrap();
    filter.insert_iter(nigh::items::integers(0..250_000u64));
    let file = filter.to_bytes();
    assert!(filter.memory_bytes() > 300_000_000 && file.len() < 4_000_000);
    assert!(
        Bloom::from_bytes(&file).unwrap() == filter
            && Bloom::read_from(&file[..]).unwrap() == filter
    );

    let mut claiming = tiny_file();
    claiming[HEADER_LEN - 3] = 1;
    assert_eq!(Sketch::read_from(&claiming[..]).unwrap_err().to_string(), "the sketch is cut off");
}
