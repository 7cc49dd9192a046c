//! The server's log, on standard error.

use tracing_subscriber::filter::LevelFilter;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(super) enum Format {
    Text,
    /// An object on each line, with `timestamp`, `level` and `message`
    Json,
}

pub(super) fn start(level: LevelFilter, format: Format) {
    // A log that cannot be written, as on a full disk, must not stop the server.
    let log = tracing_subscriber::fmt()
        .with_max_level(level)
        .with_target(false)
        .with_writer(std::io::stderr)
        .log_internal_errors(false);
    match format {
        Format::Text => log.init(),
        Format::Json => log.json().flatten_event(true).init(),
    }
}
