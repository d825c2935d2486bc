//! Writing to the disk itself. After a power cut, a file that was only renamed into place may have
//! its name and its size, but not its content.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;

use anyhow::{Context, Result};
use walkdir::WalkDir;

/// Beyond this many files, it is quicker to flush all that waits on their file system.
const MAX_SINGLE_FLUSHES: usize = 500;

/// Returns once a file, or a folder with all that it holds, is on the disk.
pub fn flush(path: &Path) -> Result<()> {
    let entries = WalkDir::new(path).contents_first(true).into_iter().take(MAX_SINGLE_FLUSHES);
    let entries: Vec<_> = entries.collect::<Result<_, _>>()?;
    let flushed = if entries.len() == MAX_SINGLE_FLUSHES {
        File::open(path).and_then(|folder| Ok(rustix::fs::syncfs(folder)?))
    } else {
        let mut plain =
            entries.iter().filter(|it| it.file_type().is_file() || it.file_type().is_dir());
        plain.try_for_each(|entry| flush_one(entry.path()))
    };
    flushed.with_context(|| format!("cannot write {}", path.display()))
}

/// Replaces a file by what `write` saves at the path that it is given. Even a power cut leaves the
/// old file or the new one, and after the return it leaves the new one.
pub fn replace(path: &Path, write: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let new = path.with_added_extension("new");
    write(&new)?;
    flush_one(&new)
        .and_then(|()| fs::rename(&new, path))
        .and_then(|()| path.parent().map_or(Ok(()), flush_one))
        .with_context(|| format!("cannot write {}", path.display()))
}

fn flush_one(path: &Path) -> io::Result<()> {
    match File::open(path)?.sync_all() {
        // Some network file systems cannot flush a folder.
        Err(error) if error.kind() == ErrorKind::InvalidInput => Ok(()),
        flushed => flushed,
    }
}
