//! Makes another base's series follow what a refresh does to the common patches.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::commits::KEEP_APART;
use super::file::File;
use super::plan::{self, Placement};
use super::update::Update;
use crate::build::patches::{Patch, Series, layout};
use crate::build::source::Source;
use crate::host::Host;
use crate::series::siblings::Sibling;

/// The refresh of one series.
pub struct Refresh<'a> {
    pub stored: &'a [Patch],
    pub files: &'a [File<'a>],
    /// The stored patches that were common, and that each other series now keeps for itself.
    pub handed_over: &'a [&'a Patch],
}

/// One patch of the other series.
struct Entry<'a> {
    /// Its index in that series as it is stored.
    origin: Option<usize>,
    /// The refreshed series' file, if both series list it.
    shared: Option<&'a File<'a>>,
    patch: &'a Patch,
    topic: Option<&'a str>,
}

impl<'a> Refresh<'a> {
    /// `None` if `sibling` is not affected. It is an error if it would no longer apply.
    pub fn mirror(&self, host: &Host, sibling: &'a Sibling) -> Result<Option<Update<'a>>> {
        let theirs = sibling.series.patches();
        let entries = self.entries(theirs);
        let files = self.files_for(theirs, &entries);
        if File::all_match(&files, theirs) {
            return Ok(None);
        }
        self.check_applies(host, sibling, &entries)?;
        let is_own = |name: &str| !self.lists(name);
        Update::of_sibling(sibling, &files, is_own).map(Some)
    }

    /// Whether `name` is a common file that the refreshed series reads or writes.
    fn lists(&self, name: &str) -> bool {
        let names = self.files.iter().map(|file| &file.name);
        layout::is_common(name)
            && names.chain(self.stored.iter().map(|it| &it.name)).any(|it| it == name)
    }

    fn entries(&self, theirs: &'a [Patch]) -> Vec<Entry<'a>> {
        let common = || self.files.iter().filter(|file| layout::is_common(&file.name));
        let mut entries = Vec::new();
        for (index, patch) in theirs.iter().enumerate() {
            let (origin, topic) = (Some(index), patch.topic());
            if !self.lists(&patch.name) || self.is_handed_over(patch) {
                entries.push(Entry { origin, shared: None, patch, topic });
            } else if let Some(file) = common().find(|file| file.comes_from(patch))
                && file.topic() == topic
            {
                entries.push(Entry { origin, shared: Some(file), patch: file.patch, topic });
            }
        }
        self.follow_order(&mut entries);
        for (index, file) in self.files.iter().enumerate() {
            let origin = theirs.iter().position(|patch| file.comes_from(patch));
            let is_wanted =
                layout::is_common(&file.name) && (origin.is_some() || file.origin.is_none());
            if is_wanted && position_of(&entries, file).is_none() {
                let entry =
                    Entry { origin, shared: Some(file), patch: file.patch, topic: file.topic() };
                entries.insert(self.place_for(index, &entries), entry);
            }
        }
        entries
    }

    fn is_handed_over(&self, patch: &Patch) -> bool {
        self.handed_over.iter().any(|other| other.name == patch.name)
    }

    /// A common patch only ever moves up, so it stays ahead of the patches that build on it.
    fn follow_order(&self, entries: &mut [Entry<'a>]) {
        let mut next: Option<usize> = None;
        for file in self.files.iter().rev() {
            let Some(own) = position_of(entries, file) else { continue };
            let target = next.filter(|next| *next < own && entries[*next].topic == file.topic());
            if let Some(target) = target {
                entries[target..=own].rotate_right(1);
            }
            next = target.or(Some(own));
        }
    }

    /// Where the file at `index` goes: after the same patch as here, or else as late in its topic
    /// as the order of the common patches allows.
    fn place_for(&self, index: usize, entries: &[Entry<'_>]) -> usize {
        let (earlier, topic) = (&self.files[..index], self.files[index].topic());
        let end_of = |topic| entries.iter().rposition(|it| it.topic == topic).map(|last| last + 1);
        let Some(end) = end_of(topic) else {
            return earlier.iter().rev().find_map(|file| end_of(file.topic())).unwrap_or(0);
        };
        let in_topic =
            |file: &File<'_>| position_of(entries, file).filter(|_| file.topic() == topic);
        let first = earlier.iter().rev().find_map(in_topic).map_or(0, |previous| previous + 1);
        let last = self.files[index..].iter().find_map(in_topic).unwrap_or(end);
        let namesake = earlier.last().and_then(|previous| {
            entries
                .iter()
                .position(|it| it.topic == topic && it.patch.subject == previous.patch.subject)
        });
        namesake.map_or(last, |previous| (previous + 1).max(first).min(last))
    }

    fn files_for(&self, theirs: &'a [Patch], entries: &[Entry<'a>]) -> Vec<File<'a>> {
        let place = |entry: &Entry<'a>| Placement {
            origin: entry.origin,
            topic: entry.topic,
            subject: &entry.patch.subject,
            is_common: entry.shared.is_some()
                || entry.patch.is_common() && !self.is_handed_over(entry.patch),
            is_changed: false,
        };
        let names = plan::names(theirs, &Vec::from_iter(entries.iter().map(place)));
        let file = |(entry, name): (&Entry<'a>, String)| File {
            name: entry.shared.map_or(name, |file| file.name.clone()),
            origin: entry.origin.map(|index| &theirs[index]),
            patch: entry.patch,
            new_text: entry.shared.and_then(|file| file.new_text.clone()),
        };
        entries.iter().zip(names).map(file).collect()
    }

    /// Only the files of common patches can have changed for `sibling`. Its source is fetched only
    /// if it may have one of them.
    fn check_applies(&self, host: &Host, sibling: &Sibling, entries: &[Entry<'_>]) -> Result<()> {
        let common = self.stored.iter().filter(|patch| patch.is_common());
        let common = common.chain(entries.iter().filter_map(|entry| Some(entry.shared?.patch)));
        let paths = BTreeSet::from_iter(common.flat_map(|patch| patch.diff.paths()));
        let name = |entry: &Entry<'_>| {
            let mut patch = entry.patch.clone();
            patch.name = match entry.shared {
                Some(file) => file.name.clone(),
                None => sibling.relative.join(&patch.name).display().to_string(),
            };
            patch
        };
        let series = Series::from_iter(entries.iter().map(name)).limited_to(&paths);

        let created = sibling.series.patches().iter().flat_map(|patch| patch.diff.created_paths());
        let created: BTreeSet<&Path> = created.collect();
        let needs_source = series.touched_paths().iter().any(|path| !created.contains(&**path));
        let title = sibling.title();
        let fetch = || Source::near(host, sibling.series.base().context("it names no base")?);
        let source = needs_source.then(fetch).transpose();
        let source =
            source.with_context(|| format!("cannot check {title}, so nothing is saved"))?;
        let empty = tempfile::tempdir()?;
        let pristine = source.as_ref().map_or(empty.path(), Source::dir);
        let Some((patch, faults)) = series.first_misfit(pristine)? else { return Ok(()) };
        bail!(
            "{} would no longer apply in {title}, so nothing is saved\n  {}\n  \
             Your commits stay in the tree. Remove the conflict from that series, with `series edit` \
             and `series refresh` on its base, and refresh here again.\n  \
             Or keep a commit's changes to this base, with a line `{KEEP_APART}` in its message.",
            patch.name,
            faults.join("\n  ")
        )
    }
}

fn position_of(entries: &[Entry<'_>], file: &File<'_>) -> Option<usize> {
    entries.iter().position(|entry| entry.shared.is_some_and(|shared| shared.name == file.name))
}
