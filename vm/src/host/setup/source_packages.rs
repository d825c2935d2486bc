//! The tarballs of Debian's `linux-source-BRANCH` packages.

use std::env;
use std::path::{Path, PathBuf};

use crate::host::cache::Cache;

/// The package's tarball: installed, or else unpacked from another suite.
pub fn installed_tarball(cache: &Cache, branch: &str) -> Option<PathBuf> {
    [packaged_tarball(branch), unpacked_tarball(cache, branch)].into_iter().find(|it| it.exists())
}

pub fn unpacked_tarball(cache: &Cache, branch: &str) -> PathBuf {
    tarball_in(&cache.root().join("tools/sources"), branch)
}

pub fn package_name(branch: &str) -> String {
    format!("linux-source-{branch}")
}

/// Where Debian's `linux-source-BRANCH` puts its tarball.
pub fn packaged_tarball(branch: &str) -> PathBuf {
    let folder = env::var_os("PERFSIEVE_SOURCE_PACKAGES").unwrap_or_else(|| "/usr/src".into());
    tarball_in(Path::new(&folder), branch)
}

fn tarball_in(folder: &Path, branch: &str) -> PathBuf {
    folder.join(format!("{}.tar.xz", package_name(branch)))
}
