//! Finding the source of a release when the user names none.

use std::fs;

use anyhow::{Context, Result, anyhow, ensure};

use super::fetch::{self, IfUnsigned};
use super::{Source, debian, release};
use crate::build::Base;
use crate::build::Version;
use crate::host::Host;
use crate::host::setup::source_packages::{installed_tarball, packaged_tarball, unpacked_tarball};

/// The branch's package if it is here, else the release itself, else the package from Debian.
pub fn near(host: &Host, release: &str) -> Result<Source> {
    let version = release::supported_version(release).context("cannot use the series' base")?;
    let branch = version.to_string();
    if let Some(tarball) = installed_tarball(&host.cache, &branch) {
        return Source::at(host, &tarball);
    }
    let mut failure = match download(host, release) {
        Ok(source) => return Ok(source),
        Err(error) => error,
    };
    let place = unpacked_tarball(&host.cache, &branch);
    if let Some(suite) = debian_suite(host, version) {
        match debian::unpack(&host.cache, &branch, suite) {
            Ok(tarball) => return Source::at(host, &tarball),
            Err(error) => failure = anyhow!("{failure:#}\n  {error:#}"),
        }
    }
    // So that the advice can be followed as it stands.
    let _only_a_courtesy = fs::create_dir_all(place.parent().unwrap_or(&place));
    Err(failure.context(format!(
        "there is no source of Linux {release}\n  \
         Save linux-{release}.tar.xz as {}, or name a tree with --kernel-src.\n  \
         {} is not installed, and fetching the release failed",
        place.display(),
        packaged_tarball(&branch).display(),
    )))
}

fn download(host: &Host, release: &str) -> Result<Source> {
    let is_own = |base: &Base| base.release(&host.assets).is_ok_and(|own| own == release);
    let if_unsigned =
        if Base::ALL.iter().any(is_own) { IfUnsigned::Refuse } else { IfUnsigned::Warn };
    let source = Source::at(host, &fetch::release(&host.cache, release, if_unsigned)?)?;
    // A signature does not cover the file's name.
    ensure!(
        [release, &format!("{release}.0")].contains(&source.release()),
        "the mirror gave Linux {} instead; run `clean`, and use another",
        source.release()
    );
    Ok(source)
}

/// Where to turn next. Somebody who names a mirror wants no other.
fn debian_suite(host: &Host, version: Version) -> Option<&'static str> {
    let is_of_version = |base: &&Base| base.version(&host.assets).is_ok_and(|own| own == version);
    let base = Base::ALL.iter().find(is_of_version)?;
    (fetch::users_mirror().is_none() && debian::is_possible()).then_some(base.debian_suite)
}
