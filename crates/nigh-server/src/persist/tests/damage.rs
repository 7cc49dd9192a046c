//! Cut and mutated data folders.

use std::collections::BTreeMap;

use rand::rngs::SmallRng;
use rand::seq::IndexedMutRandom;
use rand::{Rng, SeedableRng};

use crate::Error;
use crate::persist::record::FILE_HEADER_LEN;
use crate::recovery::check_disk;
use crate::resp::encode_command;
use crate::testing::{EVERY_KIND, FakeDisk, TestServer, every_use, records, with_payloads};

const LOG: &str = "log-00000002";
const SNAPSHOT: &str = "snapshot-00000002";

/// A snapshot of every kind, and a log of three records.
fn folder() -> BTreeMap<String, Vec<u8>> {
    let disk = FakeDisk::default();
    let mut server = TestServer::open(&disk).unwrap();
    assert!(!server.say(EVERY_KIND).lines().any(|line| line.starts_with('-')));
    server.save().unwrap();
    [&format!("FLUSHDB SYNC; {EVERY_KIND}; SET first 1 EX 9999"), &every_use(), "SET last 1"]
        .iter()
        .for_each(|commands| _ = server.say(commands));
    disk.files()
}

fn changed(
    files: &BTreeMap<String, Vec<u8>>,
    name: &str,
    change: impl FnOnce(&mut Vec<u8>),
) -> FakeDisk {
    let mut files = files.clone();
    change(files.get_mut(name).unwrap());
    FakeDisk::holding(files)
}

#[test]
fn a_log_cut_anywhere_keeps_its_whole_records() {
    let files = folder();
    let starts: Vec<_> = records(&files[LOG]).iter().map(|record| record.0).collect();
    for len in FILE_HEADER_LEN as usize..files[LOG].len() {
        let disk = changed(&files, LOG, |log| log.truncate(len));
        let mut server = TestServer::open(&disk).unwrap();
        assert_eq!(server.say("EXISTS first last"), format!(":{}\r\n", u8::from(len >= starts[1])));
        assert_eq!(Some(&disk.files()[LOG].len()), starts.iter().rfind(|start| **start <= len));
    }
}

#[test]
fn zeros_and_junk_after_the_last_record_are_a_torn_tail() {
    let files = folder();
    for tail in [vec![0; 4096], b"junk that is longer than a header".to_vec()] {
        let disk = changed(&files, LOG, |log| log.extend(tail));
        assert_eq!(TestServer::open(&disk).unwrap().say("EXISTS last"), ":1\r\n");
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
            match TestServer::open(&disk).err() {
                Some(Error::Damaged(damage)) => {
                    assert_eq!((damage.path.to_str(), damage.offset), (Some(name), *record as u64))
                }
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
        assert!(matches!(TestServer::open(&disk).err(), Some(Error::Damaged(_))), "{len}");
    }
    files.remove(SNAPSHOT);
    let error = TestServer::open(&FakeDisk::holding(files)).err().unwrap().to_string();
    assert!(error.contains(SNAPSHOT) && error.contains("missing"), "{error}");
}

#[test]
fn a_newer_version_is_refused_by_name() {
    let disk = changed(&folder(), LOG, |log| log[8] = 9);
    for error in [TestServer::open(&disk).err(), check_disk(&disk, true).err()] {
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
        assert_eq!(TestServer::open(&disk).unwrap().say("EXISTS first last"), ":2\r\n");
        assert_eq!(disk.files()[&format!("{LOG}.set-aside")], damaged[LOG]);
        assert!(check_disk(&disk, false).unwrap().damage.is_empty());
    }
}

#[test]
fn mutated_records_with_valid_checksums_are_refused_or_usable() {
    let (mut files, mut random, mut accepted) = (folder(), SmallRng::seed_from_u64(1), 0);
    for name in [LOG, SNAPSHOT] {
        for _ in 0..3000 {
            let mut payloads: Vec<_> =
                records(&files[name]).iter().map(|record| record.1.to_vec()).collect();
            let victim = payloads.choose_mut(&mut random).unwrap();
            let at = random.random_range(0..victim.len().max(1));
            match random.random_range(0..5) {
                _ if victim.is_empty() => victim.push(1),
                0 => victim.truncate(at),
                1 => victim[at..].iter_mut().take(8).for_each(|byte| *byte = 0xFF),
                2 => victim[at] = random.random_range(b'0'..=b'9'),
                _ => victim[at] = random.random(),
            }
            let file = with_payloads(&files[name], &payloads);
            let disk = changed(&files, name, |old| *old = file);
            if let Ok(mut server) = nigh::with_memory_budget(64 << 20, || TestServer::open(&disk)) {
                server.say(&every_use());
                server.save().unwrap();
                nigh::with_memory_budget(256 << 20, || TestServer::open(&disk)).unwrap();
                accepted += 1;
            }
        }
        // The log begins with a flush, which would hide what the snapshot holds.
        files.get_mut(LOG).unwrap().truncate(FILE_HEADER_LEN as usize);
    }
    assert!(accepted > 500, "{accepted}");
}

#[test]
fn a_logged_write_that_fails_or_is_unknown_stops_the_start() {
    let files = folder();
    for (command, cause) in [
        (
            &["CMS.INCRBY", "absent", "a", "1"][..],
            "offset 24: a record's write 'CMS.INCRBY absent' fails: CMS: key does not",
        ),
        (&["RENAME", "absent", "b"], "fails: ERR no such key"),
        (
            &["NOVEL.ADD", "k", "a"],
            "newer nigh: its record at offset 24 holds the unknown command 'NOVEL.ADD'",
        ),
        (&["CONFIG", "SET", "novel", "1"], "holds the unknown setting 'novel'"),
    ] {
        let mut record = Vec::new();
        encode_command(&mut record, &Vec::from_iter(command.iter().map(|word| word.as_bytes())));
        let disk = changed(&files, LOG, |log| *log = with_payloads(log, &[record]));
        let error = TestServer::open(&disk).err().unwrap().to_string();
        assert!(error.contains(LOG) && error.contains(cause), "{error}");
        assert_eq!(disk.operations(), 0);
    }
}
