//! The files that a series adds whole, which can be known without any source.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::apply::git_apply;
use super::series::Series;
use crate::host::files::Content;

impl Series {
    /// Each as the last patch leaves it.
    pub fn added_files(&self) -> Result<BTreeMap<PathBuf, Content>> {
        let folder = tempfile::tempdir().context("cannot create a temporary folder")?;
        let mut paths = BTreeSet::new();
        for patch in self.patches() {
            let mut text = Vec::new();
            for file in patch.diff.files() {
                if file.old.as_ref().is_none_or(|old| paths.contains(old)) {
                    text.extend(&file.text);
                    paths.extend(file.new.clone());
                }
            }
            if !text.is_empty() {
                git_apply(folder.path()).input(text).run().with_context(|| patch.name.clone())?;
            }
        }
        let mut files = BTreeMap::new();
        for path in paths {
            files.extend(Content::read(&folder.path().join(&path))?.map(|content| (path, content)));
        }
        Ok(files)
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    #[test]
    fn each_of_our_series_is_consistent_about_the_files_that_it_adds() {
        for folder in ["../patches", "../patches/mainline"] {
            let series = Series::load(&Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
            let added = series.added_files().unwrap();
            assert!(added.keys().any(|path| path.starts_with("Documentation")), "{folder}");
            assert!(!added.contains_key(Path::new("kernel/events/core.c")), "{folder}");
        }
    }
}
