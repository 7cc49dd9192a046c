//! Cut and mutated data folders.

use std::collections::BTreeMap;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::{FakeDisk, Rig};
use crate::Error;
use crate::persist::check::check_disk;
use crate::persist::record::{FILE_HEADER_LEN, HEADER_LEN, seal};

const LOG: &str = "log-00000002";
const SNAPSHOT: &str = "snapshot-00000002";

const CREATE: &str = "SET text hello EX 9999; SADD set a b; PFADD hll a b; BF.RESERVE bloom 0.1 2; CF.RESERVE cuckoo 8; \
    CMS.INITBYDIM cms 3 2; TOPK.RESERVE top 2 2 2 0.9; TDIGEST.CREATE digest COMPRESSION 5; \
    BF.RESERVE bloom2 0.1 2 LAYOUT NATIVE; CF.RESERVE cuckoo2 8 LAYOUT NATIVE; CMS.INITBYDIM cms2 3 2 LAYOUT NATIVE; \
    TOPK.RESERVE top2 2 LAYOUT NATIVE; TDIGEST.CREATE digest2 LAYOUT NATIVE; CBF.RESERVE counting 0.1 4; \
    BLOOMIER.BUILD map 0.1 a 1 b 2";
const USE: &str = "PFADD hll c; PFCOUNT hll; BF.MADD bloom a b c; CF.INSERT cuckoo ITEMS a b; CF.DEL cuckoo a; \
    CMS.INCRBY cms a 1; TOPK.ADD top a b c; TDIGEST.ADD digest 1 2 3; TDIGEST.QUANTILE digest 0.5; \
    BF.MADD bloom2 a b c; CF.INSERT cuckoo2 ITEMS a b; CMS.INCRBY cms2 a 1; TOPK.ADD top2 a b c; TOPK.LIST top2; \
    TDIGEST.ADD digest2 1 2 3; TDIGEST.QUANTILE digest2 0.5; CBF.ADD counting a; BLOOMIER.GET map a; \
    DISTINCT.ADD distinct a b; DISTINCT.COUNT distinct; TTL text; SMEMBERS set";

/// A snapshot of every kind, and a log of three records.
fn folder() -> BTreeMap<String, Vec<u8>> {
    let disk = FakeDisk::default();
    let mut rig = Rig::open(&disk).unwrap();
    assert!(!(rig.say(CREATE) + &rig.say(USE)).lines().any(|line| line.starts_with('-')));
    rig.save().unwrap();
    [&format!("SET first 1; FLUSHDB SYNC; {CREATE}; SET first 1"), USE, "SET last 1"].iter().for_each(|commands| _ = rig.say(commands));
    disk.files()
}

fn changed(files: &BTreeMap<String, Vec<u8>>, name: &str, change: impl FnOnce(&mut Vec<u8>)) -> FakeDisk {
    let mut files = files.clone();
    change(files.get_mut(name).unwrap());
    FakeDisk::holding(files)
}

/// The offset and payload of each record.
fn records(file: &[u8]) -> Vec<(usize, &[u8])> {
    let next = |&(start, payload): &(usize, &[u8])| start + HEADER_LEN + payload.len() + 4;
    let at = |start: usize| {
        let len = u64::from_le_bytes(*file[start..].first_chunk()?) as usize;
        Some((start, &file[start + HEADER_LEN..][..len]))
    };
    std::iter::successors(at(FILE_HEADER_LEN as usize), |record| at(next(record))).collect()
}

#[test]
fn a_log_cut_anywhere_keeps_its_whole_records() {
    let files = folder();
    let starts: Vec<_> = records(&files[LOG]).iter().map(|record| record.0).collect();
    for len in FILE_HEADER_LEN as usize..files[LOG].len() {
        let disk = changed(&files, LOG, |log| log.truncate(len));
        let mut rig = Rig::open(&disk).unwrap();
        assert_eq!(rig.say("EXISTS first last"), format!(":{}\r\n", u8::from(len >= starts[1])));
        assert_eq!(Some(&disk.files()[LOG].len()), starts.iter().rfind(|start| **start <= len));
    }
}

#[test]
fn zeros_and_junk_after_the_last_record_are_a_torn_tail() {
    let files = folder();
    for tail in [vec![0; 4096], b"junk that is longer than a header".to_vec()] {
        let disk = changed(&files, LOG, |log| log.extend(tail));
        assert_eq!(Rig::open(&disk).unwrap().say("EXISTS last"), ":1\r\n");
        assert_eq!(disk.files(), files);
    }
}

#[test]
fn any_flipped_bit_stops_the_start_and_nothing_is_overwritten() {
    let files = folder();
    for name in [LOG, SNAPSHOT] {
        let starts: Vec<_> = records(&files[name]).iter().map(|record| record.0).collect();
        for offset in 0..files[name].len() {
            let disk = changed(&files, name, |file| file[offset] ^= 1 << (offset % 8));
            let record = starts.iter().rfind(|start| **start <= offset).unwrap_or(&0);
            match Rig::open(&disk).err() {
                Some(Error::Damaged(damage)) => assert_eq!((damage.path.to_str(), damage.offset), (Some(name), *record as u64)),
                Some(Error::NewerFormat { .. }) => assert!((8..12).contains(&offset)),
                other => panic!("{name} at {offset}: {other:?}"),
            }
            assert_eq!(disk.operations(), 0);
        }
    }
}

#[test]
fn a_cut_or_missing_snapshot_stops_the_start() {
    let mut files = folder();
    for len in (0..files[SNAPSHOT].len()).step_by(7) {
        let disk = changed(&files, SNAPSHOT, |snapshot| snapshot.truncate(len));
        assert!(matches!(Rig::open(&disk).err(), Some(Error::Damaged(_))), "{len}");
    }
    files.remove(SNAPSHOT);
    let error = Rig::open(&FakeDisk::holding(files)).err().unwrap().to_string();
    assert!(error.contains(SNAPSHOT) && error.contains("missing"), "{error}");
}

#[test]
fn a_newer_version_is_refused_by_name() {
    let disk = changed(&folder(), LOG, |log| log[8] = 9);
    for error in [Rig::open(&disk).err(), check_disk(&disk, true).err()] {
        assert!(error.unwrap().to_string().contains("format version is 9"));
    }
}

#[test]
fn a_repair_keeps_the_records_on_both_sides_of_the_damage() {
    let files = folder();
    let middle = records(&files[LOG])[1].0;
    for offset in [middle + 2, middle + 40] {
        let disk = changed(&files, LOG, |log| log[offset] ^= 0xFF);
        let damaged = disk.files();
        assert_eq!(check_disk(&disk, false).unwrap().damage.len(), 1);
        assert_eq!(disk.files(), damaged);

        assert_eq!(check_disk(&disk, true).unwrap().set_aside.len(), 2);
        assert_eq!(Rig::open(&disk).unwrap().say("EXISTS first last"), ":2\r\n");
        assert_eq!(disk.files()[&format!("{LOG}.set-aside")], damaged[LOG]);
        assert!(check_disk(&disk, false).unwrap().damage.is_empty());
    }
}

#[test]
fn mutated_records_with_valid_checksums_are_refused_or_usable() {
    let (mut files, mut random, mut accepted) = (folder(), SmallRng::seed_from_u64(1), 0);
    for name in [LOG, SNAPSHOT] {
        for _ in 0..3000 {
            let all = records(&files[name]);
            let victim = random.random_range(0..all.len());
            let mut file = files[name][..FILE_HEADER_LEN as usize].to_vec();
            for (index, (_, payload)) in all.into_iter().enumerate() {
                let mut record = [&[0; HEADER_LEN], payload].concat();
                let at = random.random_range(0..record.len());
                match random.random_range(0..5) {
                    _ if index != victim => {}
                    0 => record.truncate(at.max(HEADER_LEN)),
                    1 => record[at..].iter_mut().take(8).for_each(|byte| *byte = 0xFF),
                    2 => record[at] = random.random_range(b'0'..=b'9'),
                    _ => record[at] = random.random(),
                }
                seal(&mut record, file.len() as u64);
                file.extend(record);
            }
            let disk = changed(&files, name, |old| *old = file);
            if let Ok(mut rig) = nigh::with_memory_budget(64 << 20, || Rig::open(&disk)) {
                rig.say(USE);
                rig.save().unwrap();
                nigh::with_memory_budget(256 << 20, || Rig::open(&disk)).unwrap();
                accepted += 1;
            }
        }
        // The log begins with a flush, which would hide what the snapshot holds.
        files.get_mut(LOG).unwrap().truncate(FILE_HEADER_LEN as usize);
    }
    assert!(accepted > 500, "{accepted}");
}
