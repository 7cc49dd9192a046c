//! Starts and stops the whole server.

use std::net::SocketAddr;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use nix::sys::signal::Signal;
use tokio::signal::unix::{SignalKind, signal};

use crate::background::BackgroundTasks;
use crate::engine::{Engine, Shutdown};
use crate::net::{self, Listener};
use crate::persist::disk::Folder;
use crate::{Config, Error, recovery};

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

    /// Serves until SHUTDOWN, SIGTERM or SIGINT. It takes over the process's signals.
    pub fn run(config: Config) -> Result<(), Error> {
        let runtime = net::runtime()?;
        let mut signals = None;
        // A signal during loading still ends the process at once, which loses nothing.
        let mut server = Self::start_then(config, || {
            let _inside = runtime.enter();
            // Left alone, a limit on file size would kill the process instead of failing a write.
            drop(signal(SignalKind::from_raw(Signal::SIGXFSZ as i32))?);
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
        let engine = Arc::new(match config.dir.clone() {
            Some(dir) => recovery::durable_engine(config, Arc::new(Folder::create_or_open(&dir)?))?,
            None => recovery::empty_engine(config),
        });
        once_loaded()?;
        let tasks = BackgroundTasks::start(&engine)?;
        let shared = Arc::clone(&engine);
        let main = thread::Builder::new().name("nigh-listener".into()).spawn(move || {
            let served = listener.serve(&shared);
            tracing::info!("shutting down");
            drop(tasks);
            let snapshot = shared.shutdown.borrow().is_none_or(|shutdown| shutdown.snapshot);
            shared
                .persistence
                .iter()
                .try_for_each(|persistence| persistence.close(&shared.store, snapshot))?;
            Ok(served?)
        })?;
        match &engine.config.dir {
            Some(dir) => tracing::info!("data is kept in {}", dir.display()),
            None => tracing::warn!("data is kept in memory only"),
        }
        tracing::info!("Ready to accept connections on {address}");
        Ok(Self { engine, address, main: Some(main) })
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
