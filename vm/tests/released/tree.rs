use std::fmt::Debug;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use perfsieve::cache::Cache;
use perfsieve::digest::Digest;
use perfsieve::files::Content;
use perfsieve::host::Host;
use perfsieve::patches::Series;
use perfsieve::progress::Step;
use perfsieve::source::{Scope, Source, SourceFile};
use perfsieve::tree::{PatchedTree, Toolchain, WorkTree};

fn patched_tree<'a>()
where
    PatchedTree<'static>: Debug + Send + Sync,
{
    let _: fn(&Cache, &'a Source, &Series) -> Result<PatchedTree<'a>> = PatchedTree::new;
    let _: fn(&PatchedTree<'a>, Scope) -> Digest = PatchedTree::digest_of;
    let _: fn(&PatchedTree<'a>, &str) -> Result<Option<Content>> = PatchedTree::read;
    let _: fn(&PatchedTree<'a>, &str) -> Result<Option<SourceFile>> = PatchedTree::file;
}

fn toolchain()
where
    Toolchain: Clone + Debug + Default + Send + Sync,
{
    let _: fn() -> Toolchain = Toolchain::from_environment;
    let _: fn(&Toolchain) -> Result<Digest> = Toolchain::digest;
    let _: fn(&str) -> Result<String> = Toolchain::version_of;
}

fn toolchain_make_arguments(this: &Toolchain) -> impl Iterator<Item = String> {
    Toolchain::make_arguments(this)
}

fn work_tree()
where
    WorkTree: Debug + Send + Sync,
{
    let _: fn(&Host, &Source, &str) -> Result<WorkTree> = WorkTree::open;
    let _: fn(&WorkTree, &Source, &Series) -> Result<()> = WorkTree::sync;
    let _: fn(&WorkTree, &PatchedTree<'_>) -> Result<()> = WorkTree::sync_to;
    let _: fn(&WorkTree) -> &Path = WorkTree::path;
    let _: fn(&WorkTree) -> PathBuf = WorkTree::build_folder;
    let _: fn(&WorkTree, Option<NonZeroUsize>) -> Command = WorkTree::make;
    let _: fn(&WorkTree, &str, Option<NonZeroUsize>) -> Command = WorkTree::make_in;
    let _: fn(&WorkTree, Command, &Step) -> Result<()> = WorkTree::run;
    let _: fn(&WorkTree) -> PathBuf = WorkTree::log;
    let _: fn(&WorkTree, &str) -> PathBuf = WorkTree::beside;
}
