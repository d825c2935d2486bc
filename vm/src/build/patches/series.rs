//! A series of patches, and what can be known of it without any source.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::patch::Patch;
use super::series_file::Checks;
use crate::host::digest::Key;

/// Patches in the order in which they apply. The default is the empty series.
#[derive(Clone, Debug, Default)]
pub struct Series {
    pub(super) patches: Arc<[Patch]>,
    pub(super) base: Option<String>,
    pub(super) checks: Checks,
    pub(super) is_shipped: bool,
}

impl Series {
    pub fn patches(&self) -> &[Patch] {
        &self.patches
    }

    pub fn is_empty(&self) -> bool {
        self.patches.is_empty()
    }

    /// Marks it as one of perfsieve's own, which the user did not name.
    #[must_use]
    pub fn into_shipped(self) -> Series {
        Series { is_shipped: true, ..self }
    }

    pub fn is_shipped(&self) -> bool {
        self.is_shipped
    }

    /// The first `length` patches.
    pub fn prefix(&self, length: usize) -> Series {
        let (base, checks) = (self.base.clone(), self.checks.clone());
        Series { patches: self.patches[..length].into(), base, checks, ..*self }
    }

    /// The same series with only its changes to `paths`.
    pub fn limited_to(&self, paths: &BTreeSet<&Path>) -> Series {
        let limit = |patch: &Patch| Patch { diff: patch.diff.limited_to(paths), ..patch.clone() };
        self.patches.iter().map(limit).filter(|patch| !patch.diff.files().is_empty()).collect()
    }

    /// The release that the series was last refreshed on, such as `6.1.195`.
    pub fn base(&self) -> Option<&str> {
        self.base.as_deref()
    }

    pub fn checks(&self) -> &Checks {
        &self.checks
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

impl FromIterator<Patch> for Series {
    fn from_iter<T: IntoIterator<Item = Patch>>(patches: T) -> Series {
        Series { patches: patches.into_iter().collect(), ..Series::default() }
    }
}
