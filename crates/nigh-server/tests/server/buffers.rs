//! The memory that clients hold.

use std::io::Write;

use nigh_server::{Config, Server};

use crate::support::{Client, config, copy_folder, frame, start, start_in, wait_until};

const MB: usize = 1 << 20;

/// The field of each line of CLIENT LIST.
fn listed(client: &mut Client, field: &str) -> Vec<usize> {
    let list = client.say("CLIENT LIST");
    let values =
        list.split([' ', '\n']).filter_map(|pair| pair.strip_prefix(field)?.strip_prefix('='));
    values.map(|value| value.parse().unwrap()).collect()
}

#[test]
fn unread_copies_of_a_value_count_toward_the_memory_limit() {
    for command in ["GET text", "DUMP text", "DUMP filter", "SKETCH.SCANDUMP filter 1"] {
        let server = Server::start(Config { max_memory: Some(64 * MB), ..config() }).unwrap();
        let mut client = Client::of(&server);
        client.call(&["SET", "text", &"x".repeat(16 * MB)]);
        client.run("BF.RESERVE filter 0.01 14000000");
        let request = frame(&Vec::from_iter(command.split(' ')));
        let mut idlers = Vec::from_iter((0..24).map(|_| Client::of(&server)));
        let is_refused = |idler: &mut Client| {
            idler.send(&request);
            std::io::BufRead::fill_buf(&mut idler.0).unwrap().starts_with(b"-OOM")
        };
        let refused = idlers.iter_mut().map(is_refused).filter(|refused| *refused).count();
        assert!((16..=22).contains(&refused), "{command}: {refused}");
        assert!(listed(&mut client, "omem").iter().any(|bytes| *bytes > 4 * MB));

        drop(idlers);
        wait_until("they are gone", || client.info("connected_clients") == "1");
        client.run(&format!("CONFIG SET maxmemory 1; {command}; {command}"));
    }
}

#[test]
fn when_all_clients_hold_too_much_the_largest_is_closed() {
    let server = Server::start(Config { max_client_memory: Some(20 * MB), ..config() }).unwrap();
    let [mut largest, mut small, mut partial, mut control] = [(); 4].map(|()| Client::of(&server));
    for (client, megabytes) in [(&mut largest, 11), (&mut small, 1)] {
        client.run("MULTI");
        (0..megabytes * 4).for_each(|_| _ = client.call(&["SET", "a", &"x".repeat(MB / 4)]));
    }
    assert!(listed(&mut control, "multi-mem")[0] >= 11 * MB);
    let request = frame(&["SET", "b", &"x".repeat(8 * MB)]);
    partial.send(&request[..request.len() - 1]);
    assert!(largest.is_closed());
    wait_until("its request shows", || listed(&mut control, "qbuf")[1] >= 8 * MB);
    partial.send(b"\n");
    assert_eq!((partial.receive().head, small.ask("EXEC").items.len()), ("+OK".into(), 4));

    let sent = partial.0.get_mut().write_all(&frame(&["SET", "b", &"x".repeat(40 * MB)]));
    assert!(sent.is_err() || partial.is_closed());
    control.run("PING");
}

#[test]
fn a_value_larger_than_the_clients_limit_can_still_be_dumped() {
    let server = Server::start(Config { max_client_memory: Some(4 * MB), ..config() }).unwrap();
    let mut client = Client::of(&server);
    client.run("BF.RESERVE filter 0.01 14000000");
    assert!(client.ask("DUMP filter").bytes().len() > 16 * MB);
}

#[test]
fn an_idle_client_keeps_little() {
    let server = start();
    let (mut client, mut control) = (Client::of(&server), Client::of(&server));
    client.call(&["ECHO", &"x".repeat(2 * MB)]);
    client.run(&format!("BF.MADD f{}", " item".repeat(50_000)));
    wait_until("its buffers are freed", || {
        control.info("mem_clients_normal").parse::<usize>().unwrap() < 50_000
    });
    client.run("PING");
}

#[test]
fn large_writes_are_logged_whole_wherever_they_stand() {
    let dir = tempfile::tempdir().unwrap();
    let server = start_in(dir.path());
    let mut client = Client::of(&server);
    let large = &"x".repeat(2 * MB);
    let writes = [
        frame(&["SET", "small", "1"]),
        frame(&["SET", "plain", large]),
        frame(&["SET", "expiring", large, "EX", "9999"]),
        frame(&["SADD", "set", "a", large, "b", &large[1..]]),
        frame(&["TOPK.RESERVE", "top", "2", "LAYOUT", "NATIVE"]),
        frame(&["TOPK.ADD", "top", large]),
    ];
    for (before, after) in [("SELECT 0", "PING"), ("SELECT 3", "PING"), ("SELECT 5; MULTI", "EXEC")]
    {
        client.run(before);
        client.send(&writes.concat());
        writes.iter().for_each(|_| assert!(!client.receive().is_error()));
        client.run(after);
    }
    let state = client.state();
    assert!(Client::of(&start_in(copy_folder(dir.path()).path())).state() == state);
    client.run("SAVE");
    assert!(
        state.len() == 15 && Client::of(&start_in(copy_folder(dir.path()).path())).state() == state
    );
}
