use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;

/// Why the server could not start, stop or check a folder. Each message is one line.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0} is already in use: choose another port with --port")]
    PortInUse(SocketAddr),
    #[error("cannot listen on {address} (see --bind and --port): {cause}")]
    Listen { address: String, cause: io::Error },
    #[error("cannot serve metrics on {address} (see --metrics-bind and --metrics-port): {cause}")]
    Metrics { address: String, cause: io::Error },
    #[error("cannot listen on --unixsocket {}: {cause}", .path.display())]
    UnixSocket { path: PathBuf, cause: io::Error },
    #[error("--password-file {}: {cause}", .path.display())]
    PasswordFile { path: PathBuf, cause: String },
    #[error(
        "--bind {0} is reachable from other machines: set a password with NIGH_PASSWORD or \
         --password-file, or pass --allow-anonymous"
    )]
    Anonymous(String),
    #[error("cannot use {} for TLS: {cause}", .path.display())]
    Tls { path: PathBuf, cause: String },
    #[error("{} is in use by another nigh: stop it, or choose another --dir", .0.display())]
    FolderInUse(PathBuf),
    #[error(
        "the file system of {} cannot {operation} a folder ({cause}), which safe storage needs: choose \
         a --dir on a local disk, or pass --in-memory",
        .path.display()
    )]
    UnsuitableFolder { path: PathBuf, operation: &'static str, cause: io::Error },
    #[error(
        "{} looks like nigh data, but the folder has no snapshot or log to start from: {advice}, or \
         move it out of the folder",
        .path.display()
    )]
    Misnamed { path: PathBuf, advice: String },
    #[error("{} holds no nigh data", .0.display())]
    NoData(PathBuf),
    #[error("{} is not a backup or snapshot of nigh", .0.display())]
    NotABackup(PathBuf),
    #[error("{} already holds nigh data: restore into a new folder", .0.display())]
    HasData(PathBuf),
    #[error(transparent)]
    DamagedBackup(Damage),
    #[error("{}: {cause}", .path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error("{0}; nothing was changed, and `nigh check --repair` can keep what is intact")]
    Damaged(Damage),
    #[error("{} was written by a newer nigh: {detail}", .path.display())]
    NewerFormat { path: PathBuf, detail: String },
    #[error("{} does not fit in this machine's memory", .0.display())]
    OutOfMemory(PathBuf),
    #[error(transparent)]
    System(#[from] io::Error),
}

/// A place in the data folder that cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{} is damaged at offset {offset}: {reason}", .path.display())]
pub struct Damage {
    pub path: PathBuf,
    pub offset: u64,
    pub reason: String,
}
