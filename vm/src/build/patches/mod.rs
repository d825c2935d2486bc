//! Reads a series in any form that `--patches` accepts, and applies it.
//!
//! Every form is reduced to the same [`Diff`]s, so equal changes have equal digests, and git is
//! only ever given paths that were checked here.

mod added;
mod apply;
mod diff;
mod folder;
pub mod git;
mod input;
mod mail;
mod names;
mod order;
mod patch;
mod path;
pub mod series_file;
mod tag;
#[cfg(test)]
mod tests;
mod thread;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::host::digest::Key;
use crate::host::error::OrUsage;
use crate::host::progress::note;
pub use diff::Diff;
pub use folder::COVER_LETTER_BASE;
pub use mail::Message;
pub use mail::header;
pub use patch::{PROJECT_EMAIL, PROJECT_NAME, Patch};

/// Patches in the order in which they apply. The default is the empty series.
#[derive(Clone, Debug, Default)]
pub struct Series {
    patches: Vec<Patch>,
    base: Option<String>,
}

impl Series {
    /// Reads a folder, a `series` file, a patch or a mailbox.
    pub fn load(path: &Path) -> Result<Series> {
        let mut reader = input::Reader::default();
        let series = Series::read(path, &mut reader);
        reader.warnings.iter().for_each(|warning| note(format_args!("warning: {warning}")));
        match series {
            Err(error) if error.is::<git::CannotRun>() => Err(error),
            other => other.or_usage(format!("cannot read the patches in {}", path.display())),
        }
    }

    fn read(path: &Path, reader: &mut input::Reader) -> Result<Series> {
        if path.is_dir() {
            folder::load(path, reader)
        } else if path.file_name().is_some_and(|name| name == series_file::NAME) {
            folder::load_listed(path, reader)
        } else {
            folder::load_file(path, reader)
        }
    }

    pub fn patches(&self) -> &[Patch] {
        &self.patches
    }

    pub fn is_empty(&self) -> bool {
        self.patches.is_empty()
    }

    /// The first `length` patches.
    pub fn prefix(&self, length: usize) -> Series {
        Series { patches: self.patches[..length].to_vec(), base: self.base.clone() }
    }

    /// The release that the series was last refreshed on, such as `6.1.195`.
    pub fn base(&self) -> Option<&str> {
        self.base.as_deref()
    }

    /// What to tell the user when the series is about to be applied to another release.
    pub fn moved_base_note(&self, release: &str) -> Option<String> {
        let base = self.base().filter(|base| *base != release && !self.is_empty())?;
        Some(format!("the series was last refreshed on Linux {base}; applying it to {release}"))
    }

    /// Every path that a patch reads, writes, creates or deletes.
    pub fn touched_paths(&self) -> BTreeSet<PathBuf> {
        self.patches.iter().flat_map(|patch| patch.diff.paths()).map(Path::to_owned).collect()
    }

    /// A hash of the changes. Names and messages play no part in it.
    pub fn digest(&self) -> String {
        self.digest_of(|_| true)
    }

    /// A hash of the changes to the paths that `matters` selects.
    pub fn digest_of(&self, matters: impl Fn(&Path) -> bool) -> String {
        let files = || self.patches.iter().flat_map(|patch| patch.diff.files());
        // A file that is renamed or copied into the selection brings its earlier changes along.
        let imports = files().any(|file| {
            file.new.as_deref().is_some_and(&matters)
                && file.old.as_deref().is_some_and(|old| !matters(old))
        });
        let selected = files().filter(|file| imports || file.paths().any(&matters));
        Key::new().with_all(selected.map(|file| &file.text)).finish().to_string()
    }
}

/// The text of a file that goes with a series, however it was saved.
pub fn plain_text(file: &[u8]) -> Result<String> {
    Ok(String::from_utf8_lossy(&input::Reader::default().decode(file)?).into_owned())
}
