//! Keys that move whole.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::harness::{DEADLINE, Host, LARGE_BLOOM, Run, migrate};
use crate::proxy::{Action, cutting, meddling, proxy, recording, starts};
use crate::support::frame;

fn with_many_keys(count: usize) -> Host {
    let mut host = Host::empty();
    let add = |number| frame(&["BF.ADD", &format!("key:{number}"), &format!("{number}")]);
    host.client.send(&(0..count).flat_map(add).collect::<Vec<_>>());
    (0..count).for_each(|_| assert_eq!(host.client.receive().integer(), 1));
    host
}

#[test]
fn every_kind_keeps_its_value_expiry_and_database() {
    let ((mut source, sketches), mut target) = (Host::with_every_sketch(), Host::empty());
    source.client.run(&format!(
        "SET text words; SET number 12; SADD set a b 3; PEXPIREAT bf-native {DEADLINE}; \
         SELECT 7; SET text other PXAT {DEADLINE}; SELECT 15; CF.ADD cf a"
    ));
    let keys = sketches.len() as u64 + 5;
    migrate(&source.url(), &target.url(), &[]).totals([keys, 0, 0, 0]);
    target.assert_same_as(&mut source);
    assert_eq!(target.client.ask("PEXPIRETIME bf-native").integer(), DEADLINE);

    // Counting caches its result in the string, and each server has its own order of a set.
    target.client.run("PFCOUNT pf; TDIGEST.QUANTILE td-native 0.1; TDIGEST.QUANTILE td-redis 0.1");
    migrate(&source.url(), &target.url(), &[]).totals([0, keys, 0, 0]);
}

#[test]
fn the_source_is_only_read_and_so_is_the_target_of_a_dry_run() {
    let (mut source, sketches) = Host::with_every_sketch();
    source.client.run(&format!("{LARGE_BLOOM}; SET same 1; SET other 1"));
    let target = Host::with("SET same 1; SET other 2");
    let ((from, read), (to, probed)) = (recording(&source), recording(&target));
    let totals = [sketches.len() as u64 + 2, 1, 0, 0];
    let run = migrate(&from, &to, &["--dry-run", "--replace"]).totals(totals);
    assert!(run.stderr.contains("to copy"), "{run:?}");
    migrate(&from, &target.url(), &["--replace"]).totals(totals);

    let reads = "PING CLUSTER INFO COMMAND CONFIG SCAN TYPE MEMORY DUMP PEXPIRETIME BF.SCANDUMP";
    for name in read.lock().unwrap().iter().chain(&*probed.lock().unwrap()) {
        assert!(reads.split(' ').any(|read| read == name), "{name} was sent");
    }
}

#[test]
fn a_different_key_is_kept_unless_it_is_to_be_replaced() {
    let mut source =
        Host::with("BF.ADD value a; SET type a; SADD expiry a; SADD members a b; PFADD pf a");
    let mut target = Host::with(&format!(
        "BF.ADD value b; CF.ADD type a; SADD expiry a; PEXPIREAT expiry {DEADLINE}; SADD members a; PFADD pf b"
    ));
    let before = target.client.state();
    let run = migrate(&source.url(), &target.url(), &[]).totals([0, 0, 0, 5]);
    assert!(
        run.stdout
            .contains("0\texpiry\tthe target has this key with another expiry: use --replace\n")
    );
    assert_eq!(run.stdout.matches("another value").count(), 4);
    assert_eq!(target.client.state(), before);

    migrate(&source.url(), &target.url(), &["--replace"]).totals([5, 0, 0, 0]);
    target.assert_same_as(&mut source);
}

#[test]
fn names_may_be_any_bytes_and_are_escaped_when_printed() {
    let (mut source, mut target) = (Host::empty(), Host::empty());
    let odd = ["é \"\t\n\x1b[2J\\\0\u{202e}".as_bytes(), b"\xff"].concat();
    for key in [&odd[..], b"", b"{}", b"\xfe1", b"\xfe2"] {
        source.client.call(&[b"SET", key, b"ours"]);
    }
    let (from, to) = (source.url(), target.url());
    let args: [&[u8]; 7] =
        [b"migrate", b"--from", from.as_bytes(), b"--to", to.as_bytes(), b"--match", b"\xfe*"];
    Run::with_env(&args.map(OsStr::from_bytes), &[]).totals([2, 0, 0, 0]);
    assert_eq!(target.say("DBSIZE"), ":2");

    target.client.call(&[b"SET", &odd[..], b"theirs"]);
    let run = migrate(&from, &to, &[]).totals([2, 2, 0, 1]);
    assert_eq!(run.stdout.split('\t').nth(1), Some(r#"é "\t\n\x1b[2J\\\x00\xe2\x80\xae\xff"#));
}

#[test]
fn urls_choose_databases() {
    let (source, mut target) = (Host::with("SET zero 0; SELECT 3; SET three 3"), Host::empty());
    let (from, to) = (source.url(), target.url());
    migrate(&from, &format!("{to}/0"), &[]).fails("name one in --from too");
    migrate(&format!("{from}/3"), &format!("{to}/16"), &[]).fails("the target has no database 16");
    migrate(&format!("{from}/16"), &to, &[]).fails("the source has no database 16");
    migrate(&format!("{from}/3"), &to, &[]).totals([1, 0, 0, 0]);
    migrate(&format!("{from}/3"), &format!("{to}/5"), &[]).totals([1, 0, 0, 0]);
    migrate(&Host::with("SET only 1").url(), &format!("{to}/6"), &[]).totals([1, 0, 0, 0]);
    let places: Vec<_> = target.client.state().into_keys().collect();
    assert_eq!(places, [(3, b"three".to_vec()), (5, b"three".to_vec()), (6, b"only".to_vec())]);
}

#[test]
fn one_server_is_refused_under_any_address_unless_the_databases_differ() {
    let mut host = Host::with("SET key 1");
    let (url, (alias, _)) = (host.url(), recording(&host));
    migrate(&url, &url, &[]).fails("the same server");
    migrate(&url, &format!("{alias}/0"), &["--replace"]).fails("the same server");
    migrate(&format!("{url}/0"), &format!("{alias}/1"), &[]).totals([1, 0, 0, 0]);
    host.client.run("SELECT 1");
    assert_eq!(host.say("GET key"), "1");
}

#[test]
fn a_key_that_vanishes_at_any_step_is_no_failure() {
    for step in ["TYPE key", "MEMORY USAGE key", "DUMP key", "PEXPIRETIME key"] {
        let (source, mut target) = (Host::with("BF.ADD key a; SET stays 1"), Host::empty());
        migrate(&meddling(&source, step, 1, "DEL key"), &target.url(), &[]).totals([1, 0, 1, 0]);
        assert_eq!(target.keys(), ["stays"]);
    }
}

#[test]
fn a_key_that_appears_on_the_target_meanwhile_is_kept() {
    let (source, mut target) = (Host::with("SET key ours"), Host::empty());
    let to = meddling(&target, "RESTORE", 1, "SET key theirs");
    migrate(&source.url(), &to, &[]).totals([0, 0, 0, 1]).because("BUSYKEY");
    assert_eq!(target.say("GET key"), "theirs");
}

#[test]
fn an_interrupted_run_is_finished_by_the_next() {
    let (mut source, mut target) = (with_many_keys(5000), Host::empty());
    migrate(&source.url(), &cutting(&target, "RESTORE", 2501), &[])
        .fails("lost the connection to the target");
    let arrived = target.client.ask("DBSIZE").integer() as u64;
    assert!((1..=2500).contains(&arrived), "{arrived}");
    migrate(&source.url(), &target.url(), &[]).totals([5000 - arrived, arrived, 0, 0]);
    target.assert_same_as(&mut source);
}

#[test]
fn a_full_target_has_each_key_that_it_refused_listed() {
    let (source, mut target) = (with_many_keys(3000), Host::with("CONFIG SET maxmemory 300kb"));
    let run = migrate(&source.url(), &target.url(), &[]);
    let arrived = target.client.ask("DBSIZE").integer() as u64;
    run.totals([arrived, 0, 0, 3000 - arrived]).because("OOM");
}

#[test]
fn an_error_that_is_not_about_one_key_ends_the_run() {
    let (source, target) = (Host::with("SET a 1; SET b 2"), Host::empty());
    let to = proxy(&target, |words, _| match starts(words, "RESTORE") {
        true => Action::Answer(b"-MISCONF the disk is full\r\n".to_vec()),
        false => Action::Forward,
    });
    let run =
        migrate(&source.url(), &to, &[]).fails("the target replied: MISCONF the disk is full");
    assert_eq!(run.stdout, "");
}

#[test]
fn a_damaged_payload_is_not_given_a_sound_footer() {
    let (mut source, mut target) = (Host::with("SET key value"), Host::empty());
    let mut payload = source.client.ask("DUMP key").bytes().to_vec();
    payload[3] ^= 1;
    let from = proxy(&source, move |words, _| {
        if starts(words, "DUMP") {
            *words = vec![b"ECHO".to_vec(), payload.clone()];
        }
        Action::Forward
    });
    migrate(&from, &target.url(), &[]).totals([0, 0, 0, 1]).because("damaged");
    assert_eq!(target.say("DBSIZE"), ":0");
}

#[test]
fn a_restart_of_either_side_is_an_error() {
    let restarting = |host: &Host| {
        let mut reports = 0;
        proxy(host, move |words, client| {
            reports += usize::from(starts(words, "INFO"));
            if reports < 2 || !starts(words, "INFO") {
                return Action::Forward;
            }
            let report = client.say("INFO").replace("run_id:0", "run_id:f");
            Action::Answer(format!("${}\r\n{report}\r\n", report.len()).into())
        })
    };
    let (source, target) = (Host::with("SET a 1"), Host::empty());
    migrate(&restarting(&source), &target.url(), &[]).fails("the source restarted");
    migrate(&source.url(), &restarting(&target), &[]).fails("the target restarted");
}

#[test]
fn hosts_that_block_memory_and_command_are_copied_all_the_same() {
    let blocking = |host: &Host| {
        proxy(host, |words, _| {
            if starts(words, "MEMORY") || starts(words, "COMMAND") {
                words[0].insert(0, b'_');
            }
            Action::Forward
        })
    };
    let ((mut source, names), mut target) = (Host::with_every_sketch(), Host::empty());
    source.client.run(&format!("{LARGE_BLOOM}; SADD set a b"));
    let (url, commands) = recording(&target);
    migrate(&blocking(&source), &url, &[]).totals([names.len() as u64 + 2, 0, 0, 0]);
    assert!(commands.lock().unwrap().iter().any(|name| name.ends_with(".LOADCHUNK")));
    target.assert_same_as(&mut source);
    migrate(&source.url(), &blocking(&target), &[]).totals([0, names.len() as u64 + 2, 0, 0]);
}
