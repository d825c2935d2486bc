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
    /// Build what is stale, boot the kernel and run the tests
    VmTest(commands::vm_test::Args),
    /// Run a command in the guest, and pass on its output and exit status
    VmRun(commands::vm_run::RunArgs),
    /// Open a shell in the guest, with busybox and perf
    VmShell(commands::vm_run::ShellArgs),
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
        Command::VmTest(args) => commands::vm_test::run(&host, &args),
        Command::VmRun(args) => commands::vm_run::run(&host, &args),
        Command::VmShell(args) => commands::vm_run::shell(&host, &args),
        Command::Build(target) => commands::build::run(&host, &target),
    }
}
