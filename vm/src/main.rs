//! The command line. Each command lives in a module of the library.

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use perfsieve::commands;
use perfsieve::error;
use perfsieve::host::Host;

/// Builds a patched Linux kernel, boots it and gives a verdict that can be trusted.
#[derive(Parser)]
#[command(version, after_help = error::STATUS_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Build the kernel or perf, and print its path
    #[command(subcommand)]
    Build(commands::build::Target),
}

fn main() -> ExitCode {
    error::exit_code_of(|| dispatch(Cli::parse().command))
}

fn dispatch(command: Command) -> Result<ExitCode> {
    let host = Host::open()?;
    match command {
        Command::Build(target) => commands::build::run(&host, &target),
    }
}
