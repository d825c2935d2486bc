//! `series prove`.

use std::process::ExitCode;

use anyhow::Result;

use crate::commands::options::machine::MachineOptions;
use crate::commands::options::run::RunOptions;
use crate::commands::options::target::TargetOptions;
use crate::host::Host;
use crate::kernel::Profile;
use crate::series::prove;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Run the tests whose names contain FILTER or match it as a glob [default: all but
    /// kernel_selftest and upstream_perf, which need long builds]
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    #[command(flatten)]
    run: RunOptions,
    #[command(flatten)]
    target: TargetOptions,
    #[command(flatten)]
    machine: MachineOptions,
}

pub fn run(host: &Host, args: &Args) -> Result<ExitCode> {
    let blueprint = super::applicable(host, &args.target)?;
    let inquiry = prove::Inquiry {
        filters: &args.filters,
        expectations: args.run.expectations(host)?,
        machine: &args.machine,
        folder: args.run.folder(host)?,
        scope: args.scope(),
    };
    prove::run(host, &blueprint, inquiry)
}

impl Args {
    /// The arguments that limit what the proof shows, each after a space.
    fn scope(&self) -> String {
        let mut words = self.filters.clone();
        if self.target.kernel.profile != Profile::Default {
            words.push(format!("--profile {}", self.target.kernel.profile));
        }
        for (flag, paths) in
            [("--config", &self.target.kernel.config), ("--expect", &self.run.expect)]
        {
            let names = paths.iter().filter_map(|path| path.file_name());
            words.extend(names.map(|name| format!("{flag} {}", name.display())));
        }
        words.extend(self.machine.append.iter().map(|more| format!("--append {more}")));
        words.iter().map(|word| format!(" {word}")).collect()
    }
}
