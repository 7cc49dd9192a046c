//! A pipeline gives what its commands give one at a time.

use std::collections::BTreeSet;

use nigh_commands::Keys;
use nigh_server::testing::{FakeDisk, TestServer};

use crate::support::traffic::traffic;
use crate::support::{Client, frame, start, wait_until};

#[derive(PartialEq)]
struct Outcome {
    replies: Vec<u8>,
    statistics: Vec<String>,
    keys: BTreeSet<Vec<u8>>,
}

/// Sends each of the `inputs` once the one before has its replies.
fn outcome(inputs: &[Vec<u8>]) -> Outcome {
    let disk = FakeDisk::default();
    let mut server = TestServer::open(&disk).unwrap();
    let replies = inputs.iter().flat_map(|input| server.feed(input)).collect();
    let statistics = statistics(&server.say("HELLO 2; INFO everything"));
    let (restarted, keys) = (FakeDisk::holding(disk.files()), server.saved_keys(&disk));
    assert!(TestServer::open(&restarted).unwrap().saved_keys(&restarted) == keys, "after a kill");
    Outcome { replies, statistics, keys }
}

/// The counts, without times.
fn statistics(info: &str) -> Vec<String> {
    let counts =
        ["cmdstat_", "keyspace_", "total_commands", "total_error", "rdb_changes", "expired"];
    let lines = info.lines().filter(|line| counts.iter().any(|name| line.starts_with(name)));
    let parts = lines.flat_map(|line| line.split(',')).filter(|part| !part.starts_with("usec"));
    parts.map(String::from).collect()
}

fn assert_same_as_one_by_one(frames: &[Vec<u8>], what: &str) -> Outcome {
    let (pipelined, singly) = (outcome(&[frames.concat()]), outcome(frames));
    let lines = |outcome: &Outcome| outcome.replies.escape_ascii().to_string();
    let (ours, theirs) = (lines(&pipelined), lines(&singly));
    for (line, (ours, theirs)) in ours.split("\\n").zip(theirs.split("\\n")).enumerate() {
        assert_eq!(ours, theirs, "{what}: line {line} of the replies");
    }
    assert_eq!(pipelined.statistics, singly.statistics, "{what}");
    assert!(pipelined == singly, "{what}: the keys");
    pipelined
}

/// It stays far from the limit on memory, toward which a pipeline's unread replies may count.
fn roomy_traffic(seed: u64) -> Vec<Vec<u8>> {
    [vec![frame(&["CONFIG", "SET", "maxmemory", "64mb"])], traffic(seed, 15_000)].concat()
}

/// NIGH_PIPELINES=1000 makes a longer run.
#[test]
fn a_random_pipeline_gives_the_same_replies_statistics_and_keys_also_after_a_kill() {
    let seeds = std::env::var("NIGH_PIPELINES").map_or(25, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        let outcome = assert_same_as_one_by_one(&roomy_traffic(seed), &format!("seed {seed}"));
        assert!(outcome.statistics.len() > 50 && outcome.keys.len() > 20);
    }
}

#[test]
fn a_random_transaction_gives_the_same_replies_and_keys() {
    let is_queued = |frame: &Vec<u8>| {
        let text = String::from_utf8_lossy(frame);
        let others = ["MULTI", "EXEC", "WATCH", "HELLO", "NO.SUCH", "*2\r\n$6\r\nBF.ADD"];
        !others.iter().any(|other| text.contains(other))
    };
    for seed in 0..8 {
        let frames = Vec::from_iter(roomy_traffic(seed).into_iter().filter(is_queued));
        let singly = outcome(&frames);
        let queued = outcome(&[[frame(&["MULTI"]), frames.concat(), frame(&["EXEC"])].concat()]);
        let start = format!("+OK\r\n{}*{}\r\n", "+QUEUED\r\n".repeat(frames.len()), frames.len());
        assert!(queued.replies == [start.into_bytes(), singly.replies].concat(), "seed {seed}");
        assert!(queued.keys == singly.keys, "seed {seed}");
    }
}

/// The commands on each key are fused, and so run in another order than they came.
#[test]
fn another_client_sees_a_pipeline_in_its_order() {
    let server = start();
    let (mut writer, mut reader) = (Client::of(&server), Client::of(&server));
    writer.run("CMS.INITBYDIM a 9 2; CMS.INITBYDIM b 9 2");
    let pair =
        [frame(&["CMS.INCRBY", "a", "x", "1"]), frame(&["CMS.INCRBY", "b", "x", "1"])].concat();
    std::thread::scope(|scope| {
        let writing = scope.spawn(|| {
            for _ in 0..200 {
                writer.send(&pair.repeat(200));
                (0..400).for_each(|_| drop(writer.receive()));
            }
        });
        while !writing.is_finished() {
            reader.run("MULTI; CMS.QUERY a x; CMS.QUERY b x");
            let [a, b] = &reader.ask("EXEC").items[..] else { panic!("two replies") };
            assert!((0..=1).contains(&(a.items[0].integer() - b.items[0].integer())));
        }
    });
}

#[test]
fn memory_runs_out_at_the_same_command() {
    for create in [
        "BF.RESERVE k 0.0001 100 EXPANSION 16",
        "BF.RESERVE k 0.0001 100 EXPANSION 16 LAYOUT NATIVE",
        "CF.RESERVE k 64 EXPANSION 16",
        "CF.RESERVE k 64 EXPANSION 16 LAYOUT NATIVE",
    ] {
        let filler = "x".repeat(TestServer::MEMORY - 30_000);
        let words: Vec<_> = create.split(' ').collect();
        let mut frames = vec![frame(&["SET", "filler", &filler]), frame(&words)];
        let add = words[0].replace("RESERVE", "ADD");
        frames.extend((0..30_000).map(|item| frame(&[&add, "k", &item.to_string()])));
        let replies = assert_same_as_one_by_one(&frames, create).replies;
        assert!(replies.starts_with(b"+OK\r\n+OK\r\n:1") && replies.contains(&b'-'), "{create}");
    }
}

fn adds(key: &str) -> Vec<u8> {
    (0..100).flat_map(|item| frame(&["BF.ADD", key, &item.to_string()])).collect()
}

fn sum_of_replies(client: &mut Client) -> i64 {
    (0..100).map(|_| client.receive().integer()).sum()
}

#[test]
fn a_pipeline_aborts_a_watcher_only_if_it_changes_the_key() {
    let server = start();
    let (mut writer, mut watcher) = (Client::of(&server), Client::of(&server));
    writer.run("BF.RESERVE k 0.0001 1000");
    for (added, executed) in [(100, "*-1"), (0, "[+PONG]")] {
        watcher.run("WATCH k; MULTI; PING");
        writer.send(&adds("k"));
        assert_eq!((sum_of_replies(&mut writer), &*watcher.say("EXEC")), (added, executed));
    }
}

#[test]
fn a_pipeline_does_not_find_a_key_that_has_expired() {
    let server = start();
    let mut client = Client::of(&server);
    client.run("BF.RESERVE k 0.0001 1000; BF.ADD k old; PEXPIRE k 1");
    wait_until("it has expired", || client.say("EXISTS k") == ":0");
    client.send(&adds("k"));
    assert!(sum_of_replies(&mut client) > 95);
    assert_eq!((client.say("TTL k"), client.say("BF.EXISTS k old")), (":-1".into(), ":0".into()));
}

#[test]
fn each_fusion_belongs_to_a_command_that_takes_its_words() {
    let fused = nigh_server::specs().filter_map(|spec| {
        Some((spec, nigh_commands::fusions().find(|fusion| fusion.name == spec.name())?))
    });
    let counted = fused
        .inspect(|(spec, fusion)| {
            assert!(
                spec.keys == Keys::First && (3..6).any(|words| spec.accepts(words)),
                "{}",
                fusion.name
            )
        })
        .count();
    assert_eq!(counted, nigh_commands::fusions().count());
}
