//! A server in this process, and a client that keeps the bytes of each reply.

// Each test binary uses a different part.
#![allow(dead_code)]

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use nigh_server::{Config, Server};

const PATIENCE: Duration = Duration::from_secs(60);

/// Creates a key of every kind, in both layouts.
pub(crate) const EVERY_KIND: &str = "SET text hello; SADD set a b 7; PFADD pf a b c; \
    BF.RESERVE bloom 0.1 2; BF.MADD bloom a b c; CF.RESERVE cuckoo 8; CF.INSERT cuckoo ITEMS a b b; \
    CMS.INITBYDIM cms 5 2; CMS.INCRBY cms a 5; TOPK.RESERVE top 2 4 2 0.9; TOPK.ADD top a a b c; \
    TDIGEST.CREATE digest COMPRESSION 5; TDIGEST.ADD digest 1 2 3; \
    BF.RESERVE n:bloom 0.1 2 LAYOUT NATIVE; BF.MADD n:bloom a b c; \
    BF.RESERVE n:fixed 0.1 9 NONSCALING LAYOUT NATIVE; BF.MADD n:fixed a b c; \
    CF.RESERVE n:cuckoo 8 LAYOUT NATIVE; CF.INSERT n:cuckoo ITEMS a b b; \
    CMS.INITBYDIM n:cms 5 2 LAYOUT NATIVE; CMS.INCRBY n:cms a 5; \
    TOPK.RESERVE n:top 2 LAYOUT NATIVE; TOPK.ADD n:top a a b c; \
    TDIGEST.CREATE n:digest LAYOUT NATIVE; TDIGEST.ADD n:digest 1 2 3; \
    CBF.RESERVE n:counting 0.1 9; CBF.MADD n:counting a b b; BLOOMIER.BUILD n:map 0.1 a 1 b 2; \
    DISTINCT.ADD n:distinct a b c";

/// Reads and writes each of those keys, with `@` for its name.
pub(crate) const USES: [(&str, &str); 17] = [
    ("text", "GET @"),
    ("set", "SADD @ d; SCARD @"),
    ("pf", "PFADD @ d; PFCOUNT @; PFCOUNT @ @; PFMERGE @ @; DISTINCT.INTERCARD @ @"),
    ("bloom", BLOOM_USE),
    ("cuckoo", CUCKOO_USE),
    ("cms", COUNT_MIN_USE),
    ("top", "TOPK.ADD @ a d; TOPK.INCRBY @ e 999; TOPK.COUNT @ a; TOPK.LIST @ WITHCOUNT"),
    ("digest", DIGEST_USE),
    ("n:bloom", BLOOM_USE),
    ("n:fixed", "BF.MADD @ d e; BF.MEXISTS @ a z; BF.UNIONSTORE @ @ @; BF.CARD @"),
    ("n:cuckoo", CUCKOO_USE),
    ("n:cms", COUNT_MIN_USE),
    ("n:top", "TOPK.ADD @ a d; TOPK.INCRBY @ e 999; TOPK.MERGE @ 2 @ @; TOPK.LIST @ WITHBOUNDS"),
    ("n:digest", DIGEST_USE),
    ("n:counting", "CBF.ADD @ d; CBF.DEL @ b; CBF.COUNT @ b"),
    ("n:map", "BLOOMIER.MGET @ a b z"),
    ("n:distinct", "DISTINCT.ADD @ d; DISTINCT.MERGE @ @; DISTINCT.COUNT @; DISTINCT.INTERCARD @ @"),
];
const BLOOM_USE: &str = "BF.MADD @ d e f g h i; BF.MEXISTS @ a z; BF.CARD @; BF.SCANDUMP @ 0; BF.SCANDUMP @ 1";
const CUCKOO_USE: &str = "CF.INSERT @ ITEMS d e f g h i j k l; CF.DEL @ b; CF.COMPACT @; CF.COUNT @ b; CF.SCANDUMP @ 1";
const COUNT_MIN_USE: &str = "CMS.INCRBY @ a 2; CMS.MERGE @ 2 @ @; CMS.QUERY @ a; CMS.INFO @";
const DIGEST_USE: &str = "TDIGEST.ADD @ 4 4 9; TDIGEST.QUANTILE @ 0 0.5 1; TDIGEST.MERGE @ 1 @; TDIGEST.CDF @ 2; \
    TDIGEST.RANK @ 2; TDIGEST.BYREVRANK @ 1; TDIGEST.TRIMMED_MEAN @ 0.1 0.9";

pub(crate) fn project_path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(relative)
}

pub(crate) fn config() -> Config {
    Config { port: 0, threads: 2, ..Config::default() }
}

pub(crate) fn start() -> Server {
    Server::start(config()).unwrap()
}

pub(crate) fn start_in(dir: &Path) -> Server {
    Server::start(Config { dir: Some(dir.into()), ..config() }).unwrap()
}

/// What kill -9 would leave of a quiet server's folder.
pub(crate) fn copy_folder(dir: &Path) -> tempfile::TempDir {
    let copy = tempfile::tempdir().unwrap();
    for entry in std::fs::read_dir(dir).unwrap().map(Result::unwrap) {
        std::fs::copy(entry.path(), copy.path().join(entry.file_name())).unwrap();
    }
    copy
}

pub(crate) fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub(crate) fn frame(args: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let mut bytes = format!("*{}\r\n", args.len()).into_bytes();
    for arg in args.iter().map(AsRef::as_ref) {
        bytes.extend([format!("${}\r\n", arg.len()).as_bytes(), arg, b"\r\n"].concat());
    }
    bytes
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Reply {
    /// The first line, without its CRLF.
    pub(crate) head: String,
    pub(crate) bulk: Option<Vec<u8>>,
    pub(crate) items: Vec<Reply>,
}

impl Reply {
    /// `None` at the end of the stream.
    pub(crate) fn read(input: &mut impl BufRead) -> Option<Self> {
        let mut head = String::new();
        input.read_line(&mut head).ok()?;
        let head = head.strip_suffix("\r\n")?.to_owned();
        let len = head[1..].parse::<usize>().ok();
        let mut reply = Self { head, bulk: None, items: Vec::new() };
        match (reply.head.as_bytes()[0], len) {
            (b'$' | b'=', Some(len)) => {
                let bulk = reply.bulk.insert(vec![0; len + 2]);
                input.read_exact(bulk).ok()?;
                assert_eq!(bulk.split_off(len), b"\r\n");
            }
            (tag @ (b'*' | b'~' | b'%'), Some(len)) => {
                let len = if tag == b'%' { 2 * len } else { len };
                reply.items = (0..len).map(|_| Self::read(input)).collect::<Option<_>>()?;
            }
            _ => {}
        }
        Some(reply)
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        self.bulk.as_ref().unwrap_or_else(|| panic!("not a bulk string: {self}"))
    }

    pub(crate) fn integer(&self) -> i64 {
        self.head
            .strip_prefix(':')
            .unwrap_or_else(|| panic!("not an integer: {self}"))
            .parse()
            .unwrap()
    }

    pub(crate) fn is_error(&self) -> bool {
        self.head.starts_with('-')
    }
}

/// Such as `[:1 text +OK]`.
impl std::fmt::Display for Reply {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.bulk {
            Some(bulk) => f.write_str(&String::from_utf8_lossy(bulk)),
            None if self.items.is_empty() => f.write_str(&self.head),
            None => write!(
                f,
                "[{}]",
                self.items.iter().map(Self::to_string).collect::<Vec<_>>().join(" ")
            ),
        }
    }
}

pub(crate) struct Client<S = TcpStream>(pub(crate) BufReader<S>);

impl Client {
    pub(crate) fn of(server: &Server) -> Self {
        Self::at(server.address().port())
    }

    pub(crate) fn at(port: u16) -> Self {
        let stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        Self(BufReader::new(stream))
    }
}

impl<S: Read + Write> Client<S> {
    pub(crate) fn send(&mut self, bytes: &[u8]) {
        self.0.get_mut().write_all(bytes).unwrap();
    }

    pub(crate) fn receive(&mut self) -> Reply {
        Reply::read(&mut self.0).expect("the server replies")
    }

    pub(crate) fn is_closed(&mut self) -> bool {
        self.0.fill_buf().map_or_else(
            |error| error.kind() == std::io::ErrorKind::ConnectionReset,
            <[u8]>::is_empty,
        )
    }

    pub(crate) fn call(&mut self, args: &[impl AsRef<[u8]>]) -> Reply {
        self.send(&frame(args));
        self.receive()
    }

    /// A command of words separated by spaces.
    pub(crate) fn ask(&mut self, command: &str) -> Reply {
        self.call(&command.split(' ').collect::<Vec<_>>())
    }

    pub(crate) fn say(&mut self, command: &str) -> String {
        self.ask(command).to_string()
    }

    /// Commands separated by `; `, none of which may fail.
    pub(crate) fn run(&mut self, commands: &str) {
        for command in commands.split("; ") {
            let reply = self.ask(command);
            assert!(
                !reply.is_error() && !reply.items.iter().any(Reply::is_error),
                "{command}: {reply}"
            );
        }
    }

    /// The replies to one of [`USES`] on `key`.
    pub(crate) fn try_out(&mut self, uses: &str, key: &str) -> Vec<Reply> {
        uses.replace('@', key).split("; ").map(|command| self.ask(command)).collect()
    }

    pub(crate) fn info(&mut self, field: &str) -> String {
        let report = self.say("INFO all");
        let value = report.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
        value.unwrap_or_else(|| panic!("INFO lacks {field}")).to_owned()
    }

    /// Every key's expiry and exact value, by database and name, read without changing any. Keys
    /// that are about to expire are left out.
    pub(crate) fn state(&mut self) -> BTreeMap<(u8, Vec<u8>), (i64, Vec<Vec<u8>>)> {
        let mut state = BTreeMap::new();
        for db in 0..16 {
            self.run(&format!("SELECT {db}"));
            for key in self.ask("KEYS *").items {
                let key = key.bytes();
                if !matches!(self.call(&[b"TTL", key]).integer(), -1 | 100..) {
                    continue;
                }
                let mut value = match self.call(&[b"TYPE", key]).head.as_str() {
                    "+set" => self.call(&[b"SMEMBERS", key]).items,
                    "+TDIS-TYPE" => vec![self.call(&[b"SKETCH.EXPORT", key])],
                    _ => vec![self.call(&[b"DUMP", key])],
                };
                value.sort_by(|a, b| a.bulk.cmp(&b.bulk));
                let expiry = self.call(&[b"PEXPIRETIME", key]).integer();
                state.insert(
                    (db, key.to_vec()),
                    (expiry, value.iter().map(|part| part.bytes().to_vec()).collect()),
                );
            }
        }
        self.run("SELECT 0");
        state
    }
}
