//! A server in this process, and a client that keeps the bytes of each reply.

// Each test binary uses a different part.
#![allow(dead_code)]

pub(crate) mod traffic;

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use nigh_server::{Config, Server};

const PATIENCE: Duration = Duration::from_secs(60);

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

/// A key's expiry, and its value in parts.
type KeyState = (i64, Vec<Vec<u8>>);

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

    /// The replies to one of [`nigh_server::testing::USES`] on `key`.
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
    pub(crate) fn state(&mut self) -> BTreeMap<(u8, Vec<u8>), KeyState> {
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
