//! Keys that move in chunks.

use std::sync::mpsc;

use nigh_server::{Config, Limits};

use crate::harness::{DEADLINE, Host, LARGE_BLOOM, migrate};
use crate::proxy::{Action, cutting, meddling, proxy, recording, starts};
use crate::support;

const SECOND_CHUNK: &str = "BF.SCANDUMP big 16777217";

#[test]
fn each_dialect_moves_without_dump_and_counts_as_done_afterwards() {
    for create in [
        LARGE_BLOOM,
        "BF.RESERVE big 0.01 15000000 LAYOUT NATIVE; BF.ADD big a",
        "CF.RESERVE big 20000000; CF.ADD big a",
        "CMS.INITBYDIM big 1100000 4; CMS.INCRBY big a 3",
    ] {
        let (mut source, mut target) = (Host::with(create), Host::with("SET big old PX 9999999"));
        let (from, sent) = recording(&source);
        migrate(&from, &target.url(), &[]).totals([0, 0, 0, 1]).because("another value");
        migrate(&from, &target.url(), &["--replace"]).totals([1, 0, 0, 0]);
        migrate(&from, &target.url(), &[]).totals([0, 1, 0, 0]);
        assert!(!sent.lock().unwrap().contains(&"DUMP".into()), "{create}");
        target.assert_same_as(&mut source);
    }
}

#[test]
fn a_large_key_is_compared_by_expiry_and_by_every_byte() {
    let (mut source, mut target) = (Host::with(LARGE_BLOOM), Host::with(LARGE_BLOOM));
    source.client.run(&format!("PEXPIREAT big {DEADLINE}"));
    migrate(&source.url(), &target.url(), &[]).totals([0, 0, 0, 1]).because("another expiry");
    // This changes neither the header nor the first chunk.
    target.client.run(&format!("PEXPIREAT big {DEADLINE}; BF.LOADCHUNK big 17000000 x"));
    migrate(&source.url(), &target.url(), &[]).totals([0, 0, 0, 1]).because("another value");
    migrate(&source.url(), &target.url(), &["--replace"]).totals([1, 0, 0, 0]);
    target.assert_same_as(&mut source);
}

#[test]
fn an_interruption_leaves_no_half_filter_and_the_next_run_no_leftover() {
    let (mut source, mut target) = (Host::with(LARGE_BLOOM), Host::with("BF.ADD big old"));
    let to = cutting(&target, "BF.LOADCHUNK", 3);
    migrate(&source.url(), &to, &["--replace"]).fails("lost the connection");
    assert_eq!(target.say("BF.MEXISTS big old a"), "[:1 :0]");
    let leftover = target.keys().remove(1);
    assert!(leftover.starts_with("big:nigh-partial:"), "{leftover}");
    assert!((1..=86_400).contains(&target.client.ask(&format!("TTL {leftover}")).integer()));

    let run = migrate(&target.url(), &Host::empty().url(), &[]).totals([1, 0, 0, 1]);
    run.because("unfinished transfer");

    migrate(&source.url(), &target.url(), &["--replace"]).totals([1, 0, 0, 0]);
    target.assert_same_as(&mut source);
}

#[test]
fn a_key_that_changes_meanwhile_is_started_again() {
    for (create, step, change) in [
        (LARGE_BLOOM, SECOND_CHUNK, "BF.ADD big late"),
        (LARGE_BLOOM, SECOND_CHUNK, "BF.LOADCHUNK big 100 x"),
        (LARGE_BLOOM, SECOND_CHUNK, "DEL big; BF.RESERVE big 0.01 28000000"),
        (LARGE_BLOOM, SECOND_CHUNK, "PEXPIREAT big 4102444800123"),
        ("CMS.INITBYDIM big 1100000 4", "SKETCH.SCANDUMP big 16777217", "CMS.INCRBY big late 1"),
    ] {
        let (mut source, mut target) = (Host::with(create), Host::empty());
        migrate(&meddling(&source, step, 1, change), &target.url(), &[]).totals([1, 0, 0, 0]);
        target.assert_same_as(&mut source);
    }
}

#[test]
fn a_key_that_never_rests_is_skipped() {
    let (source, mut target) = (Host::with(LARGE_BLOOM), Host::empty());
    let mut item = 0;
    let from = proxy(&source, move |words, client| {
        if starts(words, SECOND_CHUNK) {
            item += 1;
            client.run(&format!("BF.ADD big {item}"));
        }
        Action::Forward
    });
    migrate(&from, &target.url(), &[]).totals([0, 0, 0, 1]).because("being written to");
    assert_eq!(target.say("DBSIZE"), ":0");
}

#[test]
fn a_key_that_vanishes_meanwhile_leaves_nothing() {
    let (source, mut target) = (Host::with(LARGE_BLOOM), Host::empty());
    migrate(&meddling(&source, SECOND_CHUNK, 1, "DEL big"), &target.url(), &[])
        .totals([0, 0, 1, 0]);
    assert_eq!(target.say("DBSIZE"), ":0");
}

#[test]
fn a_copy_that_was_damaged_on_the_way_is_never_renamed() {
    let (source, mut target) = (Host::with(LARGE_BLOOM), Host::empty());
    let to = proxy(&target, |words, _| {
        if starts(words, "BF.LOADCHUNK _ 16777217") {
            words[3][77] ^= 1;
        }
        Action::Forward
    });
    migrate(&source.url(), &to, &[]).totals([0, 0, 0, 1]).because("did not match");
    assert_eq!(target.say("DBSIZE"), ":0");
}

#[test]
fn a_copy_that_another_run_touches_after_its_check_is_not_renamed() {
    let (mut source, mut target) = (Host::with(LARGE_BLOOM), Host::empty());
    let (touched, was_touched) = mpsc::channel();
    let mut once = Some(touched);
    let to = proxy(&target, move |words, client| {
        if let Some(touched) = once.take_if(|_| starts(words, "MULTI")) {
            let partial = client.ask("KEYS *").items.remove(0);
            client.run(&format!("BF.LOADCHUNK {partial} 100 x"));
            touched.send(()).unwrap();
        }
        Action::Forward
    });
    migrate(&source.url(), &to, &[]).totals([1, 0, 0, 0]);
    was_touched.try_recv().unwrap();
    target.assert_same_as(&mut source);
}

#[test]
fn a_key_that_appears_on_the_target_meanwhile_is_kept() {
    let (source, mut target) = (Host::with(LARGE_BLOOM), Host::empty());
    let to = meddling(&target, "MULTI", 1, "SET big theirs");
    migrate(&source.url(), &to, &[]).totals([0, 0, 0, 1]).because("use --replace");
    assert_eq!((target.keys().len(), target.say("GET big")), (1, "theirs".into()));
}

#[test]
fn a_key_beyond_the_targets_memory_is_skipped_and_the_rest_go_on() {
    let source = Host::with(&format!("{LARGE_BLOOM}; SET small 1"));
    let mut target = Host::with("CONFIG SET maxmemory 8mb");
    migrate(&source.url(), &target.url(), &[]).totals([1, 0, 0, 1]).because("OOM");
    assert_eq!(target.keys(), ["small"]);
}

#[test]
fn what_is_too_long_for_one_argument_goes_in_pieces_or_is_skipped() {
    let mut source = Host::with(
        "BF.RESERVE bf 0.01 100000; BF.ADD bf a; CF.RESERVE cf 100000; CF.ADD cf a; \
         CMS.INITBYDIM cms 10000 4; CMS.INCRBY cms a 1; TOPK.RESERVE top 5 5000 4 0.9; TOPK.ADD top a",
    );
    source.client.call(&["SET", "text", &"x".repeat(60_000)]);
    let limits = Limits { argument_bytes: 50_000, ..Limits::DEFAULT };
    let mut target = Host::configured(Config { limits, ..support::config() });
    let run = migrate(&source.url(), &target.url(), &[]).totals([4, 0, 0, 1]);
    run.because("raise proto-max-bulk-len");
    source.client.run("DEL text");
    target.assert_same_as(&mut source);
}
