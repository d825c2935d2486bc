//! Finds the unified diffs in a text, and rewrites them in one canonical form.
//!
//! git skips whatever it does not recognise, such as a hunk that a mailer tore from its header.
//! Here that is an error.

mod cursor;
mod header;
mod hunk;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::{input, path};
use cursor::Cursor;
use header::Header;
pub use hunk::lengths as hunk_lengths;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Diff {
    files: Vec<FileDiff>,
}

#[derive(Clone, Debug)]
pub struct FileDiff {
    /// `None` for a file that is created.
    pub old: Option<PathBuf>,
    /// `None` for a file that is deleted.
    pub new: Option<PathBuf>,
    /// A git diff without blob ids, timestamps or function names.
    pub text: Vec<u8>,
    /// The line of the old file at which each hunk starts.
    pub hunk_starts: Vec<usize>,
    /// git's `index` line, if `text` leaves it out.
    blob_ids: Option<String>,
}

impl Diff {
    /// Reads every file's diff in `text`; there may be none. `strip` is patch's `-p`.
    pub fn parse(text: &[u8], strip: Option<usize>) -> Result<Diff> {
        let mut cursor = Cursor { lines: input::lines(text).collect(), position: 0 };
        let mut files = Vec::new();
        while cursor.peek(0).is_some() {
            let file = next_file(&mut cursor, strip, !files.is_empty());
            let line = (cursor.position + 1).min(cursor.lines.len());
            files.extend(file.with_context(|| format!("line {line}"))?);
        }
        Ok(Diff { files })
    }

    pub fn files(&self) -> &[FileDiff] {
        &self.files
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().flat_map(FileDiff::paths)
    }

    /// The paths that it creates, whether anew or by renaming or copying a file.
    pub fn created_paths(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().filter(|file| file.old != file.new).filter_map(|file| file.new.as_deref())
    }

    pub fn limited_to(&self, paths: &BTreeSet<&Path>) -> Diff {
        let files = self.files.iter().filter(|file| file.paths().any(|path| paths.contains(path)));
        Diff { files: files.cloned().collect() }
    }

    /// Input for `git apply`.
    pub fn text(&self) -> Vec<u8> {
        self.files.iter().flat_map(|file| &file.text).copied().collect()
    }

    /// Input for a three-way merge, which finds the common ancestor by blob id.
    pub fn text_with_blob_ids(&self) -> Vec<u8> {
        let mut text = Vec::new();
        for file in &self.files {
            let mut lines = file.text.split_inclusive(|byte| *byte == b'\n');
            text.extend(lines.next().unwrap_or_default());
            text.extend(file.blob_ids.iter().flat_map(|line| line.bytes().chain([b'\n'])));
            text.extend(lines.flatten());
        }
        text
    }
}

impl PartialEq for FileDiff {
    fn eq(&self, other: &FileDiff) -> bool {
        self.text == other.text
    }
}

impl FileDiff {
    /// Whether `old` stays, although `new` has another name.
    pub fn is_copy(&self) -> bool {
        input::lines(&self.text).any(|line| line.starts_with(b"copy from "))
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.old.iter().chain(&self.new).map(PathBuf::as_path)
    }
}

/// Reads one file's diff, or skips one line of other text.
fn next_file(
    cursor: &mut Cursor<'_>,
    strip: Option<usize>,
    follows_diff: bool,
) -> Result<Option<FileDiff>> {
    let Some(header) = Header::parse(cursor, strip)? else {
        check_skippable(cursor, follows_diff)?;
        cursor.position += 1;
        return Ok(None);
    };
    let mut text = header.render().into_bytes();
    let mut hunk_starts = Vec::new();
    if header.is_binary {
        hunk::copy_binary(cursor, &mut text);
    }
    while cursor.sees(0, "@@ -") {
        hunk_starts.push(hunk::copy(cursor, &mut text)?);
    }
    if let Some(link) = header.new.as_deref().filter(|_| header.is_link) {
        for target in input::lines(&text).filter(|line| !line.starts_with(b"+++ ")) {
            target.strip_prefix(b"+").map_or(Ok(()), |target| path::check_link(link, target))?;
        }
    }
    Ok(Some(FileDiff {
        old: header.old,
        new: header.new,
        text,
        hunk_starts,
        blob_ids: header.blob_ids,
    }))
}

fn check_skippable(cursor: &Cursor<'_>, follows_diff: bool) -> Result<()> {
    if cursor.sees(0, "@@ -") && (follows_diff || cursor.sees(1, " ")) {
        bail!("this hunk belongs to no file; {}", hunk::MANGLED);
    }
    let is_context_diff = cursor.sees(0, "*** ") && cursor.sees(2, "***************");
    ensure!(!is_context_diff, "this is a context diff; make a unified one with `diff -u`");
    let lacks_data = cursor.sees(0, "Binary files ") && follows_diff;
    ensure!(!lacks_data, header::NO_BINARY_DATA);
    Ok(())
}
