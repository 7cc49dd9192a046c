//! Keys that forget by the server's clock, which a replay must not read.

use std::time::{SystemTime, UNIX_EPOCH};

use nigh_server::{Config, Server};

use crate::support::{Client, config, copy_folder, project_path, start, start_in, wait_until};

/// For each kind: its creation, an add of `#`, a question, and the answer of an empty window.
const KINDS: [[&str; 4]; 6] = [
    ["BF.RESERVE @ 0.001 50", "BF.ADD @ #", "BF.CARD @", ":0"],
    ["DISTINCT.RESERVE @ 0.05", "DISTINCT.ADD @ #", "DISTINCT.COUNT @", ":0"],
    ["THETA.RESERVE @", "THETA.ADD @ #", "THETA.COUNT @", ":0"],
    ["CMS.INITBYPROB @ 0.01 0.01", "CMS.INCRBY @ # 1 all 1", "CMS.QUERY @ all", "[:0]"],
    ["TOPK.RESERVE @ 3", "TOPK.ADD @ #", "TOPK.LIST @", "*0"],
    ["TDIGEST.CREATE @", "TDIGEST.ADD @ #", "TDIGEST.RANK @ 1", "[:-2]"],
];

fn now() -> u128 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis()
}

/// That column of [`KINDS`], each on its own key.
fn of_each(column: usize) -> impl Iterator<Item = String> {
    KINDS.iter().enumerate().map(move |(key, kind)| kind[column].replace('@', &format!("k{key}")))
}

#[test]
fn a_kill_and_a_restart_after_the_window_has_passed_give_the_same_bytes() {
    let dir = tempfile::tempdir().unwrap();
    let server = start_in(dir.path());
    let mut client = Client::of(&server);
    of_each(0).for_each(|create| client.run(&format!("{create} WINDOW 240ms")));
    let (started, mut item) = (now(), 0);
    while now() < started + 600 || item < 200 {
        item += 1;
        for add in of_each(1).map(|add| add.replace('#', &(item % 300).to_string())) {
            let (name, rest) = add.split_once(' ').unwrap();
            let (key, rest) = rest.split_once(' ').unwrap();
            let late = now() - item % 400;
            client.run(&add);
            let reply = client.say(&format!("WINDOW.WRITE {key} AT {late} {name} {rest}"));
            let is_too_late = name == "BF.ADD" && reply.contains("older than the window");
            assert!(!reply.starts_with('-') || is_too_late, "{reply}");
        }
        if item == 100 {
            client.run("SAVE");
        }
    }
    let copy = copy_folder(dir.path());
    for (ask, empty) in of_each(2).zip(of_each(3)) {
        wait_until("the window is empty", || client.say(&ask) == empty);
    }
    let restarted = start_in(copy.path());
    let mut other = Client::of(&restarted);
    wait_until("both have freed their panes", || {
        client.say("BF.INFO k0 FILTERS") == "[:0]" && client.state() == other.state()
    });
}

#[test]
fn a_time_far_ahead_of_the_clock_changes_nothing() {
    let server = start();
    let mut client = Client::of(&server);
    client.run("BF.RESERVE seen 0.001 100 WINDOW 1h; BF.ADD seen a");
    let (before, far) = (client.state(), now() + 3_600_000);
    for command in [
        format!("WINDOW.WRITE seen AT {far} BF.ADD b"),
        format!("WINDOW.READ seen AT {far} BF.EXISTS a"),
        format!("WINDOW.ADVANCE seen {far}"),
    ] {
        assert!(client.say(&command).contains("more than 5 minutes ahead"), "{command}");
    }
    assert!(client.state() == before);
}

#[test]
fn at_the_memory_limit_a_write_takes_the_place_of_expired_panes() {
    let server = Server::start(Config { max_memory: Some(9 << 20), ..config() }).unwrap();
    let mut client = Client::of(&server);
    client.run("CMS.INITBYDIM own 100000 2 WINDOW 100ms PANES 2");
    // The key's three panes and its empty one leave room for no other.
    client.run("CONFIG SET maxmemory 6500000");
    let started = now();
    while now() < started + 500 {
        client.run("CMS.INCRBY own a 1");
    }
    let written = now();
    wait_until("the window has passed", || now() > written + 150);
    client.run("CMS.INITBYDIM other 200000 2 LAYOUT NATIVE");
}

#[test]
fn a_stored_log_of_rewinds_imports_and_digest_values_opens() {
    let copy = copy_folder(&project_path("crates/nigh-server/tests/fixtures/data-2-clocks"));
    let server = start_in(copy.path());
    let answers = [
        "TDIGEST.BYRANK plain 0 1 2",
        "TDIGEST.MAX ring",
        "TDIGEST.RANK ring 99",
        "PEXPIRETIME stored",
    ];
    let answers = answers.map(|read| Client::of(&server).say(read));
    assert_eq!(answers, ["[1.5 2.5 4]", "30", "[:6]", ":4102444800000"]);
}
