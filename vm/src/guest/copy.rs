//! `--copy HOST[:GUEST]`.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Result, ensure};
use walkdir::WalkDir;

use super::image::Node;
use super::{Content, Footprint, Image};
use crate::host::error::OrUsage;
use crate::host::progress::note;

/// What init needs, and what its mounts would hide.
const RESERVED: [&str; 5] = ["dev", "init", "perfsieve", "proc", "sys"];

#[derive(Debug, Clone)]
pub struct CopySpec {
    pub host: PathBuf,
    /// Relative to where jobs start.
    guest: PathBuf,
    /// By their paths on the host. Shared by all clones, so that all guests get the same files.
    nodes: Arc<OnceLock<Vec<(PathBuf, Node)>>>,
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
        CopySpec { host: host.to_owned(), guest, nodes: Arc::default() }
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

    /// What cannot be read is left for the copy itself to name.
    pub(super) fn added_to(&self, footprint: Footprint) -> Footprint {
        WalkDir::new(&self.host).into_iter().flatten().fold(footprint, |all, entry| {
            let is_followed = entry.depth() == 0 || entry.file_type().is_file();
            let file = is_followed.then(|| fs::metadata(entry.path()).ok()).flatten();
            all.with(entry.path(), file.filter(|it| it.is_file()).map_or(0, |it| it.len()))
        })
    }

    pub fn provides(&self, program: &str) -> bool {
        self.guest.ends_with(program)
    }

    /// Interpreters come last, since one of the copies may be one.
    pub(super) fn add_all(copies: &[CopySpec], image: &mut Image) -> Result<()> {
        let programs = copies.iter().map(|spec| spec.copy(image).or_usage(spec.complaint()));
        let programs = programs.collect::<Result<Vec<_>>>()?;
        let mut complaints = BTreeSet::new();
        for (spec, programs) in copies.iter().zip(programs) {
            for (program, content) in programs {
                match image.add_interpreter_of(content, program) {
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
    fn copy(&self, image: &mut Image) -> Result<Vec<(&Path, &Content)>> {
        let mut programs = Vec::new();
        for (source, node) in self.nodes()? {
            let guest = image.resolve(&self.guest.join(source.strip_prefix(&self.host)?));
            let is_reserved = RESERVED.iter().any(|reserved| guest.starts_with(reserved));
            ensure!(!is_reserved, "the guest needs /{} for itself", guest.display());
            match node {
                Node::Link(target) => image.add_link(&guest, target)?,
                Node::Folder => image.add_folder(&guest)?,
                Node::File(content) if content.mode & 0o111 == 0 => {
                    image.add_content(content.clone(), &guest)?;
                }
                Node::File(content) => {
                    image.add_content(content.clone(), &guest)?;
                    image.add_libraries_for(content, source)?;
                    programs.push((source.as_path(), content));
                    if let Some(name) = guest.file_name().filter(|_| *source == self.host) {
                        image
                            .add_link(&Path::new("bin").join(name), &Path::new("/").join(&guest))?;
                    }
                }
            }
        }
        Ok(programs)
    }

    fn nodes(&self) -> Result<&[(PathBuf, Node)]> {
        if let Some(nodes) = self.nodes.get() {
            return Ok(nodes);
        }
        let mut nodes = Vec::new();
        for entry in WalkDir::new(&self.host) {
            let entry = entry?;
            let node = match entry.path() {
                path if entry.path_is_symlink() && entry.depth() > 0 => {
                    Node::Link(fs::read_link(path)?)
                }
                path if path.is_dir() => Node::Folder,
                path => Node::File(Content::of_users_file(path)?),
            };
            nodes.push((entry.into_path(), node));
        }
        Ok(self.nodes.get_or_init(|| nodes))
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
            let spec = CopySpec::from(OsString::from(argument));
            assert_eq!((spec.host, spec.guest), (host.into(), guest.into()));
        }
    }
}
