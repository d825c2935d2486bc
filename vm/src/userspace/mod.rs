//! Programs for the guest that come out of a kernel tree. They are dynamically linked.

pub(crate) mod kselftest;
mod perf;
mod perf_features;
mod platform;
pub(crate) mod test_progs;

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result};

pub(crate) use self::perf::{
    Edition, perf_edition, perf_for, perf_make, perf_tests, upstream_perf_for,
};
pub use self::perf::{perf, perf_with_jobs, upstream_filter_test, upstream_perf, upstream_source};
pub(crate) use self::platform::Platform;
pub use self::test_progs::test_progs;
pub(crate) use self::test_progs::test_progs_for;
use crate::host::Host;
use crate::kernel::Blueprint;
use crate::patches::Series;
use crate::process;

/// Whether a series leaves perf or the BPF selftests other than ours does, on the same source.
pub(crate) fn tools_differ_from_ours(host: &Host, blueprint: &Blueprint) -> Result<bool> {
    let ours =
        blueprint.with_series(Series::load(&blueprint.target.base.series_folder(&host.assets))?);
    let Ok(ours) = ours.patched(host) else { return Ok(true) };
    let is_tool =
        |name: &str| name.starts_with("tools/perf/") || test_progs::affects_selftest(name);
    Ok(ours.digest_of(is_tool) != blueprint.patched(host)?.digest_of(is_tool))
}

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
