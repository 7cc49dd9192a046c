use std::collections::BTreeSet;
use std::net::{Shutdown, TcpStream};

use crate::support::{Client, frame, start, wait_until};

#[test]
fn a_malformed_frame_gets_an_error_and_closes_only_its_connection() {
    let server = start();
    let (mut bad, mut good) = (Client::of(&server), Client::of(&server));
    bad.send(b"SET before 1\r\n*2\r\n$3\r\nGET\r\n$x\r\nSET after 1\r\n");
    assert_eq!(bad.receive().head, "+OK");
    assert_eq!(bad.receive().head, "-ERR Protocol error: invalid bulk length");
    assert!(bad.is_closed());
    assert_eq!(good.say("KEYS *"), "[before]");
}

#[test]
fn a_clients_text_cannot_break_out_of_an_error_line() {
    let server = start();
    let mut client = Client::of(&server);
    assert!(client.call(&["no\r\n+OK", "x\n:1"]).is_error());
    assert!(client.call(&["EXPIRE", "k", "1", "a\r\n+OK"]).is_error());
    assert_eq!(client.say("PING"), "+PONG");
}

#[test]
fn a_pipeline_sent_whole_before_reading_is_answered_even_after_a_half_close() {
    let server = start();
    let mut client = Client::of(&server);
    let message = "x".repeat(10_000);
    client.send(&frame(&["ECHO", &message]).repeat(4000));
    client.0.get_ref().shutdown(Shutdown::Write).unwrap();
    assert!((0..4000).all(|_| client.receive().bytes() == message.as_bytes()));
    assert!(client.is_closed());
}

#[test]
fn stalled_clients_hold_up_nobody() {
    let server =
        nigh_server::Server::start(nigh_server::Config { threads: 1, ..crate::support::config() })
            .unwrap();
    let [mut half_sent, mut not_reading, mut active] = [(); 3].map(|()| Client::of(&server));
    active.call(&["SET", "big", &"x".repeat(1 << 20)]);
    half_sent.send(b"*3\r\n$3\r\nSET\r\n$3\r\nbig\r\n$500000000\r\nabc");
    not_reading.send(&frame(&["GET", "big"]).repeat(100_000));
    (0..100).for_each(|_| assert_eq!(active.say("STRLEN big"), ":1048576"));
    let gets: u64 = active.info("cmdstat_get").split(['=', ',']).nth(1).unwrap().parse().unwrap();
    assert!(gets < 100, "{gets} replies are waiting for a client that does not read");
}

#[test]
fn concurrent_transactions_over_many_keys_lose_no_update() {
    let server = start();
    let mut client = Client::of(&server);
    (0..8).for_each(|key| client.run(&format!("CMS.INITBYDIM c{key} 10 1")));
    std::thread::scope(|scope| {
        for thread in 0..4 {
            let mut client = Client::of(&server);
            scope.spawn(move || {
                for turn in 0..400 {
                    let keys = [(turn + thread) % 8, (turn + thread + 3) % 8];
                    client.run(&format!(
                        "MULTI; CMS.INCRBY c{} x 1; CMS.INCRBY c{} x 1; DBSIZE; EXEC",
                        keys[0], keys[1]
                    ));
                }
            });
        }
    });
    (0..8).for_each(|key| assert_eq!(client.say(&format!("CMS.QUERY c{key} x")), "[:400]"));
}

#[test]
fn scan_meets_every_key_that_stays_while_others_come_and_go() {
    let server = start();
    let mut client = Client::of(&server);
    (0..2000).for_each(|key| client.run(&format!("SET stays{key} 1; SET goes{key} 1")));
    let (mut seen, mut cursor, mut step) = (BTreeSet::new(), "0".to_owned(), 0);
    while step == 0 || cursor != "0" {
        let reply = client.ask(&format!("SCAN {cursor} MATCH stays* COUNT 7"));
        seen.extend(reply.items[1].items.iter().map(ToString::to_string));
        cursor = reply.items[0].to_string();
        client.run(&format!(
            "DEL goes{} goes{} goes{}; SET comes{step} 1",
            step * 3,
            step * 3 + 1,
            step * 3 + 2
        ));
        step += 1;
    }
    assert_eq!(seen.len(), 2000);
}

#[test]
fn expired_keys_are_reclaimed_without_being_touched() {
    let server = start();
    let mut client = Client::of(&server);
    client.run("SELECT 5");
    (0..1000).for_each(|key| client.run(&format!("BF.ADD k{key} a; PEXPIRE k{key} 50")));
    wait_until("the keys are gone", || client.say("DBSIZE") == ":0");
    assert_eq!(
        (client.info("used_memory_dataset"), client.info("expired_keys")),
        ("0".into(), "1000".into())
    );
}

#[test]
fn the_server_describes_itself_as_clients_expect() {
    let server = start();
    let mut client = Client::of(&server);
    client.run("CLIENT SETNAME me; BF.ADD f a; EXPIRE f 100; GET missing; READONLY");
    for (field, value) in [
        ("redis_version", "8.8.0"),
        ("db0", "keys=1,expires=1,avg_ttl=0"),
        ("keyspace_misses", "1"),
    ] {
        assert_eq!(client.info(field), value);
    }
    assert_eq!(client.info("nigh_version"), env!("CARGO_PKG_VERSION"));
    assert!(client.info("cmdstat_bf.add").starts_with("calls=1,"));
    assert_eq!(client.say("MODULE LIST"), "[[name bf ver :80800 path  args *0]]");
    let id = client.ask("CLIENT ID").integer();
    for line in [client.say("CLIENT INFO"), client.say("CLIENT LIST")] {
        assert!(
            line.starts_with(&format!("id={id} addr=127.0.0.1:")) && line.contains(" name=me "),
            "{line}"
        );
    }
    assert_eq!(client.ask("COMMAND COUNT").integer(), client.ask("COMMAND").items.len() as i64);
    assert_eq!(
        client.say("COMMAND INFO bf.add nothing"),
        "[[bf.add :3 [+write +denyoom] :1 :1 :1 [+@write +@bloom] *0 *0 *0] $-1]"
    );
    assert_eq!(client.say("COMMAND GETKEYS CMS.MERGE d 2 a b WEIGHTS 1 2"), "[d a b]");
    assert_eq!(client.ask("COMMAND DOCS pfadd").items[0].to_string(), "pfadd");
    assert!(client.ask("TIME").items[0].to_string().parse::<u64>().unwrap() > 1_700_000_000);
    assert!(client.say("LPUSH list a").starts_with("-ERR unknown command"));
    assert_eq!(client.say("QUIT"), "+OK");
    assert!(client.is_closed());
}

#[test]
fn the_server_stops_while_clients_are_still_connecting() {
    for _ in 0..100 {
        let server = start();
        let address = server.address();
        let stopping = std::thread::spawn(move || {
            let _waiting = [(); 16].map(|()| TcpStream::connect(address).unwrap());
            server.stop().unwrap();
        });
        wait_until("the server has stopped", || stopping.is_finished());
        stopping.join().unwrap();
    }
}
