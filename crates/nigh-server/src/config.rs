//! How a server is set up.

use std::path::PathBuf;

use nigh_commands::Settings;

/// It has no `Debug`, so that the password cannot reach a log.
#[derive(Clone)]
pub struct Config {
    /// An address or host name.
    pub bind: String,
    /// 0 takes any free port.
    pub port: u16,
    pub threads: usize,
    /// `None` keeps nothing on disk.
    pub dir: Option<PathBuf>,
    pub fsync: Fsync,
    /// How far the data folder may outgrow twice the data before it is compacted.
    pub compact_after: u64,
    /// `None` is three quarters of the machine's or container's memory, and 0 is no limit.
    pub max_memory: Option<usize>,
    /// All clients' requests, replies and transactions together. `None` is 1 GiB, or an eighth of the
    /// machine's or container's memory if that is less.
    pub max_client_memory: Option<usize>,
    pub limits: Limits,
    pub password: Option<Password>,
    pub allow_anonymous: bool,
    pub tls: Option<TlsFiles>,
    /// The PEM authorities of which TLS clients must have a certificate.
    pub tls_client_ca: Option<PathBuf>,
    /// Besides the port.
    pub unix_socket: Option<UnixSocket>,
    /// The address or host name, and the port, for `/metrics`, `/healthz` and `/readyz`.
    pub metrics: Option<(String, u16)>,
    pub slow_log: SlowLogLimits,
    pub settings: Settings,
}

#[derive(Clone)]
pub enum Password {
    Fixed(Vec<u8>),
    /// It may hold several, and is read again at each reload.
    File(PathBuf),
}

impl From<&str> for Password {
    fn from(password: &str) -> Self {
        Self::Fixed(password.into())
    }
}

#[derive(Clone, Debug)]
pub struct UnixSocket {
    pub path: PathBuf,
    /// Its permission bits.
    pub mode: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct SlowLogLimits {
    /// In microseconds. 0 logs every command, and -1 none.
    pub slower_than: i64,
    pub max_len: usize,
}

impl SlowLogLimits {
    pub const DEFAULT: Self = Self { slower_than: 10_000, max_len: 128 };
}

#[derive(Clone, Debug)]
pub struct TlsFiles {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

/// What a power cut may cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fsync {
    /// Nothing that was acknowledged.
    Always,
    /// About the last second.
    EverySecond,
    /// Whatever the operating system has not yet written.
    Never,
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub argument_bytes: usize,
    pub arguments: usize,
    pub request_buffer: usize,
    pub reply_buffer: usize,
    /// Queued commands and watched keys together.
    pub transaction_bytes: usize,
    pub connections: usize,
}

impl Limits {
    pub const DEFAULT: Self = Self {
        argument_bytes: 512 << 20,
        arguments: 16 << 20,
        request_buffer: 1 << 30,
        reply_buffer: 1 << 30,
        transaction_bytes: 1 << 30,
        connections: 10_000,
    };

    /// Enough for HELLO with AUTH and SETNAME.
    pub(crate) const BEFORE_AUTH: Self = Self {
        argument_bytes: 16 << 10,
        arguments: 10,
        request_buffer: 256 << 10,
        reply_buffer: 256 << 10,
        transaction_bytes: 0,
        connections: 0,
    };

    /// For commands that were accepted once already.
    pub(crate) const NONE: Self = Self {
        argument_bytes: usize::MAX / 2,
        arguments: usize::MAX / 2,
        request_buffer: usize::MAX,
        reply_buffer: usize::MAX,
        transaction_bytes: usize::MAX,
        connections: usize::MAX,
    };
}

impl Default for Config {
    fn default() -> Self {
        Self {
            bind: "127.0.0.1".into(),
            port: 6379,
            threads: std::thread::available_parallelism().map_or(1, usize::from),
            dir: None,
            fsync: Fsync::EverySecond,
            compact_after: 64 << 20,
            max_memory: None,
            max_client_memory: None,
            limits: Limits::DEFAULT,
            password: None,
            allow_anonymous: false,
            tls: None,
            tls_client_ca: None,
            unix_socket: None,
            metrics: None,
            slow_log: SlowLogLimits::DEFAULT,
            settings: Settings::DEFAULT,
        }
    }
}

/// Reads a size as Redis does: `256mb` is 256 × 1024², and `256m` is 256 × 1000².
pub fn parse_size(text: &str) -> Result<usize, String> {
    let mut spelled = text.trim().to_ascii_lowercase();
    if ["kb", "mb", "gb", "tb"].iter().any(|unit| spelled.ends_with(unit)) {
        spelled.insert(spelled.len() - 1, 'i');
    }
    let size = spelled
        .parse::<bytesize::ByteSize>()
        .map_err(|_| "expected a size such as 256mb or 4gb")?;
    Ok(usize::try_from(size.as_u64()).unwrap_or(usize::MAX))
}
