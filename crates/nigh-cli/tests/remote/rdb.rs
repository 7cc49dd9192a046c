//! `nigh migrate --from FILE`. Files that Redis and Valkey save are in `tests/python/test_rdb.py`.

use std::fs;

use nigh_commands::dump::{self, unseal};
use tempfile::NamedTempFile;

use crate::harness::{DEADLINE, Host, LARGE_BLOOM, Run, migrate, nigh};
use crate::proxy::{Action, proxy, recording, starts};
use crate::redis_bloom;

const LIST: &[u8] = b"\x01\x05queue\x01\x01a";

fn record(key: &[u8], payload: &[u8]) -> Vec<u8> {
    let body = unseal(payload).unwrap();
    [&body[..1], &[key.len() as u8], key, &body[1..]].concat()
}

/// All keys of databases 0 to 3.
fn records_of(host: &mut Host) -> Vec<u8> {
    let mut records = Vec::new();
    for database in (0..4).rev() {
        host.client.run(&format!("SELECT {database}"));
        records.extend([0xFE, database]);
        for key in host.keys() {
            if let expiry @ 0.. = host.client.ask(&format!("PEXPIRETIME {key}")).integer() {
                records.extend([&[0xFC][..], &expiry.to_le_bytes()].concat());
            }
            records.extend(record(key.as_bytes(), host.client.call(&["DUMP", &key]).bytes()));
        }
    }
    records
}

/// With its CRC-64/REDIS, computed apart from the reader's.
fn file_of(records: &[u8]) -> Vec<u8> {
    let unsealed = [b"REDIS0014", records, b"\xff"].concat();
    let shift =
        |crc: u64, _| if crc & 1 == 0 { crc >> 1 } else { crc >> 1 ^ 0x95AC_9329_AC4B_C9B5 };
    let table = Vec::from_iter((0..256).map(|byte| (0..8).fold(byte, shift)));
    let crc =
        unsealed.iter().fold(0, |crc: u64, byte| table[usize::from(crc as u8 ^ byte)] ^ crc >> 8);
    [&unsealed[..], &crc.to_le_bytes()].concat()
}

fn import(bytes: &[u8], to: &str, flags: &[&str]) -> Run {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    migrate(file.path().to_str().unwrap(), to, flags)
}

#[test]
fn every_kind_keeps_its_value_expiry_and_database() {
    let ((mut source, sketches), mut target) = (Host::with_every_sketch(), Host::empty());
    source.client.run(&format!(
        "{LARGE_BLOOM}; PEXPIREAT big {DEADLINE}; SADD set a 2; SELECT 3; SET text a PXAT {DEADLINE}"
    ));
    let expired =
        [&b"\xfc\x01\0\0\0\0\0\0\0"[..], &record(b"old", &dump::of_string(b"a"))].concat();
    let file = file_of(&[&records_of(&mut source)[..], LIST, &expired].concat());
    let (keys, (to, sent)) = (sketches.len() as u64 + 3, recording(&target));

    let run = import(&file, &to, &[]).totals([keys, 0, 1, 1]);
    assert_eq!(run.stdout, "0\tqueue\tits type is list: only sketches, strings and sets move\n");
    assert!(sent.lock().unwrap().contains(&"BF.LOADCHUNK".into()));
    target.assert_same_as(&mut source);
    import(&file, &target.url(), &[]).totals([0, keys, 1, 1]);
}

#[test]
fn many_keys_go_in_several_batches() {
    let record = |number| record(format!("key:{number}").as_bytes(), &dump::of_string(b"a"));
    let mut target = Host::empty();
    import(&file_of(&Vec::from_iter((0..4500).flat_map(record))), &target.url(), &[])
        .totals([4500, 0, 0, 0]);
    assert_eq!(target.say("DBSIZE"), ":4500");
}

#[test]
fn the_other_flags_work_as_with_a_server() {
    let file =
        file_of(&records_of(&mut Host::with("PFADD a:pf 1; SET b 1; SELECT 2; SET a:two 2")));
    let mut target = Host::with("PFADD a:pf 2; SET a:gone 1; SET c 1");
    let (to, pattern) = (target.url(), ["--match", "[a]:*"]);
    let run = import(&file, &to, &[&pattern[..], &["--verify"]].concat());
    let keys = run.lines().into_iter().map(|line| line.rsplit_once('\t').unwrap().0);
    assert_eq!(Vec::from_iter(keys), ["0\ta:gone", "0\ta:pf", "2\ta:two"]);

    import(&file, &to, &["--merge", "--from-db", "0"])
        .ends("1 copied, 1 merged, 0 already there, 0 vanished, 0 skipped");
    assert_eq!(target.say("PFCOUNT a:pf"), ":2");
    import(&file, &to, &[&pattern[..], &["--replace", "--delete"]].concat())
        .ends("2 copied, 1 deleted, 0 already there, 0 vanished, 0 skipped");
    assert_eq!(target.keys(), ["a:pf", "b", "c"]);

    import(&file, &format!("{to}/5"), &[]).fails("--from-db");
    import(&file, &format!("{to}/5"), &["--from-db", "2"]).totals([1, 0, 0, 0]);
    target.client.run("SELECT 5");
    assert_eq!(target.keys(), ["a:two"]);
}

#[test]
fn a_damaged_or_cut_file_is_an_error_before_anything_is_written() {
    let file = file_of(&records_of(&mut Host::with("SET a first; SET b second")));
    let mut target = Host::with("SET own 1");
    let mut flipped = file.clone();
    flipped[file.len() - 11] ^= 1;
    for (bytes, cause) in [
        (&flipped[..], "its checksum is wrong"),
        (&file[..file.len() - 1], "cut short"),
        (&file[..file.len() - 9], "cut short"),
        (b"", "cut short"),
        (&[&file[..], b"*1\r\n"].concat(), "append-only file"),
        (&file_of(b"\x63"), "unknown type 99"),
        (b"user,visits\nann,3\n", "not an RDB file"),
    ] {
        import(bytes, &target.url(), &["--delete"]).fails(cause);
    }
    assert_eq!(target.keys(), ["own"]);

    let unchecked = [&file[..file.len() - 8], &[0; 8]].concat();
    let run = import(&unchecked, &target.url(), &[]).totals([2, 0, 0, 0]);
    assert!(run.stderr.contains("without a checksum"), "{run:?}");
}

#[test]
fn a_source_that_is_no_file_is_not_quoted() {
    let (target, folder) = (Host::empty(), tempfile::tempdir().unwrap());
    let run = migrate(":s3cret@127.0.0.1", &target.url(), &[]).fails("--from names no file");
    assert!(!run.stderr.contains("s3cret"), "{run:?}");
    migrate(folder.path().to_str().unwrap(), &target.url(), &[]).fails("a regular file");
    nigh(&["migrate", "--from", &target.url(), "--from-db", "1", "--to", &target.url()])
        .fails("is for a file");
}

#[test]
fn a_database_without_keys_or_one_shard_does_not_empty_the_target() {
    let mut source = Host::with("SET a 1; SELECT 2; SET b 2");
    let (records, mut target) = (records_of(&mut source), Host::with("SET own 1"));
    let (file, to) = (file_of(&records), format!("{}/0", target.url()));
    for flag in ["--delete", "--verify", "--replace"] {
        import(&file, &to, &["--from-db", "77", flag])
            .fails("the file has no database 77: it has keys only in 0, 2");
    }
    import(&file_of(b""), &to, &["--from-db", "0", "--delete"]).fails("it has no keys");
    import(&file_of(b""), &to, &["--delete"]).fails("the source has no keys");
    let empty = format!("{}/7", source.url());
    migrate(&empty, &to, &["--delete"]).fails("database 7 of the source is empty");
    // As Redis and as Valkey say how many keys a slot has.
    for slot in [&b"\xf4\x05\x01\x00"[..], b"\xfa\x09slot-info\x055,1,0"] {
        import(&file_of(&[slot, &records].concat()), &target.url(), &["--delete"])
            .fails("one node of a cluster");
    }
    assert_eq!(target.keys(), ["own"]);
    migrate(&empty, &format!("{}/7", target.url()), &["--delete"])
        .ends("0 copied, 0 deleted, 0 already there, 0 vanished, 0 skipped");
}

#[test]
fn what_other_modules_have_attached_to_a_key_is_left_behind() {
    // Recorded from Redis 8.8, where two modules had metadata on the string `b`.
    const METADATA: &[u8] =
        b"\xf3\x02\x09\x83\x10\0\x02\x07\0\x18\xb3\x1c\xc3\x02\x08\x05\x04note\x04\0\0\0\0\0\0\xf8?\0";
    let payload = [METADATA, b"\0\x01b\x0e\0\xe5\x84\x54\xc8\x9e\x0a\x53\x36"].concat();
    let mut target = Host::empty();
    import(&file_of(&[METADATA, b"\0\x04file\x01b"].concat()), &target.url(), &[])
        .totals([1, 0, 0, 0]);
    assert_eq!(target.client.call(&[b"RESTORE", &b"restored"[..], b"0", &payload]).head, "+OK");

    let source = Host::with("SET live b");
    let from = proxy(&source, move |words, _| {
        if starts(words, "DUMP") {
            *words = vec![b"ECHO".to_vec(), payload.clone()];
        }
        Action::Forward
    });
    // Valkey could not read the metadata.
    let to = proxy(&target, |words, _| {
        let has_metadata = starts(words, "RESTORE") && words[3] != dump::of_string(b"b");
        if has_metadata { Action::Cut } else { Action::Forward }
    });
    migrate(&from, &to, &[]).totals([1, 0, 0, 0]);
    migrate(&from, &to, &[]).totals([0, 1, 0, 0]);
    assert_eq!(target.say("MGET file restored live"), "[b b b]");
}

#[test]
fn a_native_t_digest_in_a_file_is_converted_for_redis_bloom() {
    let mut source = Host::with(
        "TDIGEST.CREATE td LAYOUT native; TDIGEST.ADD td 1 2 9; CF.RESERVE cf 100 LAYOUT native",
    );
    let mut target = Host::empty();
    let run = import(&file_of(&records_of(&mut source)), &redis_bloom::plain(&target), &[]);
    run.totals([1, 0, 0, 1]).because("0\tcf\tit has the native layout");
    assert_eq!(target.say("TYPE td"), "+TDIS-TYPE");
    assert_eq!(target.say("TDIGEST.QUANTILE td 0 0.5 1"), "[1 2 9]");
}
