//! `flock` locks, which the kernel releases however their holder ends.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context, Result};

use crate::host::files;
use crate::host::progress;

#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    pub(super) fn exclusive_file(path: &Path) -> Result<Lock> {
        let lock = || {
            let file = File::options().create(true).append(true).open(path)?;
            wait_for(&file, path)?;
            io::Result::Ok(Lock(file))
        };
        lock().with_context(|| format!("cannot lock {}", path.display()))
    }

    pub(super) fn exclusive_folder(path: &Path) -> Result<Option<Lock>> {
        Lock::folder(path, |folder| wait_for(folder, path))
    }

    pub(super) fn shared_folder(path: &Path) -> Result<Option<Lock>> {
        Lock::folder(path, File::lock_shared)
    }

    /// `None` if the folder is in use, or gone. Does not count as a use.
    pub(super) fn if_free(path: &Path) -> Result<Option<Lock>> {
        let lock = || {
            let Some(folder) = files::unless_missing(File::open(path))? else { return Ok(None) };
            match folder.try_lock() {
                Ok(()) => Ok(is_still_at(&folder, path)?.then_some(Lock(folder))),
                Err(TryLockError::WouldBlock) => Ok(None),
                Err(TryLockError::Error(error)) => Err(error),
            }
        };
        lock().with_context(|| format!("cannot lock {}", path.display()))
    }

    /// Locks a folder and marks it as used now. `None` if it is missing or was evicted meanwhile.
    fn folder(path: &Path, acquire: impl Fn(&File) -> io::Result<()>) -> Result<Option<Lock>> {
        let lock = || {
            let Some(folder) = files::unless_missing(File::open(path))? else { return Ok(None) };
            acquire(&folder)?;
            // Another user's entry cannot be touched, and only looks older for it.
            let _ = folder.set_modified(SystemTime::now());
            io::Result::Ok(is_still_at(&folder, path)?.then_some(Lock(folder)))
        };
        lock().with_context(|| format!("cannot lock {}", path.display()))
    }

    /// A descriptor that keeps the lock held for as long as it is open, in any process.
    pub fn share(&self) -> io::Result<File> {
        self.0.try_clone()
    }
}

fn is_still_at(folder: &File, path: &Path) -> io::Result<bool> {
    let now = files::unless_missing(fs::metadata(path))?;
    Ok(now.map(|now| now.ino()) == Some(folder.metadata()?.ino()))
}

fn wait_for(file: &File, path: &Path) -> io::Result<()> {
    match file.try_lock() {
        Ok(()) => Ok(()),
        Err(TryLockError::Error(error)) => Err(error),
        Err(TryLockError::WouldBlock) => {
            progress::note(format_args!("Waiting for another run to release {}", path.display()));
            file.lock()
        }
    }
}
