//! `build`: makes one artefact and prints its path.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;

use crate::host::Host;
use crate::kernel::KernelOptions;

#[derive(Debug, clap::Subcommand)]
pub enum Target {
    /// Build the kernel and print the path of its bzImage
    Kernel(KernelOptions),
}

pub fn run(host: &Host, target: &Target) -> Result<ExitCode> {
    let path = match target {
        Target::Kernel(options) => options.kernel(host)?.image,
    };
    writeln!(io::stdout(), "{}", path.display())?;
    Ok(ExitCode::SUCCESS)
}
