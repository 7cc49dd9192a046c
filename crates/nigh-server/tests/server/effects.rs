//! The log holds what changed, and no item.

use nigh_server::Error;
use nigh_server::testing::{EVERY_KIND, FakeDisk, TestServer, records, with_payloads};

use crate::support::traffic::{SECRET, traffic};

const LOG: &str = "log-00000001";

fn holds(disk: &FakeDisk, text: &str) -> bool {
    disk.files().values().any(|file| memchr::memmem::find(file, text.as_bytes()).is_some())
}

fn assert_comes_back(server: &TestServer, disk: &FakeDisk) {
    let left = FakeDisk::holding(disk.files());
    let restarted = TestServer::open(&left).unwrap_or_else(|error| panic!("{error}"));
    assert!(restarted.saved_keys(&left) == server.saved_keys(disk));
}

#[test]
fn no_item_reaches_the_folder_and_the_keys_come_back_the_same() {
    for seed in 100..120 {
        let disk = FakeDisk::default();
        let mut server = TestServer::open(&disk).unwrap();
        server.feed(&traffic(seed, 15_000).concat());
        // Top-K keeps its items, which shows that the search finds what is there.
        assert!(holds(&disk, "word") && !holds(&disk, SECRET), "seed {seed}");
        assert_comes_back(&server, &disk);
        assert!(!holds(&disk, SECRET), "the snapshot of seed {seed}");
    }
}

#[test]
fn typed_commands_leave_no_item_either() {
    let disk = FakeDisk::default();
    let mut server = TestServer::open(&disk).unwrap();
    let replies = server.say("BF.ADD a secret; PFADD b secret; MULTI; CF.ADD c secret; EXEC");
    assert!(!replies.contains('-') && !holds(&disk, "secret"));
    assert_comes_back(&server, &disk);
}

#[test]
fn a_write_that_changes_nothing_logs_nothing() {
    let disk = FakeDisk::default();
    let mut server = TestServer::open(&disk).unwrap();
    server.say(EVERY_KIND);
    let before = disk.files();
    let unchanging = "PFADD pf a; PFADD pf a b; PFADD pf; DISTINCT.ADD n:distinct a b; \
        BF.ADD bloom a; BF.MADD n:bloom a b; BF.INSERT n:fixed ITEMS a; CF.ADDNX cuckoo a; \
        CF.INSERTNX n:cuckoo ITEMS a b; CF.DEL n:cuckoo absent; CBF.DEL n:counting absent; \
        CMS.INCRBY cms a 0; CMS.INCRBY n:cms a 0 b 0";
    for commands in [unchanging, &format!("MULTI; {unchanging}; EXEC")] {
        assert!(!server.say(commands).contains('-'));
        assert!(disk.files() == before);
    }
}

#[test]
fn a_batch_logs_only_its_new_items() {
    let disk = FakeDisk::default();
    let mut server = TestServer::open(&disk).unwrap();
    server.say("BF.RESERVE f 0.001 100 LAYOUT NATIVE; BF.MADD f a b");
    server.say("BF.MADD f a c b c");
    let effect = [&[1, 1, b'f', 8][..], &nigh::hash(b"c", 0).to_le_bytes()].concat();
    assert_eq!(records(&disk.files()[LOG])[1].1, effect);
}

/// The columns of many items in a deep sketch would take far more than the sketch does.
#[test]
fn a_count_min_batch_logs_no_more_than_a_megabyte_or_its_sketch() {
    let disk = FakeDisk::default();
    let mut server = TestServer::open(&disk).unwrap();
    server.say("CMS.INITBYDIM deep 10 2000; PEXPIREAT deep 4102444800000");
    let increments: String = (0..2000).map(|item| format!(" secret{item} 3")).collect();
    assert!(server.say(&format!("CMS.INCRBY deep{increments}")).starts_with("*2000"));
    assert!(disk.files()[LOG].len() < 100_000 && !holds(&disk, "secret"));
    assert_comes_back(&server, &disk);
}

#[test]
fn an_effect_that_does_not_fit_its_key_stops_the_start() {
    let disk = FakeDisk::default();
    let mut server = TestServer::open(&disk).unwrap();
    for command in ["BF.RESERVE f 0.01 100", "CMS.INITBYDIM f2 10 2", "BF.ADD f a"] {
        server.say(command);
    }
    let log = &disk.files()[LOG];
    let [bloom, _, add] = records(log)[..] else { panic!("three records") };
    let (bloom, add) = (bloom.1, add.1);
    let other_kind = crate::support::frame(&["CMS.INITBYDIM", "f", "10", "2"]);
    let half_a_hash = [&[1, 1, b'f', 8][..], &[0; 8]].concat();
    let cut = &add[..add.len() - 1];
    for payloads in [&[add][..], &[&other_kind, add], &[bloom, &half_a_hash], &[bloom, cut]] {
        let damaged = FakeDisk::holding([(LOG.into(), with_payloads(log, payloads))]);
        assert!(
            matches!(TestServer::open(&damaged).err(), Some(Error::Damaged(_))),
            "{payloads:?}"
        );
    }
}

#[test]
fn a_change_of_bits_logs_only_its_command_and_only_if_it_changes_any() {
    let disk = FakeDisk::default();
    let mut server = TestServer::open(&disk).unwrap();
    server.say("SETBIT a 8000000 1; BITFIELD a SET u8 0 7; BITOP NOT b a; SETBIT b 1 0");
    let before = disk.files();
    assert!(before[LOG].len() < 300);
    server.say(
        "SETBIT a 8000000 1; SETBIT a 9 0; BITFIELD a SET u8 0 7 GET u8 9000000; BITOP OR c d",
    );
    assert!(disk.files() == before);
    assert_comes_back(&server, &disk);
}
