//! `--copy HOST[:GUEST]`.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use walkdir::WalkDir;

use super::Image;
use super::image::below_root;
use crate::error::OrUsage;

/// What init needs, and what its mounts would hide.
const RESERVED: [&str; 5] = ["dev", "init", "perfsieve", "proc", "sys"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CopySpec {
    host: PathBuf,
    /// Relative to the guest's `/tmp`, where commands start.
    guest: PathBuf,
}

impl From<OsString> for CopySpec {
    fn from(argument: OsString) -> CopySpec {
        let bytes = argument.as_bytes();
        let colon = bytes.iter().rposition(|&byte| byte == b':');
        let (host, guest) = match colon.filter(|_| !Path::new(&argument).exists()) {
            Some(at) => (&bytes[..at], &bytes[at + 1..]),
            None => (bytes, &b""[..]),
        };
        let (host, target) =
            (Path::new(OsStr::from_bytes(host)), Path::new(OsStr::from_bytes(guest)));
        let guest = match guest.last() {
            None => host.to_owned(),
            Some(b'/') => target.join(host.file_name().unwrap_or_default()),
            Some(_) => target.to_owned(),
        };
        CopySpec { host: host.to_owned(), guest }
    }
}

impl CopySpec {
    /// Fails early, before anything is built, if there is nothing to copy.
    pub fn check(&self) -> Result<()> {
        fs::metadata(&self.host).map(drop).or_usage(self.complaint())
    }

    pub fn provides(&self, program: &str) -> bool {
        self.guest.ends_with(program)
    }

    pub fn add_to(&self, image: &mut Image) -> Result<()> {
        self.copy(image).or_usage(self.complaint())
    }

    fn copy(&self, image: &mut Image) -> Result<()> {
        for entry in WalkDir::new(&self.host) {
            let entry = entry?;
            let (source, is_top) = (entry.path(), entry.depth() == 0);
            let below = source.strip_prefix(&self.host)?;
            let guest = below_root(&Path::new("/tmp").join(&self.guest).join(below));
            let is_reserved = RESERVED.iter().any(|reserved| guest.starts_with(reserved));
            ensure!(!is_reserved, "the guest needs /{} for itself", guest.display());

            if entry.path_is_symlink() && !is_top {
                image.add_link(&guest, &fs::read_link(source)?)?;
            } else if source.is_dir() {
                image.add_folder(&guest)?;
            } else {
                image.add_file(source, &guest)?;
                if source.metadata()?.permissions().mode() & 0o111 != 0 {
                    image.add_libraries_of(source)?;
                    if let Some(name) = guest.file_name().filter(|_| is_top) {
                        image
                            .add_link(&Path::new("bin").join(name), &Path::new("/").join(&guest))?;
                    }
                }
            }
        }
        Ok(())
    }

    fn complaint(&self) -> String {
        format!("cannot copy {}", self.host.display())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_guest_path_defaults_to_the_host_path() {
        for (argument, host, guest) in [
            ("a/b", "a/b", "a/b"),
            ("a/b:/c", "a/b", "/c"),
            ("a/b:/c/", "a/b", "/c/b"),
            ("a:b:c", "a:b", "c"),
        ] {
            let expected = CopySpec { host: host.into(), guest: guest.into() };
            assert_eq!(CopySpec::from(OsString::from(argument)), expected);
        }
    }
}
