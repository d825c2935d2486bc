//! Temporary cgroup v2 folders.

use std::fs::{self, File};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::guest::{pid, require_guest};

const ROOT: &str = "/sys/fs/cgroup";

/// Dropping it moves its processes to the root and removes it. Drop children first.
#[derive(Debug)]
pub struct Cgroup {
    path: PathBuf,
    folder: File,
    id: u64,
}

impl Cgroup {
    /// A child of the root. The test's pid is appended, so leftovers of others do not collide.
    pub fn create(name: &str) -> Result<Self> {
        require_guest()?;
        Self::at(Path::new(ROOT).join(format!("{name}-{}", pid())))
    }

    pub fn child(&self, name: &str) -> Result<Self> {
        Self::at(self.path.join(name))
    }

    fn at(path: PathBuf) -> Result<Self> {
        fs::create_dir(&path).with_context(|| format!("cannot create {}", path.display()))?;
        let folder = File::open(&path)?;
        Ok(Self { id: folder.metadata()?.ino(), path, folder })
    }

    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The path as `/proc/PID/cgroup` and perf spell it, such as `/outer-57/inner`.
    pub fn name(&self) -> String {
        self.path.to_string_lossy()[ROOT.len()..].to_owned()
    }

    /// Moves the calling process in.
    pub fn enter(&self) -> Result<()> {
        self.add(pid())
    }

    pub fn add(&self, pid: u32) -> Result<()> {
        move_process(&pid.to_string(), &self.path)
    }

    /// Moves the calling process back to the root.
    pub fn leave() -> Result<()> {
        require_guest()?;
        move_process("0", Path::new(ROOT))
    }

    /// Like dropping, but reports failure.
    pub fn remove(self) -> Result<()> {
        self.empty_and_remove().with_context(|| format!("cannot remove {}", self.path.display()))
    }

    fn empty_and_remove(&self) -> Result<()> {
        for pid in fs::read_to_string(self.path.join("cgroup.procs"))?.lines() {
            move_process(pid, Path::new(ROOT))?;
        }
        Ok(fs::remove_dir(&self.path)?)
    }
}

fn move_process(pid: &str, cgroup: &Path) -> Result<()> {
    fs::write(cgroup.join("cgroup.procs"), pid)
        .with_context(|| format!("cannot move process {pid} to {}", cgroup.display()))
}

impl AsFd for Cgroup {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.folder.as_fd()
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        let _ = self.empty_and_remove();
    }
}
