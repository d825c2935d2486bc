//! `series edit`: a git tree with the source as its first commit, and then a commit a patch.

use std::fs;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};

use super::carry::{UNCOMMITTED, Work};
use super::repository::{BASE_TAG, BRANCH, Identity, Repository, skipped_patches};
use super::workspace::{State, Workspace, fingerprint, write_atomically};
use crate::build::kernel::KernelSpec;
use crate::build::patches::{PROJECT_EMAIL, PROJECT_NAME, Series};
use crate::build::source::Source;
use crate::host::Host;
use crate::host::progress::{Step, note};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Start {
    WhereLeft,
    /// From the patch files, with any unsaved work kept on a branch.
    Afresh,
    /// From the patch files if they have changed, with any unsaved work on top of them.
    KeepingWork,
}

/// `refresh` is the command that saves this workspace.
pub fn run(
    host: &Host,
    workspace: &Workspace,
    kernel_spec: KernelSpec,
    start: Start,
    refresh: &str,
) -> Result<ExitCode> {
    let KernelSpec { series, source, .. } = &kernel_spec;
    let repository = &workspace.repository;
    let state = match workspace.state()? {
        Some(state) => state,
        None => create(host, workspace, source)?,
    };
    println!("{}", repository.top.display());

    let is_current = state.source_digest == source.digest().to_string()
        && state.fingerprint == fingerprint(series)
        && (series.is_empty() || repository.resolve(BRANCH)? != state.base_commit);
    let mut stopped_at = None;
    if start == Start::Afresh || !is_current && repository.unfinished_command().is_none() {
        stopped_at = match (start, workspace.has_unsaved_work(&state)?) {
            (_, false) => rebuild(host, repository, state, series, source)?,
            (Start::WhereLeft, true) => bail!(unsaved_work_advice(&state, series, refresh)),
            (Start::KeepingWork, true) => {
                rebuild_under_work(host, repository, state, &kernel_spec)?
            }
            (Start::Afresh, true) => {
                set_work_aside(repository)?;
                rebuild(host, repository, state, series, source)?
            }
        };
    }
    check_finished(repository, stopped_at, refresh)?;
    note(format_args!("Commit there, or use `git rebase -i {BASE_TAG}`; then run `{refresh}`."));
    Ok(ExitCode::SUCCESS)
}

/// Says how to go on if git has stopped. `conflict` describes why, if that is known.
pub(super) fn check_finished(
    repository: &Repository,
    conflict: Option<String>,
    refresh: &str,
) -> Result<()> {
    let Some(command) = repository.unfinished_command() else { return Ok(()) };
    bail!(
        "{}\n  In {}, mend the files, then run `git add -A` and `git {command} --continue`.\n  \
         When git has finished, run `{refresh}`.",
        conflict.unwrap_or(format!("`git {command}` has not finished")),
        repository.top.display(),
    )
}

fn unsaved_work_advice(state: &State, series: &Series, refresh: &str) -> String {
    const RESTART: &str = "`--restart` keeps that work on a branch and starts again";
    if state.fingerprint == fingerprint(series) {
        format!("the tree has unsaved work\n  Commit it and run `{refresh}` first. Or {RESTART}.")
    } else {
        format!(
            "the patch files have changed, and the tree has unsaved work\n  \
             `--keep-work` puts that work on top of the changed patches. Or {RESTART}."
        )
    }
}

/// Makes a tree with only the base commit. It appears whole or not at all.
pub(super) fn create(host: &Host, workspace: &Workspace, source: &Source) -> Result<State> {
    let scratch = host.cache.scratch()?;
    let staging = scratch.path().join("linux");
    let step = copy_source(source, &staging)?;
    let repository = Repository::init(&staging)?;
    // Compressing a kernel any harder takes several times as long, and so would packing it.
    repository.git(["config", "core.looseCompression", "1"]).run()?;
    repository.git(["config", "gc.auto", "0"]).run()?;
    write_atomically(&staging.join(".git/info/exclude"), b"*.rej\n")?;
    if Identity::of_caller(&staging).is_none() {
        note(format_args!("git does not know you, so commits here are by {PROJECT_NAME}"));
        repository.git(["config", "user.name", PROJECT_NAME]).run()?;
        repository.git(["config", "user.email", PROJECT_EMAIL]).run()?;
    }
    repository.git(["add", "--all", "--force"]).run()?;
    let state = base_state(source, repository.commit_base(source.release())?);
    repository.git(["update-ref", "HEAD", &state.base_commit]).run()?;
    state.save(&repository)?;

    let top = &workspace.repository.top;
    fs::create_dir_all(top.parent().unwrap_or(top))?;
    fs::rename(&staging, top).with_context(|| format!("cannot create {}", top.display()))?;
    step.finish();
    Ok(state)
}

/// Commits another source, leaving the tree's files as they are.
pub(super) fn import(host: &Host, repository: &Repository, source: &Source) -> Result<State> {
    let scratch = host.cache.scratch()?;
    let (files, index) = (scratch.path().join("linux"), scratch.path().join("index"));
    let step = copy_source(source, &files)?;
    let git = |arguments| {
        let git = Repository { top: files.clone() }.git(arguments);
        git.env("GIT_DIR", repository.top.join(".git"))
            .env("GIT_WORK_TREE", &files)
            .env("GIT_INDEX_FILE", &index)
    };
    git(vec!["add", "--all", "--force"]).run()?;
    let tree = git(vec!["write-tree"]).text()?;
    let message = format!("Linux {}", source.release());
    let commit = repository.git(["commit-tree", "-m", &message, &tree]).text()?;
    step.finish();
    Ok(base_state(source, commit))
}

fn base_state(source: &Source, base_commit: String) -> State {
    State {
        release: source.release().to_owned(),
        source_digest: source.digest().to_string(),
        fingerprint: String::new(),
        saved_commit: base_commit.clone(),
        base_commit,
    }
}

fn copy_source(source: &Source, destination: &Path) -> Result<Step> {
    let step = Step::start(format!("Putting Linux {} into git", source.release()));
    source.copy_to(destination)?;
    // Debian's source ignores everything, which would hide the files that a patch adds.
    let path = destination.join(".gitignore");
    if let Ok(rules) = fs::read_to_string(&path)
        && let Some((upstream, _)) = rules.split_once("\n#\n# Debian packaging:")
    {
        write_atomically(&path, upstream.as_bytes())?;
    }
    Ok(step)
}

/// Commits the tree as it stands to a new branch, and leaves no git command unfinished.
/// Returns the branch.
fn set_work_aside(repository: &Repository) -> Result<String> {
    repository.git(["add", "--all"]).run()?;
    let tree = repository.git(["write-tree"]).text()?;
    let parents = ["-p", "HEAD", "-p", BRANCH];
    let commit =
        repository.git(["commit-tree", "-m", "Unsaved work", &tree]).args(parents).text()?;
    let branch = format!("unsaved-{}", &commit[..8]);
    repository.git(["branch", "--force", &branch, &commit]).run()?;
    if let Some(command) = repository.unfinished_command() {
        repository.git([command, "--quit"]).run()?;
    }
    repository.git(["reset", "--quiet", "--hard"]).run()?;
    note(format_args!("The unsaved work is on the branch {branch}."));
    Ok(branch)
}

/// Like [`rebuild`], and then picks the unsaved work. If the user aborts that at a conflict, the
/// branch is left with the new patches, so no later refresh can bring the old ones back.
fn rebuild_under_work(
    host: &Host,
    repository: &Repository,
    state: State,
    kernel_spec: &KernelSpec,
) -> Result<Option<String>> {
    let KernelSpec { series, source, .. } = kernel_spec;
    repository.check_on_branch()?;
    kernel_spec.patched(host)?;
    let mut work = Work::committed(repository, &state.saved_commit)?;
    let has_uncommitted = work.add_uncommitted(&set_work_aside(repository)?)?;
    let conflict = rebuild(host, repository, state, series, source)?;
    if conflict.is_some() || work.commits.is_empty() {
        return Ok(conflict);
    }
    if work.has_fixups {
        note(format_args!(
            "Your changes to earlier patches are now commits on top. \
             `git rebase -i --autosquash {BASE_TAG}` folds them in."
        ));
    }
    let pick = repository.git(["cherry-pick", "--allow-empty", "--keep-redundant-commits"]);
    let output = pick.args(&work.commits).output()?;
    if output.status.success() {
        if has_uncommitted {
            repository.git(["reset", "--quiet", "HEAD^"]).run()?;
        }
        return Ok(None);
    }
    let unmerged = repository.unmerged_paths()?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(!unmerged.is_empty(), "git cannot pick the unsaved work: {}", complaint.trim());
    let mut lines = vec!["the unsaved work conflicts with the changed patches".to_owned()];
    lines.extend(unmerged.iter().map(|path| format!("{path} is unmerged")));
    lines.extend(
        has_uncommitted
            .then(|| format!("Your uncommitted changes will be a last commit, {UNCOMMITTED:?}.")),
    );
    Ok(Some(lines.join("\n  ")))
}

/// Resets the branch to the source and commits the series. Describes a conflict, if there is one.
pub(super) fn rebuild(
    host: &Host,
    repository: &Repository,
    mut state: State,
    series: &Series,
    source: &Source,
) -> Result<Option<String>> {
    if state.source_digest != source.digest().to_string() {
        state = import(host, repository, source)?;
    }
    repository.git(["checkout", "--quiet", "-B", BRANCH, &state.base_commit]).run()?;
    repository.git(["tag", "--force", BASE_TAG]).run()?;
    state.fingerprint = fingerprint(series);
    state.save(repository)?;

    let output = repository.commit_series(series)?;
    state.saved_commit = repository.resolve("HEAD")?;
    state.save(repository)?;
    for patch in skipped_patches(series, &output) {
        note(format_args!(
            "warning: {} is already applied to Linux {}, so it has no commit, and `series refresh` \
             will remove it",
            patch.name,
            source.release()
        ));
    }
    if output.status.success() {
        return Ok(None);
    }
    let complaint = String::from_utf8_lossy(&output.stderr);
    describe_conflict(repository, series, source).context(complaint.into_owned()).map(Some)
}

fn describe_conflict(repository: &Repository, series: &Series, source: &Source) -> Result<String> {
    let progress = repository.top.join(".git/rebase-apply");
    let number: usize = fs::read_to_string(progress.join("next"))?.trim().parse()?;
    let patch = series.patches().get(number - 1).context("git am went past the last patch")?;
    let (name, release) = (&patch.name, source.release());
    let apply = |options| repository.git(["apply"]).args(options).input(patch.diff.text());
    let unmerged = repository.unmerged_paths()?;
    let mut lines = vec![format!("{name} does not apply to Linux {release}")];
    lines.extend(unmerged.iter().map(|path| format!("{path} has conflict markers")));
    if unmerged.is_empty() && apply(["--reverse", "--check"]).succeeds()? {
        lines.push("It is already applied: drop it with `git am --skip`.".to_owned());
    } else if unmerged.is_empty() {
        // Without the old base's files git cannot merge, and has applied nothing.
        let complaint = apply(["--reject", "--whitespace=nowarn"]).output()?.stderr;
        for path in patch.diff.files().iter().filter_map(|file| file.new.as_deref()) {
            let rejects = format!("{}.rej", path.display());
            if repository.top.join(&rejects).exists() {
                lines.push(format!("{rejects} has the hunks that failed"));
            }
        }
        let complaint = String::from_utf8_lossy(&complaint);
        let is_about_file = |line: &&str| line.contains("No such file") || line.contains("exists");
        let errors = complaint.lines().filter_map(|line| line.strip_prefix("error: "));
        lines.extend(errors.filter(is_about_file).map(str::to_owned));
    }
    Ok(lines.join("\n  "))
}
