//! The file of a Unix socket.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use socket2::{Domain, SockAddr, Socket, Type};
use tokio::net::UnixListener;

use crate::UnixSocket;

/// Its file is removed when this is dropped.
pub(super) struct UnixPort {
    pub(super) listener: UnixListener,
    /// Of both ends, as CLIENT LIST shows it.
    pub(super) address: String,
    _file: SocketFile,
}

struct SocketFile {
    path: PathBuf,
    inode: u64,
}

impl UnixPort {
    pub(super) fn bind(UnixSocket { path, mode }: &UnixSocket, backlog: u32) -> io::Result<Self> {
        let address = SockAddr::unix(path)?;
        remove_if_stale(path, &address)?;
        let socket = nonblocking_socket()?;
        socket.bind(&address)?;
        let file = SocketFile { path: path.clone(), inode: fs::symlink_metadata(path)?.ino() };
        // Nobody can connect before it listens, so the umask's permissions are never in force.
        fs::set_permissions(path, Permissions::from_mode(*mode))?;
        socket.listen(backlog as i32)?;
        let name = path.to_string_lossy().replace(|c: char| !c.is_ascii_graphic(), "?");
        let listener = UnixListener::from_std(socket.into())?;
        Ok(Self { listener, address: format!("{name}:0"), _file: file })
    }
}

fn nonblocking_socket() -> io::Result<Socket> {
    let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
    socket.set_nonblocking(true).map(|()| socket)
}

/// A server that was killed leaves its socket behind. Anything else at the path stays.
fn remove_if_stale(path: &Path, address: &SockAddr) -> io::Result<()> {
    let Ok(found) = fs::symlink_metadata(path) else { return Ok(()) };
    if !found.file_type().is_socket() {
        return Err(io::Error::other("it exists, and is not a socket"));
    }
    match nonblocking_socket()?.connect(address) {
        Err(cause) if cause.kind() == io::ErrorKind::ConnectionRefused => fs::remove_file(path),
        Err(cause) => Err(cause),
        Ok(()) => Err(io::Error::other("another program listens there")),
    }
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        if fs::symlink_metadata(&self.path).is_ok_and(|found| found.ino() == self.inode) {
            // The next start removes what this cannot.
            let _ = fs::remove_file(&self.path);
        }
    }
}
