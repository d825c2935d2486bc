//! `--copy HOST[:GUEST]`.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use walkdir::WalkDir;

use super::Image;
use crate::host::error::OrUsage;
use crate::host::progress::note;

/// What init needs, and what its mounts would hide.
const RESERVED: [&str; 5] = ["dev", "init", "perfsieve", "proc", "sys"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CopySpec {
    pub host: PathBuf,
    /// Relative to where jobs start.
    guest: PathBuf,
}

impl From<OsString> for CopySpec {
    fn from(argument: OsString) -> CopySpec {
        let (host, target) = host_and_guest(&argument);
        let guest = match target {
            None => host.to_owned(),
            Some(folder) if folder.as_os_str().as_bytes().ends_with(b"/") => {
                folder.join(host.file_name().unwrap_or_default())
            }
            Some(path) => path.to_owned(),
        };
        CopySpec { host: host.to_owned(), guest }
    }
}

/// The name of something that exists may hold a colon.
pub(super) fn host_and_guest(argument: &OsStr) -> (&Path, Option<&Path>) {
    let whole = Path::new(argument);
    if whole.exists() { (whole, None) } else { split_at_last_colon(argument) }
}

pub(super) fn split_at_last_colon(argument: &OsStr) -> (&Path, Option<&Path>) {
    let bytes = argument.as_bytes();
    let path = |bytes| Path::new(OsStr::from_bytes(bytes));
    match bytes.iter().rposition(|&byte| byte == b':') {
        Some(at) => {
            (path(&bytes[..at]), Some(&bytes[at + 1..]).filter(|it| !it.is_empty()).map(path))
        }
        None => (path(bytes), None),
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

    /// Interpreters come last, since one of the copies may be one.
    pub(super) fn add_all(copies: &[CopySpec], image: &mut Image) -> Result<()> {
        let copy = |spec: &CopySpec| spec.copy(image).or_usage(spec.complaint());
        let programs = copies.iter().map(copy).collect::<Result<Vec<_>>>()?;
        let mut complaints = BTreeSet::new();
        for (spec, programs) in copies.iter().zip(programs) {
            for program in programs {
                match image.add_interpreter_of(&program) {
                    Err(error) if program == spec.host => {
                        return Err(error).or_usage(spec.complaint());
                    }
                    // A folder may well hold scripts that nobody means to run.
                    Err(error) if complaints.insert(error.to_string()) => {
                        note(format_args!(
                            "warning: {} will not run: {error:#}",
                            program.display()
                        ));
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// Gives the executable files among those that it copied.
    fn copy(&self, image: &mut Image) -> Result<Vec<PathBuf>> {
        let mut programs = Vec::new();
        for entry in WalkDir::new(&self.host) {
            let entry = entry?;
            let (source, is_top) = (entry.path(), entry.depth() == 0);
            let below = source.strip_prefix(&self.host)?;
            let guest = image.resolve(&self.guest.join(below));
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
                    programs.push(source.to_owned());
                    if let Some(name) = guest.file_name().filter(|_| is_top) {
                        image
                            .add_link(&Path::new("bin").join(name), &Path::new("/").join(&guest))?;
                    }
                }
            }
        }
        Ok(programs)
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
