//! Starts and stops the whole server.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use nix::sys::signal::Signal;
use tokio::signal::unix::{SignalKind, signal};

use crate::background::BackgroundTasks;
use crate::engine::{Engine, Shutdown};
use crate::net::{self, Listener, Tls};
use crate::passwords::Passwords;
use crate::persist::Folder;
use crate::{Config, Error, Password, allocator, recovery};

/// Clients wait this long for the data to load. After that they are told LOADING.
const QUIET_LOADING: Duration = Duration::from_secs(1);

/// A running server. Dropping it stops it as [`Server::stop`] does.
pub struct Server {
    engine: Arc<Engine>,
    address: SocketAddr,
    metrics_address: Option<SocketAddr>,
    tls: Option<Arc<Tls>>,
    main: Option<JoinHandle<Result<(), Error>>>,
}

impl Server {
    /// Listens and loads the data. Clients are being served when it returns.
    pub fn start(config: Config) -> Result<Self, Error> {
        Self::start_then(config, || Ok(()))
    }

    /// Serves until SHUTDOWN, SIGTERM or SIGINT, and reloads at SIGHUP. It takes over the process's signals and allocator.
    pub fn run(config: Config) -> Result<(), Error> {
        allocator::configure();
        let runtime = net::runtime()?;
        let inside = runtime.enter();
        // Left alone, a limit on file size would kill the process instead of failing a write.
        drop(signal(SignalKind::from_raw(Signal::SIGXFSZ as i32))?);
        let mut hangup = signal(SignalKind::hangup())?;
        drop(inside);
        let mut signals = None;
        // A signal during loading still ends the process at once, which loses nothing.
        let mut server = Self::start_then(config, || {
            let _inside = runtime.enter();
            signals = Some((signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?));
            Ok(())
        })?;
        let (mut terminate, mut interrupt) = signals.expect("the server has started");
        let mut shutdown = server.engine.shutdown.subscribe();
        runtime.block_on(async {
            loop {
                tokio::select! {
                                   _ = hangup.recv() => {
                server.reload();
                }
                                   _ = terminate.recv() => break,
                                   _ = interrupt.recv() => break,
                                   _ = shutdown.wait_for(Option::is_some) => break,
                               }
            }
        });
        server.finish()
    }

    fn start_then(
        mut config: Config,
        once_loaded: impl FnOnce() -> std::io::Result<()>,
    ) -> Result<Self, Error> {
        let passwords = config.password.as_ref().map(Passwords::load).transpose()?;
        let listener = Listener::bind(&mut config)?;
        let (address, metrics_address) = (listener.address(), listener.metrics_address()?);
        let tls = listener.tls.clone();
        let folder = config.dir.as_deref().map(Folder::create_or_open).transpose()?;
        let engine = Arc::new(recovery::empty_engine(config));
        *engine.clients.passwords.write() = passwords.unwrap_or_default();
        let (shared, (loaded, loading)) = (Arc::clone(&engine), mpsc::channel());
        let main = thread::Builder::new().name("nigh-listener".into()).spawn(move || {
            let early = loading.recv_timeout(QUIET_LOADING).ok();
            let served = listener.serve(&shared);
            let Some(tasks): Option<BackgroundTasks> = early.or_else(|| loading.recv().ok()) else {
                return Ok(());
            };
            tracing::info!("shutting down");
            drop(tasks);
            let snapshot = shared.shutdown.borrow().is_none_or(|shutdown| shutdown.snapshot);
            let persistence = shared.persistence.get();
            persistence.map_or(Ok(()), |persistence| persistence.close(&shared.store, snapshot))?;
            Ok(served?)
        })?;
        let server =
            Self { engine: Arc::clone(&engine), address, metrics_address, tls, main: Some(main) };
        // On an error this goes before the server, whose thread waits for it.
        let loaded = loaded;
        folder.map_or(Ok(()), |folder| recovery::load(&engine, Arc::new(folder)))?;
        once_loaded()?;
        drop(loaded.send(BackgroundTasks::start(&engine)?));
        match &engine.config.dir {
            Some(dir) => tracing::info!("data is kept in {}", dir.display()),
            None => tracing::warn!("data is kept in memory only"),
        }
        if let Some(address) = metrics_address {
            tracing::info!("metrics are at http://{address}/metrics");
        }
        if let Some(unix) = &engine.config.unix_socket {
            tracing::info!("listening on {}", unix.path.display());
        }
        tracing::info!("Ready to accept connections on {address}");
        Ok(server)
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn metrics_address(&self) -> Option<SocketAddr> {
        self.metrics_address
    }

    /// Reads the TLS files and the password file again, and keeps the old contents of what is bad.
    /// Open connections go on as they are. It logs the outcome, and tells whether all went well.
    pub fn reload(&self) -> bool {
        let tls = self.tls.as_ref().map(|tls| ("certificate", tls.reload()));
        // A pipe can be read only once, and opening it again could hang.
        let is_pipe = |path: &Path| path.metadata().is_ok_and(|found| !found.is_file());
        let source = self.engine.config.password.as_ref();
        let file = source.filter(|it| matches!(it, Password::File(path) if !is_pipe(path)));
        let passwords = file.map(|file| {
            let replace = |new| *self.engine.clients.passwords.write() = new;
            ("passwords", Passwords::load(file).map(replace))
        });
        let outcomes = Vec::from_iter(tls.into_iter().chain(passwords));
        let failed = outcomes.iter().any(|(_, outcome)| outcome.is_err());
        self.engine.reload_failed.store(failed, Relaxed);
        for (what, outcome) in outcomes {
            match outcome {
                Ok(()) => tracing::info!("reloaded the {what}"),
                Err(cause) => tracing::error!("keeping the old {what}: {cause}"),
            }
        }
        !failed
    }

    /// Closes all connections, and leaves a snapshot and an empty log.
    pub fn stop(mut self) -> Result<(), Error> {
        self.finish()
    }

    fn finish(&mut self) -> Result<(), Error> {
        self.engine.shut_down(Shutdown { snapshot: true });
        let joined = self.main.take().map_or(Ok(Ok(())), JoinHandle::join);
        joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Err(error) = self.finish() {
            tracing::error!("{error}");
        }
    }
}
