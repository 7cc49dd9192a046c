//! The real binary as a server: kills, signals, a full disk and `nigh check`.

#[path = "../../nigh-server/tests/support/mod.rs"]
mod support;

use std::io::{BufRead, BufReader, Lines, Write};
use std::path::Path;
use std::process::{Child, ChildStderr, Command, Output, Stdio};
use std::time::Duration;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use support::traffic::{SECRET, traffic};
use support::{Client, Reply, frame};

const NIGH: &str = env!("CARGO_BIN_EXE_nigh");

struct Running {
    child: Child,
    port: u16,
    /// What it logged before it was ready, and the rest.
    opening: String,
    log: Lines<BufReader<ChildStderr>>,
}

fn serve(dir: &Path) -> Command {
    let mut command = Command::new(NIGH);
    command.args(["serve", "--port", "0"]).current_dir(dir).env_remove("NIGH_PASSWORD");
    command
}

fn check(dir: &Path, flags: &[&str]) -> (Option<i32>, String) {
    let Output { status, stdout, stderr } =
        Command::new(NIGH).arg("check").arg(dir.join("nigh-data")).args(flags).output().unwrap();
    (status.code(), String::from_utf8([stdout, stderr].concat()).unwrap())
}

/// The one line with which the command fails.
fn refusal(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let text = String::from_utf8(output.stderr).unwrap();
    assert_eq!((output.status.code(), text.lines().count()), (Some(2), 1), "{text}");
    text
}

impl Running {
    fn start(command: &mut Command) -> Self {
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let log = BufReader::new(child.stderr.take().unwrap()).lines();
        let mut server = Self { child, port: 0, opening: String::new(), log };
        while !server.opening.contains("Ready to accept connections") {
            server.opening +=
                &server.log.next().unwrap_or_else(|| panic!("{}", server.opening)).unwrap();
        }
        server.port = server.opening.rsplit(':').next().unwrap().parse().unwrap();
        server
    }

    fn client(&self) -> Client {
        Client::at(self.port)
    }

    fn signal(&self, name: &str) {
        let command = format!("kill -{name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &command]).status().unwrap().success());
    }

    /// Gives the rest of the log.
    fn stop_with(mut self, signal: &str) -> String {
        self.signal(signal);
        assert!(self.child.wait().unwrap().success());
        self.log.by_ref().map(Result::unwrap).collect()
    }
}

/// With SIGKILL.
impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Where a writer's bitmap has a counter, which makes it a large string.
const FIELD: i64 = 8_000_000;

/// Writes numbered transactions until the server dies, and tells how many are acknowledged.
fn write_until_killed(mut client: Client, writer: usize, mut done: i64) -> i64 {
    loop {
        let commands = format!(
            "MULTI; CMS.INCRBY counter@ writes 1 @-{done} 1; BF.ADD filter@ @-{done}; SADD set@ @-{done}; \
             INCR up@; INCRBY up@ 2; DECR down@; DECRBY down@ 2; MSET last@ {done} spare@ x; \
             GETDEL spare@; SETNX spare@ {done}; SETEX timed@ 9999 {done}; PSETEX kept@ 1 {done}; \
             GETEX kept@ PERSIST; SETBIT bits@ {bit} 1; BITFIELD bits@ INCRBY u32 {FIELD} 1; \
             BITOP XOR flips@ flips@ last@; EXEC",
            bit = 61 * done % FIELD,
        );
        let commands = commands.replace('@', &writer.to_string());
        let frames = commands.split("; ").map(|command| frame(&Vec::from_iter(command.split(' '))));
        let frames = Vec::from_iter(frames);
        let sent = client.0.get_mut().write_all(&frames.concat());
        let replies = frames.iter().map(|_| Reply::read(&mut client.0));
        match sent.ok().and_then(|()| replies.collect::<Option<Vec<_>>>()?.pop()) {
            Some(exec) => {
                let worked = exec.items.iter().filter(|reply| !reply.is_error());
                assert_eq!(worked.count(), frames.len() - 2, "{exec}");
            }
            None => return done,
        }
        done += 1;
    }
}

/// One more write than was acknowledged may be there, but only whole.
fn assert_present_once(client: &mut Client, writer: usize, acknowledged: i64) -> i64 {
    let present = client.ask(&format!("SCARD set{writer}")).integer();
    assert!((acknowledged..=acknowledged + 1).contains(&present), "{present} of {acknowledged}");
    assert_eq!(client.ask(&format!("CMS.INFO counter{writer}")).items[5].integer(), 2 * present);
    let items: String = (0..present).map(|number| format!(" {writer}-{number}")).collect();
    for command in ["SMISMEMBER set", "BF.MEXISTS filter"].iter().filter(|_| present > 0) {
        let found = client.ask(&format!("{command}{writer}{items}")).items;
        assert_eq!(found.iter().map(Reply::integer).sum::<i64>(), present);
    }
    if present > 0 {
        assert_strings_hold(client, writer, present);
    }
    present
}

fn assert_strings_hold(client: &mut Client, writer: usize, writes: i64) {
    let mut ask = |command: &str| client.ask(&command.replace('@', &writer.to_string()));
    let (sum, last) = (3 * writes, writes - 1);
    assert_eq!(
        ask("MGET up@ down@ last@ spare@ timed@ kept@").to_string(),
        format!("[{sum} -{sum} {last} {last} {last} {last}]")
    );
    assert!(ask("TTL timed@").integer() > 0 && ask("TTL kept@").integer() == -1);
    assert_eq!(ask(&format!("BITCOUNT bits@ 0 {} BIT", FIELD - 1)).integer(), writes);
    assert_eq!(ask(&format!("BITFIELD_RO bits@ GET u32 {FIELD}")).items[0].integer(), writes);
    let mut flips = vec![0; last.to_string().len()];
    for number in 0..writes {
        flips.iter_mut().zip(number.to_string().bytes()).for_each(|(flip, digit)| *flip ^= digit);
    }
    assert_eq!(ask("GET flips@").bytes(), flips);
}

/// NIGH_KILLS=100 makes a longer run.
#[test]
fn kills_at_random_moments_lose_no_acknowledged_write() {
    let kills: usize = std::env::var("NIGH_KILLS").map_or(15, |kills| kills.parse().unwrap());
    let (dir, mut random) = (tempfile::tempdir().unwrap(), SmallRng::seed_from_u64(1));
    let (mut done, mut during_compaction) = ([0; 3], 0);
    let is_compacting = || {
        dir.path()
            .join("nigh-data")
            .read_dir()
            .unwrap()
            .any(|entry| entry.unwrap().path().extension().is_some())
    };
    for kill in 0..=kills {
        let server = Running::start(
            serve(dir.path()).args(["--fsync", ["everysec", "always", "never"][kill % 3]]),
        );
        let mut control = server.client();
        for (writer, done) in done.iter_mut().enumerate() {
            control.ask(&format!("CMS.INITBYDIM counter{writer} 500000 4"));
            *done = assert_present_once(&mut control, writer, *done);
        }
        let writers = [0, 1, 2].map(|writer| {
            let (client, done) = (server.client(), done[writer]);
            std::thread::spawn(move || write_until_killed(client, writer, done))
        });
        std::thread::sleep(Duration::from_millis(random.random_range(0..100)));
        if kill % 2 == 0 {
            control.send(&b"SAVE\r\n".repeat(1000));
            support::wait_until("a snapshot is under way", is_compacting);
            std::thread::sleep(Duration::from_millis(random.random_range(0..60)));
        }
        drop(server);
        during_compaction += usize::from(is_compacting());
        done = writers.map(|writer| writer.join().unwrap());
    }
    println!("{kills} kills, {during_compaction} during compaction, {done:?} writes");
    assert!(during_compaction > 0 && done.iter().all(|done| *done > 0));
}

#[test]
fn a_killed_server_leaves_no_item_and_comes_back_with_the_same_bytes() {
    let (dir, mut before) = (tempfile::tempdir().unwrap(), None);
    for (seed, layout) in (0..).zip(["redis", "native", "redis", "native"]) {
        let server = Running::start(serve(dir.path()).args(["--default-layout", layout]));
        assert!(before.is_none_or(|before| before == server.client().state()));
        let mut client = server.client();
        let mut sender = client.0.get_ref().try_clone().unwrap();
        let frames = [traffic(seed, 20_000).concat(), frame(&["QUIT"])].concat();
        let sending = std::thread::spawn(move || sender.write_all(&frames));
        assert!(std::io::copy(&mut client.0, &mut std::io::sink()).unwrap() > 80_000);
        sending.join().unwrap().unwrap();
        before = Some(server.client().state());
        drop(server);
        for entry in dir.path().join("nigh-data").read_dir().unwrap() {
            let bytes = std::fs::read(entry.unwrap().path()).unwrap();
            assert!(!String::from_utf8_lossy(&bytes).contains(SECRET));
        }
    }
}

#[test]
fn signals_stop_it_cleanly_and_a_hangup_does_not() {
    let dir = tempfile::tempdir().unwrap();
    for (signal, log) in [("TERM", "log-00000002"), ("INT", "log-00000003")] {
        let server = Running::start(&mut serve(dir.path()));
        server.signal("HUP");
        server.client().run(&format!("BF.ADD {signal} a"));
        assert!(server.stop_with(signal).contains("saved a snapshot"));
        assert_eq!(dir.path().join("nigh-data").join(log).metadata().unwrap().len(), 24);
    }
    assert_eq!(check(dir.path(), &[]), (Some(0), "sound: 2 keys\n".into()));
}

#[test]
fn what_stops_a_start_is_said_in_one_line() {
    let dir = tempfile::tempdir().unwrap();
    let server = Running::start(&mut serve(dir.path()));
    let same_port = ["serve", "--in-memory", "--port", &server.port.to_string()];
    assert!(refusal(Command::new(NIGH).args(same_port)).contains("--port"));
    assert!(refusal(&mut serve(dir.path())).contains("in use by another nigh"));
    assert!(refusal(serve(dir.path()).args(["--bind", "192.0.2.1"])).contains("--allow-anonymous"));
    assert!(
        refusal(serve(dir.path()).args(["--password-file", "missing"])).contains("--password-file")
    );
    assert!(refusal(serve(dir.path()).env("NIGH_PASSWORD", "")).contains("empty"));
    if cfg!(target_os = "linux") {
        assert!(
            refusal(serve(dir.path()).args(["--dir", "/proc/sys"]))
                .contains("cannot sync a folder")
        );
    }
}

#[test]
fn the_password_comes_from_a_variable_or_a_file_and_is_never_logged() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("password"), "\u{FEFF}hunter2\r\n").unwrap();
    for command in [
        serve(dir.path()).env("NIGH_PASSWORD", "hunter2"),
        serve(dir.path()).args(["--password-file", "password"]),
    ] {
        let server = Running::start(command.args([
            "--log-level",
            "debug",
            "--in-memory",
            "--default-layout",
            "native",
        ]));
        let mut client = server.client();
        assert!(client.ask("PING").is_error());
        client.run("AUTH hunter2; BF.ADD f a");
        assert_eq!(client.say("TYPE f"), "+nigh-SKCH");
        assert!(!(server.opening.clone() + &server.stop_with("TERM")).contains("hunter2"));
    }
    assert!(!dir.path().join("nigh-data").exists());
}

/// A limit on file size stands in for a full disk, which a test cannot make without privileges.
#[test]
fn when_the_log_cannot_grow_writes_are_refused_until_it_can() {
    let dir = tempfile::tempdir().unwrap();
    let limited = ["-c", "ulimit -f 400 && exec \"$0\" serve --port 0", NIGH];
    let server = Running::start(Command::new("sh").args(limited).current_dir(dir.path()));
    let mut client = server.client();
    // The log holds the key, and of the item only a hash.
    let key = "k".repeat(1000);
    client.call(&["BF.RESERVE", &key, "0.000001", "1000"]);
    let ask = |client: &mut Client, command: &str, item: usize| {
        client.call(&[command, &key, &item.to_string()]).head
    };
    let refused =
        (0..1000).find(|item| ask(&mut client, "BF.ADD", *item).starts_with("-MISCONF")).unwrap();
    assert_eq!(
        (ask(&mut client, "BF.EXISTS", refused), client.info("aof_last_write_status")),
        (":0".into(), "err".into())
    );
    client.run("SAVE");
    assert_eq!(ask(&mut client, "BF.ADD", refused), ":1");
    assert_eq!(client.info("aof_last_write_status"), "ok");
    drop(server);
    let server = Running::start(&mut serve(dir.path()));
    let mut client = server.client();
    assert!((0..=refused).all(|item| ask(&mut client, "BF.EXISTS", item) == ":1"));
}

#[test]
fn a_torn_tail_is_cut_and_logged_and_damage_needs_a_repair() {
    let dir = tempfile::tempdir().unwrap();
    Running::start(&mut serve(dir.path())).client().run("SET a 1; SET b 2; SET c 3; SET d 4");
    let log = dir.path().join("nigh-data/log-00000001");
    let mut bytes = std::fs::read(&log).unwrap();
    bytes.pop();
    std::fs::write(&log, &bytes).unwrap();
    assert!(check(dir.path(), &[]).1.contains("torn"));
    assert!(Running::start(&mut serve(dir.path())).opening.contains("torn tail"));

    let mut bytes = std::fs::read(&log).unwrap();
    bytes[90] ^= 1;
    std::fs::write(&log, &bytes).unwrap();
    assert!(refusal(&mut serve(dir.path())).contains("log-00000001 is damaged at offset 67"));
    assert_eq!((check(dir.path(), &[]).0, std::fs::read(&log).unwrap()), (Some(1), bytes));
    assert_eq!(check(dir.path(), &["--repair"]).0, Some(0));
    let server = Running::start(&mut serve(dir.path()));
    assert_eq!(
        ["a", "b", "c"].map(|key| server.client().call(&["GET", key]).to_string()),
        ["1", "$-1", "3"]
    );
}

#[cfg(target_os = "linux")]
mod memory {
    use super::*;

    fn peak_megabytes(server: &Running) -> usize {
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", server.child.id())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        line.trim_end_matches("kB").trim().parse::<usize>().unwrap() >> 10
    }

    #[test]
    fn a_large_value_is_held_only_as_itself_and_as_its_request() {
        let dir = tempfile::tempdir().unwrap();
        let server = Running::start(&mut serve(dir.path()));
        assert_eq!(server.client().call(&["SET", "key", &"x".repeat(100 << 20)]).head, "+OK");
        assert!(peak_megabytes(&server) < 240, "{}", peak_megabytes(&server));
    }

    #[test]
    fn setting_bits_during_a_snapshot_does_not_copy_their_string() {
        const BITS: usize = 8 * (100 << 20);
        let dir = tempfile::tempdir().unwrap();
        let server = Running::start(&mut serve(dir.path()));
        let (mut client, mut random) = (server.client(), SmallRng::seed_from_u64(1));
        // Growing writes every page, so all of the string is resident.
        client.run(&format!("SET bits x; SETBIT bits {BITS} 1; BGSAVE"));
        let mut during = 0;
        while client.info("rdb_saves") == "0" {
            client.run(&format!("SETBIT bits {} 1", random.random_range(0..BITS)));
            during += 1;
        }
        assert!(
            during > 1 && peak_megabytes(&server) < 160,
            "{during}, {}",
            peak_megabytes(&server)
        );
    }

    #[test]
    fn what_one_thread_frees_another_can_use() {
        let dir = tempfile::tempdir().unwrap();
        let flags = ["--in-memory", "--threads", "5", "--maxmemory", "64mb"];
        let server = Running::start(serve(dir.path()).args(flags));
        let mut clients = [(); 4].map(|()| server.client());
        for size in [3_000_000, 300_000, 30_000] {
            for (number, client) in clients.iter_mut().enumerate() {
                let value = "x".repeat(size);
                let keys =
                    (0..).find(|key| client.call(&["SET", &key.to_string(), &value]).is_error());
                // One late block would keep the heap from shrinking.
                client.run(&format!("DEL 0; SET kept{size}-{number} {}", "y".repeat(5000)));
                (1..keys.unwrap()).for_each(|key| client.run(&format!("DEL {key}")));
            }
        }
        assert!(peak_megabytes(&server) < 64 * 5 / 4 + 64, "{}", peak_megabytes(&server));
    }

    #[test]
    fn open_transactions_cannot_exhaust_a_small_address_space() {
        let limited = ["-c", "ulimit -v 1500000 && exec \"$0\" serve --port 0 --in-memory", NIGH];
        let server = Running::start(Command::new("sh").args(limited));
        let queued = [frame(&["MULTI"]), frame(&["SET", "key", &"x".repeat(50 << 20)])].concat();
        let mut clients = Vec::from_iter((0..40).map(|_| server.client()));
        for client in &mut clients {
            let _ = client.0.get_mut().write_all(&queued);
        }
        server.client().run("PING");
    }
}
