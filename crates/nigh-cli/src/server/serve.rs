use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::builder::RangedU64ValueParser;
use clap::{Arg, ArgMatches, FromArgMatches, ValueEnum};
use nigh_commands::Settings;
use nigh_commands::settings::SETTINGS;
use nigh_server::{Config, Limits, Server, TlsFiles, parse_size};
use tracing_subscriber::filter::LevelFilter;

const PASSWORD_VARIABLE: &str = "NIGH_PASSWORD";

/// Serve sketches to Redis clients
#[derive(clap::Args)]
#[command(after_help = "Examples:
  nigh serve
  nigh serve --port 7000 --in-memory --default-layout native
  NIGH_PASSWORD=secret nigh serve --bind 0.0.0.0 --dir /var/lib/nigh --maxmemory 4gb")]
pub(crate) struct Serve {
    /// The address to listen on
    #[arg(long, default_value = "127.0.0.1", value_name = "ADDRESS")]
    bind: String,
    /// The port to listen on; 0 takes a free one
    #[arg(long, default_value_t = 6379)]
    port: u16,
    /// Threads that run commands [default: one for each core]
    #[arg(long, value_name = "COUNT", value_parser = RangedU64ValueParser::<usize>::new().range(1..=1024))]
    threads: Option<usize>,
    /// The least level to log: error, warn, info or debug
    #[arg(long, default_value = "info", value_name = "LEVEL")]
    log_level: LevelFilter,

    /// The data folder
    #[arg(long, default_value = "./nigh-data", help_heading = "Data")]
    dir: PathBuf,
    /// Keep nothing on disk
    #[arg(long, conflicts_with = "dir", help_heading = "Data")]
    in_memory: bool,
    /// What a power cut may cost. A crash of the server costs nothing in any case
    #[arg(long, default_value = "everysec", help_heading = "Data")]
    fsync: Fsync,
    /// Compact when the folder outgrows twice the data by this much
    #[arg(long, default_value = "64mb", value_name = "SIZE", value_parser = parse_size, help_heading = "Data")]
    compact_after: usize,

    #[command(flatten, next_help_heading = "Access")]
    access: Access,
    #[command(flatten, next_help_heading = "Limits")]
    limits: LimitFlags,
    #[command(flatten, next_help_heading = "Sketches (also CONFIG SET)")]
    settings: SettingFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Fsync {
    /// No acknowledged write
    Always,
    /// About the last second
    Everysec,
    /// Whatever the system has not yet written
    #[value(alias = "no")]
    Never,
}

#[derive(clap::Args)]
struct Access {
    /// A file whose first line is the password, instead of NIGH_PASSWORD
    #[arg(long, value_name = "FILE")]
    password_file: Option<PathBuf>,
    /// Listen beyond loopback without a password
    #[arg(long)]
    allow_anonymous: bool,
    /// Speak only TLS, with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
}

#[derive(clap::Args)]
struct LimitFlags {
    /// The memory for keys and large replies, such as 256mb; 0 for no limit [default: three quarters
    /// of the machine's or container's]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    maxmemory: Option<usize>,
    /// All clients' requests, replies and transactions together; beyond it the largest client is
    /// closed [default: 1gb, or an eighth of the machine's or container's memory if that is less]
    #[arg(long, value_name = "SIZE", value_parser = positive_size)]
    maxmemory_clients: Option<usize>,
    /// Open connections
    #[arg(long, value_name = "COUNT", default_value_t = Limits::DEFAULT.connections, value_parser = positive_count())]
    maxclients: usize,
    /// Arguments in one command
    #[arg(long, value_name = "COUNT", default_value_t = Limits::DEFAULT.arguments, value_parser = positive_count())]
    max_arguments: usize,
    /// One argument
    #[arg(long, value_name = "SIZE", default_value_t = Limits::DEFAULT.argument_bytes, value_parser = positive_size)]
    max_argument_size: usize,
    /// A connection's requests that have not yet run
    #[arg(long, value_name = "SIZE", default_value_t = Limits::DEFAULT.request_buffer, value_parser = positive_size)]
    max_request_buffer: usize,
    /// A transaction's reply. Commands also pause while this much, or 16mb, is unsent
    #[arg(long, value_name = "SIZE", default_value_t = Limits::DEFAULT.reply_buffer, value_parser = positive_size)]
    max_reply_buffer: usize,
    /// A transaction's queued commands and watched keys
    #[arg(long, value_name = "SIZE", default_value_t = Limits::DEFAULT.transaction_bytes, value_parser = positive_size)]
    max_transaction_size: usize,
}

fn positive_count() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=u32::MAX.into())
}

fn positive_size(text: &str) -> Result<usize, String> {
    parse_size(text)
        .and_then(|bytes| if bytes > 0 { Ok(bytes) } else { Err("must be above 0".into()) })
}

/// One flag for each row of the settings table.
struct SettingFlags(Settings);

impl clap::Args for SettingFlags {
    fn augment_args(command: clap::Command) -> clap::Command {
        command.args(SETTINGS.iter().map(|setting| {
            let check = |text: &str| {
                (setting.set)(&mut { Settings::DEFAULT }, text.as_bytes()).map(|()| text.to_owned())
            };
            let help =
                format!("{} [default: {}]", setting.summary, (setting.get)(&Settings::DEFAULT));
            Arg::new(setting.name)
                .long(setting.name)
                .value_name("VALUE")
                .help(help)
                .value_parser(check)
        }))
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for SettingFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut flags = Self(Settings::DEFAULT);
        flags.update_from_arg_matches(matches).map(|()| flags)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        for setting in SETTINGS {
            if let Some(text) = matches.get_one::<String>(setting.name) {
                let invalid =
                    |reason| clap::Error::raw(clap::error::ErrorKind::InvalidValue, reason);
                (setting.set)(&mut self.0, text.as_bytes()).map_err(invalid)?;
            }
        }
        Ok(())
    }
}

impl Access {
    fn password(&self) -> Result<Option<Vec<u8>>> {
        let Some(path) = &self.password_file else {
            let password = std::env::var_os(PASSWORD_VARIABLE).map(OsStringExt::into_vec);
            ensure!(
                password.as_ref().is_none_or(|password| !password.is_empty()),
                "{PASSWORD_VARIABLE} is set but empty"
            );
            return Ok(password);
        };
        let text = std::fs::read_to_string(path)
            .with_context(|| format!("--password-file {}", path.display()))?;
        let line = text.trim_start_matches('\u{FEFF}').lines().next().unwrap_or_default();
        ensure!(!line.is_empty(), "--password-file {}: the first line is empty", path.display());
        Ok(Some(line.into()))
    }
}

impl Serve {
    pub(crate) fn run(self) -> Result<ExitCode> {
        // A log that cannot be written, as on a full disk, must not stop the server.
        tracing_subscriber::fmt()
            .with_max_level(self.log_level)
            .with_target(false)
            .with_writer(std::io::stderr)
            .log_internal_errors(false)
            .init();
        Server::run(self.config()?)?;
        Ok(ExitCode::SUCCESS)
    }

    fn config(self) -> Result<Config> {
        let Self { access, limits, .. } = self;
        Ok(Config {
            bind: self.bind,
            port: self.port,
            threads: self.threads.unwrap_or(Config::default().threads),
            dir: (!self.in_memory).then_some(self.dir),
            fsync: match self.fsync {
                Fsync::Always => nigh_server::Fsync::Always,
                Fsync::Everysec => nigh_server::Fsync::EverySecond,
                Fsync::Never => nigh_server::Fsync::Never,
            },
            compact_after: self.compact_after as u64,
            max_memory: limits.maxmemory,
            max_client_memory: limits.maxmemory_clients,
            limits: Limits {
                argument_bytes: limits.max_argument_size,
                arguments: limits.max_arguments,
                request_buffer: limits.max_request_buffer,
                reply_buffer: limits.max_reply_buffer,
                transaction_bytes: limits.max_transaction_size,
                connections: limits.maxclients,
            },
            password: access.password()?,
            allow_anonymous: access.allow_anonymous,
            tls: access
                .tls_cert
                .zip(access.tls_key)
                .map(|(certificate, key)| TlsFiles { certificate, key }),
            settings: self.settings.0,
        })
    }
}
