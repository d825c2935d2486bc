//! The patch author's loop: `series edit`, `refresh`, `rebase`, `check`, `prove`, `coverage` and `export`.

pub(crate) mod check;
mod coverage;
pub(crate) mod edit;
pub(crate) mod export;
pub(crate) mod prove;
mod rebase;
pub(crate) mod refresh;

use std::process::ExitCode;

use anyhow::Result;

use super::options::target::TargetOptions;
use crate::error::usage;
use crate::host::Host;
use crate::kernel::Blueprint;
use crate::series::workspace::Workspace;

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    /// Make a git tree with a commit a patch, and print its path
    Edit(edit::Args),
    /// Save that tree's commits as patch files
    Refresh(refresh::Args),
    /// Move the series to the later release that --kernel-src names
    Rebase(rebase::Args),
    /// Report what checkpatch, W=1, sparse and other configurations find new in each patch
    Check(check::Args),
    /// Boot each prefix, and show the tests that each patch turns green or breaks
    Prove(prove::Args),
    /// Run tests on a kernel with gcov, and show which of each patch's added lines ran
    Coverage(coverage::Args),
    /// Write mails for `git send-email`, with a cover letter
    Export(export::Args),
}

pub(crate) fn run(host: &Host, command: &Command) -> Result<ExitCode> {
    match command {
        Command::Edit(args) => edit::run(host, args),
        Command::Refresh(args) => refresh::run(host, args),
        Command::Rebase(args) => rebase::run(host, args),
        Command::Check(args) => check::run(host, args),
        Command::Prove(args) => prove::run(host, args),
        Command::Coverage(args) => coverage::run(host, args),
        Command::Export(args) => export::run(host, args),
    }
}

/// The options' blueprint, if its series is not empty and applies.
fn applicable(host: &Host, options: &TargetOptions) -> Result<Blueprint> {
    let blueprint = options.blueprint(host)?;
    if blueprint.series.is_empty() {
        return Err(usage("the series has no patches"));
    }
    blueprint.patched(host)?;
    Ok(blueprint)
}

fn workspace(host: &Host, options: &TargetOptions) -> Result<Workspace> {
    Workspace::open(host, options.patches_path(host)?)
}

/// The command with the options that lead to the same tree.
fn command_line(host: &Host, verb: &str, options: &TargetOptions) -> String {
    let arguments = options.to_args();
    let quote = |word: &std::ffi::OsString| {
        format!(" {}", shlex::try_quote(&word.to_string_lossy()).unwrap_or_default())
    };
    let arguments: String = arguments.iter().map(quote).collect();
    format!("{} series {verb}{arguments}", host.assets.program())
}
