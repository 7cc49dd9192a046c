//! What the transcripts cannot show of the Redis-layout cuckoo filter.

use nigh::host::Loading;
use nigh::redis::Cuckoo;
use nigh::{ErrorKind, Result, with_memory_budget};

use crate::fields::{self, Field, LOADING, save};
use crate::support::{assert_drawn_at, hits, named};

fn items(count: u64) -> Vec<String> {
    named("item", 0..count)
}

fn load(fields: Vec<Field>, version: u16, cuckoo_expansion: u16) -> Result<Cuckoo> {
    fields::load(&fields, Loading { version, cuckoo_expansion, ..LOADING })
}

fn grown() -> Cuckoo {
    let mut filter = Cuckoo::new(64).unwrap();
    filter.insert_many(&items(150)).unwrap();
    assert_eq!(filter.sub_filters(), 3);
    filter
}

#[test]
fn every_bucket_size_finds_what_it_counts() {
    let (members, probes) = (items(2000), items(4000));
    for bucket_size in [1, 2, 3, 4, 16] {
        let mut expected = Cuckoo::with_options(256, bucket_size, 20, 2).unwrap();
        members.iter().for_each(|item| expected.insert(item).unwrap());
        // Counting reads slot by slot, so it checks the word-at-a-time search.
        let answers: Vec<_> = probes.iter().map(|probe| expected.count(probe) > 0).collect();
        assert!(!answers[..members.len()].contains(&false));
        assert_eq!(expected.contains_many(&probes), answers);
        assert_eq!(load(save(&expected), 4, 1).unwrap(), expected);
    }
}

#[test]
fn a_refused_insert_undoes_its_evictions() {
    for (expansion, kind) in [(0, ErrorKind::Full), (1, ErrorKind::OutOfMemory)] {
        let mut filter = Cuckoo::with_options(48, 3, 20, expansion).unwrap();
        let mut refused = 0;
        for item in items(100) {
            let before = filter.clone();
            if let Err(error) = with_memory_budget(0, || filter.insert(item)) {
                assert_eq!((error.kind(), &filter), (kind, &before));
                refused += 1;
            }
        }
        assert!(refused >= 100 - 48);
    }
}

#[test]
fn an_old_encoding_takes_its_parameters_from_the_host() {
    let mut old = save(&grown());
    // It has only three counts, and then the slots.
    let slots = old.split_off(3).into_iter().filter(|field| matches!(field, Field::String(_)));
    old.extend(slots);
    assert_eq!(load(old.clone(), 3, 1).unwrap(), grown());

    let mut doubling = load(old, 3, 2).unwrap();
    assert!(doubling.dump_header().is_err(), "a header would claim that the sub-filters double");
    doubling.insert_many(&items(600)[150..]).unwrap();
    assert!(!doubling.contains_many(&items(600)).contains(&false));
    assert_eq!(load(save(&doubling), 4, 1).unwrap(), doubling);
}

#[test]
fn any_value_of_any_field_is_refused_or_safe() {
    let sound = save(&grown());
    let mut accepted = 0;
    for index in 0..sound.len() {
        for value in [0, 1, 3, 64, 255, 256, 32768, 65535, 1 << 32, 1 << 63, u64::MAX] {
            let mut fields = sound.clone();
            fields[index] = Field::Unsigned(value);
            let Ok(mut filter) = load(fields, 4, 1) else { continue };
            accepted += 1;
            let _ = with_memory_budget(1 << 20, || filter.insert_many(&items(100)));
            items(150).iter().for_each(|item| _ = filter.remove(item));
            filter.compact();
            assert_eq!(Cuckoo::from_bytes(&filter.to_bytes()).unwrap(), filter);
        }
    }
    assert!(accepted > 0);
}

#[test]
fn the_reported_error_is_the_measured_one() {
    let mut filter = Cuckoo::new(4096).unwrap();
    let all = items(210_000);
    filter.insert_many(&all[..10_000]).unwrap();
    assert_drawn_at(filter.false_positive_rate(), hits(filter.contains_many(&all[10_000..])), 2e5);
}
