//! Accepts connections and deals them out to the worker threads.

use std::future::pending;
use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use socket2::{SockRef, TcpKeepalive};
use tokio::net::{TcpListener, TcpSocket};
use tokio::runtime::{Handle, Runtime};

use super::assignment::Workers;
use super::connection::Connection;
use super::socket::Socket;
use super::tls::Tls;
use super::unix::UnixPort;
use super::{after_failed_accept, http, runtime};
use crate::engine::{Engine, Shutdown};
use crate::{Config, Error};

const BACKLOG: u32 = 4096;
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
    pub(crate) tls: Option<Arc<Tls>>,
    unix: Option<UnixPort>,
    metrics: Option<TcpListener>,
    runtime: Runtime,
    workers: Vec<Runtime>,
}

/// A new connection, with its peer's address and our own.
struct Arrival {
    socket: Socket,
    addresses: [String; 2],
    is_local: bool,
}

impl Listener {
    /// Puts the port that it got, and the connections that the system allows, into `config`.
    pub(crate) fn bind(config: &mut Config) -> Result<Self, Error> {
        let failed = |cause| Error::Listen {
            address: format!("{} port {}", config.bind, config.port),
            cause,
        };
        let wanted = resolve(&config.bind, config.port).map_err(failed)?;
        let client_ca = config.tls_client_ca.as_deref();
        if let (Some(path), None) = (client_ca, &config.tls) {
            let cause = "--tls-client-ca needs --tls-cert and --tls-key".into();
            return Err(Error::Tls { path: path.into(), cause });
        }
        if !wanted.ip().to_canonical().is_loopback()
            && config.password.is_none()
            && client_ca.is_none()
            && !config.allow_anonymous
        {
            return Err(Error::Anonymous(config.bind.clone()));
        }
        let tls = config.tls.as_ref().map(|files| Tls::load(files, client_ca)).transpose()?;
        let allowed = allow_connections(config)?;
        let workers = (0..config.threads).map(|_| runtime()).collect::<io::Result<_>>()?;
        let runtime = runtime()?;
        let inside = runtime.enter();
        let socket = listen(wanted).map_err(|cause| match cause.kind() {
            io::ErrorKind::AddrInUse => Error::PortInUse(wanted),
            _ => failed(cause),
        })?;
        let metrics = config.metrics.as_ref().map(|(host, port)| {
            let failed = |cause| Error::Metrics { address: format!("{host} port {port}"), cause };
            resolve(host, *port).and_then(listen).map_err(failed)
        });
        let metrics = metrics.transpose()?;
        let unix = config.unix_socket.as_ref().map(|unix| {
            let failed = |cause| Error::UnixSocket { path: unix.path.clone(), cause };
            UnixPort::bind(unix, BACKLOG).map_err(failed)
        });
        let unix = unix.transpose()?;
        drop(inside);
        let address = socket.local_addr()?;
        (config.port, config.limits.connections) = (address.port(), allowed);
        Ok(Self { socket, address, tls: tls.map(Arc::new), unix, metrics, runtime, workers })
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.address
    }

    pub(crate) fn metrics_address(&self) -> io::Result<Option<SocketAddr>> {
        self.metrics.as_ref().map(TcpListener::local_addr).transpose()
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
                    () = self.serve_metrics(engine) => {}
                    () = shutdown() => {}
                }
            });
            Ok(())
        })
    }

    async fn serve_metrics(&self, engine: &Arc<Engine>) {
        let Some(listener) = &self.metrics else { return pending().await };
        http::serve_forever(listener, engine).await
    }

    async fn accept_forever(&self, engine: &Arc<Engine>, workers: &Arc<[Handle]>) {
        let loads = Workers::new(workers.len());
        loop {
            let arrival = tokio::select! {
                arrival = self.accept_tcp() => arrival,
                arrival = self.accept_unix() => arrival,
            };
            let Arrival { socket, addresses: [peer, local], is_local } = match arrival {
                Ok(arrival) => arrival,
                Err(cause) => {
                    after_failed_accept(&cause).await;
                    continue;
                }
            };
            let is_tls = matches!(socket, Socket::Tls(..));
            let assignment = if is_tls { loads.heavy() } else { loads.light(is_local) };
            let counters = engine.stats.of_thread(assignment.thread());
            let Some(info) = engine.clients.admit(peer, local, engine.config.limits.connections)
            else {
                counters.rejected_connections.add(1);
                socket.refuse(b"-ERR max number of clients reached\r\n");
                continue;
            };
            counters.connections.add(1);
            let connection = Box::new(Connection::new(Arc::clone(engine), info, assignment));
            socket.spawn(connection, Arc::clone(workers));
        }
    }

    async fn accept_tcp(&self) -> io::Result<Arrival> {
        let (stream, peer) = self.socket.accept().await?;
        let stream = stream.into_std()?;
        let _ = SockRef::from(&stream).set_tcp_keepalive(&KEEPALIVE);
        let addresses =
            [peer, stream.local_addr().unwrap_or(self.address)].map(|it| it.to_string());
        let socket = match &self.tls {
            Some(tls) => Socket::Tls(stream, tls.acceptor()),
            None => Socket::Tcp(stream),
        };
        Ok(Arrival { socket, addresses, is_local: peer.ip().to_canonical().is_loopback() })
    }

    async fn accept_unix(&self) -> io::Result<Arrival> {
        let Some(UnixPort { listener, address, .. }) = &self.unix else { return pending().await };
        let socket = Socket::Unix(listener.accept().await?.0.into_std()?);
        Ok(Arrival { socket, addresses: [address.clone(), address.clone()], is_local: true })
    }
}

fn resolve(host: &str, port: u16) -> io::Result<SocketAddr> {
    let found = (host, port).to_socket_addrs()?.min_by_key(SocketAddr::is_ipv6);
    found.ok_or_else(|| io::ErrorKind::NotFound.into())
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Raises the limit on open files as far as needed, and tells how many connections fit under it.
fn allow_connections(config: &Config) -> io::Result<usize> {
    let for_metrics = if config.metrics.is_some() { http::MOST_CONNECTIONS } else { 0 };
    let spare = SPARE_DESCRIPTORS + DESCRIPTORS_PER_THREAD * config.threads + for_metrics;
    let wanted = config.limits.connections;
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
