//! Programs for the guest that come out of a kernel tree. They are dynamically linked.

mod perf;
mod selftest;

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result};

pub use self::perf::{perf, perf_with_jobs, upstream_filter_test, upstream_perf, upstream_source};
pub use self::selftest::test_progs;
use crate::process;

/// The compiler for BPF programs.
fn clang() -> Result<PathBuf> {
    let chosen = env::var_os("CLANG").map(PathBuf::from);
    chosen
        .or_else(|| ["clang-19", "clang"].into_iter().find_map(process::which))
        .context("neither clang-19 nor clang is in PATH: install one, or set CLANG")
}

/// What every tool is made from, besides its own folder.
fn is_shared_by_tools(name: &str) -> bool {
    const SHARED: &[&str] = &[
        "kernel/bpf/disasm.",
        "scripts/bpf_doc.py",
        "tools/arch/",
        "tools/bpf/",
        "tools/build/",
        "tools/include/",
        "tools/lib/",
        "tools/scripts/",
    ];
    name == "Makefile" || SHARED.iter().any(|prefix| name.starts_with(prefix))
}
