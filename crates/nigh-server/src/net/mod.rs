//! Sockets. Each worker thread has its own event loop, and a connection stays on one.

mod assignment;
mod connection;
mod listener;
mod tls;

use tokio::runtime::{Builder, Runtime};

pub(crate) use self::listener::Listener;

pub(crate) fn runtime() -> std::io::Result<Runtime> {
    Builder::new_current_thread().enable_all().build()
}
