//! The `nigh` binary.

mod atomic_file;
mod remote;
mod server;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Sketches answer how many, seen before, how often, which are heaviest and what is p99, in a
/// little memory and with a known error.
#[derive(Parser)]
#[command(name = "nigh", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Serve(Box<server::Serve>),
    Check(server::Check),
    #[command(flatten)]
    Remote(remote::Command),
}

fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Serve(serve) => serve.run(),
        Command::Check(check) => check.run(),
        Command::Remote(command) => command.run(),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("nigh: {error:#}");
        ExitCode::from(2)
    })
}
