//! Finds the files that make up a series, and their order.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use walkdir::WalkDir;

use super::input::Reader;
use super::mail::{self, Mail};
use super::series_file::{self, SeriesFile};
use super::{Series, order};

/// Starts the line of an exported cover letter that names the base.
pub const COVER_LETTER_BASE: &str = "Base: Linux";

pub fn load(folder: &Path, reader: &mut Reader) -> Result<Series> {
    let series_file = folder.join(series_file::NAME);
    if series_file.symlink_metadata().is_ok() {
        return load_listed(&series_file, reader);
    }
    let names = patch_names(folder)?;
    let mut mails = Vec::new();
    for name in &names {
        let found = read(&folder.join(name), name, None, reader).with_context(|| name.clone())?;
        let is_stray = |Mail { tag, patch }: &Mail| {
            patch.diff.files().is_empty() && !tag.is_reply && !tag.is_cover_letter()
        };
        let promises_diff = name.ends_with(".patch") || name.ends_with(".diff");
        let is_cover_letter = number_of(name) == Some(0);
        if promises_diff && !is_cover_letter && found.iter().all(is_stray) {
            bail!("{name}: there is no unified diff in it");
        }
        mails.extend(found);
    }
    let is_numbered = mails.iter().any(|mail| mail.tag.part.is_some());
    let series = from_mails(mails)?;
    if !is_numbered {
        check_no_gap(&names)?;
    }
    Ok(series)
}

/// Takes the patches as the `series` file lists them, whatever their subjects say.
pub fn load_listed(series_file: &Path, reader: &mut Reader) -> Result<Series> {
    let text = reader.read(series_file).context(series_file::NAME)?;
    let SeriesFile { base, entries } = SeriesFile::parse(&String::from_utf8_lossy(&text))?;
    let mut patches = Vec::new();
    for entry in &entries {
        let found =
            read(&series_file.with_file_name(&entry.name), &entry.name, entry.strip, reader)
                .and_then(|mut mails| {
                    order::forget_lone_number(&mut mails);
                    let is_cover_letter =
                        matches!(&mails[..], [only] if only.tag.is_cover_letter());
                    if is_cover_letter { Ok(Vec::new()) } else { order::arrange(mails) }
                });
        let place = || format!("{} (line {} of `series`)", entry.name, entry.line);
        patches.extend(found.with_context(place)?);
    }
    ensure!(base.is_some() || !patches.is_empty(), "`series` lists no patch");
    Ok(Series { patches, base })
}

pub fn load_file(path: &Path, reader: &mut Reader) -> Result<Series> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let mut mails = read(path, &name, None, reader)?;
    // A mailbox is meant to hold the whole series.
    if ![".mbox", ".mbx"].iter().any(|end| name.trim_end_matches(".gz").ends_with(end)) {
        order::forget_lone_number(&mut mails);
    }
    from_mails(mails)
}

fn read(path: &Path, name: &str, strip: Option<usize>, reader: &mut Reader) -> Result<Vec<Mail>> {
    mail::read(name, reader.read(path)?, strip)
}

fn from_mails(mails: Vec<Mail>) -> Result<Series> {
    let mut covers = mails.iter().filter(|mail| mail.tag.is_cover_letter() && !mail.tag.is_reply);
    let base = covers.find_map(|cover| {
        let text = String::from_utf8_lossy(cover.patch.text());
        text.lines().find_map(|line| series_file::release_after(line, COVER_LETTER_BASE))
    });
    Ok(Series { patches: order::arrange(mails)?, base })
}

/// The patches and mails in a folder, sorted so that 2 comes before 10.
fn patch_names(folder: &Path) -> Result<Vec<String>> {
    let mut names = Vec::new();
    let entries = WalkDir::new(folder).min_depth(1).max_depth(2).sort_by_file_name().into_iter();
    for entry in
        entries.filter_entry(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
    {
        let entry = entry?;
        if entry.path().is_dir() || !is_patch_file(entry.path()) {
            continue;
        }
        let name = entry.path().strip_prefix(folder)?.display().to_string();
        let is_maildir = name.starts_with("cur/") || name.starts_with("new/");
        if entry.depth() > 1 && !is_maildir {
            bail!("{name} is in a subfolder, so the order is unknown: add a `series` file");
        }
        names.push(name);
    }
    ensure!(!names.is_empty(), "the folder has no `series` file, patch or mailbox");
    names.sort_by_key(|name| number_of(name).unwrap_or(usize::MAX));
    Ok(names)
}

fn is_patch_file(path: &Path) -> bool {
    let name = path.to_string_lossy().to_lowercase();
    match name.trim_end_matches(".gz").rsplit('.').next() {
        Some("patch" | "diff" | "mbox" | "mbx" | "eml") => true,
        Some("orig" | "rej" | "bak") => false,
        _ if name.ends_with('~') || !path.is_file() => false,
        _ => {
            let mut start = Vec::new();
            let read = File::open(path).and_then(|file| file.take(1 << 16).read_to_end(&mut start));
            let is_diff = ["diff -", "--- a/", "Index: "].map(|s| start.starts_with(s.as_bytes()));
            read.is_ok() && (is_diff.contains(&true) || mail::is_mail(&start))
        }
    }
}

/// The number that starts a file's name, after any `v2-`.
fn number_of(name: &str) -> Option<usize> {
    let name = name.strip_prefix('v').and_then(|rest| rest.split_once('-')).map_or(name, |s| s.1);
    name.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// Where subjects have no numbers, only the files' names show that a part is missing.
fn check_no_gap(names: &[String]) -> Result<()> {
    let numbers: Vec<usize> = names.iter().filter_map(|name| number_of(name)).collect();
    // Numbers such as 0010, 0020 leave room on purpose.
    if let Some(pair) = numbers.windows(2).find(|pair| (2..5).contains(&(pair[1] - pair[0]))) {
        let missing = pair[0] + 1;
        bail!(
            "part {missing:04} is missing; if that is meant, list the patches in a `series` file"
        );
    }
    Ok(())
}
