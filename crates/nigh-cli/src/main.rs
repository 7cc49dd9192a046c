//! The `nigh` binary.
//!
//! The commands on files are a pipeline, whose stages each import only from those before them:
//! [`source`], [`records`], [`columns`], [`items`], [`sketch`] and [`output`].

mod atomic_file;
mod columns;
mod files;
mod interrupt;
mod items;
mod message;
mod number;
mod options;
mod output;
mod records;
mod remote;
mod server;
mod sketch;
mod source;
mod time;
mod unit;

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

use clap::builder::Styles;
use clap::{CommandFactory, Parser, Subcommand};

/// Sketches answer how many, seen before, how often, which are heaviest and what is p99, in a
/// little memory and with a known error.
#[derive(Parser)]
#[command(name = "nigh", version, max_term_width = 100)]
#[command(after_help = "Examples:
  nigh distinct -c user --by day visits.csv
  nigh top -f 7 access.log.gz
  nigh quantiles -c latency_ms requests.jsonl
  nigh profile events/
  nigh dedup --state seen.nigh urls.txt
  nigh serve")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Files(Box<files::Command>),
    Serve(Box<server::Serve>),
    Check(server::Check),
    Restore(server::Restore),
    #[command(flatten)]
    Remote(remote::Command),
    /// Print a shell's completions for nigh
    #[command(after_help = "Examples:
  nigh completions bash > ~/.local/share/bash-completion/completions/nigh
  nigh completions fish > ~/.config/fish/completions/nigh.fish")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

fn main() -> ExitCode {
    let outcome = match arguments().command {
        Command::Files(command) => command.run(),
        Command::Serve(serve) => serve.run(),
        Command::Check(check) => check.run(),
        Command::Restore(restore) => restore.run(),
        Command::Remote(command) => command.run(),
        Command::Completions { shell } => completions(shell),
    };
    outcome.unwrap_or_else(|error| {
        if error.is::<output::ClosedPipe>() {
            return ExitCode::SUCCESS;
        }
        let detail = error.downcast_ref().and_then(nigh::Error::detail);
        let flag = match detail == Some(&nigh::ErrorDetail::UnknownItemRule) {
            true => " (--items text or --items integers)",
            false => "",
        };
        message::note(format_args!("{error:#}{flag}"));
        ExitCode::from(2)
    })
}

/// clap repeats a wrong argument as it is, so one that would act on a terminal is escaped.
fn arguments() -> Cli {
    Cli::try_parse().unwrap_or_else(|error| {
        let is_harmless = |argument: OsString| message::escape::is_harmless(argument.as_bytes());
        if !error.use_stderr() || std::env::args_os().all(is_harmless) {
            error.exit();
        }
        let plain = Cli::command().styles(Styles::plain()).try_get_matches().err().unwrap_or(error);
        let text = plain.render().ansi().to_string();
        message::note(text.trim_start_matches("error: "));
        std::process::exit(2)
    })
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "nigh", &mut script);
    output::print(&script).map(|()| ExitCode::SUCCESS)
}
