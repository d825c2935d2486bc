//! Naming a missing tool before a build, which may need it only in its last minute.

use std::env;

use anyhow::{Result, ensure};

use super::probe::Wanted;
use super::table::BuildNeed;
use super::{Probe, Row, System, rows};
use crate::host::Arch;
use crate::host::cache::Cache;
use crate::host::process;

/// With one of these, the build may find a header that plain `gcc` does not.
const HEADER_SETTINGS: &[&str] = &["HOSTCC", "HOSTCFLAGS", "LLVM", "PKG_CONFIG_PATH"];

/// `config` has a line for each option that the build asks for.
pub fn check_kernel_tools(cache: &Cache, config: &str) -> Result<()> {
    let is_needed = |row: &Row| match row.build_need {
        BuildNeed::Never | BuildNeed::FullPerf | BuildNeed::Guest(_) | BuildNeed::Cross(_) => false,
        BuildNeed::Kernel => true,
        BuildNeed::KernelWithOption(name) => {
            let wanted = format!("CONFIG_{name}=y");
            config.lines().any(|line| line == wanted)
        }
    };
    check(cache, "a kernel build", |row| is_needed(row) && !is_users_choice(row))
}

pub fn check_full_perf_libraries(cache: &Cache) -> Result<()> {
    check(cache, "a full perf", |row| row.build_need == BuildNeed::FullPerf)
}

/// Passes if `compiler` is not the usual one for `arch`: running that says what is wrong with it.
pub fn check_cross_compiler(cache: &Cache, arch: &'static Arch, compiler: &str) -> Result<()> {
    check(cache, &format!("a build for {arch}"), |row| {
        row.build_need == BuildNeed::Cross(arch)
            && matches!(row.wanted(), Wanted::Probed(Probe::Program(name)) if name == compiler)
    })
}

/// What it takes to build and list a guest's programs on a host of another architecture.
pub fn check_cross_guest(cache: &Cache, arch: &'static Arch) -> Result<()> {
    // Distributions keep the cross compiler's headers in different places.
    check(cache, &format!("a guest for {arch}"), |row| {
        row.build_need == BuildNeed::Cross(arch)
            && !matches!(row.wanted(), Wanted::Probed(Probe::Header(_)))
    })
}

fn check(cache: &Cache, build: &str, is_needed: impl Fn(&Row) -> bool) -> Result<()> {
    let missing: Vec<_> =
        rows(Arch::default_guest()).filter(|row| is_needed(row) && !row.is_met(cache)).collect();
    let list: String =
        missing.iter().map(|row| format!("\n  {}, which {}", row.wanted(), row.purpose)).collect();
    ensure!(
        missing.is_empty(),
        "{build} needs what this host lacks:{list}{}",
        System::identify().remedy(&missing.iter().collect::<Vec<_>>())
    );
    Ok(())
}

/// Whether the user's toolchain takes the place of what the probe looks for.
fn is_users_choice(row: &Row) -> bool {
    let is_set = |name: &str| env::var(name).is_ok_and(|value| !value.trim().is_empty());
    match row.wanted() {
        Wanted::Probed(Probe::Program("pahole")) => is_set("PAHOLE"),
        Wanted::Probed(Probe::Header(_)) => {
            HEADER_SETTINGS.iter().copied().any(is_set) || process::which("gcc").is_none()
        }
        _ => false,
    }
}
