//! Keeps what is arriving out of sight until all of it is there, and leaves none of it behind.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::Result;
use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat};
use tempfile::TempDir;

use crate::host::process::EphemeralFolder;

pub(super) struct Staging {
    /// On the destination's file system, so that a rename reaches the destination.
    parent: PathBuf,
    /// Made once something in it needs a name.
    folder: Option<EphemeralFolder>,
    names: usize,
}

/// A file that is still being written.
pub(super) struct Draft {
    pub file: File,
    /// It has none where the file system allows that. The kernel then removes it with the runner.
    path: Option<PathBuf>,
}

impl Staging {
    pub fn near(destination: &Path) -> Staging {
        let parent = destination.ancestors().find(|path| path.is_dir()).unwrap_or(destination);
        Staging { parent: parent.to_owned(), folder: None, names: 0 }
    }

    pub fn start_file(&mut self, mode: u32) -> Result<Draft> {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        if let Ok(file) = rustix::fs::open(&self.parent, flags, Mode::from_raw_mode(mode)) {
            return Ok(Draft { file: file.into(), path: None });
        }
        let path = self.next_path()?;
        let file = File::options().write(true).create_new(true).mode(mode).open(&path)?;
        Ok(Draft { file, path: Some(path) })
    }

    pub fn finish_file(&mut self, draft: Draft) -> Result<PathBuf> {
        if let Some(path) = draft.path {
            return Ok(path);
        }
        let (open, path) = (format!("/proc/self/fd/{}", draft.file.as_raw_fd()), self.next_path()?);
        linkat(CWD, open, CWD, &path, AtFlags::SYMLINK_FOLLOW)?;
        Ok(path)
    }

    pub fn add_link(&mut self, target: &Path) -> Result<PathBuf> {
        let path = self.next_path()?;
        symlink(target, &path)?;
        Ok(path)
    }

    fn next_path(&mut self) -> Result<PathBuf> {
        let folder = match &mut self.folder {
            Some(folder) => folder,
            none => none.insert(EphemeralFolder::guard(TempDir::with_prefix_in(
                ".perfsieve-fetch-",
                &self.parent,
            )?)?),
        };
        self.names += 1;
        Ok(folder.path().join(self.names.to_string()))
    }
}
