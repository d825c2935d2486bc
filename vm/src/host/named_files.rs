//! The files that a command reads and writes, so that no output overwrites any of the others.

use std::fs::{self, File, Metadata};
use std::io::Read;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use rustix::fs::{XattrFlags, lgetxattr, lsetxattr};

use super::error::usage;
use super::files::real_path;

/// The extended attribute that tells a fetched file from the inputs around it.
const FETCHED: &str = "user.perfsieve.fetched";

#[derive(Debug, Clone, Default)]
pub struct NamedFiles(Vec<Named>);

/// What a command does with a path.
#[derive(Debug, Clone, Copy)]
pub enum Usage {
    /// Reads a file, or all that is in a folder.
    Input,
    /// Replaces a file. An earlier report has this text near its start.
    Report(&'static str),
    /// Writes a file or folder that a guest sends.
    Fetch,
    /// Reads and writes a file in place.
    Update,
    /// Writes into a folder, under the relative paths that the function accepts.
    Folder(fn(&Path) -> bool),
}

#[derive(Debug, Clone)]
struct Named {
    /// For messages, such as `--suite ./check.sh`.
    label: String,
    usage: Usage,
    real: PathBuf,
    found: Option<Metadata>,
}

impl NamedFiles {
    /// `role` is usually the option that names the paths.
    pub fn add(&mut self, role: &str, usage: Usage, paths: impl IntoIterator<Item: AsRef<Path>>) {
        for path in paths {
            let path = path.as_ref();
            self.push(format!("{role} {}", path.display()), usage, path);
        }
    }

    /// The files, if any, that the shell has redirected this process's streams to.
    pub fn add_standard_streams(&mut self) {
        for (number, name) in ["input", "output", "error"].into_iter().enumerate() {
            let path = PathBuf::from(format!("/proc/self/fd/{number}"));
            if path.is_file() {
                self.push(format!("the file of standard {name}"), Usage::Input, &path);
            }
        }
    }

    /// Refuses a call in which an output is known to overwrite something.
    pub fn check(&self) -> Result<()> {
        for (index, output) in self.0.iter().enumerate() {
            let mut others = self.0[..index].iter().chain(&self.0[index + 1..]);
            let victim = others.find(|other| output.overwrites(other)).map(|it| it.label.clone());
            if let Some(victim) = victim.or_else(|| self.input_replaced_by(output)) {
                return Err(usage(format!("{} would overwrite {victim}", output.label)));
            }
        }
        Ok(())
    }

    /// For one of a fetch's files, whose name only the guest has told. `path` may be a link, but
    /// leads through none.
    pub fn check_fetched(&self, path: &Path) -> Result<()> {
        let (label, found) = (String::new(), fs::metadata(path).ok());
        let file = Named { label, usage: Usage::Fetch, real: path.to_owned(), found };
        let mut others = self.0.iter().filter(|other| !matches!(other.usage, Usage::Fetch));
        let victim = others.find(|other| file.is_same_as(other) || other.writes_inside(&file));
        match victim.map(|it| it.label.clone()).or_else(|| self.input_replaced_by(&file)) {
            Some(victim) => bail!("it would overwrite {victim}"),
            None => Ok(()),
        }
    }

    pub fn is_among_inputs(&self, path: &Path) -> bool {
        self.input_folder_of(path).is_some()
    }

    fn push(&mut self, label: String, usage: Usage, path: &Path) {
        let found = fs::metadata(path).ok();
        // A terminal, a pipe or /dev/null keeps nothing that could be lost.
        let keeps_data =
            |it: &Metadata| it.is_file() || it.is_dir() || it.file_type().is_block_device();
        if found.as_ref().is_none_or(keeps_data) {
            self.0.push(Named { label, usage, real: real_path(path), found });
        }
    }

    /// An output may lie in an input folder, but may replace only its own kind there.
    fn input_replaced_by(&self, output: &Named) -> Option<String> {
        let old = fs::symlink_metadata(&output.real).ok()?;
        let is_replaceable = match output.usage {
            _ if old.is_dir() || old.len() == 0 => true,
            Usage::Report(sign) => start_of(&output.real).contains(sign),
            Usage::Fetch => is_as_fetched(&output.real),
            Usage::Input | Usage::Update | Usage::Folder(_) => true,
        };
        let folder = self.input_folder_of(&output.real).filter(|_| !is_replaceable)?;
        Some(format!("{}, which is part of {}", output.real.display(), folder.label))
    }

    fn input_folder_of(&self, path: &Path) -> Option<&Named> {
        let mut inputs = self.0.iter().filter(|it| matches!(it.usage, Usage::Input));
        inputs.find(|input| input.is_folder() && path.starts_with(&input.real))
    }
}

impl Named {
    fn overwrites(&self, other: &Named) -> bool {
        match (self.usage, other.usage) {
            (Usage::Input, _) => false,
            _ if self.writes_inside(other) => true,
            // Their files are checked one by one as they arrive.
            (Usage::Fetch, Usage::Folder(_)) | (Usage::Folder(_), Usage::Fetch) => false,
            _ => self.is_same_as(other) && !(self.is_folder() && other.is_folder()),
        }
    }

    fn writes_inside(&self, other: &Named) -> bool {
        let Usage::Folder(is_written) = self.usage else { return false };
        other.real.strip_prefix(&self.real).is_ok_and(is_written)
    }

    fn is_same_as(&self, other: &Named) -> bool {
        let identity = |named: &Named| named.found.as_ref().map(|it| (it.dev(), it.ino()));
        self.real == other.real || identity(self).is_some() && identity(self) == identity(other)
    }

    fn is_folder(&self) -> bool {
        matches!(self.usage, Usage::Folder(_)) || self.found.as_ref().is_some_and(Metadata::is_dir)
    }
}

/// Lets a later fetch replace the file, unless it has been edited. Where the file system has no
/// extended attributes, that fetch is refused instead.
pub fn mark_as_fetched(path: &Path) {
    let _ = stamp(path).map(|it| lsetxattr(path, FETCHED, it.as_bytes(), XattrFlags::empty()));
}

pub fn is_as_fetched(path: &Path) -> bool {
    let mut mark = [0; 64];
    let length = lgetxattr(path, FETCHED, &mut mark[..]).unwrap_or(0);
    stamp(path).is_some_and(|stamp| stamp.as_bytes() == &mark[..length])
}

fn stamp(path: &Path) -> Option<String> {
    let file = fs::symlink_metadata(path).ok()?;
    Some(format!("{} {}.{}", file.len(), file.mtime(), file.mtime_nsec()))
}

fn start_of(path: &Path) -> String {
    let mut start = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(128).read_to_end(&mut start));
    String::from_utf8_lossy(&start).into_owned()
}
