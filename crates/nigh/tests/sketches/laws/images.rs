//! DataSketches' images, which have no checksum.

use nigh::{Sketch, with_memory_budget};

use super::calls::{Form, answers, insert};
use super::cases::stream;
use crate::exchange::{image, import};

/// Each with the type of its values.
fn images() -> Vec<(Vec<u8>, &'static str)> {
    const NAMES: [&str; 13] = [
        "kll.double",
        "kll.float",
        "kll.int",
        "t-digest.double",
        "t-digest.float",
        "frequent.string",
        "frequent.long",
        "theta.long",
        "hll-list.long",
        "hll-set.long",
        "hll-4.long",
        "hll-6.long",
        "hll-8.long",
    ];
    let big_endian = |values: &[f64]| Vec::from_iter(values.iter().flat_map(|it| it.to_be_bytes()));
    let reference = [
        &[0, 0, 0, 1][..],
        &big_endian(&[1.0, 9.0, 100.0]),
        &[0, 0, 0, 3],
        &big_endian(&[1.0, 1.0, 5.0, 4.0, 1.0, 9.0]),
    ];
    let stored = NAMES.map(|name| (image(name), name.split_once('.').unwrap().1));
    stored.into_iter().chain([(reference.concat(), "double")]).collect()
}

#[test]
fn a_wrong_length_is_noticed() {
    for (image, values) in images() {
        assert!((0..image.len()).all(|len| import(&image[..len], values).is_err()), "{image:?}");
        assert!(import(&[&image[..], &[0]].concat(), values).is_err(), "{image:?}");
    }
}

#[test]
fn whatever_is_accepted_can_be_used() {
    let items = stream(30);
    for (image, values) in images() {
        let intact = import(&image, values).unwrap();
        let preamble = (0..48).flat_map(|at| [0, 1, 3, 0x40, 0x7F, 0xFF].map(|byte| (at, 1, byte)));
        let words = (0..48).flat_map(|at| [0, 0xFF].map(|byte| (at, 8, byte)));
        let rest = (48..image.len()).map(|at| (at, 1, nigh::hash(at.to_le_bytes(), 0) as u8));
        for (at, len, byte) in preamble.chain(words).chain(rest) {
            let mut damaged = image.clone();
            damaged.iter_mut().skip(at).take(len).for_each(|it| *it = byte);
            let Ok(mut sketch) = with_memory_budget(1 << 20, || import(&damaged, values)) else {
                continue;
            };
            sketch.summary();
            answers(&sketch, &items, Form::Many);
            if let Ok(exported) = sketch.to_datasketches() {
                assert!(import(&exported, "").is_ok(), "{damaged:?}");
            }
            _ = insert(&mut sketch, &items, Form::Many);
            _ = sketch.merge(&intact);
            _ = intact.clone().merge(&sketch);
            assert!(Sketch::from_bytes(&sketch.to_bytes()) == Ok(sketch), "{damaged:?}");
        }
    }
}
