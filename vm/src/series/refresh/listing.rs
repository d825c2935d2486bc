//! Rewrites the `series` file, keeping each comment with the patch or topic that it precedes.

use std::collections::BTreeMap;

use anyhow::Result;

use super::file::File;
use crate::build::patches::layout::topic_of;
use crate::build::patches::plain_text;
use crate::build::patches::series_file::{BASE_COMMENT, SeriesFile, base_commit_in, release_after};

/// What the comments above a patch's line belong to.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Anchor<'a> {
    Top,
    /// The first patch of a topic, whichever that is now.
    Topic(&'a str),
    Patch(&'a str),
}

/// `release` is `None` only if the list names none and is to stay so.
pub fn rewrite(old: &[u8], files: &[File<'_>], release: Option<&str>) -> Result<String> {
    let old = plain_text(old)?;
    let SeriesFile { base, entries } = SeriesFile::parse(&old)?;
    let base_line = format!("{BASE_COMMENT} {}", release.unwrap_or_default());
    let mut lines: Vec<&str> = old.lines().collect();
    for line in lines.iter_mut().filter(|line| release_after(line.trim(), BASE_COMMENT).is_some()) {
        *line = &base_line;
    }
    let mut comments: BTreeMap<Anchor<'_>, Vec<&str>> = BTreeMap::new();
    let (mut start, mut previous) = (0, None);
    for entry in &entries {
        let anchor = start_of(&entry.name, previous).unwrap_or(Anchor::Patch(&entry.name));
        comments.entry(anchor).or_default().extend(&lines[start..entry.line - 1]);
        (start, previous) = (entry.line, Some(entry.name.as_str()));
    }

    let mut text = Vec::from_iter((base.is_none() && release.is_some()).then(|| base_line.clone()));
    let mut previous = None;
    for file in files {
        let entry = file.origin.and_then(|old| entries.iter().find(|entry| entry.name == old.name));
        let anchors = [start_of(&file.name, previous), entry.map(|e| Anchor::Patch(&e.name))];
        let above = anchors.iter().flatten().filter_map(|anchor| comments.remove(anchor));
        text.extend(above.flatten().map(str::to_owned));
        text.push(match entry {
            Some(entry) => entry_line(lines[entry.line - 1], &entry.name, entry.strip, file),
            None => new_line(file),
        });
        previous = Some(&file.name);
    }
    // The comments of dropped patches stay too, since they may list patches that are switched off.
    let orphans = comments.into_values().flatten().filter(|line| !line.trim().is_empty());
    text.extend(orphans.chain(lines[start..].iter().copied()).map(str::to_owned));
    if base.as_deref() != release {
        // It is the commit of another release.
        text.retain(|line| base_commit_in(line).is_none());
    }
    Ok(text.join("\n") + "\n")
}

/// What the patch `name` starts, if anything, when it follows `previous`.
fn start_of<'a>(name: &'a str, previous: Option<&str>) -> Option<Anchor<'a>> {
    let Some(previous) = previous else { return Some(Anchor::Top) };
    topic_of(name).filter(|topic| topic_of(previous) != Some(topic)).map(Anchor::Topic)
}

/// The line for a file that the list lacks. A text that is copied still needs its `-pN`.
fn new_line(file: &File<'_>) -> String {
    match file.origin.and_then(|origin| origin.strip).filter(|_| file.new_text.is_none()) {
        Some(strip) => format!("{} -p{strip}", file.name),
        None => file.name.clone(),
    }
}

/// The old line with the new name. A file that git wrote needs no `-pN`.
fn entry_line(old_line: &str, old_name: &str, strip: Option<usize>, file: &File<'_>) -> String {
    let Some((_, rest)) = old_line.split_once(old_name) else { return file.name.clone() };
    let option = strip.filter(|_| file.new_text.is_some()).map(|strip| format!("-p{strip}"));
    let rest = option.and_then(|option| rest.trim_start().strip_prefix(&option)).unwrap_or(rest);
    format!("{}{rest}", file.name)
}
