//! Servers that a benchmark starts, on loopback and a free port.

use std::net::{SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::client::Client;

pub struct Process {
    child: Child,
    pub address: SocketAddr,
}

/// The `nigh` that was built beside this benchmark.
pub fn nigh_binary() -> Result<PathBuf> {
    let path = std::env::current_exe()?.with_file_name("nigh");
    ensure!(path.exists(), "build {} first, with cargo build --release", path.display());
    Ok(path)
}

impl Process {
    /// Returns once the server answers.
    pub fn start(program: &Path, args: &[&str], folder: &Path) -> Result<Self> {
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let mut command = Command::new(program);
        command.args(args).args(["--bind", "127.0.0.1", "--port", &address.port().to_string()]);
        let child = command.current_dir(folder).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let mut process = Self {
            child: child.with_context(|| format!("cannot run {}", program.display()))?,
            address,
        };
        while process.client().and_then(|mut client| client.run("PING")).is_err() {
            ensure!(process.child.try_wait()?.is_none(), "{command:?} ended at once");
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(process)
    }

    pub fn client(&self) -> Result<Client> {
        Client::connect(self.address)
    }

    /// A size in bytes from Linux's status file, such as `VmRSS` or its peak `VmHWM`.
    pub fn memory(&self, field: &str) -> Result<f64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let line =
            status.lines().find_map(|line| line.strip_prefix(field)).context("no such field")?;
        Ok(line.trim_matches(|c: char| !c.is_ascii_digit()).parse::<f64>()? * 1024.0)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
