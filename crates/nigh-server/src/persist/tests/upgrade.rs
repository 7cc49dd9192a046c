//! Opens a folder of version 1, and fails each disk operation of its upgrade in turn.

use std::collections::BTreeSet;
use std::ops::Range;

use rand::SeedableRng;
use rand::rngs::SmallRng;

use crate::testing::{FakeDisk, TestServer};

fn old_folder() -> FakeDisk {
    let dir = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/data-1");
    let names = ["log-00000002", "snapshot-00000002"];
    FakeDisk::holding(names.map(|name| (name.into(), std::fs::read(dir.join(name)).unwrap())))
}

fn versions(disk: &FakeDisk) -> BTreeSet<u8> {
    disk.files().values().filter_map(|file| file.get(8).copied()).collect()
}

/// What the background threads would do.
fn settle(server: &TestServer) -> bool {
    let persistence = server.persistence();
    !persistence.needs_snapshot(&server.engine.store, u64::MAX / 2) || server.save().is_ok()
}

/// Gives the number of disk operations.
fn upgrade(failing: Range<usize>, old_keys: &BTreeSet<Vec<u8>>) -> usize {
    let (disk, mut random) = (old_folder(), SmallRng::seed_from_u64(failing.start as u64));
    disk.fail(failing);
    let mut acknowledged = false;
    if let Ok(mut server) = TestServer::open(&disk) {
        assert_eq!(server.say("BF.EXISTS bloom a"), ":1\r\n");
        acknowledged = server.say("BF.ADD new item") == ":1\r\n";
        settle(&server);
    }
    let power_cuts = (0..5).map(|_| (disk.after_power_cut(&mut random), false));
    for (left, has_new) in power_cuts.chain([(FakeDisk::holding(disk.files()), acknowledged)]) {
        let mut server = TestServer::open(&left).unwrap_or_else(|error| panic!("{error}"));
        assert!(!has_new || server.say("BF.EXISTS new item") == ":1\r\n");
        assert_eq!(server.say("SCARD set; SCARD logged:set"), ":4\r\n:3\r\n");
        assert!(settle(&server));
        assert_eq!(versions(&left), [2].into());
        assert!(server.saved_keys(&left).is_superset(old_keys));
    }
    disk.operations()
}

#[test]
fn a_crash_or_a_failure_at_any_step_loses_nothing() {
    let disk = old_folder();
    let mut old_keys = TestServer::open(&disk).unwrap().saved_keys(&disk);
    // A set is saved in no fixed order, so its members are counted instead.
    old_keys.retain(|record| record.first() != Some(&2));
    assert!(old_keys.len() > 30);
    let operations = upgrade(0..0, &old_keys);
    assert!(operations > 10);
    for first in 0..operations {
        upgrade(first..first + 1, &old_keys);
        upgrade(first..usize::MAX, &old_keys);
    }
}

/// An earlier release reads that log, and would take effects in it for damage.
#[test]
fn a_log_of_version_1_gets_no_effect_and_is_soon_replaced() {
    let disk = old_folder();
    let old = disk.files()["log-00000002"].clone();
    let mut server = TestServer::open(&disk).unwrap();
    assert_eq!(server.say("BF.ADD bloom new"), ":1\r\n");
    let files = disk.files();
    assert!(
        files["log-00000002"].starts_with(&old) && files["log-00000002"].len() <= old.len() + 16
    );
    assert_eq!(files["log-00000003"][8], 2);
    assert!(settle(&server));
    assert_eq!(
        disk.files().into_keys().collect::<Vec<_>>(),
        ["head-00000004", "log-00000004", "snapshot-00000004"]
    );
    assert!(!server.persistence().needs_snapshot(&server.engine.store, 1 << 20));
}
