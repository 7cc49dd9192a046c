//! Opens a folder of version 1, and fails each disk operation of its upgrade in turn.

use std::collections::BTreeSet;
use std::ops::Range;

use rand::SeedableRng;
use rand::rngs::SmallRng;

use crate::rig::{FakeDisk, Rig};

fn old_folder() -> FakeDisk {
    let dir = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/data-1");
    let names = ["log-00000002", "snapshot-00000002"];
    FakeDisk::holding(names.map(|name| (name.into(), std::fs::read(dir.join(name)).unwrap())))
}

fn versions(disk: &FakeDisk) -> BTreeSet<u8> {
    disk.files().values().map(|file| file[8]).collect()
}

/// What the background threads would do.
fn settle(rig: &Rig) -> bool {
    let persistence = rig.persistence();
    !persistence.needs_snapshot(&rig.engine.store, u64::MAX / 2) || rig.save().is_ok()
}

/// Gives the number of disk operations.
fn upgrade(failing: Range<usize>, old_keys: &BTreeSet<Vec<u8>>) -> usize {
    let (disk, mut random) = (old_folder(), SmallRng::seed_from_u64(failing.start as u64));
    disk.fail(failing);
    let mut acknowledged = false;
    if let Ok(mut rig) = Rig::open(&disk) {
        assert_eq!(rig.say("BF.EXISTS bloom a"), ":1\r\n");
        acknowledged = rig.say("BF.ADD new item") == ":1\r\n";
        settle(&rig);
    }
    let power_cuts = (0..5).map(|_| (disk.after_power_cut(&mut random), false));
    for (left, has_new) in power_cuts.chain([(FakeDisk::holding(disk.files()), acknowledged)]) {
        let mut rig = Rig::open(&left).unwrap_or_else(|error| panic!("{error}"));
        assert!(!has_new || rig.say("BF.EXISTS new item") == ":1\r\n");
        assert_eq!(rig.say("SCARD set; SCARD logged:set"), ":4\r\n:3\r\n");
        assert!(settle(&rig));
        assert_eq!(versions(&left), [2].into());
        assert!(rig.saved_keys(&left).is_superset(old_keys));
    }
    disk.operations()
}

#[test]
fn a_crash_or_a_failure_at_any_step_loses_nothing() {
    let disk = old_folder();
    let mut old_keys = Rig::open(&disk).unwrap().saved_keys(&disk);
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
    let mut rig = Rig::open(&disk).unwrap();
    assert_eq!(rig.say("BF.ADD bloom new"), ":1\r\n");
    let files = disk.files();
    assert!(
        files["log-00000002"].starts_with(&old) && files["log-00000002"].len() <= old.len() + 16
    );
    assert_eq!(files["log-00000003"][8], 2);
    assert!(settle(&rig));
    assert_eq!(disk.files().into_keys().collect::<Vec<_>>(), ["log-00000004", "snapshot-00000004"]);
    assert!(!rig.persistence().needs_snapshot(&rig.engine.store, 1 << 20));
}
