//! Building a kernel, or finding that it has been built.

use std::num::NonZeroUsize;
use std::path::Path;

use anyhow::{Context, Result};

use super::{Config, Identity, Kernel, Profile, identity};
use crate::digest::{Digest, Key};
use crate::files;
use crate::host::Host;
use crate::patches::Series;
use crate::progress::Step;
use crate::source::Source;
use crate::tree::{PatchedTree, Toolchain, WorkTree};

/// What the kernel's own build compiles from `tools/`.
const BUILD_TOOLS: &[&str] =
    &["arch/", "bpf/resolve_btfids/", "build/", "include/", "lib/", "objtool/", "scripts/"];
const PERF_LIBRARIES: &[&str] = &["lib/api/", "lib/perf/", "lib/traceevent/"];

/// All that goes into a kernel, but for the toolchain, which the environment chooses.
#[derive(Debug, Clone)]
pub struct Recipe {
    pub source: Source,
    pub series: Series,
    /// Chooses the work tree. Fragments share it, so adding one is an incremental build.
    pub profile: Profile,
    pub config: Config,
    pub jobs: Option<NonZeroUsize>,
}

impl Recipe {
    pub fn build(&self, host: &Host) -> Result<Kernel> {
        let patched = PatchedTree::new(&host.cache, &self.source, &self.series)?;
        let toolchain = Toolchain::from_environment().digest()?;
        let key = Key::new()
            .with(patched.digest_of(affects_kernel))
            .with(self.config.to_text())
            .with(toolchain);

        let entry = host.cache.entry("kernel", &key.finish(), |entry| {
            let tree = self.work_tree(host, toolchain)?;
            tree.sync_to(&patched)?;
            self.compile(&tree, &patched, entry)
                .with_context(|| format!("cannot build Linux {}", self.label()))
        })?;

        let image = entry.join("bzImage");
        let mut identity = Identity::of_image(&image)
            .with_context(|| format!("{} is damaged; run `clean`", image.display()))?;
        identity.build_id = Some(files::read_or_empty(&entry.join("build-id"))?);
        Ok(Kernel {
            label: self.label(),
            image,
            vmlinux: Some(entry.join("vmlinux")),
            config: Some(entry.join("config")),
            release: identity.release().to_owned(),
            profile: self.profile,
            identity,
        })
    }

    /// Where [`build`](Self::build) runs `make`, given the digest of its toolchain.
    pub fn work_tree(&self, host: &Host, toolchain: Digest) -> Result<WorkTree> {
        let purpose = format!("kernel-{}-{}", self.profile, &toolchain.short()[..8]);
        WorkTree::open(host, &self.source, &purpose)
    }

    fn compile(&self, tree: &WorkTree, patched: &PatchedTree, entry: &Path) -> Result<()> {
        let step = Step::start(format!("Building Linux {}", self.label()));
        self.configure(tree, patched.digest_of(affects_config), &step)?;
        self.make(tree, &["bzImage"], &step)?;

        let built = tree.build_folder();
        self.config.check(&files::read_or_empty(&built.join(".config"))?)?;
        Identity::of_image(&built.join("arch/x86/boot/bzImage")).context("bad bzImage")?;
        files::copy(&built.join("arch/x86/boot/bzImage"), &entry.join("bzImage"))?;
        files::copy(&built.join("vmlinux"), &entry.join("vmlinux"))?;
        files::copy(&built.join(".config"), &entry.join("config"))?;
        let build_id = identity::build_id_of(&entry.join("vmlinux")).context("bad vmlinux")?;
        files::replace(&entry.join("build-id"), build_id)?;
        step.finish();
        Ok(())
    }

    /// Runs Kconfig, unless neither its input nor its output has changed since it last ran.
    fn configure(&self, tree: &WorkTree, kconfig_files: Digest, step: &Step) -> Result<()> {
        let (request, dot_config) = (self.config.to_text(), tree.build_folder().join(".config"));
        let state = || -> Result<Digest> {
            let granted = files::read_or_empty(&dot_config)?;
            Ok(Key::new().with(&request).with(kconfig_files).with(granted).finish())
        };
        let record = tree.beside("configured");
        if files::read_or_empty(&record)? == state()?.as_str() {
            return Ok(());
        }
        let fragment = tree.beside("requested.config");
        files::replace(&fragment, &request)?;
        self.make(
            tree,
            &[&format!("KCONFIG_ALLCONFIG={}", fragment.display()), "allnoconfig"],
            step,
        )?;
        self.config.check(&files::read_or_empty(&dot_config)?)?;
        // On its own, so that interrupting the long build casts no doubt on objtool: every object
        // depends on it.
        self.make(tree, &["prepare"], step)?;
        files::replace(&record, state()?)
    }

    fn make(&self, tree: &WorkTree, arguments: &[&str], step: &Step) -> Result<()> {
        let mut make = tree.make(self.jobs);
        if !cfg!(target_arch = "x86_64") {
            make.arg("ARCH=x86");
        }
        make.args(arguments);
        tree.run(make, step)
    }

    fn label(&self) -> String {
        let patches = match self.series.patches().len() {
            0 => String::new(),
            1 => " + 1 patch".to_owned(),
            count => format!(" + {count} patches"),
        };
        let profile = if self.profile == Profile::Default {
            String::new()
        } else {
            format!(" ({})", self.profile)
        };
        format!("{}{patches}{profile}", self.source.release())
    }
}

fn affects_kernel(name: &str) -> bool {
    match name.strip_prefix("tools/") {
        Some(tool) => {
            let is_in = |folders: &[&str]| folders.iter().any(|folder| tool.starts_with(folder));
            is_in(BUILD_TOOLS) && !is_in(PERF_LIBRARIES)
        }
        None if name.starts_with("Documentation/") => name.ends_with("/Kconfig"),
        None => name != "MAINTAINERS",
    }
}

fn affects_config(name: &str) -> bool {
    name.contains("Kconfig") || name.starts_with("scripts/") || name == "Makefile"
}
