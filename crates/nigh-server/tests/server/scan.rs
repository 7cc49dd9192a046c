//! SCAN while other commands change the keys.

use std::collections::BTreeSet;

use crate::support::{Client, start};

const KEYS: usize = 1000;

/// Runs `rewrite` on some keys between the steps of a walk, and gives the keys that it returned.
fn walk(client: &mut Client, mut rewrite: impl FnMut(&mut Client, &str)) -> BTreeSet<String> {
    let (mut cursor, mut found, mut next) = ("0".to_owned(), BTreeSet::new(), 0);
    loop {
        let reply = client.ask(&format!("SCAN {cursor} COUNT 7 MATCH key*"));
        found.extend(reply.items[1].items.iter().map(ToString::to_string));
        cursor = reply.items[0].to_string();
        if cursor == "0" {
            return found;
        }
        for _ in 0..40 {
            next = (next + 617) % KEYS;
            rewrite(client, &format!("key{next}"));
        }
    }
}

#[test]
fn a_key_that_exists_throughout_is_returned_however_it_is_rewritten() {
    let server = start();
    let mut client = Client::of(&server);
    client.run("CMS.INITBYDIM source 4 2");
    let (file, payload) = (client.ask("SKETCH.EXPORT source"), client.ask("DUMP source"));
    let fill = |client: &mut Client| {
        (0..KEYS).for_each(|key| client.run(&format!("COPY source key{key} REPLACE")))
    };
    for commands in [
        "EXPIRE @ 9999",
        "EXPIRE @ 9999; PERSIST @",
        "SET @ text",
        "CMS.MERGE @ 1 source",
        "COPY source @ REPLACE",
        "SET other text; RENAME other @",
        "MULTI; DEL @; SET short-lived 1; SET @ text EX 9999; DEL short-lived; EXEC",
        "MULTI; RENAME @ other; SCAN 0; RENAME other @; EXEC",
    ] {
        fill(&mut client);
        let found = walk(&mut client, |client, key| client.run(&commands.replace('@', key)));
        assert_eq!(
            (found.len(), client.ask("DBSIZE").integer()),
            (KEYS, 1 + KEYS as i64),
            "{commands}"
        );
    }
    let found = walk(&mut client, |client, key| {
        assert!(
            !client.call(&[b"SKETCH.IMPORT", key.as_bytes(), file.bytes(), b"REPLACE"]).is_error()
        );
        assert!(
            !client
                .call(&[b"RESTORE", key.as_bytes(), b"0", payload.bytes(), b"REPLACE"])
                .is_error()
        );
    });
    assert_eq!(found.len(), KEYS);
}

#[test]
fn within_a_transaction_a_removed_key_is_gone() {
    let server = start();
    let mut client = Client::of(&server);
    (0..KEYS).for_each(|key| client.run(&format!("SET key{key} 1 EX {}", 1000 + key)));
    client.run("MULTI");
    (1..KEYS - 1).for_each(|key| client.run(&format!("DEL key{key}")));
    client.run("DBSIZE; KEYS key?; EXISTS key1; SET key5 2");
    let replies = client.ask("EXEC").items.split_off(KEYS - 2);
    assert_eq!(
        Vec::from_iter(replies.iter().map(ToString::to_string)),
        [":2", "[key0]", ":0", "+OK"]
    );
    assert!(client.say("INFO keyspace").contains("keys=3,expires=2"));
    client.run("MULTI; DEL key0; FLUSHDB; SET key0 3; EXEC");
    assert_eq!(client.say("KEYS *"), "[key0]");
}
