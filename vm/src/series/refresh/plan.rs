//! Decides which patch each commit came from, its topic and its file name. Nothing here does I/O.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use super::commits::Commit;
use crate::build::patches::Patch;
use crate::build::patches::layout::COMMON;
use crate::build::patches::series_file::slug;

pub struct Placement<'a> {
    /// The index of the stored patch that the commit came from.
    pub origin: Option<usize>,
    pub topic: Topic<'a>,
    pub subject: &'a str,
    pub is_common: bool,
    /// Whether the origin's text no longer describes the commit.
    pub is_changed: bool,
}

/// Whether the stored patch at an index is like a commit in some way.
type Likeness<'a> = &'a dyn Fn(usize, &Commit) -> bool;
type Topic<'a> = Option<&'a str>;

/// `authorships` has one entry for each of the `stored` patches. `is_exactly` tells whether the
/// stored patch at an index gives exactly a commit.
pub fn place<'a>(
    stored: &'a [Patch],
    authorships: &[Option<String>],
    commits: &'a [Commit],
    is_exactly: impl Fn(usize, &Commit) -> Result<bool>,
) -> Result<Vec<Placement<'a>>> {
    let origins = find_origins(stored, authorships, commits);
    let topics = choose_topics(stored, commits, &origins);
    let place_one = |(index, commit): (usize, &'a Commit)| {
        let origin = origins[index];
        Ok(Placement {
            origin,
            topic: topics[index],
            subject: &commit.patch.subject,
            is_common: origin.is_some_and(|old| stored[old].is_common()) && !commit.stays_apart,
            is_changed: !origin.map_or(Ok(false), |old| is_exactly(old, commit))?,
        })
    };
    commits.iter().enumerate().map(place_one).collect()
}

/// The path of each placement in the series' folder.
pub fn names(stored: &[Patch], placements: &[Placement<'_>]) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for (index, placement) in placements.iter().enumerate() {
        let Placement { topic, subject, is_common, .. } = *placement;
        let origin =
            placement.origin.map(|old| &stored[old]).filter(|it| it.is_common() == is_common);
        let folder = topic.map(|topic| format!("{topic}/")).unwrap_or_default();
        names.push(if is_common {
            let is_taken = |name: &String| {
                names.contains(name)
                    || stored
                        .iter()
                        .any(|it| it.name == *name && origin.is_none_or(|own| own.name != *name))
            };
            common_name(&folder, subject, origin, is_taken)
        } else {
            let members = |end: usize| placements[..end].iter().filter(|it| it.topic == topic);
            let former_members = (0..stored.len()).filter(|old| stored[*old].topic() == topic);
            let is_same_list =
                members(placements.len()).map(|it| it.origin).eq(former_members.map(Some));
            folder + &file_name(subject, origin, 1 + members(index).count(), is_same_list)
        });
    }
    names
}

/// Commit ids change with every rebase, so commits are recognised by what they say.
fn find_origins(
    stored: &[Patch],
    authorships: &[Option<String>],
    commits: &[Commit],
) -> Vec<Option<usize>> {
    let same_subject = |old: usize, commit: &Commit| stored[old].subject == commit.patch.subject;
    let same_diff = |old: usize, commit: &Commit| stored[old].diff == commit.patch.diff;
    let same_both =
        |old: usize, commit: &Commit| same_subject(old, commit) && same_diff(old, commit);
    let same_moment = |old: usize, commit: &Commit| {
        authorships[old].as_ref() == Some(&commit.authorship)
            && stored[old].diff.paths().any(|path| commit.patch.diff.paths().any(|p| p == path))
    };
    let mut origins = vec![None; commits.len()];
    for matches in [&same_both as Likeness<'_>, &same_subject, &same_diff, &same_moment] {
        for (index, commit) in commits.iter().enumerate() {
            let is_free = |old: &usize| !origins.contains(&Some(*old));
            let found = (0..stored.len()).filter(is_free).find(|old| matches(*old, commit));
            origins[index] = origins[index].or(found);
        }
    }
    origins
}

/// A new commit joins the topic before it, or the one after it if that touches more of its files.
fn choose_topics<'a>(
    stored: &'a [Patch],
    commits: &'a [Commit],
    origins: &[Option<usize>],
) -> Vec<Topic<'a>> {
    let known = |index: usize| match &commits[index].topic {
        Some(chosen) => Some(Some(chosen.as_str())),
        None => origins[index].map(|old| stored[old].topic()),
    };
    let mut topics: Vec<Topic<'a>> = Vec::new();
    for (index, commit) in commits.iter().enumerate() {
        let paths: BTreeSet<&Path> = commit.patch.diff.paths().collect();
        let shared_files = |topic: &Topic<'_>| {
            let patches = stored.iter().filter(|patch| patch.topic() == *topic);
            let touched: BTreeSet<&Path> = patches.flat_map(|patch| patch.diff.paths()).collect();
            touched.intersection(&paths).count()
        };
        // Of equals, `max_by_key` takes the last.
        let neighbours = [(index..commits.len()).find_map(known), topics.last().copied()];
        let nearest = neighbours.into_iter().flatten().max_by_key(shared_files);
        topics.push(known(index).or(nearest).flatten());
    }
    topics
}

/// A topic is renumbered only if its list of patches has changed.
fn file_name(subject: &str, origin: Option<&Patch>, position: usize, is_same_list: bool) -> String {
    let old_name = origin.and_then(|origin| origin.name.rsplit('/').next()).unwrap_or_default();
    let (old_number, old_rest) = old_name
        .split_once('-')
        .filter(|(number, _)| number.bytes().all(|byte| byte.is_ascii_digit()))
        .unzip();
    if origin.is_some_and(|origin| origin.subject == subject) {
        return match old_rest.filter(|_| !is_same_list) {
            Some(rest) => format!("{position:04}-{rest}"),
            None => old_name.to_owned(),
        };
    }
    let number =
        old_number.filter(|_| is_same_list).map_or(format!("{position:04}"), str::to_owned);
    format!("{number}-{}.patch", slug(subject))
}

/// With no number to tell them apart, two subjects that start alike need a suffix.
fn common_name(
    folder: &str,
    subject: &str,
    origin: Option<&Patch>,
    is_taken: impl Fn(&String) -> bool,
) -> String {
    let old_file =
        origin.filter(|it| it.subject == subject).and_then(|it| it.name.rsplit('/').next());
    // A leading zero would read as a number.
    let slug = slug(subject.trim_start_matches('0'));
    let mut name = format!("{COMMON}/{folder}{}", old_file.unwrap_or(&format!("{slug}.patch")));
    let mut count = 1;
    while is_taken(&name) {
        count += 1;
        name = format!("{COMMON}/{folder}{slug}-{count}.patch");
    }
    name
}
