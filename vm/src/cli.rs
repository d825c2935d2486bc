//! The command line. Each command lives in a module of [`commands`].

use std::process::ExitCode;

use crate::cache::Cache;
use crate::commands;
use crate::error;
use crate::host::Host;
use anyhow::Result;
use clap::{Parser, Subcommand};

/// Builds a patched Linux kernel, boots it and gives a verdict that can be trusted.
#[derive(Parser)]
#[command(version, after_help = error::STATUS_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Build what is stale, boot the kernel and run the tests
    VmTest(commands::vm_test::Args),
    /// Run a command in the guest, and pass on its output and exit status
    VmRun(commands::vm_run::RunArgs),
    /// Open a shell in the guest, with busybox and perf
    VmShell(commands::vm_run::ShellArgs),
    /// Build the kernel or perf, and print its path
    #[command(subcommand)]
    Build(commands::build::Command),
    /// Measure the speed targets; exits 1 if one is missed
    Bench(commands::bench::Args),
    /// Name what is missing on this host
    Doctor(commands::doctor::Args),
    /// Report what the cache holds, and free it
    Clean(commands::clean::Args),
    /// Make a release tarball, and print its path
    Dist,
    /// Edit, rebase, check, prove, measure and export a patch series
    #[command(subcommand)]
    Series(commands::series::Command),
}

pub fn main() -> ExitCode {
    error::exit_code_of(|| {
        let command = Cli::parse().command;
        let cache = Cache::open()?;
        let result = dispatch(command, &cache);
        cache.trim();
        result
    })
}

fn dispatch(command: Command, cache: &Cache) -> Result<ExitCode> {
    // An installed binary unpacks its assets here, and `clean` must work on a full disk.
    if let Command::Clean(args) = &command {
        return commands::clean::run(cache, args);
    }
    let host = Host::with(cache.clone())?;
    match command {
        Command::VmTest(args) => commands::vm_test::run(&host, &args),
        Command::VmRun(args) => commands::vm_run::run(&host, &args),
        Command::VmShell(args) => commands::vm_run::shell(&host, &args),
        Command::Build(command) => commands::build::build(&host, &command),
        Command::Bench(args) => commands::bench::run(&host, &args),
        Command::Doctor(args) => commands::doctor::run(&host, &args),
        Command::Dist => commands::dist::run(&host),
        Command::Clean(_) => unreachable!("handled above"),
        Command::Series(command) => commands::series::run(&host, &command),
    }
}
