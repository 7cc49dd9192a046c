//! Redis's Bloom filter: its figures, and the encodings that it loads.

use nigh::host::Loading;
use nigh::redis::Bloom;
use nigh::{ErrorKind, Result, with_memory_budget};

use crate::fields::{self, Field, LOADING, save};
use crate::support::named;

fn load(fields: &[Field], version: u16) -> Result<Bloom> {
    fields::load(fields, Loading { version, ..LOADING })
}

fn grown() -> Bloom {
    let mut filter = Bloom::new(10, 0.01).unwrap();
    filter.insert_many(&named("i", 0..50)).unwrap();
    filter
}

#[test]
fn gives_the_figures_of_redis() {
    let mut filter = Bloom::new(1_000_000, 0.01).unwrap();
    let users = named("user", 0..2_000_000);
    filter.insert_many(&users[..1_000_000]).unwrap();
    let false_positives = filter.contains_many(&named("other", 0..100_000));
    let false_positives = false_positives.into_iter().filter(|found| *found).count();
    assert_eq!((filter.redis_size(), filter.len(), false_positives), (1_378_568, 999_258, 516));

    filter.insert_many(&users[1_000_000..]).unwrap();
    assert_eq!((filter.sub_filters(), filter.redis_size()), (2, 4_496_248));
    assert!(filter.contains_many(&users).into_iter().all(|found| found));
}

#[test]
fn every_stored_form_round_trips() {
    let filter = grown();
    assert_eq!(load(&save(&filter), 4).unwrap(), filter);
    assert_eq!(Bloom::from_bytes(&filter.to_bytes()).unwrap(), filter);

    let (mut copy, mut offset) = (Bloom::from_dump_header(&filter.dump_header()).unwrap(), 0);
    while let Some(chunk) = filter.dump_chunk(offset) {
        assert_eq!(copy.load_chunk(offset, chunk), Some(true));
        offset += chunk.len() as u64;
    }
    assert_eq!(copy, filter);
}

#[test]
fn older_versions_load_and_grow() {
    // Eight items at 8 bits each fill eight bytes exactly, as version 0 needs.
    let version_4 = [
        [0, 1, 0, 2, 8].map(Field::Unsigned).as_slice(),
        &[Field::Double(0.02), Field::Unsigned(6), Field::Double(8.0)],
        &[Field::Unsigned(64), Field::Unsigned(0), Field::String(vec![0; 8]), Field::Unsigned(0)],
    ]
    .concat();
    let (options, expansion, bits, log_bits) = (2, 3, 8, 9);
    for (version, lacking) in [
        (3, [expansion].as_slice()),
        (2, &[expansion]),
        (1, &[options, expansion]),
        (0, &[options, expansion, bits, log_bits]),
    ] {
        let mut fields = version_4.clone();
        lacking.iter().rev().for_each(|index| _ = fields.remove(*index));
        let mut filter = load(&fields, version).unwrap();
        assert_eq!(save(&filter), version_4);

        // 16 items at 9.585 bits are rounded up to 256 bits, which have room for ten more.
        filter.insert_many(&named("i", 0..20)).unwrap();
        assert_eq!((filter.capacity(), filter.redis_size()), (8 + 26, 32 + 64 * 2 + 8 + 32));
        assert!(named("i", 0..20).iter().all(|item| filter.contains(item)));
    }
}

/// Whatever loads must then work, within the budget.
fn exercise(loaded: Result<Bloom>) -> bool {
    let Ok(mut filter) = loaded else { return false };
    let (more, mut taken) = (named("more", 0..300), 0);
    _ = filter.insert_each(&more, |_| taken += 1);
    assert!(filter.contains_many(&more[..taken]).into_iter().all(|found| found));
    assert!((0.0..=1.0).contains(&filter.summary().error.unwrap()));
    _ = filter.clone().intersect(&filter);
    assert_eq!(load(&save(&filter), 4).unwrap(), filter);
    true
}

#[test]
fn damaged_fields_are_refused_or_harmless() {
    let mut small = Bloom::new(10, 0.01).unwrap();
    small.insert("a").unwrap();
    let unsigned = [0, 1, 2, 7, 63, 64, 1 << 31, 1 << 32, 1 << 62, u64::MAX].map(Field::Unsigned);
    let doubles = [0.0, 5e-324, 0.999_999, -1.0, 1e300, f64::NAN].map(Field::Double);
    let mut accepted = 0;
    for sound in [save(&small), save(&grown())] {
        for index in 0..sound.len() {
            for field in unsigned.iter().chain(&doubles).chain([&Field::String(Vec::new())]) {
                let mut fields = sound.clone();
                fields[index] = field.clone();
                accepted += usize::from(with_memory_budget(1 << 24, || exercise(load(&fields, 4))));
            }
            assert!(load(&sound[..index], 4).is_err());
        }
    }
    assert!(accepted > 50, "{accepted}");
}

#[test]
fn a_damaged_dump_header_is_refused_or_harmless() {
    let sound = grown().dump_header();
    for index in 0..sound.len() {
        for byte in [0, 1, 0x3F, 0x80, 0xFF] {
            let mut header = sound.clone();
            header[index] = byte;
            with_memory_budget(1 << 24, || exercise(Bloom::from_dump_header(&header)));
        }
        assert!(Bloom::from_dump_header(&sound[..index]).is_err());
    }
}

#[test]
fn a_hash_count_that_would_stall_every_insert_is_refused() {
    let mut fields = save(&Bloom::new(10, 0.01).unwrap());
    (fields[6], fields[7]) = (Field::Unsigned(693_147_181), Field::Double(1e9));
    assert_eq!(load(&fields, 4).unwrap_err().kind(), ErrorKind::Corrupt);
}
