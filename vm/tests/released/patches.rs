use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fmt::{Debug, Display};
use std::path::{Path, PathBuf};
use std::process::Output;

use anyhow::Result;
use perfsieve::patches::git::{CannotRun, Git};
use perfsieve::patches::series_file::{self, Entry, SeriesFile};
use perfsieve::patches::{self, Diff, Message, Patch, Series};
use tempfile::TempDir;

use crate::is;

fn git()
where
    Git: Send + Sync,
{
    let _: fn(&Path) -> Git = Git::outside_repository;
    let _: fn(&Path) -> Git = Git::in_repository;
    let _: fn(Git) -> Result<String> = Git::text;
    let _: fn(Git) -> Result<Vec<u8>> = Git::run;
    let _: fn(Git) -> Result<bool> = Git::succeeds;
    let _: fn(Git) -> Result<Output> = Git::output;
}

fn git_arg(this: Git, argument: impl AsRef<OsStr>) -> Git {
    Git::arg(this, argument)
}

fn git_args(this: Git, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Git {
    Git::args(this, arguments)
}

fn git_env(this: Git, name: &str, value: impl AsRef<OsStr>) -> Git {
    Git::env(this, name, value)
}

fn git_input(this: Git, input: impl Into<Vec<u8>>) -> Git {
    Git::input(this, input)
}

fn cannot_run(value: CannotRun)
where
    CannotRun: Debug + Display + Send + Sync,
{
    let CannotRun = value;
}

fn series_file_items() {
    const _: &str = series_file::NAME;
    const _: &str = series_file::BASE_COMMENT;
    let _: fn(&str, &str) -> Option<String> = series_file::release_after;
    let _: fn(&str) -> String = series_file::slug;
}

fn series_file(value: SeriesFile)
where
    SeriesFile: Debug + Default + PartialEq + Send + Sync,
{
    let SeriesFile { base, entries } = value;
    is::<Option<String>>(base);
    is::<Vec<Entry>>(entries);
    let _: fn(&str) -> Result<SeriesFile> = SeriesFile::parse;
}

fn entry(value: Entry)
where
    Entry: Debug + PartialEq + Send + Sync,
{
    let Entry { name, strip, line } = value;
    is::<String>(name);
    is::<Option<usize>>(strip);
    is::<usize>(line);
}

fn patches_items() {
    const _: &str = patches::COVER_LETTER_BASE;
    const _: &str = patches::PROJECT_EMAIL;
    const _: &str = patches::PROJECT_NAME;
}

fn diff()
where
    Diff: Clone + Debug + Default + PartialEq + Send + Sync,
{
    let _: fn(&[u8], Option<usize>) -> Result<Diff> = Diff::parse;
    let _: fn(&Diff) -> &[_] = Diff::files;
    let _: fn(&Diff) -> Vec<u8> = Diff::text;
    let _: fn(&Diff) -> Vec<u8> = Diff::text_with_blob_ids;
}

fn diff_paths(this: &Diff) -> impl Iterator<Item = &Path> {
    Diff::paths(this)
}

fn message(value: Message)
where
    Message: Debug + Send + Sync,
{
    let Message { author, email, date, subject, body } = value;
    is::<Option<String>>(author);
    is::<Option<String>>(email);
    is::<Option<String>>(date);
    is::<String>(subject);
    is::<String>(body);
}

fn patch(value: Patch)
where
    Patch: Clone + Debug + Send + Sync,
{
    let Patch { name, subject, diff, strip, .. } = value;
    is::<String>(name);
    is::<String>(subject);
    is::<Diff>(diff);
    is::<Option<usize>>(strip);
    let _: fn(&str, Vec<u8>) -> Result<Patch> = Patch::parse;
    let _: fn(&Patch) -> Option<&str> = Patch::topic;
    let _: fn(&Patch) -> &[u8] = Patch::text;
    let _: fn(&Patch) -> Result<Vec<u8>> = Patch::decoded_text;
    let _: fn(&Patch) -> Result<Message> = Patch::message;
    let _: fn(&Patch) -> String = Patch::notes;
    let _: fn(&Patch, Vec<u8>) -> Vec<u8> = Patch::add_notes_to;
    let _: fn(&Patch) -> Result<Vec<u8>> = Patch::to_mail;
}

fn series()
where
    Series: Clone + Debug + Default + Send + Sync,
{
    let _: fn(&Series, &Path, &str) -> Result<TempDir> = Series::apply_to_copy;
    let _: fn(&Series, &Path) -> Result<TempDir> = Series::copy_touched;
    let _: fn(&Path) -> Result<Series> = Series::load;
    let _: fn(&Series) -> &[Patch] = Series::patches;
    let _: fn(&Series) -> bool = Series::is_empty;
    let _: fn(&Series, usize) -> Series = Series::prefix;
    let _: fn(&Series) -> Option<&str> = Series::base;
    let _: fn(&Series, &str) -> Option<String> = Series::moved_base_note;
    let _: fn(&Series) -> BTreeSet<PathBuf> = Series::touched_paths;
    let _: fn(&Series) -> String = Series::digest;
}

fn series_digest_of(this: &Series, matters: impl Fn(&Path) -> bool) -> String {
    Series::digest_of(this, matters)
}

/// Its type was never nameable.
fn file_diff(diff: &Diff) {
    let file = diff.files()[0].clone();
    is::<bool>(file.is_copy());
    is::<Option<&Path>>(file.paths().next());
    is::<Option<PathBuf>>(file.old);
    is::<Option<PathBuf>>(file.new);
    is::<Vec<u8>>(file.text);
    is::<Vec<usize>>(file.hunk_starts);
}
