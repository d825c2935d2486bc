//! The kernel source before any patch: an unpacked tarball, or a developer's tree.

mod archive;
mod debian;
mod directory;
mod fetch;
mod file;
mod linked_folder;
mod links;
mod listing;
mod manifest;
mod obtain;
mod release;
mod signature;
pub(super) mod stamp;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result};

pub use self::file::SourceFile;
pub use self::manifest::Manifest;
use crate::build::Base;
use crate::build::Version;
use crate::host::Host;
use crate::host::digest::{Digest, Key};
use crate::host::error::OrUsage;
use crate::host::files::Content;
use crate::host::process;
use crate::host::setup::source_packages::installed_tarball;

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
            None => Source::of_base(host, Base::DEFAULT),
        }
    }

    /// Debian's source package for the branch of `release` or, without one, `release` itself.
    pub fn near(host: &Host, release: &str) -> Result<Source> {
        obtain::near(host, release)
    }

    pub fn of_base(host: &Host, base: &Base) -> Result<Source> {
        Source::near(host, &base.release(&host.assets)?)
    }

    fn at(host: &Host, path: &Path) -> Result<Source> {
        let unusable = format!("cannot use {} as kernel source", path.display());
        let path = path.canonicalize().or_usage(&unusable)?;
        if path.is_dir() {
            let release = release::of(&path).or_usage(&unusable)?;
            release::supported_version(&release).context(unusable)?;
            let scan = directory::scan(&host.cache, &path)?;
            return Ok(Source { dir: path, release, origin: Origin::Directory(scan.into()) });
        }
        let (dir, digest) = archive::unpack(&host.cache, &path).context(unusable.clone())?;
        let release = release::of(&dir)?;
        release::supported_version(&release).context(unusable)?;
        Ok(Source { release, dir, origin: Origin::Archive(digest) })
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

/// Whether `path` is the very tarball that is used for `base` when no source is named.
pub fn is_default(host: &Host, base: &Base, path: &Path) -> Result<bool> {
    let branch = base.version(&host.assets)?.to_string();
    let default = installed_tarball(&host.cache, &branch).and_then(|it| it.canonicalize().ok());
    Ok(default.is_some() && default == path.canonicalize().ok())
}

/// The version of the tree or tarball at `path`, if it has one. A tree is not scanned for this.
pub fn version_at(host: &Host, path: &Path) -> Result<Option<Version>> {
    let release = match path.is_file() {
        true => Some(Source::at(host, path)?.release),
        false => release::of(path).ok(),
    };
    Ok(release.and_then(|release| Version::of(&release).ok()))
}
