//! Getting a source package from the Debian mirror that the host's apt uses, as set-up does.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::host::cache::Cache;
use crate::host::process::{self, EphemeralFolder};
use crate::host::progress::Step;
use crate::host::setup::source_packages::{package_name, unpacked_tarball};

/// Set-up's own code, which must be shell. Its arguments are a folder, a package and a suite.
const SCRIPT: &str = concat!(
    include_str!("../../../../scripts/lib/common.sh"),
    include_str!("../../../../scripts/lib/debian-suites.sh"),
    r#"tools=$1; unpack_source "$2" "$3""#,
);

pub fn is_possible() -> bool {
    ["apt-get", "dpkg-deb"].into_iter().all(|program| process::which(program).is_some())
}

/// Puts the branch's tarball where set-up would. apt checks it against Debian's signature.
pub fn unpack(cache: &Cache, branch: &str, suite: &str) -> Result<PathBuf> {
    let (package, tarball) = (package_name(branch), unpacked_tarball(cache, branch));
    let _fetching = cache.lock(&package)?;
    if tarball.exists() {
        return Ok(tarball);
    }
    let step = Step::start(format!("Fetching {package} from Debian's {suite}"));
    let staging = cache.scratch()?;
    // As root, apt downloads as the user _apt, who may have no way into the cache.
    let downloads = EphemeralFolder::guard(tempfile::tempdir()?)?;
    fs::set_permissions(downloads.path(), Permissions::from_mode(0o755))?;

    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", SCRIPT, "sh"]).arg(staging.path()).args([&package, suite]);
    let output = process::capture(shell.env("TMPDIR", downloads.path()))?;
    let said = String::from_utf8_lossy(&output.stderr);
    // The first line only announces the work.
    let quoted: String = said.lines().skip(1).map(|line| format!("\n    {line}")).collect();
    ensure!(output.status.success(), "apt cannot get {package} from Debian's {suite}{quoted}");

    let staged = staging.path().join(format!("sources/{package}.tar.xz"));
    fs::create_dir_all(tarball.parent().unwrap_or(&tarball))
        .and_then(|()| fs::rename(staged, &tarball))
        .with_context(|| format!("cannot write {}", tarball.display()))?;
    step.finish();
    Ok(tarball)
}
