//! Accepts connections and deals them out to the worker threads.

use std::io::{self, Write};
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use socket2::{SockRef, TcpKeepalive};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::runtime::{Handle, Runtime};
use tokio_rustls::TlsAcceptor;

use super::assignment::Workers;
use super::connection::Connection;
use super::{runtime, tls};
use crate::engine::{Engine, Shutdown};
use crate::{Config, Error};

const BACKLOG: u32 = 4096;
const HANDSHAKE_TIME: Duration = Duration::from_secs(10);
/// As in Redis, a peer that has vanished is dropped after about ten minutes.
const KEEPALIVE: TcpKeepalive = TcpKeepalive::new()
    .with_time(Duration::from_secs(300))
    .with_interval(Duration::from_secs(100))
    .with_retries(3);
/// Descriptors that connections may not take, so that the log and snapshots can always be opened.
const SPARE_DESCRIPTORS: usize = 32;
const DESCRIPTORS_PER_THREAD: usize = 4;

pub(crate) struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    tls: Option<TlsAcceptor>,
    runtime: Runtime,
    workers: Vec<Runtime>,
}

impl Listener {
    /// Puts the port that it got, and the connections that the system allows, into `config`.
    pub(crate) fn bind(config: &mut Config) -> Result<Self, Error> {
        let failed = |cause| Error::Listen {
            address: format!("{} port {}", config.bind, config.port),
            cause,
        };
        let candidates = (config.bind.as_str(), config.port).to_socket_addrs().map_err(failed)?;
        let wanted = candidates
            .min_by_key(SocketAddr::is_ipv6)
            .ok_or_else(|| failed(io::ErrorKind::NotFound.into()))?;
        if !wanted.ip().to_canonical().is_loopback()
            && config.password.is_none()
            && !config.allow_anonymous
        {
            return Err(Error::Anonymous(config.bind.clone()));
        }
        let tls = config.tls.as_ref().map(tls::acceptor).transpose()?;
        let allowed = allow_connections(config.limits.connections, config.threads)?;
        let workers = (0..config.threads).map(|_| runtime()).collect::<io::Result<_>>()?;
        let runtime = runtime()?;
        let socket =
            runtime.block_on(async { listen(wanted) }).map_err(|cause| match cause.kind() {
                io::ErrorKind::AddrInUse => Error::PortInUse(wanted),
                _ => failed(cause),
            })?;
        let address = socket.local_addr()?;
        (config.port, config.limits.connections) = (address.port(), allowed);
        Ok(Self { socket, address, tls, runtime, workers })
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.address
    }

    /// Returns after a shutdown has been asked for, with every connection closed.
    pub(crate) fn serve(mut self, engine: &Arc<Engine>) -> io::Result<()> {
        let shutdown =
            || async { drop(engine.shutdown.subscribe().wait_for(Option::is_some).await) };
        let handles: Arc<[Handle]> =
            self.workers.iter().map(|worker| worker.handle().clone()).collect();
        thread::scope(|scope| {
            for worker in std::mem::take(&mut self.workers) {
                let spawned = thread::Builder::new().name("nigh-worker".into()).spawn_scoped(
                    scope,
                    move || {
                        nigh::host::draw_on(engine.store.memory.clone());
                        worker.block_on(shutdown())
                    },
                );
                spawned.inspect_err(|_| engine.shut_down(Shutdown { snapshot: true }))?;
            }
            self.runtime.block_on(async {
                tokio::select! {
                    () = self.accept_forever(engine, &handles) => {}
                    () = shutdown() => {}
                }
            });
            Ok(())
        })
    }

    async fn accept_forever(&self, engine: &Arc<Engine>, workers: &Arc<[Handle]>) {
        let loads = Workers::new(workers.len());
        loop {
            let (stream, peer) = match self.socket.accept().await {
                Ok(accepted) => accepted,
                Err(cause) => {
                    tracing::warn!("could not accept a connection: {cause}");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                    continue;
                }
            };
            let Ok(mut stream) = stream.into_std() else { continue };
            let _ = SockRef::from(&stream).set_tcp_keepalive(&KEEPALIVE);
            let is_local = peer.ip().to_canonical().is_loopback();
            let assignment = if self.tls.is_some() { loads.heavy() } else { loads.light(is_local) };
            let counters = engine.stats.of_thread(assignment.thread());
            let local = stream.local_addr().unwrap_or(self.address);
            let Some(info) = engine.clients.admit(peer, local, engine.config.limits.connections)
            else {
                counters.rejected_connections.add(1);
                let _ = stream.write(b"-ERR max number of clients reached\r\n");
                continue;
            };
            counters.connections.add(1);
            let connection = Box::new(Connection::new(Arc::clone(engine), info, assignment));
            let socket = Socket { stream, peer, tls: self.tls.clone() };
            socket.spawn(connection, Arc::clone(workers));
        }
    }
}

/// An accepted socket that is registered with no thread.
struct Socket {
    stream: std::net::TcpStream,
    peer: SocketAddr,
    tls: Option<TlsAcceptor>,
}

impl Socket {
    fn spawn(self, connection: Box<Connection>, workers: Arc<[Handle]>) {
        let (peer, worker) = (self.peer, workers[connection.thread()].clone());
        // Locked until the handle is stored, since the task may move on and store a newer one.
        let info = connection.info();
        let mut info = info.lock();
        let task = worker.spawn(async move {
            match self.serve(connection).await {
                Ok(Some((socket, connection))) => socket.spawn(connection, workers),
                Ok(None) => {}
                Err(cause) => tracing::debug!("the connection from {peer} ended: {cause}"),
            }
        });
        info.task = Some(task.abort_handle());
    }

    /// Gives both back if the connection has moved to another thread.
    async fn serve(
        self,
        connection: Box<Connection>,
    ) -> io::Result<Option<(Self, Box<Connection>)>> {
        self.stream.set_nodelay(true)?;
        let mut stream = TcpStream::from_std(self.stream)?;
        if let Some(tls) = self.tls {
            // Boxed, or every plain connection would carry the room for TLS's state.
            let secured = Box::pin(async {
                let stream = tokio::time::timeout(HANDSHAKE_TIME, tls.accept(stream)).await??;
                connection.serve(stream).await
            });
            return secured.await.map(|_| None);
        }
        let Some(moved) = connection.serve(&mut stream).await? else { return Ok(None) };
        Ok(Some((Self { stream: stream.into_std()?, peer: self.peer, tls: None }, moved)))
    }
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Raises the limit on open files as far as needed, and tells how many connections fit under it.
fn allow_connections(wanted: usize, threads: usize) -> io::Result<usize> {
    let spare = SPARE_DESCRIPTORS + DESCRIPTORS_PER_THREAD * threads;
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    let raised = hard.min(wanted.saturating_add(spare) as _);
    let limit = if raised > soft && setrlimit(Resource::RLIMIT_NOFILE, raised, hard).is_ok() {
        raised
    } else {
        soft
    };
    let allowed =
        usize::try_from(limit).unwrap_or(usize::MAX).saturating_sub(spare).clamp(1, wanted.max(1));
    if allowed < wanted {
        tracing::warn!("the limit on open files allows {allowed} connections, not {wanted}");
    }
    Ok(allowed)
}
