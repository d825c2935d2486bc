//! File operations whose errors name the path.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};

use crate::host::digest::{Digest, Key};

/// A file as git sees it.
#[derive(Debug, PartialEq, Eq)]
pub enum Content {
    Plain(Vec<u8>),
    Executable(Vec<u8>),
    Link(PathBuf),
}

impl Content {
    /// `None` if there is no such file, or only a folder or a device.
    pub fn read(path: &Path) -> Result<Option<Content>> {
        let read = || {
            let metadata = fs::symlink_metadata(path)?;
            Ok(match (metadata.is_file(), metadata.permissions().mode() & 0o100 != 0) {
                (true, true) => Some(Content::Executable(fs::read(path)?)),
                (true, false) => Some(Content::Plain(fs::read(path)?)),
                _ if metadata.is_symlink() => Some(Content::Link(fs::read_link(path)?)),
                _ => None,
            })
        };
        let content = unless_missing(read()).map(Option::flatten);
        content.with_context(|| format!("cannot read {}", path.display()))
    }

    /// Makes a new file, so that other hard links to the old one keep their content.
    pub fn write(&self, path: &Path) -> Result<()> {
        remove(path)?;
        let write = || {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            match self {
                Content::Plain(bytes) => fs::write(path, bytes),
                Content::Executable(bytes) => fs::write(path, bytes)
                    .and_then(|()| fs::set_permissions(path, Permissions::from_mode(0o755))),
                Content::Link(target) => symlink(target, path),
            }
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn digest(&self) -> Digest {
        let (kind, bytes) = match self {
            Content::Plain(bytes) => ("plain", &bytes[..]),
            Content::Executable(bytes) => ("executable", &bytes[..]),
            Content::Link(target) => ("link", target.as_os_str().as_encoded_bytes()),
        };
        Key::new().with(kind).with(bytes).finish()
    }
}

/// The text of a file that may not exist yet, and is then empty.
pub fn read_or_empty(path: &Path) -> Result<String> {
    let bytes = unless_missing(fs::read(path));
    let bytes = bytes.with_context(|| format!("cannot read {}", path.display()))?;
    Ok(String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned())
}

/// Replaces a file in one step. The caller must be its only writer.
pub fn replace(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    let partial = path.with_added_extension("partial");
    // What is left there may be a link, which a write would follow.
    unless_missing(fs::remove_file(&partial))
        .and_then(|_| fs::write(&partial, bytes))
        .and_then(|()| fs::rename(&partial, path))
        .with_context(|| format!("cannot write {}", path.display()))
}

pub fn copy(from: &Path, to: &Path) -> Result<()> {
    let copied = fs::copy(from, to).map(drop);
    copied.with_context(|| format!("cannot copy {} to {}", from.display(), to.display()))
}

/// Removes a file, a link or a whole folder, if it is there.
pub fn remove(path: &Path) -> Result<()> {
    let removed = fs::symlink_metadata(path).and_then(|metadata| {
        if metadata.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }
    });
    unless_missing(removed).map(drop).with_context(|| format!("cannot remove {}", path.display()))
}

pub fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        result => result.map(Some),
    }
}

/// The absolute path that a write to `path` would reach, whether or not anything is there yet.
pub fn real_path(path: &Path) -> PathBuf {
    fn follow(mut real: PathBuf, path: &Path, links_left: &mut u8) -> PathBuf {
        for component in path.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => drop(real.pop()),
                name => match fs::read_link(real.join(name)) {
                    Ok(target) if *links_left > 0 => {
                        *links_left -= 1;
                        real = follow(real, &target, links_left);
                    }
                    _ => real.push(name),
                },
            }
        }
        real
    }
    follow(std::env::current_dir().unwrap_or_default(), path, &mut 40)
}

/// Resolves `.` and `..` without looking at the host, so no path leaves the root that it starts in.
pub fn below_root(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for component in path.components() {
        match component {
            Component::Normal(name) => resolved.push(name),
            Component::ParentDir => drop(resolved.pop()),
            _ => {}
        }
    }
    resolved
}
