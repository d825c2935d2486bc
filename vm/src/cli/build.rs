//! `build`: makes one artefact and prints its path.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;

use super::options::kernel::KernelOptions;
use crate::build::kernel::KernelSpec;
use crate::build::userspace::{self, PerfVariant};
use crate::host::Host;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Build the kernel and print the path of its image
    Kernel(KernelOptions),
    /// Build the patched tree's perf and print its path
    Perf {
        /// Build it for daily use: optimised, with compression, DWARF unwinding, libtraceevent and
        /// the TUI
        #[arg(long)]
        full: bool,

        #[command(flatten)]
        options: KernelOptions,
    },
}

pub fn build(host: &Host, command: &Command) -> Result<ExitCode> {
    let path = match command {
        Command::Kernel(options) => options.kernel_choice(host)?.kernel(host)?.image,
        Command::Perf { full, options } => {
            // A prebuilt kernel is used with the perf of the default source and series.
            let mut options = options.clone();
            options.arch = Some(options.arch()?);
            options.kernel_image.clear();
            let kernel_spec = options.kernel_spec(host)?;
            let variant = if *full { PerfVariant::Full } else { PerfVariant::Lean };
            let KernelSpec { source, series, settings, jobs } = &kernel_spec;
            userspace::perf_variant(host, settings.arch, source, series, *jobs, variant)?
        }
    };
    writeln!(io::stdout(), "{}", path.display())?;
    Ok(ExitCode::SUCCESS)
}
