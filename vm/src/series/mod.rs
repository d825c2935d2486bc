//! The patch author's loop: `series edit`, `refresh`, `check`, `prove` and `export`.

mod check;
mod edit;
mod export;
mod memo;
mod prove;
mod refresh;
mod repository;
mod workspace;

use std::process::ExitCode;

use anyhow::Result;

use crate::error::usage;
use crate::host::Host;
use crate::kernel::{KernelOptions, Recipe};
use crate::tree::PatchedTree;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Make a git tree with a commit a patch, and print its path
    Edit(edit::Args),
    /// Save that tree's commits as patch files
    Refresh(refresh::Args),
    /// Report what checkpatch, W=1, sparse and other configurations find new in each patch
    Check(check::Args),
    /// Boot each prefix, and show the tests that each patch turns green or breaks
    Prove(prove::Args),
    /// Write mails for `git send-email`, with a cover letter
    Export(export::Args),
}

pub fn run(host: &Host, command: &Command) -> Result<ExitCode> {
    match command {
        Command::Edit(args) => edit::run(host, args),
        Command::Refresh(args) => refresh::run(host, args),
        Command::Check(args) => check::run(host, args),
        Command::Prove(args) => prove::run(host, args),
        Command::Export(args) => export::run(host, args),
    }
}

/// The options' recipe, if its series is not empty and applies.
fn applicable_recipe(host: &Host, options: &KernelOptions) -> Result<Recipe> {
    let recipe = options.recipe(host)?;
    if recipe.series.is_empty() {
        return Err(usage("the series has no patches"));
    }
    PatchedTree::new(&host.cache, &recipe.source, &recipe.series)?;
    Ok(recipe)
}
