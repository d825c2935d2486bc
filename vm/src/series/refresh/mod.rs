//! `series refresh`: saves the commits of the `series edit` tree as patch files.

mod commits;
mod listing;
mod plan;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};

use self::commits::Commit;
use self::plan::Placement;
use super::repository::Repository;
use super::workspace::{Workspace, fingerprint, write_atomically};
use crate::build::patches::{Patch, Series, series_file};
use crate::host::Host;
use crate::host::error::usage;
use crate::host::progress::note;

/// One patch of the refreshed series.
struct File<'a> {
    name: String,
    origin: Option<&'a Patch>,
    /// `None` if the origin's text still describes the commit.
    new_text: Option<Vec<u8>>,
}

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
    if into.is_none() && state.fingerprint != fingerprint(&old) {
        return Err(usage(format!(
            "the patch files have changed since `series edit`, and would be overwritten\n  \
             `--into DIR` saves the commits elsewhere. `{edit} --restart` keeps them on a branch \
             and starts again from the files."
        )));
    }
    let folder = destination(host, into, workspace, &old)?;
    let commits = commits::read(repository, &state.base_commit)?;
    let files = files(repository, &old, &commits)?;

    let list = fs::read(folder.join(series_file::NAME)).ok();
    let is_same =
        |(file, patch): (&File<'_>, &Patch)| file.name == patch.name && file.new_text.is_none();
    let is_unchanged = into.is_none()
        && files.len() == old.patches().len()
        && files.iter().zip(old.patches()).all(is_same)
        && old.base().is_none_or(|base| base == state.release);
    if is_unchanged {
        note("The patch files are up to date.");
    } else {
        let list = listing::rewrite(&list.unwrap_or_default(), &files, &state.release)?;
        let replaced = if into.is_none() { old.patches() } else { &[] };
        save(repository, &folder, replaced, &files, &list)?;
    }
    if into.is_none() {
        state.fingerprint = fingerprint(&Series::load(&folder)?);
    }
    state.saved_commit = repository.resolve("HEAD")?;
    state.save(repository)?;
    Ok(ExitCode::SUCCESS)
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

fn files<'a>(
    repository: &Repository,
    old: &'a Series,
    commits: &[Commit],
) -> Result<Vec<File<'a>>> {
    let messages: Vec<_> = old.patches().iter().map(Patch::message).collect::<Result<_>>()?;
    let authorships: Vec<_> =
        messages.iter().map(|message| commits::authorship(repository, message)).collect();
    let mut files = Vec::new();
    for (commit, placement) in commits.iter().zip(plan::place(old.patches(), &authorships, commits))
    {
        let Placement { name, origin: index } = placement;
        let origin = index.map(|index| &old.patches()[index]);
        let is_unchanged = match index {
            Some(i) => commit.is(repository, &old.patches()[i], &messages[i], &authorships[i])?,
            None => false,
        };
        let new_text = (!is_unchanged).then(|| commit.to_text(repository, origin)).transpose()?;
        files.push(File { name, origin, new_text });
    }
    Ok(files)
}

/// Checks and reads everything before it writes anything, and deletes last.
fn save(
    repository: &Repository,
    folder: &Path,
    replaced: &[Patch],
    files: &[File<'_>],
    list: &str,
) -> Result<()> {
    let was_listed = |name: &str| replaced.iter().any(|patch| patch.name == name);
    if let Some(file) = files.iter().find(|f| !was_listed(&f.name) && folder.join(&f.name).exists())
    {
        return Err(usage(format!("{} exists, and is not in the series: move it away", file.name)));
    }
    let is_another_series = |topic: &&str| {
        replaced.iter().all(|patch| patch.topic() != Some(topic))
            && folder.join(topic).join(series_file::NAME).exists()
    };
    let mut topics = files.iter().filter_map(|file| Some(file.name.rsplit_once('/')?.0));
    if let Some(topic) = topics.find(is_another_series) {
        return Err(usage(format!("the folder {topic} holds another series: rename the topic")));
    }
    let mut writes = Vec::new();
    for File { name, origin, new_text } in files {
        let in_place = origin.filter(|_| !replaced.is_empty());
        let (verb, text) = match (new_text, in_place) {
            (Some(text), Some(_)) => ("updated", text.clone()),
            (Some(text), None) => ("added", text.clone()),
            (None, Some(patch)) if patch.name == *name => continue,
            (None, Some(patch)) => ("renamed", fs::read(folder.join(&patch.name))?),
            (None, None) => ("added", origin.map(Patch::text).unwrap_or_default().to_vec()),
        };
        writes.push((verb, name, text));
    }
    for patch in replaced {
        if !files.iter().any(|file| file.origin.is_some_and(|origin| origin.name == patch.name)) {
            let copy = repository.private_path("removed").join(&patch.name);
            write_atomically(&copy, patch.text())?;
            println!("removed {}", patch.name);
            note(format_args!("A copy is in {}", copy.display()));
        }
    }
    for (verb, name, text) in writes {
        write_atomically(&folder.join(name), &text)?;
        println!("{verb} {name}");
    }
    write_atomically(&folder.join(series_file::NAME), list.as_bytes())?;
    println!("updated {}", series_file::NAME);
    for patch in replaced.iter().filter(|patch| files.iter().all(|file| file.name != patch.name)) {
        fs::remove_file(folder.join(&patch.name)).with_context(|| patch.name.clone())?;
    }
    Ok(())
}
