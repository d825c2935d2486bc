//! `build`: makes one artefact and prints its path.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;

use crate::host::Host;
use crate::kernel::KernelOptions;
use crate::userspace;

#[derive(Debug, clap::Subcommand)]
pub enum Target {
    /// Build the kernel and print the path of its bzImage
    Kernel(KernelOptions),
    /// Build the patched tree's perf and print its path
    Perf(KernelOptions),
}

pub fn run(host: &Host, target: &Target) -> Result<ExitCode> {
    let path = match target {
        Target::Kernel(options) => options.kernel(host)?.image,
        Target::Perf(options) => {
            // A prebuilt kernel is used with the perf of the default source and series.
            let options = KernelOptions { kernel_image: Vec::new(), ..options.clone() };
            let recipe = options.recipe(host)?;
            userspace::perf_with_jobs(host, &recipe.source, &recipe.series, recipe.jobs)?
        }
    };
    writeln!(io::stdout(), "{}", path.display())?;
    Ok(ExitCode::SUCCESS)
}
