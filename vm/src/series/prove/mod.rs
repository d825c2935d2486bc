//! `series prove`: runs the suite on the base and on each prefix, and compares the results.

mod proof;
#[cfg(test)]
mod tests;
mod trial;

use std::process::ExitCode;

use anyhow::{Result, bail};

use self::proof::{Proof, Run};
use self::trial::Trial;
use super::memo::Memo;
use crate::digest::Key;
use crate::host::Host;
use crate::kernel::{KernelOptions, Profile};
use crate::machine::MachineOptions;
use crate::patches::Series;
use crate::progress::note;
use crate::run::options::RunOptions;
use crate::source::Source;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Run the tests whose names contain FILTER or match it as a glob [default: all but
    /// kernel_selftest and upstream_perf, which need long builds]
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    #[command(flatten)]
    run: RunOptions,
    #[command(flatten)]
    kernel: KernelOptions,
    #[command(flatten)]
    machine: MachineOptions,
}

pub fn run(host: &Host, args: &Args) -> Result<ExitCode> {
    let recipe = super::applicable_recipe(host, &args.kernel)?;
    let trial = Trial::prepare(host, args, &recipe)?;
    let series = &recipe.series;
    let base = trial.run(&series.prefix(0), &Run::default())?;
    if let Some(fault) = &base.fault {
        bail!("without any patch, Linux {} {fault}", recipe.source.release());
    }
    let mut runs = vec![base];
    for (length, patch) in (1..).zip(series.patches()) {
        note(format_args!("[{length}/{}] {}", series.patches().len(), patch.name));
        let previous = runs.iter().rfind(|run| run.fault.is_none()).unwrap_or(&runs[0]);
        runs.push(trial.run(&series.prefix(length), previous)?);
    }

    let proof = Proof::new(series, &runs, args.scope());
    print!("{}", proof.for_terminal());
    let memo = memo(host, series, &recipe.source);
    if memo.get().is_none_or(|old| proof.displaces(&old)) {
        memo.set(&proof)?;
    }
    Ok(proof.status().into())
}

/// Where the last proof of exactly this series on this source is kept.
pub fn memo(host: &Host, series: &Series, source: &Source) -> Memo<Proof> {
    let key = series.patches().iter().fold(Key::new().with(source.digest()), |key, patch| {
        key.with(&patch.name).with(&patch.subject).with(patch.diff.text())
    });
    Memo::new(host, "proof", key)
}

impl Args {
    /// The arguments that limit what the proof shows, each after a space.
    fn scope(&self) -> String {
        let mut words = self.filters.clone();
        if self.kernel.profile != Profile::Default {
            words.push(format!("--profile {}", self.kernel.profile));
        }
        for (flag, paths) in [("--config", &self.kernel.config), ("--expect", &self.run.expect)] {
            let names = paths.iter().filter_map(|path| path.file_name());
            words.extend(names.map(|name| format!("{flag} {}", name.display())));
        }
        words.extend(self.machine.append.iter().map(|more| format!("--append {more}")));
        words.iter().map(|word| format!(" {word}")).collect()
    }
}
