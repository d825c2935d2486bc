//! The tarballs of Debian's `linux-source-BRANCH` packages.

use std::env;
use std::path::{Path, PathBuf};

use crate::cache::Cache;

/// The package's tarball: installed, or else unpacked from another suite by scripts/set-up.
pub(crate) fn installed_tarball(cache: &Cache, branch: &str) -> Option<PathBuf> {
    let unpacked = tarball_in(&cache.root().join("tools/sources"), branch);
    [packaged_tarball(branch), unpacked].into_iter().find(|path| path.exists())
}

/// Where Debian's `linux-source-BRANCH` puts its tarball.
pub fn packaged_tarball(branch: &str) -> PathBuf {
    let folder = env::var_os("PERFSIEVE_SOURCE_PACKAGES").unwrap_or_else(|| "/usr/src".into());
    tarball_in(Path::new(&folder), branch)
}

fn tarball_in(folder: &Path, branch: &str) -> PathBuf {
    folder.join(format!("linux-source-{branch}.tar.xz"))
}
