//! Theta sketches, against exact sets.

use std::ops::Range;

use nigh::items::integers;
use nigh::{ErrorKind, ItemRule, Result, Theta, sizing, with_memory_budget};

use crate::support::refusal;

/// The ids of a trial, which shares none with another.
pub(crate) fn sketch(entries: u32, trial: u64, ids: Range<u64>) -> Theta {
    let mut sketch = Theta::with_entries(entries).unwrap();
    sketch.insert_iter(ids.map(|id| (trial << 32 | id).to_le_bytes())).unwrap();
    sketch
}

pub(crate) fn combined(
    ours: &Theta,
    combine: fn(&mut Theta, &Theta) -> Result<()>,
    theirs: &Theta,
) -> Theta {
    let mut result = ours.clone();
    combine(&mut result, theirs).unwrap();
    result
}

#[test]
fn it_is_exact_up_to_its_capacity() {
    let (a, b) = (sketch(4096, 0, 0..7680), sketch(4096, 0, 7000..7680));
    let exactly = |sketch: Theta, truth| {
        let count = sketch.cardinality();
        assert_eq!([count.estimate, count.low, count.high], [truth; 3]);
    };
    exactly(combined(&a, Theta::merge, &b), 7680);
    exactly(combined(&a, Theta::intersect, &b), 680);
    exactly(combined(&a, Theta::subtract, &b), 7000);
    assert!(combined(&b, Theta::subtract, &a).is_empty());
    assert_eq!(a.jaccard(&b).low, 680.0 / 7680.0);
    assert_eq!(sketch(4096, 0, 0..7681).retained(), 4096);
}

#[test]
fn merges_have_no_order_and_an_empty_sketch_changes_nothing() {
    let parts = [(256, 0..9000), (4096, 5000..40_000), (1024, 100..200)];
    let [a, b, c] = parts.map(|(entries, ids)| sketch(entries, 0, ids));
    let union = Theta::union(&[&a, &b, &c]).unwrap();
    assert_eq!(union, Theta::union(&[&c, &b, &a, &b]).unwrap());
    assert_eq!(union.entries(), 4096);

    let empty = Theta::with_entries(16).unwrap();
    assert_eq!(Theta::union(&[&empty, &b]).unwrap(), b);
    assert_eq!(combined(&b, Theta::subtract, &empty), b);
    assert!(combined(&b, Theta::intersect, &empty).is_empty());
    assert!(combined(&empty, Theta::intersect, &b).is_empty());
    assert_eq!((b.jaccard(&empty).high, empty.jaccard(&empty).low), (0.0, 1.0));
}

#[test]
fn a_result_takes_more_items_and_an_empty_item_is_ignored() {
    let mut both =
        combined(&sketch(4096, 0, 0..50_000), Theta::intersect, &sketch(4096, 1, 0..50_000));
    assert!(both.estimate() == 0 && both.cardinality().high > 0 && !both.is_empty());
    assert!(!both.insert("").unwrap() && !both.insert_many(&[""; 100]).unwrap());
    both.insert_iter(integers(0..200_000u64)).unwrap();
    assert!(both.estimate().abs_diff(200_000) < 12_500);
}

#[test]
fn memory_follows_the_items_and_a_refusal_changes_nothing() {
    let mut few = Theta::default();
    few.insert_many(&["again"; 1000]).unwrap();
    assert!(few.memory_bytes() < 128);
    let (before, full) = (few.clone(), sketch(4096, 0, 0..100_000));
    for outcome in with_memory_budget(50, || {
        [few.insert_iter(integers(0..100u64)).map(drop), few.merge(&full)]
    }) {
        assert_eq!(refusal(outcome), Some(ErrorKind::OutOfMemory));
    }
    assert_eq!(few, before);
    let bytes = sizing::theta_bytes(full.standard_error()).unwrap();
    assert_eq!(full.memory_bytes(), size_of::<Theta>() + bytes as usize);
    assert_eq!(sizing::theta_error(bytes + 1000), Ok(1.0 / 64.0));
    assert!(full.to_bytes().len() < 7 * full.retained() + 400);
}

#[test]
fn bad_parameters_are_refused() {
    for outcome in [0, 15, (1 << 22) + 1].map(Theta::with_entries) {
        assert_eq!(refusal(outcome), Some(ErrorKind::InvalidArgument));
    }
    assert!([0.0, 1.0, f64::NAN, 0.0004].map(Theta::new).iter().all(Result::is_err));
    assert_eq!(Theta::new(0.01).unwrap().entries(), 16_384);
    assert_eq!(Theta::with_entries(1000).unwrap().entries(), 1024);
}

#[test]
fn an_image_for_datasketches_comes_back_and_damage_is_named() {
    let disjoint = combined(&sketch(4096, 0, 0..9000), Theta::intersect, &sketch(4096, 1, 0..9000));
    let sketches = [0, 1, 3, 9000].map(|len| sketch(4096, 0, 0..len));
    for sketch in sketches.into_iter().chain([disjoint, sketch(16_384, 0, 0..40_000)]) {
        let image = sketch.to_datasketches();
        assert_eq!(
            Theta::from_datasketches(&image).unwrap().with_items(ItemRule::Text).unwrap(),
            sketch
        );
        let cuts = (0..image.len().min(40)).map(|len| image[..len].to_vec());
        for damaged in cuts.chain([[&image[..], &[0]].concat()]) {
            assert_eq!(refusal(Theta::from_datasketches(&damaged)), Some(ErrorKind::Corrupt));
        }
    }
    let image = sketch(4096, 0, 0..9000).to_datasketches();
    for (at, byte, kind, cause) in [
        (6, 0, ErrorKind::Mismatch, "another seed"),
        (2, 2, ErrorKind::Mismatch, "not compact"),
        (1, 2, ErrorKind::UnsupportedVersion, "serial version 2"),
        (2, 7, ErrorKind::Corrupt, "not a compact Theta sketch"),
        (23, 0, ErrorKind::Corrupt, "damaged"),
        (31, 1, ErrorKind::Corrupt, "damaged"),
    ] {
        let mut damaged = image.clone();
        damaged[at] = byte;
        let error = Theta::from_datasketches(&damaged).unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn the_empty_and_single_item_images_of_java_are_read() {
    let read = |image: &[u8]| Theta::from_datasketches(image)?.with_items(ItemRule::Text);
    assert_eq!(read(&[1, 3, 3, 0, 0, 0x1E, 0, 0]), Ok(Theta::default()));
    let one = sketch(4096, 0, 0..1);
    let mut image = one.to_datasketches();
    assert_eq!(image[..8], [1, 3, 3, 0, 0, 0x1A, 0xCC, 0x93]);
    image[5] = 0x3A;
    assert_eq!(read(&image), Ok(one));
}
