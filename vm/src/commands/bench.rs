//! `bench`: measures the speed targets and says which are met.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;

use crate::bench::{self, Bench, Comparison, TARGETS, Target};
use crate::error::{Status, usage};
use crate::host::Host;
use crate::kernel::KernelOptions;
use crate::machine::MachineOptions;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Measure only the targets whose names contain one of these
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,

    /// Print the names of the targets, one a line
    #[arg(long)]
    list: bool,

    #[command(flatten)]
    kernel: KernelOptions,

    #[command(flatten)]
    machine: MachineOptions,
}

pub fn run(host: &Host, args: &Args) -> Result<ExitCode> {
    let targets = select(&args.filters)?;
    if args.list {
        targets.iter().try_for_each(|target| writeln!(io::stdout(), "{}", target.name))?;
        return Ok(ExitCode::SUCCESS);
    }
    let recipe = args.kernel.recipe(host)?;
    args.machine.check()?;
    let bench = Bench { host, options: &args.kernel, recipe, machine: &args.machine };
    let comparisons = bench.compare(&targets)?;
    write!(io::stdout(), "{}", bench::table(&comparisons))?;
    let all_met = comparisons.iter().all(Comparison::is_met);
    Ok(if all_met { Status::Success } else { Status::KernelBad }.into())
}

fn select(filters: &[String]) -> Result<Vec<&'static Target>> {
    let matches = |target: &Target, filter: &String| target.name.contains(filter);
    if let Some(idle) = filters.iter().find(|it| !TARGETS.iter().any(|target| matches(target, it)))
    {
        return Err(usage(format!("no target matches `{idle}`; `bench --list` names them")));
    }
    let wanted =
        |target: &&Target| filters.is_empty() || filters.iter().any(|it| matches(target, it));
    Ok(TARGETS.iter().filter(wanted).collect())
}
