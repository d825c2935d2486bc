//! Naming a missing tool before a kernel build, which may need it only in its last minute.

use std::env;

use anyhow::{Result, ensure};

use super::table::KernelNeed;
use super::{Probe, Row, System, rows};
use crate::cache::Cache;
use crate::process;

/// With one of these, the build may find a header that plain `gcc` does not.
const HEADER_SETTINGS: &[&str] = &["HOSTCC", "HOSTCFLAGS", "LLVM", "PKG_CONFIG_PATH"];

/// `config` has a line for each option that the build asks for.
pub(crate) fn check_kernel_tools(cache: &Cache, config: &str) -> Result<()> {
    let is_needed = |row: &Row| match row.kernel_need {
        KernelNeed::Never => false,
        KernelNeed::Always => true,
        KernelNeed::WithOption(name) => {
            let wanted = format!("CONFIG_{name}=y");
            config.lines().any(|line| line == wanted)
        }
    };
    let missing: Vec<_> = rows()
        .filter(|row| is_needed(row) && !is_users_choice(row) && !row.is_met(cache))
        .collect();
    let list: String =
        missing.iter().map(|row| format!("\n  {}, which {}", row.probe(), row.purpose)).collect();
    ensure!(
        missing.is_empty(),
        "a kernel build needs what this host lacks:{list}{}",
        System::identify().remedy(&missing.iter().collect::<Vec<_>>())
    );
    Ok(())
}

/// Whether the user's toolchain takes the place of what the probe looks for.
fn is_users_choice(row: &Row) -> bool {
    let is_set = |name: &str| env::var(name).is_ok_and(|value| !value.trim().is_empty());
    match row.probe() {
        Probe::Program("pahole") => is_set("PAHOLE"),
        Probe::Header(_) => {
            HEADER_SETTINGS.iter().copied().any(is_set) || process::which("gcc").is_none()
        }
        _ => false,
    }
}
