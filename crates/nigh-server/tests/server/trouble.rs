//! SLOWLOG, LATENCY, CLIENT KILL and the counts of errors.

use nigh_server::{Config, Server, SlowLogLimits};

use crate::support::{Client, config, frame, start};

fn logging_all() -> Server {
    let slow_log = SlowLogLimits { slower_than: 0, max_len: 100 };
    Server::start(Config { slow_log, ..config() }).unwrap()
}

/// The words of each entry, oldest first.
fn slow_commands(client: &mut Client) -> Vec<String> {
    client
        .ask("SLOWLOG GET -1")
        .items
        .iter()
        .rev()
        .map(|entry| entry.items[3].to_string())
        .collect()
}

fn field(client: &mut Client, name: &str) -> String {
    let info = client.say("CLIENT INFO");
    info.split(' ').find_map(|field| field.strip_prefix(name)?.strip_prefix('=')).unwrap().into()
}

#[test]
fn the_slow_log_keeps_commands_and_keys_but_no_item_or_password() {
    let server = logging_all();
    let mut client = Client::of(&server);
    let long = "k".repeat(130);
    client.run(&format!("CLIENT SETNAME app; bf.madd seen a b; AUTH default secret; GET {long}"));
    client.send(b"SET a 1\r\nSET b 2\r\n");
    client.send(&frame(&["BF.ADD", "seen", "c"]).repeat(20));
    (0..22).for_each(|_| assert!(!client.receive().is_error()));
    let logged = slow_commands(&mut client);
    let expected = [
        "[CLIENT ... (2 more arguments)]",
        "[BF.MADD seen ... (2 more arguments)]",
        "[AUTH ... (2 more arguments)]",
        &format!("[GET {}... (2 more bytes)]", &long[..128]),
        "[SET a ... (1 more arguments)]",
        "[SET b ... (1 more arguments)]",
        "[BF.ADD seen ... (1 more arguments) ... (first of 20 calls timed together)]",
    ];
    assert_eq!(logged, expected);
    let newest = client.ask("SLOWLOG GET 1").items.remove(0).items;
    assert_eq!(newest[0].integer(), 7);
    assert_eq!(
        [newest[4].to_string(), newest[5].to_string()],
        [field(&mut client, "addr"), "app".into()]
    );
}

#[test]
fn the_slow_log_obeys_its_settings() {
    let server = logging_all();
    let mut client = Client::of(&server);
    client.run("CONFIG SET slowlog-max-len 2; GET a; GET b; GET c");
    assert_eq!(slow_commands(&mut client), ["[GET b]", "[GET c]"]);
    for threshold in ["-1", "60000000"] {
        client
            .run(&format!("CONFIG SET slowlog-log-slower-than {threshold}; SLOWLOG RESET; GET d"));
        assert_eq!(client.say("SLOWLOG LEN"), ":0");
    }
}

#[test]
fn a_latency_histogram_has_every_call_of_a_pipeline() {
    let server = start();
    let mut client = Client::of(&server);
    client.send(
        &[frame(&["BF.ADD", "f", "a"]).repeat(1000), frame(&["GET", "k"]).repeat(3)].concat(),
    );
    (0..1003).for_each(|_| drop(client.receive()));
    let reply = client.ask("LATENCY HISTOGRAM bf.add GET set nothing").items;
    assert_eq!(reply.len(), 4);
    for (pair, (name, calls)) in reply.chunks(2).zip([("bf.add", 1000), ("get", 3)]) {
        assert_eq!((pair[0].to_string().as_str(), pair[1].items[1].integer()), (name, calls));
        let steps = &pair[1].items[3].items;
        assert_eq!(steps.last().unwrap().integer(), calls);
        assert!(steps.chunks(2).all(|step| step[0].integer().count_ones() == 1));
    }
    client.run("CONFIG RESETSTAT");
    assert_eq!(client.say("LATENCY HISTOGRAM get"), "*0");
}

#[test]
fn errors_are_counted_by_code_within_arrays_too() {
    let server = start();
    let mut client = Client::of(&server);
    client.run("SET text x; BF.RESERVE f 0.000001 1 NONSCALING; CF.RESERVE c 4 EXPANSION 0");
    assert!(client.ask("BF.MADD f a b").items[1].is_error());
    for command in ["BF.ADD f c", "BF.ADD text a", "NOTHING", "CMS.QUERY missing a"] {
        assert!(client.ask(command).is_error());
    }
    assert_eq!(
        ["errorstat_ERR", "errorstat_WRONGTYPE", "total_error_replies", "full_filter_refusals"]
            .map(|field| client.info(field)),
        ["count=4", "count=1", "5", "2"]
    );
    // These refusals are no errors.
    let inserted = client.ask("CF.INSERT c ITEMS a b c d e f g h i j").items;
    let refused = inserted.iter().filter(|reply| reply.integer() == -1).count();
    assert!(refused > 0);
    assert_eq!(client.info("full_filter_refusals"), (2 + refused).to_string());
    client.run("CONFIG RESETSTAT");
    assert_eq!(client.say("INFO errorstats"), "# Errorstats\r\n");
}

#[test]
fn client_kill_closes_just_the_clients_that_it_names() {
    let server = start();
    let [mut admin, mut by_id, mut by_address, mut old_form, mut rest] =
        [(); 5].map(|()| Client::of(&server));
    rest.run("MULTI; SET k v");
    let id = field(&mut by_id, "id");
    assert_eq!(admin.say(&format!("CLIENT KILL ID {id} ADDR 127.0.0.1:1")), ":0");
    assert_eq!(admin.say(&format!("CLIENT KILL ID {id}")), ":1");
    assert_eq!(admin.say(&format!("CLIENT KILL ADDR {}", field(&mut by_address, "addr"))), ":1");
    assert_eq!(admin.say(&format!("CLIENT KILL {}", field(&mut old_form, "addr"))), "+OK");
    assert!(by_id.is_closed() && by_address.is_closed() && old_form.is_closed());
    assert_eq!(admin.say("CLIENT LIST").lines().count(), 2);
    assert_eq!(admin.say("CLIENT KILL MAXAGE 1000"), ":0");
    assert_eq!(admin.say(&format!("CLIENT KILL LADDR {}", server.address())), ":1");
    assert!(rest.is_closed());
    assert_eq!(admin.say("DBSIZE"), ":0");
    assert_eq!(admin.say("CLIENT KILL TYPE normal SKIPME no"), ":1");
    assert!(admin.is_closed());
}
