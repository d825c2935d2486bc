//! gcov's counters in some of a kernel's objects, without a change to any Makefile.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Kernel;
use crate::host::error::usage;
use crate::host::files;

/// Beside a cached image. For each object that was compiled it holds an empty file, and gcov's
/// notes unless the object's Makefile forbids counters.
const FOLDER: &str = "gcov";

/// gcc otherwise folds most lines like `return -ENOMEM;` away before it adds the counters, and an
/// error path that never ran is then no line at all. The later passes still optimise.
const KEEP_EVERY_LINE: &str = "-fdisable-tree-early_optimizations";

/// They travel in `MAKEFLAGS`, and Linux allows a variable 128 KiB.
const MAX_NAMES_KIB: usize = 100;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Counters {
    /// The C files to instrument, by their paths in the tree.
    pub files: BTreeSet<String>,
    pub is_for_gcc: bool,
}

/// What a build made of one of those files.
pub enum Compiled {
    Not,
    WithoutCounters,
    WithNotes(PathBuf),
}

impl Counters {
    /// Kbuild reads these variables anew for each object, and the first after the Makefiles' own wishes.
    pub(super) fn make_arguments(&self) -> Vec<String> {
        let objects = self.objects();
        let flags = ["CFLAGS_KERNEL", "CFLAGS_MODULE"].map(|name| (name, KEEP_EVERY_LINE));
        let settings =
            flags.into_iter().filter(|_| self.is_for_gcc).chain([("CONFIG_GCOV_PROFILE_ALL", "y")]);
        // A Makefile may list an object through `..`, as KVM's does.
        let is_listed = "$(filter $(abspath $@),$(abspath $(COUNTED_OBJECTS)))";
        let for_them = |(name, value)| format!("{name}=$(if {is_listed},{value})");
        let arguments = settings.map(for_them).chain([format!("COUNTED_OBJECTS={objects}")]);
        arguments.filter(|_| !objects.is_empty()).collect()
    }

    pub(super) fn check(&self) -> Result<()> {
        if self.objects().len() > MAX_NAMES_KIB << 10 {
            let count = self.files.len();
            return Err(usage(format!(
                "{count} C files are too many to instrument; their paths may take {MAX_NAMES_KIB} KiB"
            )));
        }
        Ok(())
    }

    fn objects(&self) -> String {
        // Kbuild cannot compile a file with any other character in its name.
        let is_plain =
            |name: &&String| name.chars().all(|c| c.is_alphanumeric() || "/._-+".contains(c));
        let objects =
            self.files.iter().filter(is_plain).map(|it| object_of(it).display().to_string());
        Vec::from_iter(objects).join(" ")
    }

    /// Before a build. What is there after it was then compiled for this config and no earlier one.
    pub(super) fn remove_objects(&self, build_folder: &Path) -> Result<()> {
        let objects = self.files.iter().map(|name| build_folder.join(object_of(name)));
        objects.flat_map(|it| [it.with_extension("gcno"), it]).try_for_each(|it| files::remove(&it))
    }

    pub(super) fn store_notes(&self, build_folder: &Path, entry: &Path) -> Result<()> {
        for object in self.files.iter().map(|name| object_of(name)) {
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
    pub fn compiled(&self, name: &str) -> Compiled {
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

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;
    use crate::host::process;

    #[test]
    fn only_the_chosen_objects_get_counters_by_whatever_path_they_are_listed() {
        let folder = tempfile::tempdir().unwrap();
        let makefile = "kernel/a.o kernel/b.o a.o arch/kvm/../../virt/c.o arch/virt/c.o:
\t@echo $@=$(CONFIG_GCOV_PROFILE_ALL)\n";
        fs::write(folder.path().join("Makefile"), makefile).unwrap();
        let files = ["kernel/a.c", "virt/c.c"].map(String::from).into();
        let mut make = Command::new("make");
        make.current_dir(&folder).args(Counters { files, is_for_gcc: true }.make_arguments());
        make.env_remove("MAKEFLAGS").arg("--no-print-directory");
        make.args(makefile.split(':').next().unwrap().split(' '));

        let said = String::from_utf8(process::capture(&mut make).unwrap().stdout).unwrap();

        let expected =
            "kernel/a.o=y\nkernel/b.o=\na.o=\narch/kvm/../../virt/c.o=y\narch/virt/c.o=\n";
        assert_eq!(said, expected);
    }

    #[test]
    fn a_recursive_make_takes_as_many_files_as_are_allowed() {
        let counters = |count: usize| {
            let files = (0..count).map(|number| format!("drivers/{number:014}.c")).collect();
            Counters { files, is_for_gcc: true }
        };
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("Makefile"), "a:\n\t$(MAKE) b\nb:\n\tsh -c :\n").unwrap();
        let mut make = Command::new("make");
        make.current_dir(&folder).env_remove("MAKEFLAGS").args(counters(4096).make_arguments());

        process::stdout(&mut make).unwrap();

        assert!(counters(4096).check().is_ok() && counters(4097).check().is_err());
    }
}
