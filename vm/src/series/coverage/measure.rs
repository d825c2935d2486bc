//! Chooses the files to instrument, and turns what the guests sent into a report.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use walkdir::WalkDir;

use super::added::Change;
use super::gcov::{Counts, Gcov};
use super::report::{Coverage, FileCoverage, FileState, PatchCoverage};
use super::units::units_of;
use crate::build::kernel::{Compiled, Kernel};
use crate::build::tree::{BUILD_FOLDER, PatchedTree};
use crate::host::Arch;
use crate::host::files;

/// The files with added lines, each with the C files through which it is compiled.
pub struct ChangedFiles {
    units: BTreeMap<String, Vec<String>>,
    others: Vec<String>,
    arch: &'static Arch,
}

impl ChangedFiles {
    /// `others` get counters too, for the sake of a header's lines.
    pub fn of(
        changes: &[Change],
        tree: &PatchedTree<'_>,
        others: &[String],
        arch: &'static Arch,
    ) -> Result<ChangedFiles> {
        let names = BTreeSet::from_iter(changes.iter().flat_map(|change| change.lines.keys()));
        Ok(ChangedFiles { units: units_of(&names, tree)?, others: others.to_vec(), arch })
    }

    pub fn is_empty(&self) -> bool {
        self.units.is_empty()
    }

    pub fn to_instrument(&self) -> BTreeSet<String> {
        self.units.values().flatten().chain(&self.others).cloned().collect()
    }

    /// Writes the files' text into `folder`, for gcov and for the report tool.
    pub fn lay_out(&self, tree: &PatchedTree<'_>, folder: &Path) -> Result<()> {
        for name in self.units.keys() {
            files::Content::Plain(tree.text(name)?.into()).write(&folder.join(name))?;
        }
        Ok(())
    }

    /// `fetched` has a folder for each boot, and `sources` is what [`lay_out`](Self::lay_out) wrote.
    pub fn measure(
        &self,
        changes: &[Change],
        (kernel, gcov): (&Kernel, &Gcov),
        fetched: &Path,
        sources: &Path,
    ) -> Result<Coverage> {
        let build_folder = sources.join(BUILD_FOLDER);
        let boots =
            Vec::from_iter(WalkDir::new(fetched).min_depth(1).max_depth(1).into_iter().flatten());
        ensure!(!boots.is_empty(), "no guest lived to send its counters");
        let mut counts = Counts::new();
        for boot in boots {
            files::remove(&build_folder)?;
            let notes = self.pair_up(kernel, boot.path(), &build_folder)?;
            gcov.read(&build_folder, &notes, &mut counts)?;
        }
        files::remove(&build_folder)?;
        Ok(self.report(changes, &counts, &|unit| kernel.compiled(unit)))
    }

    /// The report if there is nothing [to instrument](Self::to_instrument).
    pub fn unmeasured(&self, changes: &[Change]) -> Coverage {
        self.report(changes, &Counts::new(), &|_| Compiled::Not)
    }

    fn report(
        &self,
        changes: &[Change],
        all: &Counts,
        compiled: &dyn Fn(&str) -> Compiled,
    ) -> Coverage {
        let of_file = |(name, added): (&String, &BTreeSet<u32>)| {
            let mut counts = all.get(name).cloned().unwrap_or_default();
            counts.retain(|number, _| added.contains(number));
            // A header's other functions say nothing of one that no instrumented file calls.
            let is_seen =
                if name.ends_with(".h") { !counts.is_empty() } else { all.contains_key(name) };
            let state = if is_seen { FileState::Measured } else { self.why_unseen(name, compiled) };
            FileCoverage { path: name.clone(), state, counts }
        };
        let of_change = |change: &Change| PatchCoverage {
            name: change.name.clone(),
            files: change.lines.iter().map(of_file).collect(),
        };
        Coverage { patches: changes.iter().map(of_change).collect() }
    }

    /// Puts each object's notes and one boot's data side by side, and gives the notes' paths.
    fn pair_up(&self, kernel: &Kernel, boot: &Path, build_folder: &Path) -> Result<Vec<PathBuf>> {
        // The kernel shows its counters below the path that it was built at.
        let sent =
            Vec::from_iter(WalkDir::new(boot).into_iter().flatten().map(|it| it.into_path()));
        let mut paired = Vec::new();
        for name in self.to_instrument() {
            let Compiled::WithNotes(stored) = kernel.compiled(&name) else { continue };
            let [notes, data] = ["gcno", "gcda"].map(|it| Path::new(&name).with_extension(it));
            fs::create_dir_all(build_folder.join(&notes).parent().unwrap_or(build_folder))?;
            files::copy(&stored, &build_folder.join(&notes))?;
            let ending = Path::new(BUILD_FOLDER).join(&data);
            if let Some(path) = sent.iter().find(|path| path.ends_with(&ending)) {
                files::copy(path, &build_folder.join(&data))?;
            }
            paired.push(notes);
        }
        Ok(paired)
    }

    fn why_unseen(&self, name: &str, compiled: &dyn Fn(&str) -> Compiled) -> FileState {
        let units = Vec::from_iter(self.units[name].iter().map(|unit| compiled(unit)));
        let arch = name.strip_prefix("arch/").and_then(|rest| rest.split('/').next());
        match &units[..] {
            [Compiled::WithNotes(_), ..] => FileState::Measured,
            [] if arch.is_some_and(|arch| arch != self.arch.kbuild) => FileState::NotCompiled,
            [] if name.ends_with(".h") => FileState::NotUsed,
            [] => FileState::NoCounters,
            _ if units.iter().any(|it| matches!(it, Compiled::WithoutCounters)) => {
                FileState::NoCounters
            }
            _ => FileState::NotCompiled,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_measured_only_if_its_added_lines_could_be_seen() {
        let cases = [
            ("table.c", &["table.c"][..], FileState::Measured),
            ("included.c", &["included.c", "table.c"], FileState::Measured),
            ("left-out.c", &["left-out.c", "table.c"], FileState::NotCompiled),
            ("early.c", &["early.c"], FileState::NoCounters),
            ("called.h", &[], FileState::Measured),
            ("uncalled.h", &[], FileState::NotUsed),
            ("arch/x86/a.S", &[], FileState::NoCounters),
            ("arch/arm64/a.S", &[], FileState::NotCompiled),
            ("arch/arm64/a.h", &[], FileState::NotCompiled),
        ];
        let counts = [("included.c", 1), ("called.h", 1), ("uncalled.h", 2)];
        let counts = counts.map(|(name, line)| (name.to_owned(), [(line, 1)].into())).into();
        let compiled = |unit: &str| match unit {
            "table.c" => Compiled::WithNotes(PathBuf::new()),
            "early.c" => Compiled::WithoutCounters,
            _ => Compiled::Not,
        };
        for (name, units, state) in cases {
            let units = [(name.to_owned(), units.iter().map(|it| (*it).to_owned()).collect())];
            let changed_files =
                ChangedFiles { units: units.into(), others: Vec::new(), arch: Arch::X86_64 };
            let change =
                Change { lines: [(name.to_owned(), [1].into())].into(), ..Change::default() };
            let report = changed_files.report(&[change], &counts, &compiled);
            assert_eq!(report.patches[0].files[0].state, state, "{name}");
        }
    }
}
