//! What some patches change, sorted by how it can be checked. Nothing here does I/O.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::build::patches::Patch;

#[derive(Default)]
pub struct Changes {
    /// Sources and headers. A deleted header is among them, since its users must still compile.
    pub code: BTreeSet<PathBuf>,
    /// The files named `Makefile` or `Kbuild`.
    pub makefiles: BTreeSet<PathBuf>,
    /// Kconfig files, and makefiles that others include.
    other_rules: BTreeSet<PathBuf>,
    deleted: BTreeSet<PathBuf>,
    /// Each with its file, and trimmed.
    added_lines: BTreeSet<(PathBuf, String)>,
}

impl Changes {
    pub fn of(patches: &[Patch]) -> Changes {
        let mut changes = Changes::default();
        let mut paths = BTreeSet::new();
        for diff in patches.iter().flat_map(|patch| patch.diff.files()) {
            let old = diff.old.as_ref().filter(|_| !diff.is_copy());
            paths.extend(old.into_iter().chain(&diff.new).filter(|path| is_kernel_input(path)));
            changes.deleted.extend(old.cloned());
            let Some(new) = &diff.new else { continue };
            changes.deleted.remove(new);
            let text = String::from_utf8_lossy(&diff.text);
            let added = text.lines().filter_map(|line| line.strip_prefix('+'));
            changes.added_lines.extend(added.map(|line| (new.clone(), line.trim().to_owned())));
        }
        for path in paths {
            let stem = path.file_stem().unwrap_or_default();
            let extension = path.extension().unwrap_or_default();
            let kind = match (stem.to_str(), extension.to_str()) {
                (_, Some("c" | "S")) if changes.deleted.contains(path) => continue,
                (_, Some("c" | "S" | "h")) => &mut changes.code,
                (Some("Makefile" | "Kbuild"), Some("")) => &mut changes.makefiles,
                (Some("Makefile" | "Kbuild" | "Kconfig"), _) => &mut changes.other_rules,
                _ => continue,
            };
            kind.insert(path.to_owned());
        }
        changes
    }

    pub fn adds_line(&self, file: &Path, line: &str) -> bool {
        self.added_lines.contains(&(file.to_owned(), line.to_owned()))
    }

    /// A note for each file that is not among those that the compilers `covered`.
    pub fn notes(&self, covered: &BTreeSet<PathBuf>) -> Vec<String> {
        let code = self.code.difference(covered).map(|file| match self.deleted.contains(file) {
            true => format!("no user of the deleted {} was found to compile", file.display()),
            false => format!("no configuration compiles {}", file.display()),
        });
        let rules = self.makefiles.difference(covered).chain(&self.other_rules);
        code.chain(rules.map(|file| format!("the change to {} is not checked", file.display())))
            .collect()
    }
}

pub fn is_compiler_input(path: &Path) -> bool {
    !["Documentation", "tools", "MAINTAINERS"].iter().any(|folder| path.starts_with(folder))
}

fn is_kernel_input(path: &Path) -> bool {
    is_compiler_input(path) && !["scripts", "samples"].iter().any(|folder| path.starts_with(folder))
}
