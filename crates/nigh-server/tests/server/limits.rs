use nigh_server::testing::{EVERY_KIND, USES};
use nigh_server::{Config, Limits, Server, parse_size};

use crate::support::{Client, config, frame, start, wait_until};

fn limited(limits: Limits) -> Server {
    Server::start(Config { limits, ..config() }).unwrap()
}

fn with_memory(bytes: usize) -> Server {
    Server::start(Config { max_memory: Some(bytes), ..config() }).unwrap()
}

#[test]
fn sizes_are_read_as_redis_reads_them() {
    assert_eq!(
        ["256mb", "1GB", "2k", "77", "1.5GiB"].map(|text| parse_size(text).unwrap()),
        [256 << 20, 1 << 30, 2000, 77, 3 << 29]
    );
    assert!(["", "-1", "mb", "12 apples"].iter().all(|text| parse_size(text).is_err()));
}

#[test]
fn oversized_requests_are_refused_from_their_first_bytes() {
    let server = limited(Limits {
        argument_bytes: 1000,
        arguments: 100,
        request_buffer: 20_000,
        ..Limits::DEFAULT
    });
    let long = frame(&vec!["x".repeat(1000); 100]);
    for request in [&b"*101\r\n"[..], b"*1\r\n$1001\r\n", &long[..50_000]] {
        let mut client = Client::of(&server);
        client.send(request);
        assert!(client.receive().head.contains("the limit is") && client.is_closed());
    }
}

#[test]
fn a_client_that_never_reads_is_closed_at_the_request_limit() {
    let server =
        limited(Limits { request_buffer: 1 << 20, reply_buffer: 1 << 20, ..Limits::DEFAULT });
    let (mut client, request) = (Client::of(&server), frame(&["ECHO", &"x".repeat(100_000)]));
    assert!((0..2000).any(|_| std::io::Write::write_all(client.0.get_mut(), &request).is_err()));
}

#[test]
fn connections_past_the_limit_are_told_so() {
    let server = limited(Limits { connections: 1, ..Limits::DEFAULT });
    let mut first = Client::of(&server);
    first.run("PING");
    assert_eq!(Client::of(&server).receive().head, "-ERR max number of clients reached");
    drop(first);
    wait_until("the place is free", || {
        let mut next = Client::of(&server);
        next.send(b"PING\r\n");
        crate::support::Reply::read(&mut next.0).is_some_and(|reply| !reply.is_error())
    });
}

#[test]
fn a_transaction_past_its_limits_is_refused_whole() {
    let server = limited(Limits { transaction_bytes: 1000, reply_buffer: 1000, ..Limits::DEFAULT });
    let mut client = Client::of(&server);
    client.run("MULTI; SET a 1");
    assert!(client.call(&["SET", "b", &"x".repeat(1000)]).head.contains("too big"));
    assert!(client.say("EXEC").starts_with("-EXECABORT"));
    assert_eq!(client.say("DBSIZE"), ":0");

    client.call(&["SET", "b", &"x".repeat(600)]);
    client.run("MULTI; GET b; GET b; SET a 1");
    assert!(client.say("EXEC").contains("the transaction ran"));
    assert_eq!(client.say("GET a"), "1");
}

#[test]
fn a_sketch_that_would_not_fit_is_refused_and_leaves_nothing() {
    let server = with_memory(1 << 20);
    let mut client = Client::of(&server);
    let either_layout = [
        "BF.RESERVE k 0.0000001 1000000000",
        "CF.RESERVE k 1000000000",
        "CMS.INITBYDIM k 1000000000 10",
        "TOPK.RESERVE k 1000000 100000 10 0.9",
        "TDIGEST.CREATE k COMPRESSION 1000000",
    ];
    let spelled = either_layout
        .iter()
        .flat_map(|command| ["REDIS", "NATIVE"].map(|layout| format!("{command} LAYOUT {layout}")));
    for command in
        spelled.chain(["CBF.RESERVE k 0.01 100000000".into(), "DISTINCT.RESERVE k 0.0006".into()])
    {
        let reply = client.say(&command);
        assert!(reply.starts_with("-OOM"), "{command}: {reply}");
        assert_eq!(client.info("used_memory_dataset"), "0", "{command}");
    }
}

#[test]
fn restores_loads_and_copies_that_would_not_fit_are_refused() {
    let (source, small) = (start(), with_memory(1 << 20));
    let (mut source, mut client) = (Client::of(&source), Client::of(&small));
    for layout in ["REDIS", "NATIVE"] {
        source.run(&format!("DEL k; BF.RESERVE k 0.01 2000000 LAYOUT {layout}"));
        let header = |reply: crate::support::Reply| reply.items[1].clone();
        for (command, argument, bytes) in [
            ("RESTORE", Some("0"), source.ask("DUMP k")),
            ("SKETCH.IMPORT", None, source.ask("SKETCH.EXPORT k")),
            ("BF.LOADCHUNK", Some("1"), header(source.ask("BF.SCANDUMP k 0"))),
            ("SKETCH.LOADCHUNK", Some("1"), header(source.ask("SKETCH.SCANDUMP k 0"))),
        ] {
            let words = [command, "k"]
                .into_iter()
                .chain(argument)
                .map(str::as_bytes)
                .chain([bytes.bytes()]);
            assert!(
                client.call(&words.collect::<Vec<_>>()).head.starts_with("-OOM"),
                "{command} {layout}"
            );
        }
    }
    client.run("BF.RESERVE half 0.01 500000");
    assert!(client.say("COPY half k").starts_with("-OOM"));
    assert_eq!(client.say("KEYS *"), "[half]");
}

#[test]
fn growth_stops_at_the_limit_and_loses_nothing() {
    for (family, layout) in [("BF", "REDIS"), ("BF", "NATIVE"), ("CF", "REDIS"), ("CF", "NATIVE")] {
        let dir = tempfile::tempdir().unwrap();
        let server = Server::start(Config {
            dir: Some(dir.path().into()),
            max_memory: Some(20_000),
            ..config()
        })
        .unwrap();
        let mut client = Client::of(&server);
        client.run(&format!(
            "{family}.RESERVE k {}100 EXPANSION 2 LAYOUT {layout}",
            if family == "BF" { "0.01 " } else { "" }
        ));
        let items: Vec<_> = (0..50_000).map(|item| item.to_string()).collect();
        let reply = client.ask(&format!("{family}.INSERT k ITEMS {}", items.join(" ")));
        let accepted = reply
            .items
            .iter()
            .position(|item| item.head.starts_with("-OOM"))
            .expect("memory runs out");
        let found = client.ask(&format!("{family}.MEXISTS k {}", items[..accepted].join(" ")));
        assert!(accepted > 1000 && found.items.iter().all(|item| item.integer() == 1));
        assert!(client.info("used_memory_dataset").parse::<usize>().unwrap() <= 21_000);

        let copy = crate::support::copy_folder(dir.path());
        assert!(
            Client::of(&crate::support::start_in(copy.path())).state() == client.state(),
            "{family} {layout}"
        );
    }
}

#[test]
fn small_keys_fill_memory_too_and_deleting_makes_room() {
    for command in [
        "SET @ x",
        "SETNX @ x",
        "SETEX @ 9999 x",
        "MSET @ x",
        "INCR @",
        "SETBIT @ 99 1",
        "BITFIELD @ SET u8 0 1",
        "SADD @ x",
        "PFADD @",
        "TDIGEST.CREATE @",
        "DISTINCT.ADD @ x",
        "BLOOMIER.BUILD @ 0.1 a 1",
    ] {
        let server = with_memory(100_000);
        let mut client = Client::of(&server);
        let refused = (0..5000)
            .find(|key| client.say(&command.replace('@', &key.to_string())).starts_with("-OOM"));
        assert_eq!(client.ask("DBSIZE").integer(), refused.expect(command));
        assert!(client.info("used_memory_dataset").parse::<usize>().unwrap() <= 101_000);
        client.run(&format!("EXPIRE 0 100; FLUSHALL; {}", command.replace('@', "k")));
    }
}

#[test]
fn giving_every_key_an_expiry_stays_within_the_limit() {
    let server = with_memory(100_000);
    let mut client = Client::of(&server);
    let key = |number| format!("a-name-that-is-not-very-short-{number}");
    let keys =
        (0..).find(|number| client.ask(&format!("SET {} x", key(*number))).is_error()).unwrap();
    (0..keys).for_each(|number| client.run(&format!("EXPIRE {} 9999", key(number))));
    assert!(client.info("used_memory_dataset").parse::<usize>().unwrap() <= 100_000);
}

#[test]
fn a_payload_of_a_newer_version_is_restored_if_all_of_it_can_be_read() {
    let server = start();
    let mut client = Client::of(&server);
    client.run(EVERY_KIND);
    for key in client.ask("KEYS *").items {
        let payload = client.call(&[b"DUMP", key.bytes()]);
        let body = &payload.bytes()[..payload.bytes().len() - 10];
        for (more, expected) in
            [(&b""[..], "+OK"), (b"\0", "-ERR DUMP payload version or checksum are wrong")]
        {
            let newer = [body, more, &[15, 0], &[0; 8]].concat();
            assert_eq!(
                client.call(&[&b"RESTORE"[..], b"copy", b"0", &newer, b"REPLACE"]).head,
                expected,
                "{key}"
            );
        }
    }
}

#[test]
fn the_memory_count_is_the_sum_of_the_keys() {
    let server = start();
    let mut client = Client::of(&server);
    client.run(EVERY_KIND);
    let mut total = 0;
    for &(key, uses) in USES {
        client.try_out(uses, key);
        client.run(&format!("EXPIRE {key} 1000; RENAME {key} a-much-longer-name-for-{key}"));
        total += client.ask(&format!("MEMORY USAGE a-much-longer-name-for-{key}")).integer();
    }
    assert_eq!(client.info("used_memory_dataset"), total.to_string());
    client.run("FLUSHALL");
    assert_eq!(client.info("used_memory_dataset"), "0");
}

#[test]
fn clients_on_different_threads_cannot_share_the_same_room() {
    const CLIENTS: usize = 4;
    const BYTES: usize = 16 << 20;
    let max_memory = Some(CLIENTS * BYTES + BYTES * 3 / 2);
    let server = Server::start(Config { max_memory, threads: CLIENTS + 1, ..config() }).unwrap();
    let mut clients = [(); CLIENTS].map(|()| Client::of(&server));
    for (key, client) in clients.iter_mut().enumerate() {
        client.run(&format!("CMS.INITBYDIM {key} {} 1", BYTES / 4));
    }
    for _ in 0..20 {
        for (key, client) in clients.iter_mut().enumerate() {
            client.send(&frame(&["COPY", &key.to_string(), &format!("copy{key}")]));
        }
        let replies = clients.each_mut().map(|client| client.receive().head);
        assert_eq!(replies.iter().filter(|reply| *reply == ":1").count(), 1, "{replies:?}");
        assert_eq!(replies.iter().filter(|reply| reply.starts_with("-OOM")).count(), CLIENTS - 1);
        clients[0].run("DEL copy0 copy1 copy2 copy3");
    }
}

#[test]
fn strings_that_would_not_fit_are_refused_and_change_nothing() {
    let server = with_memory(1 << 20);
    let mut client = Client::of(&server);
    client.run("SETBIT half 4800000 1; SET kept old");
    let (before, used) = (client.state(), client.info("used_memory_dataset"));
    let (large, many) =
        ("x".repeat(300_000), String::from_iter((0..9000).map(|key| format!(" {key} x"))));
    for command in [
        "SETBIT new 4294967295 1",
        "SETBIT half 9000000 0",
        "BITFIELD half SET u8 0 7 SET u8 9000000 1",
        "BITOP NOT kept half",
        &format!("MSET kept new a {large} b {large}"),
        &format!("MSET kept new{many}"),
        &format!("SETEX kept 9999 {large}{large}"),
    ] {
        assert!(client.say(command).starts_with("-OOM"), "{command:.50}");
        assert!(client.state() == before, "{command:.50}");
        assert_eq!(client.info("used_memory_dataset"), used);
    }
}

#[test]
fn bits_and_counters_that_need_no_more_memory_go_on_when_it_is_full() {
    let server = start();
    let mut client = Client::of(&server);
    client.run("SETBIT bits 99 1; SET count 10; SET text x; CONFIG SET maxmemory 1");
    client.run(
        "SETBIT bits 0 1; BITFIELD bits INCRBY u8 8 1; INCR count; GETEX text EX 99; GETDEL text",
    );
    for command in ["SETBIT bits 999 1", "INCRBY count 100", "INCR new", "BITOP OR new bits"] {
        assert!(client.say(command).starts_with("-OOM"), "{command}");
    }
    assert_eq!([client.say("BITCOUNT bits"), client.say("MGET count new")], [":3", "[11 $-1]"]);
}

#[test]
fn the_memory_count_follows_strings_that_grow_in_place() {
    let server = start();
    let mut client = Client::of(&server);
    client
        .run("SETBIT a 9 1; SETBIT a 900000 1; BITFIELD a SET u8 999999 1; INCR b; INCRBY b 99999");
    let usage = ["a", "b"].map(|key| client.ask(&format!("MEMORY USAGE {key}")).integer());
    assert!((125_000..145_000).contains(&usage[0]));
    assert_eq!(client.info("used_memory_dataset"), (usage[0] + usage[1]).to_string());
}

#[test]
fn an_mget_past_the_reply_limit_is_refused() {
    let server = limited(Limits { reply_buffer: 10_000, ..Limits::DEFAULT });
    let mut client = Client::of(&server);
    client.run(&format!("SET k {}; BF.RESERVE f 0.01 100000", "x".repeat(1000)));
    assert_eq!(client.ask("MGET k k k f").items.len(), 4);
    let reply = client.say(&format!("MGET{}", " k".repeat(11)));
    assert_eq!(reply, "-ERR the reply is too big (the limit is 10000 bytes)");
}

#[test]
fn every_reply_that_copies_a_large_value_needs_room() {
    let server = with_memory(40 << 20);
    let (mut client, mut stalled) = (Client::of(&server), Client::of(&server));
    let member = "x".repeat(1 << 20);
    client.run(&format!("SETBIT big 280000000 1; SET text {member}; SADD set {member}"));
    stalled.send(&frame(&["GET", "big"]));
    assert_eq!(std::io::BufRead::fill_buf(&mut stalled.0).unwrap()[0], b'$');
    for command in [
        "MGET a text",
        "GETDEL text",
        "GETEX text EX 9",
        "SUNION a set",
        "SINTER set set",
        "SDIFF set a",
    ] {
        assert!(client.say(command).starts_with("-OOM"), "{command}");
    }
    assert_eq!(client.say("TTL text"), ":-1");
    stalled.receive();
    wait_until("there is room", || !client.ask("GETDEL text").is_error());
}
