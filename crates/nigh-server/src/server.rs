//! Starts and stops the whole server.

use std::net::SocketAddr;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use nix::sys::signal::Signal;
use tokio::signal::unix::{SignalKind, signal};

use crate::background::BackgroundTasks;
use crate::engine::{Engine, Shutdown};
use crate::net::{self, Listener};
use crate::persist::Folder;
use crate::{Config, Error, allocator, recovery};

/// Clients wait this long for the data to load. After that they are told LOADING.
const QUIET_LOADING: Duration = Duration::from_secs(1);

/// A running server. Dropping it stops it as [`Server::stop`] does.
pub struct Server {
    engine: Arc<Engine>,
    address: SocketAddr,
    main: Option<JoinHandle<Result<(), Error>>>,
}

impl Server {
    /// Listens and loads the data. Clients are being served when it returns.
    pub fn start(config: Config) -> Result<Self, Error> {
        Self::start_then(config, || Ok(()))
    }

    /// Serves until SHUTDOWN, SIGTERM or SIGINT. It takes over the process's signals and allocator.
    pub fn run(config: Config) -> Result<(), Error> {
        allocator::configure();
        let runtime = net::runtime()?;
        // Left alone, a limit on file size would kill the process instead of failing a write, and so
        // would a closed terminal or a log rotator.
        for ignored in [Signal::SIGXFSZ, Signal::SIGHUP] {
            let _inside = runtime.enter();
            drop(signal(SignalKind::from_raw(ignored as i32))?);
        }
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
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
                _ = shutdown.wait_for(Option::is_some) => {}
            }
        });
        server.finish()
    }

    fn start_then(
        mut config: Config,
        once_loaded: impl FnOnce() -> std::io::Result<()>,
    ) -> Result<Self, Error> {
        let listener = Listener::bind(&mut config)?;
        let address = listener.address();
        let folder = config.dir.as_deref().map(Folder::create_or_open).transpose()?;
        let engine = Arc::new(recovery::empty_engine(config));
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
        let server = Self { engine: Arc::clone(&engine), address, main: Some(main) };
        // On an error this goes before the server, whose thread waits for it.
        let loaded = loaded;
        folder.map_or(Ok(()), |folder| recovery::load(&engine, Arc::new(folder)))?;
        once_loaded()?;
        drop(loaded.send(BackgroundTasks::start(&engine)?));
        match &engine.config.dir {
            Some(dir) => tracing::info!("data is kept in {}", dir.display()),
            None => tracing::warn!("data is kept in memory only"),
        }
        tracing::info!("Ready to accept connections on {address}");
        Ok(server)
    }

    pub fn address(&self) -> SocketAddr {
        self.address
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
