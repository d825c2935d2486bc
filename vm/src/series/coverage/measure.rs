//! Chooses the files to instrument, and turns what the guests sent into a report.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use walkdir::WalkDir;

use super::added::Change;
use super::gcov::{Counts, Gcov};
use super::report::{Coverage, FileCoverage, FileState, PatchCoverage};
use crate::files;
use crate::kernel::{Compiled, Kernel};
use crate::tree::{BUILD_FOLDER, PatchedTree};

/// The files with added lines, each with the C files through which it is compiled.
pub(crate) struct Subjects {
    units: BTreeMap<String, Vec<String>>,
    others: Vec<String>,
}

impl Subjects {
    /// `others` get counters too, for the sake of a header's lines.
    pub fn of(changes: &[Change], tree: &PatchedTree<'_>, others: &[String]) -> Result<Subjects> {
        let names = BTreeSet::from_iter(changes.iter().flat_map(|change| change.lines.keys()));
        let units = names.into_iter().map(|name| Ok((name.clone(), units_of(name, tree)?)));
        Ok(Subjects { units: units.collect::<Result<_>>()?, others: others.to_vec() })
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

    /// `harvest` has a folder for each boot, and `sources` is what [`lay_out`](Self::lay_out) wrote.
    pub fn measure(
        &self,
        changes: &[Change],
        (kernel, gcov): (&Kernel, &Gcov),
        harvest: &Path,
        sources: &Path,
    ) -> Result<Coverage> {
        let build_folder = sources.join(BUILD_FOLDER);
        let boots =
            Vec::from_iter(WalkDir::new(harvest).min_depth(1).max_depth(1).into_iter().flatten());
        ensure!(!boots.is_empty(), "no guest lived to send its counters");
        let mut counts = Counts::new();
        for boot in boots {
            files::remove(&build_folder)?;
            let notes = self.pair_up(kernel, boot.path(), &build_folder)?;
            gcov.read(&build_folder, &notes, &mut counts)?;
        }
        files::remove(&build_folder)?;

        let of_file = |(name, added): (&String, &BTreeSet<u32>)| {
            let counted = counts.get(name).into_iter().flatten();
            let lines = counted.filter(|(number, _)| added.contains(number));
            let state = self.state(name, kernel, &counts);
            FileCoverage {
                path: name.clone(),
                state,
                counts: lines.map(|(&n, &c)| (n, c)).collect(),
            }
        };
        let of_change = |change: &Change| PatchCoverage {
            name: change.name.clone(),
            files: change.lines.iter().map(of_file).collect(),
        };
        Ok(Coverage { patches: changes.iter().map(of_change).collect() })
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

    fn state(&self, name: &str, kernel: &Kernel, counts: &Counts) -> FileState {
        let units = Vec::from_iter(self.units[name].iter().map(|unit| kernel.compiled(unit)));
        let is_unit_with_notes = matches!(units.first(), Some(Compiled::WithNotes(_)));
        match units.iter().any(|unit| matches!(unit, Compiled::WithoutCounters)) {
            _ if counts.contains_key(name) || is_unit_with_notes => FileState::Measured,
            false if name.ends_with(".c") => FileState::NotCompiled,
            false if name.ends_with(".h") => FileState::NotUsed,
            _ => FileState::NoCounters,
        }
    }
}

/// A C file comes first. Then come those beside it that include it, as the scheduler's files do.
fn units_of(name: &str, tree: &PatchedTree<'_>) -> Result<Vec<String>> {
    let Some((folder, file)) = name.rsplit_once('/').filter(|_| name.ends_with(".c")) else {
        return Ok(Vec::new());
    };
    let (mut units, quoted) = (vec![name.to_owned()], format!("\"{file}\""));
    for other in tree.names_in(folder)? {
        let is_beside = other.ends_with(".c") && !other[folder.len() + 1..].contains('/');
        let includes = |line: &str| line.starts_with('#') && line.contains(&quoted);
        if is_beside && tree.text(&other)?.lines().any(includes) {
            units.push(other);
        }
    }
    Ok(units)
}
