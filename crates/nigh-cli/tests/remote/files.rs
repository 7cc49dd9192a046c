//! push and pull.

use std::fs;

use nigh::Sketch;
use tempfile::TempDir;

use crate::harness::{Host, LARGE_BLOOM, nigh};
use crate::proxy::{cutting, meddling, recording};

fn scratch_file() -> (TempDir, String) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("sketch.nigh").display().to_string();
    (folder, path)
}

#[track_caller]
fn assert_holds(file: &str, host: &mut Host, key: &str) {
    let exported = Sketch::from_bytes(host.client.call(&["SKETCH.EXPORT", key]).bytes()).unwrap();
    assert!(Sketch::from_bytes(&fs::read(file).unwrap()).unwrap() == exported, "{key}");
}

#[test]
fn every_kind_goes_through_a_file() {
    let ((mut source, keys), mut target) = (Host::with_every_sketch(), Host::empty());
    let (_folder, file) = scratch_file();
    for key in &keys {
        nigh(&["pull", &source.url(), key, &file]).succeeds();
        assert_holds(&file, &mut source, key);
        nigh(&["push", &file, &target.url(), key]).succeeds();
    }
    target.assert_same_as(&mut source);
}

#[test]
fn a_library_sketch_is_served_from_the_database_of_the_url() {
    let (mut host, (_folder, file)) = (Host::empty(), scratch_file());
    let mut filter = nigh::Bloom::new(1000, 1e-6).unwrap();
    filter.insert("seen");
    fs::write(&file, filter.to_bytes()).unwrap();
    let url = format!("{}/4", host.url());
    nigh(&["push", &file, &url, "key"]).succeeds();
    host.client.run("SELECT 4");
    assert_eq!(host.say("BF.MADD key seen new"), "[:0 :1]");
    nigh(&["pull", &url, "key", &file]).succeeds();
    assert!(nigh::Bloom::from_bytes(&fs::read(&file).unwrap()).unwrap().contains("new"));
}

#[test]
fn large_sketches_go_in_chunks_both_ways() {
    for create in [
        LARGE_BLOOM,
        "CF.RESERVE big 20000000; CF.ADD big a",
        "CBF.RESERVE big 0.01 5000000; CBF.ADD big a",
    ] {
        let (mut source, mut target, (_folder, file)) =
            (Host::with(create), Host::empty(), scratch_file());
        let ((from, read), (to, written)) = (recording(&source), recording(&target));
        nigh(&["pull", &from, "big", &file]).succeeds();
        nigh(&["push", &file, &to, "big"]).succeeds();
        nigh(&["push", &file, &to, "big"]).succeeds();
        assert!(!read.lock().unwrap().contains(&"DUMP".into()), "{create}");
        assert!(!written.lock().unwrap().contains(&"RESTORE".into()), "{create}");
        target.assert_same_as(&mut source);
    }
}

#[test]
fn a_key_that_changes_while_it_is_pulled_is_saved_at_one_moment() {
    for (create, step, change) in [
        (LARGE_BLOOM, "BF.SCANDUMP big 16777217", "BF.ADD big late"),
        ("CMS.INITBYDIM big 1100000 4", "SKETCH.SCANDUMP big 16777217", "CMS.INCRBY big late 1"),
    ] {
        let (mut host, (_folder, file)) = (Host::with(create), scratch_file());
        nigh(&["pull", &meddling(&host, step, 1, change), "big", &file]).succeeds();
        assert_holds(&file, &mut host, "big");
    }
}

#[test]
fn push_keeps_a_different_key_unless_it_is_to_be_replaced() {
    let (mut host, (_folder, file)) =
        (Host::with("BF.ADD a 1; BF.ADD b 2; PEXPIRE b 9999999"), scratch_file());
    nigh(&["pull", &host.url(), "a", &file]).succeeds();
    nigh(&["push", &file, &host.url(), "a"]).succeeds();
    nigh(&["push", &file, &host.url(), "b"]).fails("another value: use --replace");
    assert_eq!(host.say("BF.MEXISTS b 1 2"), "[:0 :1]");
    nigh(&["push", &file, &host.url(), "b", "--replace"]).succeeds();
    assert_eq!((host.say("BF.MEXISTS b 1 2"), host.say("TTL b")), ("[:1 :0]".into(), ":-1".into()));
}

#[test]
fn a_failure_changes_neither_the_file_nor_the_server() {
    let (mut host, (_folder, file)) =
        (Host::with(&format!("SET text a; SADD set a; {LARGE_BLOOM}")), scratch_file());
    let url = host.url();
    nigh(&["push", &file, &url, "new"]).fails("cannot read");
    fs::write(&file, "old").unwrap();
    nigh(&["pull", &url, "missing", &file])
        .fails("cannot pull the key missing: there is no such key");
    nigh(&["pull", &url, "text", &file]).fails("not a sketch");
    nigh(&["pull", &url, "set", &file]).fails("not a sketch");
    nigh(&["pull", &cutting(&host, "BF.SCANDUMP", 3), "big", &file]).fails("lost the connection");
    assert_eq!(fs::read(&file).unwrap(), b"old");

    nigh(&["push", &file, &url, "new"]).fails("not a nigh sketch");
    let mut damaged = nigh::Bloom::new(1000, 0.01).unwrap().to_bytes();
    damaged[20] ^= 1;
    fs::write(&file, damaged).unwrap();
    nigh(&["push", &file, &url, "text", "--replace"]).fails("checksum");
    assert_eq!(host.keys(), ["big", "set", "text"]);
    assert_eq!(host.say("GET text"), "a");
}
