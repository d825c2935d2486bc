//! `series rebase`: moves the `series edit` tree, and then the patch files, to a later release.
//!
//! `git rebase` does it wherever the series can first be laid out on its old base, as that merges
//! even patches that have no blob ids. Otherwise the patches are applied to the new source.

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};

use super::repository::{BASE_TAG, BRANCH, Repository, skipped_patches};
use super::workspace::{State, Workspace, fingerprint};
use super::{edit, refresh};
use crate::build::is_older;
use crate::build::kernel::KernelSpec;
use crate::build::patches::Series;
use crate::build::source::Source;
use crate::build::tree::PatchedTree;
use crate::host::Host;
use crate::host::error::usage;
use crate::host::progress::note;

pub struct Rebase<'a> {
    pub host: &'a Host,
    pub workspace: &'a Workspace,
    /// The series as it is stored, and the source to move it to.
    pub kernel_spec: &'a KernelSpec,
    /// A new folder to save to.
    pub into: Option<&'a Path>,
    /// The commands that open and save this workspace.
    pub edit: &'a str,
    pub refresh: &'a str,
}

impl Rebase<'_> {
    pub fn run(&self) -> Result<ExitCode> {
        let KernelSpec { series, source, .. } = self.kernel_spec;
        if let Some(base) = series.base().filter(|base| is_older(source.release(), base)) {
            return Err(usage(format!(
                "Linux {} is older than the series' base, {base}; `{}` can move it back",
                source.release(),
                self.edit
            )));
        }
        let state = self.workspace.state()?;
        if let Some(state) = &state {
            edit::check_finished(self.repository(), None, self.refresh)?;
            if self.workspace.has_unsaved_work(state)? {
                return self.move_unsaved_work(state);
            }
        }
        let conflict = match self.lay_out_on_old_base(state)? {
            Some(state) => self.transplant(&state)?,
            None => self.lay_out_on(source)?,
        };
        edit::check_finished(self.repository(), conflict, self.refresh)?;
        refresh::run(self.host, self.workspace, series.clone(), self.into, self.edit)?;
        note(format_args!("The series is on Linux {}.", source.release()));
        Ok(ExitCode::SUCCESS)
    }

    /// The patch files stay, since only the user knows whether that work is finished.
    fn move_unsaved_work(&self, state: &State) -> Result<ExitCode> {
        let (repository, edit) = (self.repository(), self.edit);
        ensure!(
            state.fingerprint == fingerprint(&self.kernel_spec.series),
            "the patch files have changed, and the tree has unsaved work\n  \
             `series edit --keep-work` on the old base puts that work on top of them. \
             `{edit} --restart` keeps it on a branch and starts again."
        );
        repository.check_on_branch()?;
        if repository.root()? != state.base_commit || !self.is_on_new_source(state) {
            self.keep_copy()?;
            let conflict = self.transplant(state)?;
            edit::check_finished(repository, conflict, self.refresh)?;
        }
        let unmerged = repository.unmerged_paths()?;
        ensure!(
            unmerged.is_empty(),
            "your uncommitted changes conflict with the new base in {}\n  \
             In {}, mend and commit them; then run `{}`.",
            unmerged.join(", "),
            repository.top.display(),
            self.refresh
        );
        note(format_args!(
            "{} is on Linux {}, with your unsaved work. To save it all, run `{}`.",
            repository.top.display(),
            self.kernel_spec.source.release(),
            self.refresh
        ));
        Ok(ExitCode::SUCCESS)
    }

    fn keep_copy(&self) -> Result<()> {
        let repository = self.repository();
        let uncommitted = repository.git(["stash", "create"]).text()?;
        if !uncommitted.is_empty() {
            note("Your uncommitted changes come back when git has moved the commits.");
        }
        let commit = if uncommitted.is_empty() { repository.resolve(BRANCH)? } else { uncommitted };
        let branch = format!("unsaved-{}", &commit[..8]);
        repository.git(["branch", "--force", &branch, &commit]).run()?;
        note(format_args!(
            "A copy of the unsaved work, on the old base, is on the branch {branch}."
        ));
        Ok(())
    }

    /// Commits the patch files to a source that they apply to, unless that is of no use.
    fn lay_out_on_old_base(&self, state: Option<State>) -> Result<Option<State>> {
        if let Some(state) = state
            && let Some(state) = self.lay_out_on_root(state)?
        {
            return Ok(Some(state));
        }
        if self.kernel_spec.patched(self.host).is_ok() {
            return Ok(None);
        }
        match self.old_source() {
            Ok(old) => {
                if let Some(conflict) = self.lay_out_on(&old)? {
                    bail!(conflict);
                }
                self.workspace.state()
            }
            Err(error) => {
                let cause = error.to_string();
                let cause = cause.lines().next().unwrap_or_default();
                note(format_args!("warning: git cannot merge without the old base: {cause}"));
                Ok(None)
            }
        }
    }

    fn old_source(&self) -> Result<Source> {
        let KernelSpec { series, settings, .. } = self.kernel_spec;
        let old = match series.base() {
            Some(release) => Source::near(self.host, release)?,
            None => Source::of_base(self.host, settings.base)?,
        };
        PatchedTree::new(&self.host.cache, &old, series)?;
        Ok(old)
    }

    /// Uses the source that the tree has already, if that takes every patch.
    fn lay_out_on_root(&self, mut state: State) -> Result<Option<State>> {
        let (repository, series) = (self.repository(), &self.kernel_spec.series);
        let root = repository.root()?;
        repository.git(["checkout", "--quiet", "-B", BRANCH, &root]).run()?;
        let output = repository.commit_series(series)?;
        if repository.unfinished_command().is_some() {
            repository.git(["am", "--abort"]).run()?;
        }
        let is_whole = output.status.success() && skipped_patches(series, &output).is_empty();
        state.fingerprint = if is_whole { fingerprint(series) } else { String::new() };
        state.saved_commit = repository.resolve("HEAD")?;
        state.save(repository)?;
        Ok(is_whole.then_some(state))
    }

    /// Describes a conflict, if there is one.
    fn lay_out_on(&self, source: &Source) -> Result<Option<String>> {
        let state = match self.workspace.state()? {
            Some(state) => state,
            None => edit::create(self.host, self.workspace, source)?,
        };
        edit::rebuild(self.host, self.repository(), state, &self.kernel_spec.series, source)
    }

    /// Rebases the branch. Describes a conflict, if there is one.
    fn transplant(&self, old: &State) -> Result<Option<String>> {
        let (repository, source) = (self.repository(), &self.kernel_spec.source);
        let root = repository.root()?;
        let base = match self.is_on_new_source(old) {
            true => old.clone(),
            false => edit::import(self.host, repository, source)?,
        };
        let State { fingerprint, saved_commit, .. } = old.clone();
        let new = State { fingerprint, saved_commit, ..base };
        self.stand_on(&new)?;
        let rebase = ["rebase", "--merge", "--autostash", "--empty=drop", "--onto"];
        let output = repository.git(rebase).args([&new.base_commit, &root, BRANCH]).output()?;
        let said = String::from_utf8_lossy(&output.stderr);
        for subject in said.split(['\n', '\r']).filter_map(dropped_subject) {
            note(format_args!("warning: Linux {} already has {subject:?}", source.release()));
        }
        if output.status.success() {
            return Ok(None);
        }
        if repository.unfinished_command().is_none() {
            self.stand_on(old)?;
            bail!("git cannot rebase {}: {}", repository.top.display(), said.trim());
        }
        let subject = repository.git(["log", "-1", "--format=%s", "REBASE_HEAD", "--"]).text()?;
        let name = patch_name(&self.kernel_spec.series, &subject);
        let mut lines = vec![format!("{name} conflicts with Linux {}", source.release())];
        let unmerged = repository.unmerged_paths()?;
        lines.extend(unmerged.iter().map(|path| format!("{path} is unmerged")));
        if unmerged.is_empty() {
            lines.push(said.trim().to_owned());
        }
        lines.push("The patch files are as they were.".to_owned());
        Ok(Some(lines.join("\n  ")))
    }

    fn stand_on(&self, state: &State) -> Result<()> {
        self.repository().git(["tag", "--force", BASE_TAG, &state.base_commit]).run()?;
        state.save(self.repository())
    }

    fn is_on_new_source(&self, state: &State) -> bool {
        state.source_digest == self.kernel_spec.source.digest().as_str()
    }

    fn repository(&self) -> &Repository {
        &self.workspace.repository
    }
}

/// From git's `dropping ID SUBJECT -- patch contents already upstream`.
fn dropped_subject(line: &str) -> Option<&str> {
    let (_, rest) = line.split_once("dropping ")?.1.split_once(' ')?;
    rest.strip_suffix(" -- patch contents already upstream")
}

fn patch_name(series: &Series, subject: &str) -> String {
    let stored = series.patches().iter().find(|patch| patch.subject == subject);
    stored.map_or_else(|| format!("the commit {subject:?}"), |patch| patch.name.clone())
}
