//! Gives fetched files their names, at the cost of no input and of no other output.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{fs, io};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use crate::host::digest::Digest;
use crate::host::named_files::{NamedFiles, is_as_fetched, mark_as_fetched};

/// Shared by all the fetches and guests of a command.
#[derive(Debug, Default)]
pub struct Destinations {
    named: NamedFiles,
    written: Mutex<HashSet<PathBuf>>,
}

impl Destinations {
    pub fn among(named: NamedFiles) -> Destinations {
        Destinations { named, written: Mutex::default() }
    }

    /// Moves a file or link to `wanted`. If this command has already put another one there, it
    /// takes the next free of `wanted.2`, `wanted.3` and so on, and gives that.
    pub(super) fn place(&self, staged: &Path, wanted: &Path) -> Result<Option<PathBuf>> {
        let mut written = self.written.lock().expect("no panic");
        if !written.contains(wanted) {
            match self.named.check_fetched(wanted) {
                Err(_) if are_equal(staged, wanted) => return Ok(None),
                allowed => allowed?,
            }
            move_to(staged, wanted)?;
            if self.named.is_among_inputs(wanted) {
                mark_as_fetched(wanted);
            }
            written.insert(wanted.to_owned());
            return Ok(None);
        }
        let (mut path, mut number) = (wanted.to_owned(), 1);
        while written.contains(&path) || !self.is_free(&path) {
            if written.contains(&path) && are_equal(staged, &path) {
                return Ok(None);
            }
            number += 1;
            path = wanted.with_added_extension(number.to_string());
        }
        move_to(staged, &path)?;
        mark_as_fetched(&path);
        written.insert(path.clone());
        Ok(Some(path))
    }

    /// For a name that the user has not asked for.
    fn is_free(&self, path: &Path) -> bool {
        path.symlink_metadata().is_err()
            || is_as_fetched(path) && self.named.check_fetched(path).is_ok()
    }
}

pub(super) fn move_to(staged: &Path, path: &Path) -> Result<()> {
    let folder = path.parent().context("it has no name")?;
    let moved = fs::create_dir_all(folder).and_then(|()| match fs::rename(staged, path) {
        // Something is mounted inside the destination.
        Err(error) if error.kind() == ErrorKind::CrossesDevices && !staged.is_symlink() => {
            let copy = NamedTempFile::new_in(folder)?;
            fs::copy(staged, &copy)?;
            copy.persist(path).map(drop).map_err(io::Error::from)
        }
        result => result,
    });
    moved.with_context(|| format!("cannot write {}", path.display()))
}

fn are_equal(one: &Path, other: &Path) -> bool {
    let content = |path: &Path| match path.symlink_metadata().ok()? {
        file if file.is_file() => Some((Some(Digest::of_file(path).ok()?), None)),
        _ => Some((None, Some(fs::read_link(path).ok()?))),
    };
    content(one).is_some_and(|one| Some(one) == content(other))
}
