//! The files that the options name, and what a command does with each.

use std::path::{Path, PathBuf};

use anyhow::Result;
use walkdir::WalkDir;

use super::kernel::{KernelOptions, Patches};
use super::machine::MachineOptions;
use super::run::RunOptions;
use super::test_request::TestOptions;
use crate::build::patches::series_file;
use crate::guest::Setup;
use crate::host::Host;
use crate::host::named_files::{NamedFiles, Usage};
use crate::host::run_folder::RunFolder;
use crate::run::TestPlan;

/// What the runner reads of its own without being told to.
const SHIPPED: [&str; 3] = ["expectations", "kernel-config", "patches"];

impl TestOptions {
    /// Refuses a call in which an output would overwrite an input or another output, and keeps
    /// fetches from doing so later. `files` holds the command's own outputs, still untouched.
    pub fn protect_files(
        &self,
        host: &Host,
        plan: &mut TestPlan,
        mut files: NamedFiles,
    ) -> Result<()> {
        files.add("the suite's", Usage::Input, plan.specs.iter().flat_map(|it| it.sources(host)));
        add_those_of(&mut files, host, &self.run, &self.kernel, &self.machine);
        plan.setup.protect(files)
    }
}

/// Like [`TestOptions::protect_files`], for a command that has no suites.
pub fn protect_files(
    host: &Host,
    (run, kernel, machine): (&RunOptions, &KernelOptions, &MachineOptions),
    setup: &mut Setup,
) -> Result<()> {
    let mut files = NamedFiles::default();
    add_those_of(&mut files, host, run, kernel, machine);
    setup.protect(files)
}

fn add_those_of(
    files: &mut NamedFiles,
    host: &Host,
    run: &RunOptions,
    kernel: &KernelOptions,
    machine: &MachineOptions,
) {
    files.add_standard_streams();
    files.add("a file of --run-dir", Usage::Folder(RunFolder::writes), &run.run_dir);
    files.add("--expect", Usage::Input, &run.expect);
    files.add("--kernel-src", Usage::Input, &kernel.kernel_src);
    files.add("--kernel-image", Usage::Input, &kernel.kernel_image);
    files.add(
        "the image's",
        Usage::Input,
        kernel.kernel_image.iter().flat_map(|it| companions(it)),
    );
    files.add("--config", Usage::Input, &kernel.config);
    files.add("--base-config", Usage::Input, &kernel.base_config);
    files.add("--vmlinux", Usage::Input, &machine.vmlinux);
    if let Some(Patches::Path(path)) = &kernel.patches {
        files.add("--patches", Usage::Input, places_of_patches(path));
    }
    files.add("perfsieve's", Usage::Input, SHIPPED.map(|name| host.assets.root().join(name)));
}

/// The config and symbols that the runner looks for beside an image, or in its build folder.
fn companions(image: &Path) -> impl Iterator<Item = PathBuf> {
    let folders = [1, 4].into_iter().filter_map(|level| image.ancestors().nth(level));
    let paths = folders.flat_map(|it| ["config", ".config", "vmlinux"].map(|name| it.join(name)));
    paths.filter(|path| path.is_file())
}

/// A `series` file lists patches in its folder, and links there may lead to others.
fn places_of_patches(path: &Path) -> Vec<PathBuf> {
    let is_list = path.ends_with(series_file::NAME) && !path.is_dir();
    let top = if is_list { path.with_file_name(".") } else { path.to_owned() };
    let entries = WalkDir::new(&top).min_depth(1).max_depth(3).into_iter().flatten();
    let links = entries.filter(|it| it.path_is_symlink()).map(|it| it.into_path());
    links.chain([path.to_owned(), top]).collect()
}
