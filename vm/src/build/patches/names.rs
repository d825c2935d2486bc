//! Tells from their names which files of a folder are patches, and whether one is missing.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use walkdir::WalkDir;

use super::message;

/// The patches and mails in a folder, sorted so that 2 comes before 10.
pub fn patch_names(folder: &Path, warnings: &mut Vec<String>) -> Result<Vec<String>> {
    let mut names = Vec::new();
    let entries = WalkDir::new(folder).min_depth(1).max_depth(2).sort_by_file_name().into_iter();
    for entry in
        entries.filter_entry(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
    {
        let entry = entry?;
        if entry.depth() == 1 {
            check_not_packed(entry.path(), warnings)?;
        }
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

/// A patch in a format that we cannot unpack must not go missing without a word.
fn check_not_packed(path: &Path, warnings: &mut Vec<String>) -> Result<()> {
    const PROBLEM: &str = "the file is compressed, and not with gzip: unpack it";
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    match name.to_lowercase().rsplit('.').collect::<Vec<_>>()[..] {
        _ if path.with_extension("").exists() => {}
        ["xz" | "zst" | "bz2", "patch" | "diff", ..] if number_of(&name).is_some() => {
            bail!("{name}: {PROBLEM}")
        }
        ["xz" | "zst" | "bz2", "patch" | "diff" | "mbox" | "mbx" | "eml", ..] => {
            warnings.push(format!("{name} is left out: {PROBLEM}"));
        }
        _ => {}
    }
    Ok(())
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
            read.is_ok() && (is_diff.contains(&true) || message::is_mail(&start))
        }
    }
}

/// The number that starts a file's name, after any `v2-`.
pub fn number_of(name: &str) -> Option<usize> {
    let name = name.strip_prefix('v').and_then(|rest| rest.split_once('-')).map_or(name, |s| s.1);
    name.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// Where subjects have no numbers, only the files' names show that a part is missing.
pub fn check_no_gap(names: &[String], warnings: &mut Vec<String>) -> Result<()> {
    const HINT: &str = "if that is meant, list the patches in a `series` file";
    let numbers: Vec<usize> = names.iter().filter_map(|name| number_of(name)).collect();
    if let Some(pair) = numbers.windows(2).find(|pair| (2..5).contains(&(pair[1] - pair[0]))) {
        bail!("part {:04} is missing; {HINT}", pair[0] + 1);
    }
    // Numbers such as 0010, 0020 leave room on purpose, and longer ones are dates or the like.
    if numbers.iter().all(|number| number % 10 == 0) || numbers.iter().any(|n| *n > 9999) {
        return Ok(());
    }
    for (previous, number) in [0].iter().chain(&numbers).zip(&numbers) {
        let missing = match number - previous {
            0 | 1 => continue,
            2 => format!("{:04}", previous + 1),
            _ => format!("{:04} to {:04}", previous + 1, number - 1),
        };
        warnings.push(format!("no file is numbered {missing}; {HINT}"));
    }
    Ok(())
}
