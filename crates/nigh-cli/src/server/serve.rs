use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use clap::builder::RangedU64ValueParser;
use clap::{Arg, ArgMatches, Args, FromArgMatches, ValueEnum};
use nigh_commands::Settings;
use nigh_commands::settings::SETTINGS;
use nigh_server::{
    Config, Limits, Password, Server, SlowLogLimits, TlsFiles, UnixSocket, parse_size,
};
use tracing_subscriber::filter::LevelFilter;

use super::{logging, sources};

const PASSWORD_VARIABLE: &str = "NIGH_PASSWORD";

/// The flags as they were given, before other sources of settings are consulted.
pub(crate) struct Serve(ArgMatches);

impl Args for Serve {
    fn augment_args(command: clap::Command) -> clap::Command {
        Flags::augment_args(command)
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Serve {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(matches.clone()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|new| *self = new)
    }
}

/// Serve sketches to Redis clients
#[derive(clap::Args)]
#[command(
    after_help = "Each flag is also a variable, such as NIGH_TLS_CERT, and a key of the --config file, such as
tls-cert. A flag comes first, then a variable, then the file.

Examples:
  nigh serve
  nigh serve --port 7000 --in-memory --default-layout native
  NIGH_PASSWORD=secret nigh serve --bind 0.0.0.0 --dir /var/lib/nigh --maxmemory 4gb
  nigh serve --config /etc/nigh.toml --metrics-port 9121"
)]
struct Flags {
    /// A TOML file of settings
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The address to listen on
    #[arg(long, default_value = "127.0.0.1", value_name = "ADDRESS")]
    bind: String,
    /// The port to listen on; 0 takes a free one
    #[arg(long, default_value_t = 6379)]
    port: u16,
    /// Also listen on this Unix socket
    #[arg(long, value_name = "PATH")]
    unixsocket: Option<PathBuf>,
    /// Its permissions, in octal
    #[arg(long, default_value = "600", value_name = "MODE", value_parser = permissions)]
    unixsocketperm: u32,
    /// Threads that run commands [default: one for each core]
    #[arg(long, value_name = "COUNT", value_parser = RangedU64ValueParser::<usize>::new().range(1..=1024))]
    threads: Option<usize>,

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
    #[command(flatten, next_help_heading = "Monitoring")]
    monitoring: Monitoring,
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
    /// A file whose first line is the password, instead of NIGH_PASSWORD. Further lines may be
    /// `also: PASSWORD` and `read-only: PASSWORD`. SIGHUP reads it and the TLS files again
    #[arg(long, value_name = "FILE")]
    password_file: Option<PathBuf>,
    /// Listen beyond loopback without a password
    #[arg(long)]
    allow_anonymous: bool,
    /// Speak only TLS, with this PEM certificate chain
    #[arg(long, value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, value_name = "FILE")]
    tls_key: Option<PathBuf>,
    /// Require a client certificate from one of these PEM authorities
    #[arg(long, value_name = "FILE")]
    tls_client_ca: Option<PathBuf>,
}

#[derive(clap::Args)]
struct Monitoring {
    /// The least level to log: error, warn, info or debug
    #[arg(long, default_value = "info", value_name = "LEVEL")]
    log_level: LevelFilter,
    /// The form of the log's lines
    #[arg(long, default_value = "text", value_name = "FORMAT")]
    log_format: logging::Format,
    /// Serve /metrics, /healthz and /readyz over HTTP on this port; 0 takes a free one
    #[arg(long, value_name = "PORT")]
    metrics_port: Option<u16>,
    /// The address for that port, which has no password
    #[arg(long, default_value = "127.0.0.1", value_name = "ADDRESS")]
    metrics_bind: String,
    /// Keep commands that take this long in SLOWLOG; -1 for none
    #[arg(long, value_name = "MICROSECONDS", default_value_t = SlowLogLimits::DEFAULT.slower_than)]
    #[arg(allow_negative_numbers = true, value_parser = clap::value_parser!(i64).range(-1..))]
    slowlog_log_slower_than: i64,
    /// How many of them to keep
    #[arg(long, value_name = "COUNT", default_value_t = SlowLogLimits::DEFAULT.max_len)]
    slowlog_max_len: usize,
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

fn permissions(text: &str) -> Result<u32, &'static str> {
    let mode = u32::from_str_radix(text.trim_start_matches("0o"), 8).ok();
    mode.filter(|mode| *mode <= 0o777).ok_or("expected octal digits such as 660")
}

fn positive_size(text: &str) -> Result<usize, String> {
    parse_size(text)
        .and_then(|bytes| if bytes > 0 { Ok(bytes) } else { Err("must be above 0".into()) })
}

/// One flag for each row of the settings table.
struct SettingFlags(Settings);

impl Args for SettingFlags {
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
    fn password(&self) -> Result<Option<Password>> {
        if let Some(path) = &self.password_file {
            return Ok(Some(Password::File(path.clone())));
        }
        let password = std::env::var_os(PASSWORD_VARIABLE).map(OsStringExt::into_vec);
        ensure!(
            password.as_ref().is_none_or(|password| !password.is_empty()),
            "{PASSWORD_VARIABLE} is set but empty"
        );
        Ok(password.map(Password::Fixed))
    }

    /// The two may come from different sources, so the flags cannot require each other.
    fn tls(&self) -> Result<Option<TlsFiles>> {
        match (self.tls_cert.clone(), self.tls_key.clone()) {
            (Some(certificate), Some(key)) => Ok(Some(TlsFiles { certificate, key })),
            (None, None) => Ok(None),
            _ => bail!("--tls-cert and --tls-key are needed together"),
        }
    }
}

impl Serve {
    pub(crate) fn run(self) -> Result<ExitCode> {
        let command = Flags::augment_args(clap::Command::new("serve"));
        let flags = Flags::from_arg_matches(&sources::gather(command, &self.0)?)?;
        let format = flags.monitoring.log_format;
        logging::start(flags.monitoring.log_level, format);
        match flags.into_config().and_then(|config| Ok(Server::run(config)?)) {
            // Whatever reads such a log would drop a plain line.
            Err(error) if format == logging::Format::Json => {
                tracing::error!("{error:#}");
                Ok(ExitCode::from(2))
            }
            outcome => outcome.map(|()| ExitCode::SUCCESS),
        }
    }
}

impl Flags {
    fn into_config(self) -> Result<Config> {
        let Self { access, monitoring, limits, .. } = self;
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
            tls: access.tls()?,
            tls_client_ca: access.tls_client_ca,
            unix_socket: self.unixsocket.map(|path| UnixSocket { path, mode: self.unixsocketperm }),
            metrics: monitoring.metrics_port.map(|port| (monitoring.metrics_bind, port)),
            slow_log: SlowLogLimits {
                slower_than: monitoring.slowlog_log_slower_than,
                max_len: monitoring.slowlog_max_len,
            },
            settings: self.settings.0,
        })
    }
}
