//! `series refresh`: saves the commits of the `series edit` tree as patch files.

mod commits;
mod file;
mod listing;
mod mirror;
mod plan;
mod sharing;
mod update;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;

use self::commits::Commit;
use self::file::File;
use self::mirror::Refresh;
use self::plan::Placement;
use self::sharing::Sharing;
use self::update::Update;
use super::repository::Repository;
use super::siblings::Sibling;
use super::workspace::{State, Workspace, fingerprint};
use crate::build::patches::{Patch, Series, series_file};
use crate::host::Host;
use crate::host::error::{OrUsage, usage};
use crate::host::progress::note;

/// Saves over `old`, or else `into` a new folder. `edit` is the command that opens this workspace.
pub fn run(
    host: &Host,
    workspace: &Workspace,
    old: Series,
    into: Option<&Path>,
    edit: &str,
) -> Result<ExitCode> {
    let repository = &workspace.repository;
    let mut state = workspace.state()?.ok_or_else(|| usage(format!("run `{edit}` first")))?;
    if into.is_some() {
        let folder = destination(host, into, workspace, &old)?;
        let commits = commits::read(repository, &state.base_commit)?;
        let placements = place(repository, &old, &commits)?;
        let files = files(repository, &old, &commits, &placements)?;
        update::carry_out(&[Update::new(&folder, &[], &files, &state.release)?], repository)?;
    } else {
        check_not_stale(&state, &old, edit)?;
        let folder = destination(host, None, workspace, &old)?;
        // A refresh on another base may be writing the same common patches.
        let _lock = host.cache.lock("series-refresh")?;
        let siblings = Sibling::all_of(&folder)?;
        if !siblings.is_empty() {
            check_not_stale(&state, &Series::load(&folder)?, edit)?;
        }
        save_in_place(host, repository, &state, &folder, &old, &siblings)?;
        state.fingerprint = fingerprint(&Series::load(&folder)?);
    }
    state.saved_commit = repository.resolve("HEAD")?;
    state.save(repository)?;
    Ok(ExitCode::SUCCESS)
}

fn check_not_stale(state: &State, stored: &Series, edit: &str) -> Result<()> {
    if state.fingerprint == fingerprint(stored) {
        return Ok(());
    }
    Err(usage(format!(
        "the patch files have changed since `series edit`, and would be overwritten\n  \
         `{edit} --keep-work` starts again from the files, and puts your unsaved work on top. \
         `--into DIR` saves the commits elsewhere."
    )))
}

fn save_in_place(
    host: &Host,
    repository: &Repository,
    state: &State,
    folder: &Path,
    old: &Series,
    siblings: &[Sibling],
) -> Result<()> {
    let (stored, commits) = (old.patches(), commits::read(repository, &state.base_commit)?);
    let has_moved = old.base().is_some_and(|base| base != state.release);
    let mut placements = place(repository, old, &commits)?;
    let mut handed_over = Vec::new();
    if !siblings.is_empty() {
        let patches = stored.iter().chain(commits.iter().map(|commit| &commit.patch));
        let paths = BTreeSet::from_iter(patches.flat_map(|patch| patch.diff.paths()));
        let upstream = repository.files_among(&state.base_commit, &paths)?;
        let decision =
            Sharing { stored, siblings, upstream, has_moved }.decide(&commits, &mut placements);
        handed_over = decision.or_usage(format!("cannot save {}", repository.top.display()))?;
    }
    let files = files(repository, old, &commits, &placements)?;
    if File::all_match(&files, stored) && !has_moved {
        note("The patch files are up to date.");
        return Ok(());
    }

    let mut updates = vec![Update::new(folder, stored, &files, &state.release)?];
    let mut notes = Vec::new();
    let refresh = Refresh { stored, files: &files, handed_over: &handed_over };
    for sibling in siblings {
        let Some(update) = refresh.mirror(host, sibling)? else { continue };
        updates.push(update);
        let title = sibling.title();
        notes.extend(handed_over.iter().map(|Patch { subject, .. }| {
            format!("{subject:?} is common no longer, and {title} keeps it as it was.")
        }));
        notes.push(format!("This changed {title} too. It still applies, but was not compiled."));
    }
    update::carry_out(&updates, repository)?;
    notes.into_iter().for_each(note);
    Ok(())
}

fn destination(
    host: &Host,
    into: Option<&Path>,
    workspace: &Workspace,
    old: &Series,
) -> Result<PathBuf> {
    if let Some(folder) = into {
        if folder.exists() && !fs::read_dir(folder).is_ok_and(|mut list| list.next().is_none()) {
            return Err(usage(format!("{} is not an empty folder", folder.display())));
        }
        return Ok(std::path::absolute(folder)?);
    }
    let is_built_in = host.assets.checkout().is_none()
        && workspace.patches.as_ref().is_some_and(|path| path.starts_with(host.assets.patches()));
    let folder = workspace.patches.as_deref().filter(|_| !is_built_in).and_then(|path| {
        if path.is_file() && path.ends_with(series_file::NAME) { path.parent() } else { Some(path) }
    });
    let has_files = |folder: &&Path| old.patches().iter().all(|p| folder.join(&p.name).is_file());
    folder.filter(has_files).map(Path::to_owned).ok_or_else(|| {
        usage("the series is not a folder with a file a patch: name a new folder with --into DIR")
    })
}

fn place<'a>(
    repository: &Repository,
    old: &'a Series,
    commits: &'a [Commit],
) -> Result<Vec<Placement<'a>>> {
    let stored = old.patches();
    let messages: Vec<_> = stored.iter().map(Patch::message).collect::<Result<_>>()?;
    let authorships: Vec<_> =
        messages.iter().map(|message| commits::authorship(repository, message)).collect();
    plan::place(stored, &authorships, commits, |index, commit| {
        commit.is(repository, &stored[index], &messages[index], &authorships[index])
    })
}

fn files<'a>(
    repository: &Repository,
    old: &'a Series,
    commits: &'a [Commit],
    placements: &[Placement<'_>],
) -> Result<Vec<File<'a>>> {
    let names = plan::names(old.patches(), placements);
    let mut files = Vec::new();
    for ((commit, placement), name) in commits.iter().zip(placements).zip(names) {
        let origin = placement.origin.map(|index| &old.patches()[index]);
        let new_text =
            placement.is_changed.then(|| commit.to_text(repository, origin)).transpose()?;
        let patch = origin.filter(|_| !placement.is_changed).unwrap_or(&commit.patch);
        files.push(File { name, origin, patch, new_text });
    }
    Ok(files)
}
