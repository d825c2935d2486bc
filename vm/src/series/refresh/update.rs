//! The writes and deletions that bring a series' folder up to date.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::file::File;
use super::listing;
use crate::build::patches::{Patch, series_file};
use crate::host::error::usage;
use crate::host::progress::note;
use crate::series::repository::Repository;
use crate::series::siblings::Sibling;
use crate::series::workspace::{StagedFile, write_atomically};

/// Making one checks and reads everything, and writes nothing.
pub struct Update<'a> {
    folder: PathBuf,
    /// What the names are printed under.
    shown_folder: PathBuf,
    writes: Vec<Write>,
    /// The patches that no commit came from.
    dropped: Vec<&'a Patch>,
    /// The files that the series no longer lists.
    obsolete: Vec<&'a str>,
}

struct Write {
    verb: &'static str,
    name: String,
    text: Vec<u8>,
}

impl<'a> Update<'a> {
    /// `replaced` is what `folder` holds now.
    pub fn new(
        folder: &Path,
        replaced: &'a [Patch],
        files: &[File<'_>],
        release: &str,
    ) -> Result<Update<'a>> {
        let mut update =
            Update::of_patches(folder, &Vec::from_iter(replaced), &Vec::from_iter(files))?;
        update.add_list(files, Some(release))?;
        Ok(update)
    }

    /// Leaves the files that are not the sibling's own to the series that is refreshed.
    pub fn of_sibling(
        sibling: &'a Sibling,
        files: &[File<'_>],
        is_own: impl Fn(&str) -> bool,
    ) -> Result<Update<'a>> {
        let stored = sibling.series.patches();
        let replaced = Vec::from_iter(stored.iter().filter(|patch| is_own(&patch.name)));
        let own = Vec::from_iter(files.iter().filter(|file| is_own(&file.name)));
        let update = Update::of_patches(&sibling.folder, &replaced, &own);
        let mut update = update.with_context(|| format!("in {}", sibling.title()))?;
        update.shown_folder.clone_from(&sibling.relative);
        if !files.iter().map(|file| &file.name).eq(stored.iter().map(|patch| &patch.name)) {
            update.add_list(files, sibling.series.base())?;
        }
        Ok(update)
    }

    fn of_patches(
        folder: &Path,
        replaced: &[&'a Patch],
        files: &[&File<'_>],
    ) -> Result<Update<'a>> {
        check_room(folder, replaced, files)?;
        let mut writes = Vec::new();
        for File { name, origin, new_text, patch } in files {
            let in_place = origin.filter(|_| !replaced.is_empty());
            let (verb, text) = match (new_text, in_place) {
                (Some(text), Some(_)) => ("updated", text.clone()),
                (Some(text), None) => ("added", text.clone()),
                (None, Some(patch)) if patch.name == *name => continue,
                (None, Some(patch)) => ("renamed", fs::read(folder.join(&patch.name))?),
                (None, None) => ("added", patch.text().to_vec()),
            };
            writes.push(Write { verb, name: name.clone(), text });
        }
        let is_dropped = |patch: &&Patch| !files.iter().any(|file| file.comes_from(patch));
        let names = replaced.iter().map(|patch| patch.name.as_str());
        Ok(Update {
            folder: folder.to_owned(),
            shown_folder: PathBuf::new(),
            writes,
            dropped: replaced.iter().copied().filter(is_dropped).collect(),
            obsolete: names.filter(|name| files.iter().all(|file| file.name != *name)).collect(),
        })
    }

    fn add_list(&mut self, files: &[File<'_>], release: Option<&str>) -> Result<()> {
        let old = fs::read(self.folder.join(series_file::NAME)).unwrap_or_default();
        let text = listing::rewrite(&old, files, release)?.into_bytes();
        self.writes.push(Write { verb: "updated", name: series_file::NAME.to_owned(), text });
        Ok(())
    }
}

fn check_room(folder: &Path, replaced: &[&Patch], files: &[&File<'_>]) -> Result<()> {
    let was_listed = |name: &str| replaced.iter().any(|patch| patch.name == name);
    if let Some(file) = files.iter().find(|f| !was_listed(&f.name) && folder.join(&f.name).exists())
    {
        return Err(usage(format!("{} exists, and is not in the series: move it away", file.name)));
    }
    let is_another_series = |topic: &&str| {
        replaced.iter().all(|patch| patch.topic() != Some(topic))
            && folder.join(topic).join(series_file::NAME).exists()
    };
    match files.iter().filter_map(|file| file.topic()).find(is_another_series) {
        Some(topic) => {
            Err(usage(format!("the folder {topic} holds another series: rename the topic")))
        }
        None => Ok(()),
    }
}

/// Replaces no file until all the new ones are on the disk, and deletes last.
pub fn carry_out(updates: &[Update<'_>], repository: &Repository) -> Result<()> {
    let mut staged = Vec::new();
    for Update { folder, shown_folder, writes, .. } in updates {
        for Write { verb, name, text } in writes {
            staged.push((
                verb,
                shown_folder.join(name),
                StagedFile::new(&folder.join(name), text)?,
            ));
        }
    }
    for patch in updates.iter().flat_map(|update| &update.dropped) {
        let copy = repository.private_path("removed").join(&patch.name);
        write_atomically(&copy, patch.text())?;
        println!("removed {}", patch.name);
        note(format_args!("A copy is in {}", copy.display()));
    }
    let mut report = String::new();
    for (verb, shown, file) in staged {
        file.put_in_place()?;
        report += &format!("{verb} {}\n", shown.display());
    }
    for Update { folder, obsolete, .. } in updates {
        for path in obsolete.iter().map(|name| folder.join(name)) {
            fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
        }
    }
    print!("{report}");
    Ok(())
}
