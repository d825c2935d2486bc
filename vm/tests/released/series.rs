use std::fmt::Debug;
use std::process::ExitCode;

use anyhow::Result;
use perfsieve::host::Host;
use perfsieve::series::{self, Command};

fn items() {
    let _: fn(&Host, &Command) -> Result<ExitCode> = series::run;
}

fn command(value: Command)
where
    Command: Debug + clap::FromArgMatches + clap::Subcommand + Send + Sync,
{
    match value {
        Command::Edit(field) => is_options(field),
        Command::Refresh(field) => is_options(field),
        Command::Check(field) => is_options(field),
        Command::Prove(field) => is_options(field),
        Command::Export(field) => is_options(field),
    }
}

/// The commands' option types were never nameable, so their traits are all that a user has.
fn is_options(_: impl clap::Args + Debug + Send + Sync) {}
