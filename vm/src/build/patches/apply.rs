//! Applies a series without fuzz, and explains a patch that does not apply.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

use super::diff::{Diff, FileDiff};
use super::git::Git;
use super::patch::Patch;
use super::series::Series;
use crate::build::version::is_older;
use crate::host::files;

impl Series {
    /// Copies the touched files out of `pristine`, which is Linux `release`, and patches the
    /// copies. A touched path that the result lacks was deleted.
    pub fn apply_to_copy(&self, pristine: &Path, release: &str) -> Result<TempDir> {
        let copy = self.copy_touched(pristine)?;
        let fits = self.exact_fits(copy.path())?;
        let mut index = 0;
        for run in fits.chunk_by(|this, next| *this && *next) {
            let patches = &self.patches[index..index + run.len()];
            let may_have_moved = !run[0] && !patches[0].is_from_git();
            if may_have_moved && would_apply_twice(&patches[0].diff, copy.path())? {
                bail!(already_applied(&patches[0].name, release));
            }
            let diffs = joined(patches);
            let output = git_apply(copy.path()).input(&diffs[..]).output()?;
            // git refuses the input of commits that are all empty.
            if !output.status.success() && !diffs.is_empty() {
                let complaint = String::from_utf8_lossy(&output.stderr);
                bail!(self.explain(index, copy.path(), release, &complaint)?);
            }
            index += run.len();
        }
        Ok(copy)
    }

    /// The first patch that does not apply to `pristine`, with a line for each of its faults.
    pub fn first_misfit(&self, pristine: &Path) -> Result<Option<(&Patch, Vec<String>)>> {
        let copy = self.copy_touched(pristine)?;
        for patch in self.patches() {
            let output = git_apply(copy.path()).input(patch.diff.text()).output()?;
            if !output.status.success() {
                let complaint = String::from_utf8_lossy(&output.stderr);
                return Ok(Some((patch, failed_hunks(&patch.diff, &complaint))));
            }
        }
        Ok(None)
    }

    /// For each patch, whether it is sure to apply, and sure not to be applied already. Those that
    /// are can share one run of git.
    fn exact_fits(&self, tree: &Path) -> Result<Vec<bool>> {
        // In one run, git would remove and copy files in another order.
        let keeps_its_name = |file: &FileDiff| file.old.is_none() || file.old == file.new;
        if self.patches.iter().all(Patch::is_from_git) {
            let fits = |patch: &Patch| patch.diff.files().iter().all(keeps_its_name);
            return Ok(self.patches.iter().map(fits).collect());
        }
        let files = || self.patches.iter().flat_map(|patch| patch.diff.files());
        let check = git_apply(tree).args(["--check", "--verbose"]);
        let output = check.input(joined(&self.patches)).output()?;
        let report = String::from_utf8_lossy(&output.stderr);
        let mut moves = report.split("Checking patch ").skip(1).map(has_moved);
        let is_sure = output.status.success()
            && files().all(keeps_its_name)
            && moves.clone().count() == files().count();
        let fits = |(index, patch): (usize, &Patch)| {
            let is_repeat =
                || self.patches[..index].iter().any(|it| it.diff.text() == patch.diff.text());
            // The source cannot have a change to a file that only the series makes.
            let is_old =
                |file: &FileDiff| file.old.as_ref().is_some_and(|it| tree.join(it).exists());
            let files = patch.diff.files().iter().zip(moves.by_ref());
            files.filter(|(file, moved)| *moved && (is_old(file) || is_repeat())).count() == 0
        };
        Ok(self.patches.iter().enumerate().map(fits).map(|fits| is_sure && fits).collect())
    }

    /// A folder with just those files of `pristine` that the series touches.
    pub fn copy_touched(&self, pristine: &Path) -> Result<TempDir> {
        let copy = tempfile::tempdir().context("cannot create a temporary folder")?;
        for patch in self.patches() {
            for path in patch.diff.paths() {
                // A commit removes a link before it puts a folder in its place.
                if patch.is_from_git() && link_above(pristine, path).is_some() {
                    continue;
                }
                copy_file(pristine, path, copy.path())
                    .with_context(|| format!("{} touches {}", patch.name, path.display()))?;
            }
        }
        Ok(copy)
    }

    /// Whether `tree` already has the patch at `index`, perhaps under some that follow it.
    fn is_applied(&self, index: usize, tree: &Path) -> Result<bool> {
        let mut diffs = Vec::new();
        for patch in &self.patches[index..] {
            diffs.extend(patch.diff.text());
            if git_apply(tree).args(["--check", "--reverse"]).input(&diffs[..]).succeeds()? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn explain(&self, index: usize, tree: &Path, release: &str, complaint: &str) -> Result<String> {
        let patch = &self.patches[index];
        let name = &patch.name;
        if self.is_applied(index, tree)? {
            return Ok(already_applied(name, release));
        }
        let mut lines = vec![format!("{name} does not apply to Linux {release}")];
        lines.extend(failed_hunks(&patch.diff, complaint));
        lines.push(if applies_but_for_whitespace(&patch.diff, tree)? {
            "Only its whitespace differs from the source's: a mailer or an editor has probably \
             mangled it. Get the patch again, as `git send-email` or `b4 am` gives it."
                .to_owned()
        } else {
            let remedy = "`series edit` with the same options to resolve it.";
            match self.base().filter(|base| *base != release) {
                Some(base) if is_older(release, base) => {
                    format!("The series is for {base}. Update the kernel's source, or run {remedy}")
                }
                Some(base) => format!("The series was last refreshed on {base}. Run {remedy}"),
                None => format!("Run {remedy}"),
            }
        });
        Ok(lines.join("\n  "))
    }
}

fn already_applied(name: &str, release: &str) -> String {
    format!(
        "{name} is already applied to Linux {release}\n  \
         Drop it from the series, or pass `--patches none` if the source has it all."
    )
}

/// Whether `tree` has the change at the very lines that `diff` names, while git would make it again
/// at a place that looks alike.
fn would_apply_twice(diff: &Diff, tree: &Path) -> Result<bool> {
    let needs_offset = |options: &[&str]| -> Result<Option<bool>> {
        let check = git_apply(tree).args(["--check", "--verbose"]).args(options);
        let output = check.input(diff.text()).output()?;
        Ok(output.status.success().then(|| has_moved(&String::from_utf8_lossy(&output.stderr))))
    };
    Ok(needs_offset(&["--reverse"])? == Some(false) && needs_offset(&[])? == Some(true))
}

fn has_moved(report: &str) -> bool {
    report.contains(" (offset ")
}

fn joined(patches: &[Patch]) -> Vec<u8> {
    patches.iter().flat_map(|patch| patch.diff.text()).collect()
}

pub(super) fn git_apply(tree: &Path) -> Git {
    Git::outside_repository(tree).args(["apply", "--whitespace=nowarn"])
}

fn link_above<'a>(tree: &Path, path: &'a Path) -> Option<&'a Path> {
    let mut folders = path.ancestors().skip(1).filter(|folder| folder.file_name().is_some());
    folders.find(|folder| tree.join(folder).is_symlink())
}

fn copy_file(pristine: &Path, path: &Path, copy: &Path) -> Result<()> {
    if let Some(link) = link_above(pristine, path) {
        bail!("the path leaves the tree through the symbolic link {}", link.display());
    }
    let (from, to) = (pristine.join(path), copy.join(path));
    // A file may take the place of a folder, or a folder that of a file.
    let metadata = match files::unless_missing(from.symlink_metadata())? {
        Some(metadata) if !metadata.is_dir() && to.symlink_metadata().is_err() => metadata,
        _ => return Ok(()),
    };
    fs::create_dir_all(to.parent().unwrap_or(copy))?;
    if metadata.is_symlink() {
        symlink(fs::read_link(from)?, to)?;
    } else {
        fs::copy(from, &to)?;
        fs::set_permissions(to, fs::Permissions::from_mode(metadata.permissions().mode() | 0o200))?;
    }
    Ok(())
}

fn applies_but_for_whitespace(diff: &Diff, tree: &Path) -> Result<bool> {
    let text = String::from_utf8_lossy(&diff.text()).replace('\u{a0}', " ");
    // git does not ignore the whitespace at the end of a line.
    let text: String = text.lines().flat_map(|line| [line.trim_end(), "\n"]).collect();
    git_apply(tree).args(["--check", "--ignore-whitespace"]).input(text).succeeds()
}

/// Rewords git's complaints, with the hunk's number where git gives its line.
fn failed_hunks(diff: &Diff, complaint: &str) -> Vec<String> {
    let describe = |place: &str| {
        let (path, line) = place.rsplit_once(':')?;
        let line: usize = line.parse().ok()?;
        let mut files =
            diff.files().iter().filter(|file| file.paths().any(|p| p == Path::new(path)));
        let hunk =
            files.find_map(|file| file.hunk_starts.iter().position(|start| *start == line))?;
        Some(format!("{path}: hunk {} failed at line {line}", hunk + 1))
    };
    complaint
        .lines()
        .filter(|line| !line.starts_with("warning: ") && !line.ends_with("patch does not apply"))
        .map(|line| line.trim_start_matches("error: "))
        .map(|line| line.strip_prefix("patch failed: ").and_then(describe).unwrap_or(line.into()))
        .collect()
}
