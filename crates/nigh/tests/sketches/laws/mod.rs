//! What holds for every type of sketch, in every layout.

mod calls;
mod cases;
mod files;
mod images;
mod streams;

use nigh::host::{Level, read_image, supported_levels, with_level};
use nigh::{ErrorKind, Kind, Layout, Sketch, Theta};

use self::calls::{FORMS, Form, answers, clear, insert};
use self::cases::{Merge, cases, stream};
use crate::support::users;

/// Enough for most arrays to be shared with an image, not copied into it.
const LARGE: u64 = 20_000;
const SMALL: u64 = 240;

/// Some of a stream, and as many absent items.
fn probes(len: u64) -> Vec<String> {
    let known = len.min(700);
    [&stream(len)[..known as usize], &users(0..known)].concat()
}

fn slices(items: &[String]) -> Vec<&[u8]> {
    items.iter().map(String::as_bytes).collect()
}

/// Makes some items as long as URLs, and a few longer.
fn lengthened(items: Vec<String>) -> Vec<String> {
    let lengthen = |item: String| {
        let draw = nigh::hash(&item, 2) as usize;
        item + &"/".repeat([0, 0, 0, 0, draw % 150, draw % 150, draw % 150, draw % 300][draw >> 61])
    };
    items.into_iter().map(lengthen).collect()
}

#[test]
fn the_cases_cover_every_type() {
    let covered =
        Vec::from_iter(cases(SMALL).iter().map(|case| (case.new.kind(), case.new.layout())));
    for (&kind, &layout) in
        Kind::ALL.iter().flat_map(|kind| Layout::ALL.iter().map(move |layout| (kind, layout)))
    {
        let has_case = covered.contains(&(kind, layout));
        assert_eq!(has_case, kind.has_layout(layout), "laws/cases.rs needs a {layout} {kind}");
    }
}

#[test]
fn the_manual_describes_every_kind() {
    for page in ["docs/choosing.md", "docs/sketch-files.md"] {
        let text = std::fs::read_to_string(format!("{}/../../{page}", env!("CARGO_MANIFEST_DIR")))
            .unwrap();
        let text = text.to_lowercase().replace('-', " ");
        for kind in Kind::ALL {
            assert!(text.contains(&kind.name().replace('-', " ")), "{page} lacks {kind}");
        }
    }
}

#[test]
fn an_empty_twin_is_a_new_sketch_if_the_type_takes_rows() {
    for case in cases(SMALL) {
        let twin = case.filled(&stream(SMALL)).empty_like();
        let takes_rows = case.new.kind() != Kind::Bloomier;
        assert_eq!(twin.ok(), takes_rows.then_some(case.new), "{}", case.name);
    }
}

#[test]
fn a_weight_counts_as_repeats_or_is_refused() {
    for case in cases(SMALL) {
        let (mut sketch, kind) = (case.new.clone(), case.new.kind());
        let Some(insert) = sketch.as_insert() else { continue };
        if let Err(error) = insert.insert_weighted_items(&[(b"pear", 3)]) {
            assert!(error.kind() == ErrorKind::InvalidArgument && sketch == case.new);
            assert!(!matches!(kind, Kind::CountMin | Kind::TopK));
        } else {
            assert_eq!(
                sketch.as_frequency().unwrap().count_items(&[b"pear"]),
                [3],
                "{}",
                case.name
            );
        }
    }
}

#[test]
fn every_form_of_call_at_every_level_equals_portable_single_calls() {
    for len in [SMALL, LARGE] {
        let (items, probes) = (lengthened(stream(len)), lengthened(probes(len)));
        for case in cases(len) {
            let run = |form, batch| {
                let mut sketch = case.new.clone();
                items.chunks(batch).for_each(|items| insert(&mut sketch, items, form).unwrap());
                let asked = [&probes[..1], &probes[1..18], &probes[18..]];
                (sketch.to_bytes(), asked.map(|probes| answers(&sketch, probes, form)))
            };
            let expected = with_level(Level::Portable, || run(Form::Single, 1000));
            for (level, form) in
                supported_levels().flat_map(|level| FORMS.map(|form| (level, form)))
            {
                let batches: &[usize] = match form {
                    Form::Many => &[1, 3, 17, 70, 1000, usize::MAX],
                    _ => &[333],
                };
                for &batch in batches {
                    let same = with_level(level, || run(form, batch)) == expected;
                    assert!(same, "{} of {len}: {form:?} by {batch} at {level:?}", case.name);
                }
            }
        }
    }
}

#[test]
fn a_copy_equals_its_original_and_continues_like_it() {
    for len in [SMALL, LARGE] {
        let items = stream(len);
        for case in cases(len) {
            let whole = case.filled(&items);
            for split in [0, 1, items.len() / 3, items.len()] {
                let part = case.filled(&items[..split]);
                for copy in [Sketch::from_bytes(&part.to_bytes()), part.try_clone()] {
                    let mut copy = copy.unwrap();
                    assert!(copy == part, "{} at {split} of {len}", case.name);
                    insert(&mut copy, &items[split..], Form::Many).unwrap();
                    assert!(copy.to_bytes() == whole.to_bytes(), "{} from {split}", case.name);
                }
            }
        }
    }
}

#[test]
fn an_image_keeps_its_moment_and_does_not_disturb_writes() {
    let items = stream(LARGE);
    let (early, late) = items.split_at(items.len() * 7 / 8);
    for case in cases(LARGE) {
        let (before, after) = (case.filled(early), case.filled(&items));
        for form in FORMS {
            let mut sketch = before.clone();
            let mut image = sketch.image();
            insert(&mut sketch, late, form).unwrap();
            assert!(sketch == after, "{} {form:?}", case.name);
            _ = sketch.merge(&after);
            clear(&mut sketch);
            let len = image.remaining() as u64;
            assert!(read_image(&mut image, len).unwrap() == before, "{} {form:?}", case.name);
        }
    }
}

#[test]
fn a_merge_stands_for_the_whole_stream() {
    for len in [SMALL, LARGE] {
        let (items, probes) = (stream(len), probes(len));
        for case in cases(len) {
            let (name, whole) = (case.name, case.filled(&items));
            for split in [0, 10, items.len() / 2, items.len()] {
                let mut merged = case.filled(&items[..split]);
                let outcome = merged.merge(&case.filled(&items[split..]));
                assert_eq!(outcome.is_err(), case.merge == Merge::Refused, "{name}: {outcome:?}");
                let ask = |sketch| answers(sketch, &probes, Form::Many);
                match case.merge {
                    Merge::State => assert!(merged.to_bytes() == whole.to_bytes(), "{name}"),
                    Merge::Answers => assert!(ask(&merged) == ask(&whole), "{name}"),
                    Merge::Total => assert_eq!(merged.summary().items, Some(len), "{name}"),
                    Merge::Sample => {
                        let [merged, whole] =
                            [&merged, &whole].map(|it| Theta::try_from(it.clone()));
                        assert_eq!(merged.unwrap().jaccard(&whole.unwrap()).estimate, 1.0);
                    }
                    Merge::Refused => {}
                }
            }
        }
    }
}

#[test]
fn a_refused_combination_changes_nothing() {
    let items = stream(SMALL);
    let all = cases(SMALL).into_iter().chain(cases(2 * SMALL)).map(|case| case.filled(&items));
    let all: Vec<_> = all.collect();
    for (ours, theirs) in all.iter().flat_map(|ours| all.iter().map(move |theirs| (ours, theirs))) {
        for combine in [Sketch::merge, Sketch::intersect, Sketch::subtract] {
            let mut result = ours.clone();
            let Err(error) = combine(&mut result, theirs) else {
                assert_eq!(ours.layout(), theirs.layout());
                continue;
            };
            assert_eq!(&result, ours);
            if (ours.kind(), ours.layout()) != (theirs.kind(), theirs.layout()) {
                let message = error.to_string();
                assert_eq!(error.kind(), ErrorKind::Mismatch, "{message}");
                assert!(message.contains("differ in") || message.contains("grown"), "{message}");
            }
        }
    }
}

#[test]
fn a_cleared_sketch_is_a_new_one() {
    for case in cases(SMALL) {
        let mut sketch = case.filled(&stream(SMALL));
        let Some(is_empty) = clear(&mut sketch) else { continue };
        assert!(is_empty, "{}", case.name);
        assert_eq!(sketch.to_bytes(), case.new.to_bytes(), "{}", case.name);
    }
}
