//! The real binary as operators run it: settings, reloads and backups.

mod backups;
mod reloads;
mod settings;
#[path = "../../../nigh-server/tests/support/mod.rs"]
mod support;

use std::io::{BufRead, BufReader, Lines};
use std::path::Path;
use std::process::{Child, ChildStderr, Command, Stdio};

use self::support::Client;

const NIGH: &str = env!("CARGO_BIN_EXE_nigh");

/// `nigh` with these words, in `dir`, and with none of the caller's settings.
fn nigh(dir: &Path, words: &str) -> Command {
    let mut command = Command::new(NIGH);
    command.args(words.split(' ')).current_dir(dir).env_clear();
    command
}

/// The exit code, and all that it printed.
fn outcome(command: &mut Command) -> (i32, String) {
    let output = command.output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.code().unwrap(), text)
}

#[track_caller]
fn assert_fails(command: &mut Command, message: &str) {
    let (code, text) = outcome(command);
    assert!(code == 2 && text.contains(message) && text.lines().count() == 1, "{code}: {text}");
}

struct Running {
    child: Child,
    port: u16,
    log: Lines<BufReader<ChildStderr>>,
    /// What has been read of the log.
    logged: Vec<String>,
}

impl Running {
    fn start(command: &mut Command) -> Self {
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let log = BufReader::new(child.stderr.take().unwrap()).lines();
        let mut server = Self { child, port: 0, log, logged: Vec::new() };
        server.port = server.port_after("Ready to accept connections");
        server
    }

    fn await_line(&mut self, text: &str) {
        loop {
            let line = self.log.next().unwrap_or_else(|| panic!("{:?}", self.logged)).unwrap();
            self.logged.push(line);
            if self.logged.last().unwrap().contains(text) {
                return;
            }
        }
    }

    /// The port in the first line that has `text`.
    fn port_after(&mut self, text: &str) -> u16 {
        if !self.logged.iter().any(|line| line.contains(text)) {
            self.await_line(text);
        }
        let line = self.logged.iter().find(|line| line.contains(text)).unwrap();
        let port = line.rsplit(':').next().unwrap();
        port.trim_end_matches(|c: char| !c.is_ascii_digit()).parse().unwrap()
    }

    fn client(&self) -> Client {
        Client::at(self.port)
    }

    fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
