//! What the transcripts cannot show of the Redis-layout cuckoo filter.

use std::collections::VecDeque;

use nigh::host::{FieldSink, FieldSource, Loading, RedisFields, supported_levels, with_level};
use nigh::redis::Cuckoo;
use nigh::{Error, ErrorKind, Result, with_memory_budget};

fn items(count: u64) -> Vec<String> {
    (0..count).map(|number| format!("item{number}")).collect()
}

/// Numbers and strings in two queues, which is order enough for a reader of the right shape.
#[derive(Clone, Default)]
struct Fields {
    numbers: VecDeque<u64>,
    strings: VecDeque<Vec<u8>>,
    taken: Vec<u8>,
}

impl FieldSink for Fields {
    fn unsigned(&mut self, value: u64) {
        self.numbers.push_back(value);
    }

    fn double(&mut self, _: f64) {
        panic!("a cuckoo filter has no doubles");
    }

    fn string(&mut self, bytes: &[u8]) {
        self.strings.push_back(bytes.to_vec());
    }
}

fn cut_off() -> Error {
    Error::new(ErrorKind::Corrupt, "cut off")
}

impl FieldSource for Fields {
    fn unsigned(&mut self) -> Result<u64> {
        self.numbers.pop_front().ok_or_else(cut_off)
    }

    fn double(&mut self) -> Result<f64> {
        Err(cut_off())
    }

    fn string(&mut self) -> Result<&[u8]> {
        self.taken = self.strings.pop_front().ok_or_else(cut_off)?;
        Ok(&self.taken)
    }
}

fn fields_of(filter: &Cuckoo) -> Fields {
    let mut fields = Fields::default();
    filter.save_fields(&mut fields);
    fields
}

fn load(mut fields: Fields, version: u16, cuckoo_expansion: u16) -> Result<Cuckoo> {
    let loading =
        Loading { version, cuckoo_bucket_size: 2, cuckoo_max_iterations: 20, cuckoo_expansion };
    Cuckoo::load_fields(&mut fields, &loading)
}

fn grown() -> Cuckoo {
    let mut filter = Cuckoo::new(64).unwrap();
    filter.insert_many(&items(150)).unwrap();
    assert_eq!(filter.sub_filters(), 3);
    filter
}

#[test]
fn batches_at_every_cpu_level_agree_with_single_calls() {
    let (members, probes) = (items(2000), items(4000));
    for bucket_size in [1, 2, 3, 4, 16] {
        let empty = Cuckoo::with_options(256, bucket_size, 20, 2).unwrap();
        let mut expected = empty.clone();
        members.iter().for_each(|item| expected.insert(item).unwrap());
        // Counting reads slot by slot, so it checks the word-at-a-time search.
        let answers: Vec<_> = probes.iter().map(|probe| expected.count(probe) > 0).collect();
        assert!(!answers[..members.len()].contains(&false));
        for level in supported_levels() {
            with_level(level, || {
                let mut filter = empty.clone();
                filter.insert_many(&members).unwrap();
                assert_eq!((&filter, &filter.contains_many(&probes)), (&expected, &answers));
            });
        }
        assert_eq!(Cuckoo::from_bytes(&expected.to_bytes()).unwrap(), expected);
        assert_eq!(load(fields_of(&expected), 4, 1).unwrap(), expected);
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
    let mut old = fields_of(&grown());
    old.numbers.truncate(3);
    assert_eq!(load(old.clone(), 3, 1).unwrap(), grown());

    let mut doubling = load(old, 3, 2).unwrap();
    assert!(doubling.dump_header().is_err(), "a header would claim that the sub-filters double");
    doubling.insert_many(&items(600)[150..]).unwrap();
    assert!(!doubling.contains_many(&items(600)).contains(&false));
    assert_eq!(load(fields_of(&doubling), 4, 1).unwrap(), doubling);
}

#[test]
fn any_value_of_any_field_is_refused_or_safe() {
    let sound = fields_of(&grown());
    let mut accepted = 0;
    for index in 0..sound.numbers.len() {
        for value in [0, 1, 3, 64, 255, 256, 32768, 65535, 1 << 32, 1 << 63, u64::MAX] {
            let mut fields = sound.clone();
            fields.numbers[index] = value;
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
    let wrong = filter.contains_many(&all[10_000..]).into_iter().filter(|found| *found).count();
    let expected = 200_000.0 * filter.false_positive_rate();
    // The count is binomial: four deviations.
    assert!((wrong as f64 - expected).abs() <= 4.0 * expected.sqrt(), "{wrong} for {expected}");
}
