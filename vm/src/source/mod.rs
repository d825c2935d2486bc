//! The kernel source before any patch: an unpacked tarball, or a developer's tree.

mod archive;
mod directory;
mod fetch;
mod file;
mod linked_folder;
mod links;
mod listing;
mod manifest;
mod stamp;

use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result};

pub use self::file::SourceFile;
pub use self::manifest::Manifest;
use crate::digest::{Digest, Key};
use crate::error::OrUsage;
use crate::files::Content;
use crate::host::Host;
use crate::patches::Series;
use crate::process;

/// The files that something depends on, by their path in the tree.
pub type Scope = fn(&str) -> bool;

#[derive(Debug, Clone)]
pub struct Source {
    dir: PathBuf,
    release: String,
    origin: Origin,
}

#[derive(Debug, Clone)]
enum Origin {
    /// Unpacked in the cache, where it never changes.
    Archive(Digest),
    /// The user's folder, as it was when this run looked.
    Directory(Arc<directory::Scan>),
}

impl Source {
    /// The tree or tarball at `path`, or else the base of perfsieve's own series.
    pub fn open(host: &Host, path: Option<&Path>) -> Result<Source> {
        match path {
            Some(path) => Source::at(host, path),
            None => {
                let series = Series::load(&host.assets.patches())?;
                Source::near(host, series.base().context("patches/series names no base")?)
            }
        }
    }

    /// Debian's source package for the branch of `release` or, without one, `release` itself.
    pub fn near(host: &Host, release: &str) -> Result<Source> {
        let branch = release.split(['.', '-']).take(2).collect::<Vec<_>>().join(".");
        let packaged = packaged_tarball(&branch);
        if packaged.exists() {
            return Source::at(host, &packaged);
        }
        let tarball = fetch::release(&host.cache, release).with_context(|| {
            format!("{} is not installed, and fetching Linux {release} failed", packaged.display())
        })?;
        Source::at(host, &tarball)
    }

    fn at(host: &Host, path: &Path) -> Result<Source> {
        let unusable = format!("cannot use {} as kernel source", path.display());
        let path = path.canonicalize().or_usage(&unusable)?;
        if path.is_dir() {
            let release = release_of(&path).or_usage(&unusable)?;
            let scan = directory::scan(&host.cache, &path)?;
            return Ok(Source { dir: path, release, origin: Origin::Directory(scan.into()) });
        }
        let (dir, digest) = archive::unpack(&host.cache, &path).context(unusable)?;
        Ok(Source { release: release_of(&dir)?, dir, origin: Origin::Archive(digest) })
    }

    /// Only for reading. A developer's tree may also hold build products and `.git`.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// As in `6.1.195` or `6.13.0-rc2`.
    pub fn release(&self) -> &str {
        &self.release
    }

    pub fn digest(&self) -> Digest {
        self.digest_of(|_| true)
    }

    /// Changes if a file in `scope` does.
    pub fn digest_of(&self, scope: Scope) -> Digest {
        match &self.origin {
            Origin::Archive(digest) => *digest,
            Origin::Directory(scan) => scan.manifest.digest_of(scope),
        }
    }

    /// What stays the same while a developer edits the tree.
    pub fn lineage(&self) -> Digest {
        match &self.origin {
            Origin::Archive(digest) => *digest,
            Origin::Directory(_) => {
                Key::new().with(self.dir.as_os_str().as_encoded_bytes()).finish()
            }
        }
    }

    /// The source files of a developer's tree. A tarball holds nothing else.
    pub fn manifest(&self) -> Option<&Manifest> {
        match &self.origin {
            Origin::Archive(_) => None,
            Origin::Directory(scan) => Some(&scan.manifest),
        }
    }

    /// One file, with the content that [`digest`](Self::digest) stands for.
    pub fn read(&self, name: &str) -> Result<Option<Content>> {
        self.file(name)?.map(SourceFile::load).transpose()
    }

    /// Like [`read`](Self::read), for a file that may be too large for memory.
    pub fn file(&self, name: &str) -> Result<Option<SourceFile>> {
        match &self.origin {
            Origin::Archive(_) => SourceFile::read(&self.dir.join(name)),
            Origin::Directory(scan) => scan.read(&self.dir, name),
        }
    }

    /// Makes a copy that may be edited.
    pub fn copy_to(&self, destination: &Path) -> Result<()> {
        fs::create_dir_all(destination)
            .with_context(|| format!("cannot create {}", destination.display()))?;
        let Some(manifest) = self.manifest() else {
            let mut copy = Command::new("cp");
            copy.args(["-a", "--reflink=auto"]).arg(self.dir.join(".")).arg(destination);
            return process::stdout(&mut copy).map(drop);
        };
        manifest.names().try_for_each(|name| {
            self.file(name)?.map_or(Ok(()), |file| file.write(&destination.join(name)))
        })
    }
}

/// Where Debian's `linux-source-BRANCH` puts its tarball.
pub fn packaged_tarball(branch: &str) -> PathBuf {
    let folder = env::var_os("PERFSIEVE_SOURCE_PACKAGES").unwrap_or_else(|| "/usr/src".into());
    Path::new(&folder).join(format!("linux-source-{branch}.tar.xz"))
}

fn release_of(tree: &Path) -> Result<String> {
    let makefile = crate::files::read_or_empty(&tree.join("Makefile"))?;
    parse_release(&makefile).context("it has no Makefile that gives a kernel version")
}

fn parse_release(makefile: &str) -> Option<String> {
    let field = |wanted: &str| {
        let mut assignments = makefile.lines().filter_map(|line| line.split_once('='));
        assignments.find(|(name, _)| name.trim() == wanted).map(|(_, value)| value.trim())
    };
    let numbers = [field("VERSION")?, field("PATCHLEVEL")?, field("SUBLEVEL")?];
    Some(numbers.join(".") + field("EXTRAVERSION").unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_release_from_the_makefile() {
        let makefile = "# a\nVERSION = 6\nPATCHLEVEL = 13\nSUBLEVEL = 0\nEXTRAVERSION = -rc2\n";
        assert_eq!(parse_release(makefile).as_deref(), Some("6.13.0-rc2"));
        assert_eq!(parse_release("VERSION = 6\nall:\n"), None);
    }
}
