//! `series refresh`.

use std::process::ExitCode;

use anyhow::Result;

use crate::cli::arguments::Arguments;
use crate::cli::options::kernel::KernelOptions;
use crate::host::Host;
use crate::series::refresh;
use std::path::PathBuf;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Write the series to this new folder, as one from a mailbox or a single file needs
    #[arg(long, value_name = "DIR")]
    into: Option<PathBuf>,
    #[command(flatten)]
    kernel: KernelOptions,
}

pub fn run(host: &Host, args: &Args, arguments: &Arguments) -> Result<ExitCode> {
    let old = args.kernel.series(host)?;
    let workspace = super::workspace(host, &args.kernel)?;
    let edit = super::command_line(host, "edit", arguments);
    refresh::run(host, &workspace, old, args.into.as_deref(), &edit)
}
