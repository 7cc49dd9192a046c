//! Servers with data, and runs of the binary.

use std::ffi::OsStr;
use std::process::Command;

use nigh_server::{Config, Server};

use crate::support::{self, Client};

/// Far enough ahead, in Unix milliseconds.
pub(crate) const DEADLINE: i64 = 4_102_444_800_123;
/// A Bloom filter of two chunks.
pub(crate) const LARGE_BLOOM: &str = "BF.RESERVE big 0.01 14000000; BF.MADD big a b c";

/// A server, and a client of it.
pub(crate) struct Host {
    pub(crate) client: Client,
    pub(crate) server: Server,
}

impl Host {
    pub(crate) fn empty() -> Self {
        Self::configured(support::config())
    }

    pub(crate) fn configured(config: Config) -> Self {
        let server = Server::start(config).unwrap();
        Self { client: Client::of(&server), server }
    }

    pub(crate) fn with(commands: &str) -> Self {
        let mut host = Self::empty();
        host.client.run(commands);
        host
    }

    /// A key of each kind and layout, of which the names are returned too.
    pub(crate) fn with_every_sketch() -> (Self, Vec<String>) {
        let mut host = Self::with(
            "PFADD pf a b c; DISTINCT.ADD distinct a b c; CBF.RESERVE cbf 0.01 100; CBF.MADD cbf a a b; \
             BLOOMIER.BUILD map 0.01 a 1 b 2",
        );
        for layout in ["redis", "native"] {
            let commands = "BF.RESERVE bf-L 0.01 2 LAYOUT L; BF.MADD bf-L a b c d e f g; \
                CF.RESERVE cf-L 100 LAYOUT L; CF.INSERT cf-L ITEMS a a b; CF.RESERVE empty-L 100 LAYOUT L; \
                CMS.INITBYDIM cms-L 100 3 LAYOUT L; CMS.INCRBY cms-L a 5 b 2; \
                TOPK.RESERVE top-L 2 LAYOUT L; TOPK.ADD top-L a a b c; \
                TDIGEST.CREATE td-L LAYOUT L; TDIGEST.ADD td-L 1 2 3.5; TDIGEST.QUANTILE td-L 0.5";
            let commands = commands.replace("-L", &format!("-{layout}"));
            host.client.run(&commands.replace("LAYOUT L", &format!("LAYOUT {layout}")));
        }
        let names = host.keys();
        (host, names)
    }

    pub(crate) fn port(&self) -> u16 {
        self.server.address().port()
    }

    pub(crate) fn url(&self) -> String {
        url(self.port())
    }

    pub(crate) fn say(&mut self, command: &str) -> String {
        self.client.say(command)
    }

    pub(crate) fn keys(&mut self) -> Vec<String> {
        let mut keys: Vec<_> =
            self.client.ask("KEYS *").items.iter().map(ToString::to_string).collect();
        keys.sort();
        keys
    }

    #[track_caller]
    pub(crate) fn assert_same_as(&mut self, other: &mut Self) {
        let (ours, theirs) = (self.client.state(), other.client.state());
        assert_eq!(ours.keys().collect::<Vec<_>>(), theirs.keys().collect::<Vec<_>>());
        for ((db, key), value) in &ours {
            let same = theirs[&(*db, key.clone())] == *value;
            assert!(same, "{} differs in database {db}", key.escape_ascii());
        }
    }
}

pub(crate) fn url(port: u16) -> String {
    format!("redis://127.0.0.1:{port}")
}

#[derive(Debug)]
pub(crate) struct Run {
    pub(crate) code: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Run {
    pub(crate) fn with_env(args: &[impl AsRef<OsStr>], env: &[(&str, &str)]) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_nigh"));
        for variable in ["NIGH_PASSWORD", "NIGH_FROM_PASSWORD", "NIGH_TO_PASSWORD"] {
            command.env_remove(variable);
        }
        let output = command.args(args).envs(env.iter().copied()).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code().unwrap(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    /// The exit code, and the keys copied, already there, vanished and skipped.
    #[track_caller]
    pub(crate) fn totals(self, counts: [u64; 4]) -> Self {
        let last = self.stderr.lines().last().unwrap_or_default();
        let numbers = last
            .split(", ")
            .filter_map(|part| part.split(' ').next()?.replace(',', "").parse().ok());
        assert_eq!(numbers.collect::<Vec<u64>>(), counts, "{self:?}");
        assert_eq!(self.stdout.lines().count() as u64, counts[3], "{self:?}");
        assert_eq!(self.code, i32::from(counts[3] > 0), "{self:?}");
        self
    }

    /// The last line of standard error, and the exit code that goes with the keys listed.
    #[track_caller]
    pub(crate) fn ends(self, totals: &str) -> Self {
        assert_eq!(self.stderr.lines().last(), Some(totals), "{self:?}");
        assert_eq!(self.code, i32::from(!self.stdout.is_empty()), "{self:?}");
        self
    }

    /// The lines of standard output, sorted.
    pub(crate) fn lines(&self) -> Vec<&str> {
        let mut lines: Vec<_> = self.stdout.lines().collect();
        lines.sort_unstable();
        lines
    }

    /// Every key that was skipped has this in its line.
    #[track_caller]
    pub(crate) fn because(self, reason: &str) {
        assert!(
            self.code == 1 && self.stdout.lines().all(|line| line.contains(reason)),
            "{self:?}"
        );
    }

    #[track_caller]
    pub(crate) fn succeeds(self) {
        assert_eq!((self.code, &*self.stdout, &*self.stderr), (0, "", ""));
    }

    #[track_caller]
    pub(crate) fn fails(self, cause: &str) -> Self {
        assert!(self.code == 2 && self.stderr.contains(cause), "expected {cause:?}: {self:?}");
        self
    }
}

pub(crate) fn nigh(args: &[&str]) -> Run {
    Run::with_env(args, &[])
}

pub(crate) fn migrate(from: &str, to: &str, flags: &[&str]) -> Run {
    nigh(&[&["migrate", "--from", from, "--to", to], flags].concat())
}
