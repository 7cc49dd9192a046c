//! A folder in which to run commands, with `nigh` on the path.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{env, fs, thread};

use serde_json::Value;
use tempfile::TempDir;

const NIGH: &str = env!("CARGO_BIN_EXE_nigh");

pub(crate) struct Shell(TempDir);

#[derive(Debug)]
pub(crate) struct Run {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Shell {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub(crate) fn with(name: &str, contents: impl AsRef<[u8]>) -> Self {
        let shell = Self::new();
        shell.write(name, contents);
        shell
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        fs::write(self.path(name), contents).unwrap();
        self
    }

    pub(crate) fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn bash(&self, script: &str) -> Command {
        let programs = Path::new(NIGH).parent().unwrap().display();
        let mut bash = Command::new("bash");
        bash.args(["-c", script]).current_dir(&self.0);
        bash.env("PATH", format!("{programs}:{}", env::var("PATH").unwrap())).env("TERM", "xterm");
        bash
    }

    pub(crate) fn run(&self, script: &str) -> Run {
        let output = self.bash(script).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Run { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// What a script prints, which must succeed without a note.
    #[track_caller]
    pub(crate) fn output(&self, script: &str) -> String {
        let run = self.run(script);
        assert_eq!((run.code, &*run.stderr), (Some(0), ""), "{script}");
        run.stdout
    }

    /// What a script prints, which must succeed with this note.
    #[track_caller]
    pub(crate) fn noted(&self, script: &str, note: &str) -> String {
        let run = self.run(script);
        assert!(run.code == Some(0) && run.stderr.contains(note), "{script}: {run:?}");
        run.stdout
    }

    #[track_caller]
    pub(crate) fn json(&self, script: &str) -> Vec<Value> {
        serde_json::from_str(&self.output(&format!("{script} --json"))).unwrap()
    }

    /// The script must print no answer, and a message with all of `parts`.
    #[track_caller]
    pub(crate) fn refuses(&self, script: &str, parts: &[&str]) {
        let run = self.run(script);
        let explains = parts.iter().all(|part| run.stderr.contains(part));
        assert!(run.code == Some(2) && run.stdout.is_empty() && explains, "{script}: {run:?}");
    }

    /// What a script shows on a terminal, from both of its streams.
    #[track_caller]
    pub(crate) fn on_terminal(&self, script: &str) -> String {
        self.write("terminal.sh", script);
        self.output("script -qec 'bash terminal.sh' /dev/null").replace("\r\n", "\n")
    }

    /// Starts `nigh` on a pipe that stays open.
    pub(crate) fn start(&self, arguments: &str) -> Running {
        let mut bash = self.bash(&format!("exec nigh {arguments}"));
        let mut child = bash.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (stdout, (sender, lines)) = (child.stdout.take().unwrap(), mpsc::channel());
        thread::spawn(move || {
            BufReader::new(stdout).lines().try_for_each(|line| sender.send(line.unwrap()))
        });
        Running { child, lines }
    }
}

/// It is killed when dropped.
pub(crate) struct Running {
    child: Child,
    lines: Receiver<String>,
}

impl Running {
    /// Types `text`, and waits for one line.
    #[track_caller]
    pub(crate) fn ask(&mut self, text: &str) -> String {
        self.child.stdin.as_ref().unwrap().write_all(text.as_bytes()).unwrap();
        self.lines.recv_timeout(Duration::from_secs(60)).unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

#[track_caller]
pub(crate) fn count(value: &Value) -> u64 {
    value.as_u64().unwrap()
}

#[track_caller]
pub(crate) fn real(value: &Value) -> f64 {
    value.as_f64().unwrap()
}
