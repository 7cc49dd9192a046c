//! `nigh migrate --verify` and `--delete`, and settings that differ.

use crate::harness::{DEADLINE, Host, LARGE_BLOOM, migrate};
use crate::proxy::{Action, proxy, recording, starts};

#[test]
fn a_check_names_each_difference_and_writes_nothing() {
    let ((mut source, sketches), mut target) = (Host::with_every_sketch(), Host::empty());
    source.client.run(&format!("{LARGE_BLOOM}; SET text a"));
    let keys = sketches.len() as u64 + 2;
    migrate(&source.url(), &target.url(), &[]).totals([keys, 0, 0, 0]);
    migrate(&source.url(), &target.url(), &["--verify"])
        .ends(&format!("{keys} matching, 0 vanished, 0 different"));

    target.client.run(&format!(
        "DEL pf; BF.ADD big late; CF.ADD cf-redis late; PEXPIREAT text {DEADLINE}; SET extra 1; \
         SELECT 4; PFADD far a; SELECT 0"
    ));
    let (to, sent) = recording(&target);
    let run = migrate(&source.url(), &to, &["--verify"])
        .ends(&format!("{} matching, 0 vanished, 6 different", keys - 4));
    let lines = [
        "0\tbig\tthe target has this key with another value",
        "0\tcf-redis\tthe target has this key with another value",
        "0\textra\tonly the target has this key",
        "0\tpf\tthe target lacks this key",
        "0\ttext\tthe target has this key with another expiry",
        "4\tfar\tonly the target has this key",
    ];
    assert_eq!(run.lines(), lines);
    let reads =
        "PING CLUSTER INFO COMMAND CONFIG SELECT SCAN TYPE MEMORY DUMP PEXPIRETIME BF.SCANDUMP";
    for name in &*sent.lock().unwrap() {
        assert!(reads.split(' ').any(|read| read == name), "{name} was sent");
    }

    migrate(&source.url(), &target.url(), &["--replace", "--delete"])
        .ends(&format!("4 copied, 2 deleted, {} already there, 0 vanished, 0 skipped", keys - 4));
    target.assert_same_as(&mut source);
}

#[test]
fn deleting_keeps_to_the_pattern_and_the_databases_named() {
    let source = Host::with("SET a:kept 1; SELECT 1; SET a:gone 1");
    let mut target = Host::with("SET a:gone 1; SELECT 2; SET a:kept 1; BF.ADD a:gone 1; SET b 1");
    let (from, to) = (format!("{}/0", source.url()), format!("{}/2", target.url()));
    let before = target.client.state();
    migrate(&from, &to, &["--delete", "--match", "a:*", "--dry-run"])
        .ends("0 to copy, 1 to delete, 1 already there, 0 vanished, 0 skipped");
    assert_eq!(target.client.state(), before);

    migrate(&from, &to, &["--delete", "--match", "a:*"])
        .ends("0 copied, 1 deleted, 1 already there, 0 vanished, 0 skipped");
    let places: Vec<_> = target.client.state().into_keys().collect();
    assert_eq!(places, [(0, b"a:gone".to_vec()), (2, b"a:kept".to_vec()), (2, b"b".to_vec())]);
}

#[test]
fn nothing_is_deleted_on_the_word_of_a_source_that_has_restarted_or_refuses_the_key() {
    let (source, mut target) = (Host::with("SET key 1"), Host::with("SET key 1; SET own 1"));
    let mut reports = 0;
    let restarting = proxy(&source, move |words, _| {
        if starts(words, "INFO") {
            reports += 1;
            *words = vec![b"ECHO".to_vec(), format!("run_id:{reports}\r\ndb0:keys=1").into()];
        }
        Action::Forward
    });
    migrate(&restarting, &target.url(), &["--delete"]).fails("the source restarted");
    let refusing = proxy(&source, |words, _| match starts(words, "TYPE") {
        true => Action::Answer(b"-NOPERM No permissions to access a key\r\n".to_vec()),
        false => Action::Forward,
    });
    let run = migrate(&refusing, &target.url(), &["--delete"]);
    run.ends("0 copied, 0 deleted, 0 already there, 0 vanished, 3 skipped").because("NOPERM");
    assert_eq!(target.keys(), ["key", "own"]);
}

#[test]
fn an_empty_source_does_not_empty_the_target() {
    let source = Host::empty();
    for (own, complaint) in [
        ("SELECT 3; SET key 1", "the source has no keys"),
        ("SKETCH.TEMPLATE SET k THETA.RESERVE", "the target's templates"),
    ] {
        let mut target = Host::with(own);
        let before = target.client.state();
        migrate(&source.url(), &target.url(), &["--replace", "--delete"]).fails(complaint);
        assert_eq!(target.client.state(), before);
    }
    migrate(&source.url(), &Host::empty().url(), &["--delete"])
        .ends("0 copied, 0 deleted, 0 already there, 0 vanished, 0 skipped");
}

#[test]
fn reading_a_digest_does_not_make_it_differ() {
    let create = "TDIGEST.CREATE d LAYOUT REDIS; TDIGEST.ADD d 1 2";
    let source = Host::with(&format!("{create}; TDIGEST.QUANTILE d 0.5; TDIGEST.ADD d 5"));
    let mut target = Host::with(&format!("{create} 5"));
    migrate(&source.url(), &target.url(), &["--verify"])
        .ends("1 matching, 0 vanished, 0 different");
    target.client.run("TDIGEST.ADD d 2");
    migrate(&source.url(), &target.url(), &["--verify"])
        .ends("0 matching, 0 vanished, 1 different");
}

#[test]
fn a_target_that_an_earlier_move_has_fenced_off_is_explained() {
    let target = Host::with("CONFIG SET min-replicas-to-write 99");
    migrate(&Host::with("SET key 1").url(), &target.url(), &[]).fails("min-replicas-to-write");
}

#[test]
fn settings_that_shape_new_filters_are_compared() {
    let source = Host::with("CONFIG SET bf-error-rate 0.001; CONFIG SET cf-bucket-size 4");
    let target = Host::with("CONFIG SET cf-bucket-size 4; CONFIG SET hll-sparse-max-bytes 9");
    let run = migrate(&source.url(), &target.url(), &[]).totals([0, 0, 0, 0]);
    assert!(
        run.stderr.starts_with("nigh: bf-error-rate is 0.001 on the source and 0.01 on the target"),
        "{run:?}"
    );
    assert_eq!(run.stderr.lines().count(), 2, "{run:?}");
}
