use std::fmt::Debug;
use std::process::ExitCode;

use anyhow::Result;
use perfsieve::cache::Cache;
use perfsieve::commands::build::{self, Target};
use perfsieve::commands::vm_run::{self, RunArgs, ShellArgs};
use perfsieve::commands::{bench, clean, dist, doctor, vm_test};
use perfsieve::error::Status;
use perfsieve::host::Host;
use perfsieve::kernel::KernelOptions;
use perfsieve::verdict::Verdict;

use crate::is;

fn bench_items() {
    let _: fn(&Host, &bench::Args) -> Result<ExitCode> = bench::run;
}

fn bench_args()
where
    bench::Args: clap::Args + Debug + clap::FromArgMatches + Send + Sync,
{
}

fn build_items() {
    let _: fn(&Host, &Target) -> Result<ExitCode> = build::run;
}

fn target(value: Target)
where
    Target: Debug + clap::FromArgMatches + clap::Subcommand + Send + Sync,
{
    match value {
        Target::Kernel(field) => is::<KernelOptions>(field),
        Target::Perf(field) => is::<KernelOptions>(field),
    }
}

fn clean_items() {
    let _: fn(&Cache, &clean::Args) -> Result<ExitCode> = clean::run;
}

fn clean_args()
where
    clean::Args: clap::Args + Debug + clap::FromArgMatches + Send + Sync,
{
}

fn dist_items() {
    let _: fn(&Host) -> Result<ExitCode> = dist::run;
}

fn doctor_items() {
    let _: fn(&Host, &doctor::Args) -> Result<ExitCode> = doctor::run;
}

fn doctor_args()
where
    doctor::Args: clap::Args + Debug + clap::FromArgMatches + Send + Sync,
{
}

fn vm_run_items() {
    let _: fn(&Host, &RunArgs) -> Result<ExitCode> = vm_run::run;
    let _: fn(&Host, &ShellArgs) -> Result<ExitCode> = vm_run::shell;
}

fn run_args()
where
    RunArgs: clap::Args + Debug + clap::FromArgMatches + Send + Sync,
{
}

fn shell_args()
where
    ShellArgs: clap::Args + Debug + clap::FromArgMatches + Send + Sync,
{
}

fn vm_test_items() {
    let _: fn(&Host, &vm_test::Args) -> Result<ExitCode> = vm_test::run;
    let _: fn(Verdict) -> Status = vm_test::status;
}

fn vm_test_args()
where
    vm_test::Args: clap::Args + Debug + clap::FromArgMatches + Send + Sync,
{
}
