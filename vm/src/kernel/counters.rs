//! gcov's counters in some of a kernel's objects, without a change to any Makefile.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Kernel;
use crate::files;

/// Beside a cached image. For each object that was compiled it holds an empty file, and gcov's
/// notes unless the object's Makefile forbids counters.
const FOLDER: &str = "gcov";

/// The C files to instrument, by their paths in the tree.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Counters(pub BTreeSet<String>);

/// What a build made of one of those files.
pub(crate) enum Compiled {
    Not,
    WithoutCounters,
    WithNotes(PathBuf),
}

impl Counters {
    /// Kbuild reads this variable anew for each object, after the Makefiles' own wishes.
    pub(super) fn make_argument(&self) -> Option<String> {
        // Kbuild cannot compile a file with any other character in its name.
        let is_plain =
            |name: &&String| name.chars().all(|c| c.is_alphanumeric() || "/._-+".contains(c));
        let objects = self.0.iter().filter(is_plain).map(|it| object_of(it).display().to_string());
        let objects = Vec::from_iter(objects).join(" ");
        (!self.0.is_empty())
            .then(|| format!("CONFIG_GCOV_PROFILE_ALL=$(if $(filter $@,{objects}),y)"))
    }

    /// Before a build. What is there after it was then compiled for this config and no earlier one.
    pub(super) fn remove_objects(&self, build_folder: &Path) -> Result<()> {
        let objects = self.0.iter().map(|name| build_folder.join(object_of(name)));
        objects.flat_map(|it| [it.with_extension("gcno"), it]).try_for_each(|it| files::remove(&it))
    }

    pub(super) fn store_notes(&self, build_folder: &Path, entry: &Path) -> Result<()> {
        for object in self.0.iter().map(|name| object_of(name)) {
            let (built, stored) = (build_folder.join(&object), entry.join(FOLDER).join(&object));
            if built.exists() {
                files::Content::Plain(Vec::new()).write(&stored)?;
                let notes = [built, stored].map(|it| it.with_extension("gcno"));
                files::unless_missing(fs::copy(&notes[0], &notes[1]))?;
            }
        }
        Ok(())
    }
}

impl Kernel {
    /// For a file that was among the kernel's [`Counters`].
    pub(crate) fn compiled(&self, name: &str) -> Compiled {
        let object = self.image.with_file_name(FOLDER).join(object_of(name));
        match object.with_extension("gcno") {
            notes if notes.exists() => Compiled::WithNotes(notes),
            _ if object.exists() => Compiled::WithoutCounters,
            _ => Compiled::Not,
        }
    }
}

fn object_of(name: &str) -> PathBuf {
    Path::new(name).with_extension("o")
}
