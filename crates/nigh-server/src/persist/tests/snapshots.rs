//! What a snapshot holds while clients displace the values that it has yet to write.

use std::io;
use std::sync::atomic::AtomicU64;

use crate::persist::snapshot;
use crate::testing::{FakeDisk, TestServer, records};

/// A key of each sort that a snapshot freezes, shares or copies.
fn with_large_values(disk: &FakeDisk) -> TestServer {
    let mut server = TestServer::open(disk).unwrap();
    let items = String::from_iter((0..3000).map(|item| format!(" {item}")));
    let commands = format!(
        "CMS.INITBYDIM counts 100000 2; SADD set{items}; TOPK.RESERVE top 100 LAYOUT NATIVE; TOPK.ADD top{items}; \
         TDIGEST.CREATE digest COMPRESSION 3000; SET small 1; PFADD pf a"
    );
    let values = format!("; TDIGEST.ADD digest{items}").repeat(3);
    assert!(!server.say(&(commands + &values)).contains("\n-ERR"));
    server.call(&[b"SET", b"text", &[b'x'; 500_000]]);
    server
}

#[test]
fn a_snapshot_has_the_values_of_its_moment_whatever_displaces_them() {
    for commands in [
        "CMS.INCRBY counts a 1; SADD set a; TOPK.ADD top a; TDIGEST.ADD digest 1; PFADD pf b",
        "EXPIRE text 99; EXPIRE set 99; EXPIRE top 99; SREM set 1; RENAME top text; SET digest 1",
        "CMS.MERGE counts 1 counts; TOPK.MERGE top 1 top; UNLINK text set",
        "SADD set a; FLUSHALL ASYNC; SET text new; FLUSHDB",
    ] {
        let disk = FakeDisk::default();
        let mut server = with_large_values(&disk);
        let (expected, copy) = (server.saved_keys(&disk), FakeDisk::default());
        let TestServer { engine, session } = &mut server;
        let store = &engine.store;
        let capture = store.capture(&store.detachments.forbid(), || io::Result::Ok(())).unwrap();
        let input = commands.replace("; ", "\n") + "\n";
        assert_eq!(
            session.take_turn(engine, input.as_bytes(), crate::session::Pace::Patient).consumed,
            input.len()
        );
        snapshot::write(&copy, 2, capture, &AtomicU64::new(0)).unwrap();

        let keys = |file: &[u8]| records(file).len();
        assert_eq!(keys(&copy.files()["snapshot-00000002"]), expected.len(), "{commands}");
        let mut restored = TestServer::open(&copy).unwrap();
        assert_eq!(restored.say("SCARD set; SISMEMBER set 1"), ":3000\r\n:1\r\n");
        // A set's members come in another order each time.
        let differing =
            restored.saved_keys(&copy).difference(&expected).filter(|key| key[0] != 2).count();
        assert_eq!(differing, 0, "{commands}");
    }
}

#[test]
fn a_displaced_value_counts_until_the_snapshot_lets_go_and_sharing_it_costs_nothing() {
    let mut server = TestServer::open(&FakeDisk::default()).unwrap();
    server.call(&[b"SET", b"text", &[b'x'; 3_000_000]]);
    let TestServer { engine, session } = &mut server;
    let (store, memory) = (&engine.store, &engine.store.memory);
    let capture = store.capture(&store.detachments.forbid(), || io::Result::Ok(())).unwrap();
    let mut held_after = |command: &str| {
        session.take_turn(engine, command.as_bytes(), crate::session::Pace::Patient);
        memory.retained_bytes()
    };
    assert!(held_after("EXPIRE text 99\n") < 1000);
    assert!(held_after("SET text short\n") > 3_000_000);
    drop(capture);
    assert_eq!(memory.retained_bytes(), 0);
}
