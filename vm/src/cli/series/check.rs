//! `series check`.

use std::process::ExitCode;

use anyhow::Result;

use crate::cli::options::kernel::KernelOptions;
use crate::host::Host;
use crate::series::check;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Compile only the whole series, against the base; checkpatch still reads each patch
    #[arg(long)]
    quick: bool,
    #[command(flatten)]
    kernel: KernelOptions,
}

pub fn run(host: &Host, args: &Args) -> Result<ExitCode> {
    let steps = if args.quick { check::Steps::AllAtOnce } else { check::Steps::PatchByPatch };
    let path = args.kernel.patches_path(host)?.unwrap_or_default();
    check::run(host, &super::applicable(host, &args.kernel)?, &path, steps)
}
