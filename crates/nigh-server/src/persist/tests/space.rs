//! The disk space that the log takes.

use crate::testing::{FakeDisk, TestServer};

const MB: usize = 1 << 20;

#[test]
fn a_transaction_reserves_in_proportion_to_its_size() {
    let disk = FakeDisk::default();
    let mut server = TestServer::open(&disk).unwrap();
    let adds =
        String::from_iter((0..100_000).map(|item| format!("PFADD key{} {item}; ", item % 10)));
    assert!(!server.say(&format!("MULTI; {adds}EXEC")).contains('-'));
    assert!(disk.used() < 14 * MB, "{}", disk.used());
}

#[test]
fn failed_snapshots_leave_no_space_reserved() {
    let disk = FakeDisk::default();
    let mut server = TestServer::open(&disk).unwrap();
    let save = |server: &mut TestServer| {
        server.say("SET a 1");
        let before = disk.operations();
        (server.save(), disk.operations() - before)
    };
    let (_, operations) = save(&mut server);
    for _ in 0..5 {
        // The snapshot's own write, after the log has been replaced.
        let failing = disk.operations() + operations - 5;
        disk.fail(failing..failing + 1);
        assert!(save(&mut server).0.is_err() && server.persistence().log.is_writable());
    }
    assert!(disk.used() < MB, "{}", disk.used());
}

#[test]
fn the_log_leaves_a_small_disk_room_for_a_snapshot_and_for_deletes() {
    let disk = FakeDisk::default();
    disk.set_size(10 * MB);
    let mut server = TestServer::open(&disk).unwrap();
    let value = vec![b'x'; 100_000];
    let write = |server: &mut TestServer, key: usize| {
        server.call(&[b"SET", (key % 30).to_string().as_bytes(), &value]) == b"+OK\r\n"
    };
    for _ in 0..3 {
        let written = (0..1000).take_while(|key| write(&mut server, *key)).count();
        assert!((30..100).contains(&written), "{written}");
        assert!(server.persistence().needs_snapshot(&server.engine.store, 64 << 20));
        assert_eq!(server.say("DEL 0"), ":1\r\n");
        server.save().unwrap();
    }
}
