//! Templates in the standalone server. `tests/python/test_templates.py` has what holds in every host.

use std::path::Path;

use nigh_server::Server;
use nigh_server::testing::TRAFFIC;

use crate::support::{Client, copy_folder, frame, project_path, start, start_in, wait_until};

fn expiry(client: &mut Client, key: &str) -> i64 {
    client.ask(&format!("PEXPIRETIME {key}")).integer()
}

fn count_in_logs(dir: &Path, word: &str) -> usize {
    let files = std::fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    let logs = files.filter(|path| path.file_name().unwrap().to_str().unwrap().starts_with("log-"));
    logs.map(|log| String::from_utf8_lossy(&std::fs::read(log).unwrap()).matches(word).count())
        .sum()
}

fn assert_same(ours: &mut Client, theirs: &Server) {
    let mut theirs = Client::of(theirs);
    assert!(ours.state() == theirs.state());
    assert_eq!(ours.ask("SKETCH.TEMPLATE LIST"), theirs.ask("SKETCH.TEMPLATE LIST"));
}

#[test]
fn a_key_of_every_kind_is_as_if_reserved_in_pipelines_transactions_and_replays() {
    let dir = tempfile::tempdir().unwrap();
    let server = start_in(dir.path());
    let mut client = Client::of(&server);
    // A replay has the defaults, so these must be spelled out in the log.
    client.run("CONFIG SET bf-expansion-factor 5 cf-bucket-size 3");
    let mut templates = 0;
    for (index, (create, uses)) in TRAFFIC.iter().enumerate() {
        let reserve = create.replace(" @", "");
        let set = client.ask(&format!("SKETCH.TEMPLATE SET t{index}:* IDLE 1h {reserve}"));
        if set.head.contains("a template cannot have") {
            continue;
        }
        assert_eq!(set.head, "+OK", "{reserve}");
        templates += 1;
        let words = |key: &str, number: usize| {
            let number = (number + 1).to_string();
            let fill = |word| if matches!(word, "#" | "w" | "n" | "x") { &number } else { word };
            Vec::from_iter(uses[0].split(' ').map(fill)).join(" ").replace('@', key)
        };
        client.run(&create.replace('@', &format!("reserved{index}")));
        let keys =
            [format!("reserved{index}"), format!("t{index}:piped"), format!("t{index}:queued")];
        let mut replies = keys.iter().map(|key| {
            let adds = (0..40).map(|number| frame(&Vec::from_iter(words(key, number).split(' '))));
            let (adds, is_queued) = (Vec::from_iter(adds.flatten()), key.ends_with("queued"));
            is_queued.then(|| client.run("MULTI"));
            client.send(&adds);
            let replies = Vec::from_iter((0..40).map(|_| client.receive()));
            if is_queued { client.ask("EXEC").items } else { replies }
        });
        let expected = replies.next().unwrap();
        assert!(replies.all(|replies| replies == expected), "{reserve}");
        // A key by the server's clock stores the time of its first write.
        if !reserve.contains("WINDOW") || reserve.contains("EVENT") {
            let files = keys.each_ref().map(|key| client.ask(&format!("SKETCH.EXPORT {key}")));
            assert!(files[0] == files[1] && files[0] == files[2], "{reserve}");
        }
        assert!(keys[1..].iter().all(|key| expiry(&mut client, key) > 0));
        if index == 5 {
            client.run("SAVE");
        }
    }
    assert!(templates >= 15, "{templates}");
    // A merge compresses its sources, as its replay does.
    client.run("SKETCH.TEMPLATE SET sum TDIGEST.CREATE; TDIGEST.CREATE part LAYOUT REDIS");
    client.run("TDIGEST.ADD part 1 2; TDIGEST.MERGE sum 1 part");
    // A replay has no empty sketch for a missing source.
    client.run("SKETCH.TEMPLATE SET quiet TDIGEST.CREATE; TDIGEST.ADD part 3");
    client.run("TDIGEST.MERGE sum 2 quiet part; TDIGEST.MERGE new 2 quiet part");
    client.run("BF.RESERVE late 0.01 9 WINDOW 1s CLOCK EVENT; WINDOW.ADVANCE late 9000");
    assert!(client.ask("WINDOW.WRITE late AT 1 BF.ADD a").head.contains("older than the window"));
    client.run("SKETCH.TEMPLATE DEL t3:*; SKETCH.TEMPLATE SET * CBF.RESERVE 0.1 10");
    assert_same(&mut client, &start_in(copy_folder(dir.path()).path()));
}

#[test]
fn fused_duplicates_keep_a_key_and_seldom_reach_the_log() {
    let dir = tempfile::tempdir().unwrap();
    let server = start_in(dir.path());
    let mut client = Client::of(&server);
    client.run("SKETCH.TEMPLATE SET k IDLE 10d BF.RESERVE 0.01 100; BF.ADD k a");
    let first = expiry(&mut client, "k");
    let duplicates = |client: &mut Client| {
        client.send(&frame(&["BF.ADD", "k", "a"]).repeat(256));
        assert!((0..256).all(|_| client.receive().head == ":0"));
    };
    (0..20).for_each(|_| duplicates(&mut client));
    assert_eq!((expiry(&mut client, "k"), count_in_logs(dir.path(), "PEXPIREAT")), (first, 1));
    client.run("EXPIRE k 1000");
    (0..20).for_each(|_| duplicates(&mut client));
    assert!(expiry(&mut client, "k") >= first);
    assert_eq!(count_in_logs(dir.path(), "PEXPIREAT"), 3);
    assert_same(&mut client, &start_in(copy_folder(dir.path()).path()));
}

#[test]
fn a_request_that_runs_apart_from_the_store_creates_and_renews_too() {
    let dir = tempfile::tempdir().unwrap();
    let server = start_in(dir.path());
    let mut client = Client::of(&server);
    client.run("SKETCH.TEMPLATE SET k IDLE 1h TOPK.RESERVE 2");
    let item = "x".repeat(1 << 20);
    for _ in 0..2 {
        assert!(!client.call(&["TOPK.ADD", "k", &item]).is_error());
        assert!(client.ask("TTL k").integer() > 3500);
        assert_same(&mut client, &start_in(copy_folder(dir.path()).path()));
        client.run("EXPIRE k 200");
    }
}

#[test]
fn a_key_that_went_idle_is_created_anew_in_a_replay_too() {
    let dir = tempfile::tempdir().unwrap();
    let server = start_in(dir.path());
    let mut client = Client::of(&server);
    client.run("SKETCH.TEMPLATE SET k IDLE 20ms CMS.INITBYDIM 10 2; CMS.INCRBY k a 5");
    wait_until("the key is idle", || client.say("CMS.QUERY k a") == "[:0]");
    client.run("SKETCH.TEMPLATE SET k CMS.INITBYDIM 20 2");
    assert_eq!(client.say("CMS.INCRBY k a 1"), "[:1]");
    assert_same(&mut client, &start_in(copy_folder(dir.path()).path()));
}

#[test]
fn a_server_that_takes_no_writes_still_lists_them() {
    let server = start();
    let mut client = Client::of(&server);
    client.run("SKETCH.TEMPLATE SET k THETA.RESERVE; CONFIG SET min-replicas-to-write 99");
    assert!(client.say("SKETCH.TEMPLATE DEL k").starts_with("-NOREPLICAS"));
    client.run("CLIENT PAUSE 600000 WRITE");
    assert_eq!(client.say("SKETCH.TEMPLATE LIST"), "[[k THETA.RESERVE]]");
    client.run("MULTI; SKETCH.TEMPLATE LIST; EXEC; CLIENT UNPAUSE");
}

fn write_fixture(client: &mut Client) {
    client.run(
        "SKETCH.TEMPLATE SET seen:* IDLE 25h BF.RESERVE 0.001 100 WINDOW 24h; \
         SKETCH.TEMPLATE SET gone:* TDIGEST.CREATE; \
         SKETCH.TEMPLATE SET hits:[a-z]* CMS.INITBYDIM 5 2; CMS.INCRBY hits:a x 1; SAVE; \
         SKETCH.TEMPLATE DEL gone:*; SKETCH.TEMPLATE SET top:* TOPK.RESERVE 2 4 2 0.9; \
         TOPK.ADD top:a x y",
    );
}

/// NIGH_NEW_FIXTURE names the folder for a new one, as in `durability.rs`.
#[test]
fn the_stored_folder_with_templates_opens() {
    let (dir, new) = (tempfile::tempdir().unwrap(), std::env::var_os("NIGH_NEW_FIXTURE"));
    let server = start_in(new.as_ref().map_or(dir.path(), Path::new));
    let mut client = Client::of(&server);
    write_fixture(&mut client);
    let fixture = copy_folder(&project_path("crates/nigh-server/tests/fixtures/data-2-templates"));
    assert_same(&mut client, &start_in(fixture.path()));
    assert_eq!(client.ask("SKETCH.TEMPLATE LIST").items.len(), 3);
    client.send(b"SHUTDOWN NOSAVE\r\n");
    assert!(client.is_closed());
}
