//! The tree's own `test_progs`, with only the series' selftest in it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::{clang, is_shared_by_tools};
use crate::digest::Key;
use crate::files;
use crate::host::Host;
use crate::kernel::{Blueprint, Profile, Target};
use crate::patches::Series;
use crate::progress::Step;
use crate::source::Source;
use crate::tree::{PatchedTree, Toolchain, WorkTree};

const FOLDER: &str = "tools/testing/selftests/bpf";

/// The hundreds of other tests take minutes to compile, and need a much larger config.
const KEPT: &[&str] = &["perf_sample.c", "test_perf_sample.c", "btf_data.c"];

/// The Makefile names these apart from its wildcards.
const EMPTIED: &[&str] = &["LSKELS=", "LSKELS_EXTRA=", "LINKED_SKELS=", "TRUNNER_EXTRA_FILES="];

pub fn test_progs(host: &Host, source: &Source, series: &Series) -> Result<PathBuf> {
    let patched = PatchedTree::new(&host.cache, source, series)?;
    let clang = clang()?.display().to_string();
    let compilers = Key::new()
        .with(Toolchain::version_of("gcc")?)
        .with(Toolchain::version_of(&clang)?)
        .finish();
    // The kernel is not in the key: it only supplies vmlinux.h, and CO-RE relocates the program.
    let key = Key::new().with(compilers).with(patched.digest_of(affects_selftest)).finish();

    let entry = host.cache.entry("selftest", &key, |entry| {
        let vmlinux = vmlinux(host, source, series)?;
        let tree = WorkTree::open(host, source, &format!("selftest-{}", &compilers.short()[..8]))?;
        tree.sync_to(&patched)?;
        keep_only_our_test(&tree.path().join(FOLDER))?;

        let step = Step::start("Building test_progs");
        let binary = compile(&tree, &clang, &vmlinux, &step).context("cannot build test_progs")?;
        step.finish();
        files::copy(&binary, &entry.join("test_progs"))
    })?;
    Ok(entry.join("test_progs"))
}

fn vmlinux(host: &Host, source: &Source, series: &Series) -> Result<PathBuf> {
    let target = Target::of_profile(host, Profile::Default)?;
    let blueprint =
        Blueprint { source: source.clone(), series: series.clone(), target, jobs: None };
    blueprint.build(host)?.vmlinux.context("a kernel that was built here has a vmlinux")
}

fn keep_only_our_test(selftests: &Path) -> Result<()> {
    for folder in ["prog_tests", "progs"].map(|name| selftests.join(name)) {
        for entry in
            fs::read_dir(&folder).with_context(|| format!("cannot read {}", folder.display()))?
        {
            let path = entry?.path();
            let is_kept = KEPT.iter().any(|name| path.ends_with(name));
            if !is_kept && path.extension().is_some_and(|extension| extension == "c") {
                files::remove(&path)?;
            }
        }
    }
    // Without the series there is no test to find, which is for the guest to report.
    files::replace(&selftests.join("prog_tests/empty.c"), "")
}

fn compile(tree: &WorkTree, clang: &str, vmlinux: &Path, step: &Step) -> Result<PathBuf> {
    let assign = |make: &mut Command, name: &str, path: &Path| {
        make.arg(format!("{name}={}", path.display()));
    };
    let output = tree.build_folder();

    // The bootstrap bpftool makes skeletons, in a third of the time that the whole one takes.
    let bpftool_output = output.join("bpftool-build/");
    fs::create_dir_all(&bpftool_output)?;
    let mut make = tree.make_in("tools/bpf/bpftool", None);
    assign(&mut make, "OUTPUT", &bpftool_output);
    make.args(["EXTRA_CFLAGS=-O0", "bootstrap"]);
    tree.run(make, step)?;

    // A cached vmlinux may be older than the header that was made from another.
    files::remove(&output.join("tools/include/vmlinux.h"))?;
    let mut make = tree.make_in(FOLDER, None);
    assign(&mut make, "OUTPUT", &output);
    assign(&mut make, "BPFTOOL", &bpftool_output.join("bootstrap/bpftool"));
    assign(&mut make, "VMLINUX_BTF", vmlinux);
    make.arg(format!("CLANG={clang}")).args(EMPTIED).arg("test_progs");
    tree.run(make, step)?;
    Ok(output.join("test_progs"))
}

fn affects_selftest(name: &str) -> bool {
    name.starts_with(FOLDER) || name == "tools/testing/selftests/lib.mk" || is_shared_by_tools(name)
}
