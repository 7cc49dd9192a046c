//! The merge of many sketches.

use nigh::items::Integers;
use nigh::{ErrorKind, HyperLogLog, Rows, Sketch, TDigest, Theta, Union};

use crate::support::refusal;

/// Sets that overlap, of sizes on both sides of every change of form.
fn parts(new: impl Fn(u64) -> Sketch) -> Vec<Sketch> {
    let part = |number: u64| {
        let len = if number % 97 == 96 { 9000 } else { number * 7 % 60 };
        let (mut sketch, items) =
            (new(number), Vec::from_iter((0..len).map(|it| it + 20 * number)));
        let numbers = Vec::from_iter(items.iter().map(|it| *it as f64));
        let rows = match sketch.takes_numbers() {
            true => Rows::numbers(&numbers),
            false => Rows::integers(Integers::Unsigned(&items)),
        };
        sketch.add_rows(rows).unwrap();
        sketch
    };
    (0..300).map(part).collect()
}

#[test]
fn it_is_the_same_as_uniting_them_one_by_one() {
    let kinds: [fn(u64) -> Sketch; 5] = [
        |_| HyperLogLog::default().into(),
        |n| HyperLogLog::with_precision([14, 12, 14, 16][n as usize / 40 % 4]).unwrap().into(),
        |_| Theta::with_entries(256).unwrap().into(),
        |n| Theta::with_entries([512, 256, 1024][n as usize / 40 % 3]).unwrap().into(),
        |_| TDigest::default().into(),
    ];
    for parts in kinds.map(parts) {
        let (mut union, mut expected) = (Union::default(), parts[0].clone());
        union.add(parts[0].clone()).unwrap();
        for part in &parts[1..] {
            union.add_bytes(&part.to_bytes()).unwrap();
            expected.unite(part).unwrap();
            assert_eq!(union.try_clone().unwrap().finish().unwrap().as_ref(), Some(&expected));
        }
    }
    assert_eq!(Union::default().finish(), Ok(None));
}

#[test]
fn a_refused_file_changes_nothing() {
    let (parts, mut union) = (parts(|_| HyperLogLog::default().into()), Union::default());
    union.add_bytes(&parts[1].to_bytes()).unwrap();
    let seeded = HyperLogLog::default().seeded(7).unwrap().to_bytes();
    assert_eq!(refusal(union.add_bytes(&seeded)), Some(ErrorKind::Mismatch));
    let file = parts[2].to_bytes();
    for place in 0..file.len() - 8 {
        let mut changed = file.clone();
        changed[place] ^= 0x41;
        assert!(union.add_bytes(&changed).is_err());
        let checksum = nigh::hash(&changed[..file.len() - 8], 0);
        changed[file.len() - 8..].copy_from_slice(&checksum.to_le_bytes());
        let alone = Sketch::from_bytes(&changed).and_then(|it| parts[1].clone().unite(&it));
        assert_eq!(union.try_clone().unwrap().add_bytes(&changed).is_ok(), alone.is_ok());
    }
    assert_eq!(union.finish().unwrap().as_ref(), Some(&parts[1]));
}
