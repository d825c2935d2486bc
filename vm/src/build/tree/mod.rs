//! Work trees: where a patched source is laid out and `make` runs.

mod changes;
mod home;
mod patched;
mod repair;
mod sync;
mod toolchain;

use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

pub use self::patched::PatchedTree;
pub use self::toolchain::Toolchain;
use crate::build::patches::Series;
use crate::build::source::Source;
use crate::host::Host;
use crate::host::cache::{Cache, WorkFolder};
use crate::host::error::usage;
use crate::host::files;
use crate::host::process::Log;
use crate::host::progress::Step;

/// Directly inside the tree, so that Kbuild hands the compiler only relative paths, and a compiler
/// cache can serve one work tree from another.
pub const BUILD_FOLDER: &str = ".build";

/// A tree and its build folder, locked for as long as the value lives. Variants of one source take
/// turns in it, so `make` sees only what differs between them.
///
/// Its files may be hard links into the cache: replace one, but never write to it.
#[derive(Debug)]
pub struct WorkTree {
    cache: Cache,
    folder: WorkFolder,
    path: PathBuf,
}

impl WorkTree {
    /// The one tree for this source and purpose. [`sync`](Self::sync) fills it.
    pub fn open(host: &Host, source: &Source, purpose: &str) -> Result<WorkTree> {
        let root = host.cache.root().display().to_string();
        if let Some(bad) = root.chars().find(|&c| !c.is_alphanumeric() && !"/._-+@~".contains(c)) {
            return Err(usage(format!(
                "Kbuild cannot work below {root}, which has {bad:?} in it; \
                 name another folder in PERFSIEVE_CACHE"
            )));
        }
        let folder = home::open(&host.cache, source, purpose)?;
        let tree =
            WorkTree { cache: host.cache.clone(), path: folder.path().join("linux"), folder };
        repair::after_interruption(&tree.build_folder(), &tree.beside("building"))?;
        files::remove(&tree.beside("tmp"))?;
        fs::create_dir(tree.beside("tmp"))?;
        Ok(tree)
    }

    /// Makes the tree equal to `source` plus `series`, rewriting only the files that differ.
    pub fn sync(&self, source: &Source, series: &Series) -> Result<()> {
        self.sync_to(&PatchedTree::new(&self.cache, source, series)?)
    }

    pub fn sync_to(&self, wanted: &PatchedTree) -> Result<()> {
        sync::run(self, wanted)?;
        Ok(fs::create_dir_all(self.build_folder())?)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn build_folder(&self) -> PathBuf {
        self.path.join(BUILD_FOLDER)
    }

    pub fn make(&self, toolchain: &Toolchain, jobs: Option<NonZeroUsize>) -> Command {
        let mut make = self.make_in("", jobs);
        make.arg(format!("O={BUILD_FOLDER}")).args(toolchain.make_arguments());
        make
    }

    /// `make` in a folder of the tree, with none of the user's toolchain settings.
    pub fn make_in(&self, folder: &str, jobs: Option<NonZeroUsize>) -> Command {
        let mut make = toolchain::make(jobs);
        make.current_dir(self.path.join(folder));
        // A killed compiler leaves its temporary files, and the cache may be inside a repository.
        make.env("TMPDIR", self.beside("tmp")).env("GIT_CEILING_DIRECTORIES", self.folder.path());
        make
    }

    /// Runs a build command. If it does not succeed, the next run distrusts what it wrote.
    pub fn run(&self, command: Command, step: &Step) -> Result<()> {
        let marker = self.beside("building");
        repair::after_interruption(&self.build_folder(), &marker)?;
        let mut log = Log::create(&self.log())?.holding(self.folder.lock());
        self.forget_changes()?;
        files::replace(&marker, "")?;
        log.run(command, step)?;
        files::remove(&marker)
    }

    /// The output of the last [`run`](Self::run).
    pub fn log(&self) -> PathBuf {
        self.beside("build.log")
    }

    /// A file that belongs to the work tree but is no part of the source.
    pub fn beside(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }
}
