//! A RESP2 client that costs little, since it shares the machine with the server.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};

use anyhow::{Context, Result, ensure};

pub fn encode(out: &mut Vec<u8>, words: &[impl AsRef<[u8]>]) {
    let _ = write!(out, "*{}\r\n", words.len());
    for word in words.iter().map(AsRef::as_ref) {
        let _ = write!(out, "${}\r\n", word.len());
        out.extend_from_slice(word);
        out.extend_from_slice(b"\r\n");
    }
}

/// Finds where replies end as their bytes arrive, and refuses errors.
#[derive(Default)]
pub struct Replies {
    pub bytes: Vec<u8>,
    scanned: usize,
    /// Values still to come, counting the elements of arrays that have begun.
    missing: usize,
}

impl Replies {
    pub fn expect(&mut self, count: usize) {
        self.bytes.clear();
        (self.scanned, self.missing) = (0, count);
    }

    /// Tells whether all have come.
    pub fn take(&mut self, bytes: &[u8]) -> Result<bool> {
        self.bytes.extend_from_slice(bytes);
        while self.missing > 0 {
            let rest = &self.bytes[self.scanned..];
            let Some(end) = rest.iter().position(|byte| *byte == b'\n') else { break };
            ensure!(rest[0] != b'-', "the server replied {}", rest[..end].escape_ascii());
            let len = || str::from_utf8(&rest[1..end - 1]).ok()?.parse::<usize>().ok();
            let (body, elements) = match rest[0] {
                b'$' => (len().map_or(0, |len| len + 2), 0),
                b'*' => (0, len().unwrap_or(0)),
                _ => (0, 0),
            };
            if end + 1 + body > rest.len() {
                break;
            }
            self.scanned += end + 1 + body;
            self.missing = self.missing + elements - 1;
        }
        Ok(self.missing == 0)
    }
}

pub struct Client {
    stream: TcpStream,
    replies: Replies,
    buffer: Vec<u8>,
}

impl Client {
    pub fn connect(address: SocketAddr) -> Result<Self> {
        let stream =
            TcpStream::connect(address).with_context(|| format!("cannot reach {address}"))?;
        stream.set_nodelay(true)?;
        Ok(Self { stream, replies: Replies::default(), buffer: vec![0; 64 << 10] })
    }

    /// Sends `count` encoded commands, and gives their replies.
    pub fn exchange(&mut self, requests: &[u8], count: usize) -> Result<&[u8]> {
        self.stream.write_all(requests)?;
        self.replies.expect(count);
        loop {
            let len = self.stream.read(&mut self.buffer)?;
            ensure!(len > 0, "the server closed the connection");
            if self.replies.take(&self.buffer[..len])? {
                return Ok(&self.replies.bytes);
            }
        }
    }

    /// Runs commands of words separated by spaces, a thousand at a time.
    pub fn run_all(&mut self, commands: impl IntoIterator<Item = String>) -> Result<()> {
        let mut commands = commands.into_iter().peekable();
        while commands.peek().is_some() {
            let (mut requests, mut count) = (Vec::new(), 0);
            for command in commands.by_ref().take(1000) {
                encode(&mut requests, &command.split(' ').collect::<Vec<_>>());
                count += 1;
            }
            self.exchange(&requests, count)?;
        }
        Ok(())
    }

    pub fn run(&mut self, command: &str) -> Result<String> {
        let mut request = Vec::new();
        encode(&mut request, &command.split(' ').collect::<Vec<_>>());
        Ok(String::from_utf8_lossy(self.exchange(&request, 1)?).into())
    }

    /// The sum of some fields of one section of INFO.
    pub fn info(&mut self, section: &str, fields: &[&str]) -> Result<f64> {
        let report = self.run(&format!("INFO {section}"))?;
        let value = |field: &&str| {
            report
                .lines()
                .find_map(|line| line.strip_prefix(field)?.strip_prefix(':')?.parse::<f64>().ok())
        };
        fields
            .iter()
            .map(value)
            .sum::<Option<f64>>()
            .with_context(|| format!("INFO lacks {fields:?}"))
    }

    /// The CPU seconds that all of the server's threads spend during `work`.
    pub fn cpu_during<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<(f64, T)> {
        const FIELDS: &[&str] = &["used_cpu_sys", "used_cpu_user"];
        let before = self.info("cpu", FIELDS)?;
        let result = work(self)?;
        Ok((self.info("cpu", FIELDS)? - before, result))
    }
}
