//! CLIENT PAUSE.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::support::{Client, frame, start, wait_until};

const LONG: &str = "CLIENT PAUSE 600000 WRITE";

#[test]
fn every_sort_of_write_waits_and_keeps_its_place_while_reads_go_on() {
    let server = start();
    let mut admin = Client::of(&server);
    admin.run(&format!("BF.ADD fused a; PFADD h a; SET old v; {LONG}"));
    let before = admin.state();
    let requests = [
        (frame(&["SET", "k", "v"]), 1),
        (b"DEL old\r\nEXISTS old\r\n".to_vec(), 2),
        (frame(&["BF.ADD", "fused", "b"]).repeat(100), 100),
        (frame(&["SET", "large", &"x".repeat(1 << 20)]), 1),
        (frame(&["EXEC"]), 1),
    ];
    let writers = requests.map(|(request, replies)| {
        let mut writer = Client::of(&server);
        if request == frame(&["EXEC"]) {
            writer.run("MULTI; SET queued v");
            writer.send(&request);
        } else {
            // The reply to what comes before a write does not wait.
            writer.send(&[frame(&["PING"]), request].concat());
            assert_eq!(writer.receive().head, "+PONG");
        }
        (writer, replies)
    });
    admin.run("MULTI; GET old; EXEC; PFCOUNT h");
    assert_eq!(admin.info("paused_actions"), "write");
    assert!(admin.state() == before);
    admin.run("CLIENT UNPAUSE");
    let last = writers.map(|(mut writer, replies)| {
        Vec::from_iter((0..replies).map(|_| writer.receive())).pop().unwrap().to_string()
    });
    assert_eq!(last, ["+OK", ":0", ":0", "+OK", "[+OK]"]);
    assert_eq!(admin.say("EXISTS k large queued"), ":3");
}

#[test]
fn no_write_lands_after_the_pause_has_replied() {
    let server = start();
    let (mut admin, done) = (Client::of(&server), AtomicBool::new(false));
    admin.run("CMS.INITBYDIM quick 10 1; CMS.INITBYDIM slow 10 1");
    let mut totals = Vec::new();
    std::thread::scope(|scope| {
        for (key, item, depth) in [("quick", "a".into(), 50), ("slow", "x".repeat(1 << 20), 2)] {
            let (mut writer, done) = (Client::of(&server), &done);
            scope.spawn(move || {
                let request = frame(&["CMS.INCRBY", key, &item, "1"]).repeat(depth);
                while !done.load(Relaxed) {
                    writer.send(&request);
                    (0..depth).for_each(|_| drop(writer.receive()));
                }
            });
        }
        for _ in 0..100 {
            admin.run(LONG);
            totals
                .push([(); 3].map(|()| admin.say("CMS.INFO quick") + &admin.say("CMS.INFO slow")));
            admin.run("CLIENT UNPAUSE");
            let paused = &totals.last().unwrap()[2];
            wait_until("writes go on", || {
                admin.say("CMS.INFO quick") + &admin.say("CMS.INFO slow") != *paused
            });
        }
        done.store(true, Relaxed);
    });
    assert!(totals.iter().all(|[first, second, third]| first == second && second == third));
}

#[test]
fn the_write_of_a_client_that_gives_up_is_not_made() {
    let server = start();
    let (mut admin, mut writer) = (Client::of(&server), Client::of(&server));
    admin.run(LONG);
    writer.send(b"PING\r\nSET k v\r\n");
    writer.receive();
    drop(writer);
    wait_until("the writer has gone", || admin.info("connected_clients") == "1");
    admin.run("CLIENT UNPAUSE");
    assert_eq!(admin.say("DBSIZE"), ":0");
}

#[test]
fn a_pause_of_all_commands_ends_by_itself_and_a_shorter_one_ends_none() {
    let server = start();
    let mut client = Client::of(&server);
    client.run("CLIENT PAUSE 50");
    // Had it not waited, it would have seen the pause.
    assert_eq!(client.info("paused_actions"), "none");
    client.run(&format!("{LONG}; CLIENT PAUSE 0 WRITE"));
    assert_eq!(client.info("paused_actions"), "write");
    Client::of(&server).send(b"SET k v\r\n");
    server.stop().unwrap();
}

#[test]
fn a_demand_for_replicas_refuses_every_sort_of_write_also_one_that_a_pause_held() {
    const REFUSAL: &str = "NOREPLICAS Not enough good replicas to write.";
    let server = start();
    let mut admin = Client::of(&server);
    admin.run(&format!("BF.ADD fused a; PFADD h a; SET old v; {LONG}"));
    let before = admin.state();
    let writers = [
        (frame(&["DEL", "old"]), 1),
        (frame(&["BF.ADD", "fused", "b"]).repeat(100), 100),
        (frame(&["SET", "large", &"x".repeat(1 << 20)]), 1),
        (frame(&["EXEC"]), 1),
    ]
    .map(|(request, replies)| {
        let mut writer = Client::of(&server);
        if request == frame(&["EXEC"]) {
            writer.run("MULTI; SET queued v");
        }
        writer.send(&request);
        (writer, replies)
    });
    admin.run("CONFIG SET min-replicas-to-write 99 min-replicas-max-lag 10; CLIENT UNPAUSE");
    for (mut writer, replies) in writers {
        assert!((0..replies).all(|_| writer.receive().head.ends_with(REFUSAL)));
    }
    admin.run("CLIENT PAUSE 600000 WRITE");
    assert_eq!(admin.say("SET k w"), format!("-{REFUSAL}"));
    admin.run("CLIENT UNPAUSE; MULTI; GET old; EXEC; PFCOUNT h");
    assert!(admin.state() == before);
    assert_eq!(admin.say("CONFIG GET min-replicas-to-write"), "[min-replicas-to-write 99]");

    admin.run("CONFIG SET min-replicas-max-lag 0; SET k v; CONFIG SET min-replicas-max-lag 1");
    assert_eq!(admin.say("SET k w"), format!("-{REFUSAL}"));
    admin.run("CONFIG SET min-replicas-to-write 0; SET k w");
}
