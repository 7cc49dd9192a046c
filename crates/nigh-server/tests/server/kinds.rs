//! What holds for a key of every kind.

use std::collections::BTreeSet;

use nigh::{Kind, Layout, Sketch};

use nigh_server::testing::{EVERY_KIND, TRAFFIC, USES};

use crate::support::{Client, start, wait_until};

fn move_in_chunks(client: &mut Client, from: &str, to: &str) -> usize {
    let (mut cursor, mut chunks) = (0, 0);
    loop {
        let pair = client.ask(&format!("SKETCH.SCANDUMP {from} {cursor}")).items;
        cursor = pair[0].integer();
        if cursor == 0 {
            return chunks;
        }
        assert!(
            client.ask(&format!("SKETCH.INFO {to}")).is_error(),
            "usable before it is complete"
        );
        let reply = client.call(&[
            b"SKETCH.LOADCHUNK",
            to.as_bytes(),
            cursor.to_string().as_bytes(),
            pair[1].bytes(),
        ]);
        assert_eq!(reply.head, "+OK");
        chunks += 1;
    }
}

#[test]
fn the_samples_have_every_type_that_a_command_creates() {
    let server = start();
    let mut client = Client::of(&server);
    client.run(EVERY_KIND);
    let mut keys = [Vec::from_iter(USES.iter().map(|(key, _)| key.to_string())), Vec::new()];
    for (index, (create, _)) in TRAFFIC.iter().enumerate() {
        keys[1].push(format!("traffic{index}"));
        client.run(&create.replace('@', &keys[1][index]));
    }
    for keys in keys {
        let files = keys.iter().map(|key| client.ask(&format!("SKETCH.EXPORT {key}")));
        let sketches = files
            .filter(|file| !file.head.starts_with("-WRONGTYPE"))
            .map(|file| Sketch::from_bytes(file.bytes()));
        let types = Vec::from_iter(
            sketches.map(|sketch| sketch.map(|it| (it.kind(), it.layout())).unwrap()),
        );
        // A plain Bloom filter arrives only by import.
        for &kind in Kind::ALL.iter().filter(|kind| **kind != Kind::Bloom) {
            for &layout in Layout::ALL.iter().filter(|layout| kind.has_layout(**layout)) {
                assert!(
                    types.contains(&(kind, layout)),
                    "testing/samples.rs lacks a {layout} {kind}"
                );
            }
        }
    }
}

#[test]
fn every_kind_is_copied_renamed_dumped_and_exported_whole() {
    let server = start();
    let mut client = Client::of(&server);
    client.run(EVERY_KIND);
    for &(key, uses) in USES {
        let payload = client.ask(&format!("DUMP {key}"));
        client.run(&format!("DEL restored imported loaded; COPY {key} copy; RENAME copy renamed"));
        client.call(&[&b"RESTORE"[..], b"restored", b"0", payload.bytes()]);
        let mut copies = vec!["renamed", "restored"];
        if !matches!(key, "text" | "set") {
            let file = client.ask(&format!("SKETCH.EXPORT {key}"));
            client.call(&[&b"SKETCH.IMPORT"[..], b"imported", file.bytes()]);
            move_in_chunks(&mut client, key, "loaded");
            copies.extend(["imported", "loaded"]);
        }
        let expected = client.try_out(uses, key);
        assert!(!expected.iter().any(|reply| reply.is_error()), "{key}: {expected:?}");
        for copy in copies {
            assert_eq!(client.try_out(uses, copy), expected, "{key} as {copy}");
            assert_eq!(client.say(&format!("TYPE {copy}")) == "+nigh-SKCH", key.starts_with("n:"));
        }
        client.run(&format!("PEXPIRE {key} 1; DEL renamed restored imported loaded"));
    }
    wait_until("all have expired", || client.say("DBSIZE") == ":0");
}

#[test]
fn a_large_sketch_moves_in_chunks_unless_it_changes_meanwhile() {
    let server = start();
    let mut client = Client::of(&server);
    client.run("BF.RESERVE big 0.01 26000000 LAYOUT NATIVE; BF.MADD big a b");
    assert!(move_in_chunks(&mut client, "big", "copy") > 3);
    let payload = client.ask("DUMP big");
    client.call(&[&b"RESTORE"[..], b"restored", b"0", payload.bytes()]);
    assert!(client.ask("DUMP copy") == payload && client.ask("DUMP restored") == payload);

    let (mut cursor, mut last) = (0, String::new());
    while !last.starts_with('-') {
        let pair = client.ask(&format!("SKETCH.SCANDUMP big {cursor}")).items;
        cursor = pair[0].integer();
        last = client
            .call(&[
                &b"SKETCH.LOADCHUNK"[..],
                b"torn",
                cursor.to_string().as_bytes(),
                pair[1].bytes(),
            ])
            .head;
        client.run(&format!("BF.ADD big {cursor}"));
    }
    assert!(last.contains("checksum"), "{last}");
    assert!(client.say("SKETCH.INFO torn").contains("incomplete"));
}

#[test]
fn the_library_and_the_server_take_turns_on_every_kind() {
    let server = start();
    let mut client = Client::of(&server);
    // Builds with "first" in it, adds "second" in the server, and checks what comes back.
    macro_rules! round_trip {
        ($type:ty, $new:expr, $first:expr, $add:literal, |$back:ident| $holds:expr) => {{
            let mut sketch: $type = $new;
            let _ = sketch.insert($first);
            assert_eq!(
                client.call(&[&b"SKETCH.IMPORT"[..], b"k", &sketch.to_bytes(), b"REPLACE"]).head,
                "+OK"
            );
            client.run($add);
            let $back = <$type>::from_bytes(client.ask("SKETCH.EXPORT k").bytes()).unwrap();
            assert!($holds, stringify!($type));
        }};
    }
    macro_rules! filters {
        ($($type:ty, $new:expr, $add:literal;)+) => {$(
            round_trip!($type, $new.unwrap(), "first", $add, |back| back.contains("first") && back.contains("second") && !back.contains("third"));
        )+};
    }
    use nigh::{
        Bloom, Bloomier, CountMin, CountingBloom, Cuckoo, HyperLogLog, ScalableBloom, TDigest,
        TopK, redis,
    };
    filters! {
        Bloom, Bloom::new(100, 0.01).and_then(|bloom| bloom.seeded(7)), "BF.ADD k second";
        ScalableBloom, ScalableBloom::new(1, 0.001), "BF.ADD k second";
        CountingBloom, CountingBloom::new(100, 0.01), "CBF.ADD k second";
        Cuckoo, Cuckoo::new(100, 0.01), "CF.ADD k second";
        TopK, TopK::with_k(5), "TOPK.ADD k second";
        redis::Bloom, redis::Bloom::new(100, 0.01), "BF.ADD k second";
        redis::Cuckoo, redis::Cuckoo::new(100), "CF.ADD k second";
        redis::TopK, redis::TopK::with_k(5), "TOPK.ADD k second";
    }
    round_trip!(
        HyperLogLog,
        HyperLogLog::new(0.01).unwrap(),
        "first",
        "DISTINCT.ADD k second first",
        |back| back.estimate() == 2
    );
    round_trip!(
        redis::HyperLogLog,
        redis::HyperLogLog::new(),
        "first",
        "PFADD k second first",
        |back| back.estimate() == 2
    );
    round_trip!(
        CountMin,
        CountMin::new(0.01, 0.01).unwrap(),
        "first",
        "CMS.INCRBY k first 5",
        |back| back.count("first") == 6
    );
    round_trip!(
        redis::CountMin,
        redis::CountMin::new(0.01, 0.01).unwrap(),
        "first",
        "CMS.INCRBY k first 5",
        |back| back.count("first") == 6
    );
    round_trip!(TDigest, TDigest::new(0.01).unwrap(), 1.0, "TDIGEST.ADD k 2 3", |back| back
        .quantile(0.5)
        == Some(2.0));
    round_trip!(
        redis::TDigest,
        redis::TDigest::with_compression(100).unwrap(),
        1.0,
        "TDIGEST.ADD k 2 3",
        |back| back.quantile(0.5) == Some(2.0)
    );

    // A Bloomier map takes no additions.
    let map = Bloomier::new(&[("first", 7)], 0.001).unwrap();
    client.call(&[&b"SKETCH.IMPORT"[..], b"map", &map.to_bytes()]);
    assert_eq!(client.say("BLOOMIER.MGET map first second"), "[:7 $-1]");
    assert_eq!(Sketch::from_bytes(client.ask("SKETCH.EXPORT map").bytes()), Ok(map.into()));
}

#[test]
fn a_walk_of_a_set_meets_every_member_that_stays_while_others_come_and_go() {
    let server = start();
    let mut client = Client::of(&server);
    let words = |prefix: &str, from: usize, len: usize| {
        String::from_iter((from..from + len).map(|number| format!(" {prefix}{number}")))
    };
    for batch in 0..100 {
        let from = 10 * batch;
        client.run(&format!("SADD s{}{}", words("goes", from, 10), words("stays", from, 10)));
    }
    let (mut cursor, mut met, mut steps) = ("0".to_owned(), BTreeSet::new(), 0);
    while steps == 0 || cursor != "0" {
        let page = client.ask(&format!("SSCAN s {cursor} MATCH stays* COUNT 20")).items;
        assert!(page[1].items.len() <= 20);
        met.extend(page[1].items.iter().map(ToString::to_string));
        let (gone, new) = (words("goes", 10 * steps, 10), words("new", 50 * steps, 50));
        client.run(&format!("SREM s{gone}; SADD s{new}"));
        (cursor, steps) = (page[0].to_string(), steps + 1);
    }
    assert_eq!((met.len(), steps), (1000, 100));
}

#[test]
fn randomkey_finds_every_key() {
    let server = start();
    let mut client = Client::of(&server);
    client.run(EVERY_KIND);
    let mut unseen = BTreeSet::from_iter(USES.iter().map(|(key, _)| key.to_string()));
    for _ in 0..2000 {
        unseen.remove(&client.say("RANDOMKEY"));
    }
    assert_eq!(unseen, BTreeSet::new());
}

#[test]
fn bf_debug_describes_an_imported_plain_filter() {
    let server = start();
    let mut client = Client::of(&server);
    let mut filter = nigh::Bloom::new(1000, 0.01).unwrap();
    filter.insert_many(&["a", "b"]);
    client.call(&[&b"SKETCH.IMPORT"[..], b"f", &filter.to_bytes()]);
    let (bits, hashes, lines) = (filter.bits(), filter.hashes(), client.say("BF.DEBUG f"));
    let expected = format!(
        "[size:2 bytes:{} bits:{bits} hashes:{hashes} hashwidth:64 capacity:1000 size:2 ratio:",
        bits / 8
    );
    let ratio = lines.strip_prefix(&expected).expect(&lines).trim_end_matches(']');
    assert!((ratio.parse::<f64>().unwrap() / filter.false_positive_rate() - 1.0).abs() < 1e-5);
}
