//! `series export`: numbered mails and a cover letter, for `git send-email`.
//!
//! git writes them, in a throwaway repository that holds only the touched files.

use std::fs;
use std::num::NonZeroU32;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use super::prove;
use super::repository::{Identity, Repository};
use super::workspace::write_atomically;
use crate::error::{OrUsage, usage};
use crate::host::Host;
use crate::kernel::Blueprint;
use crate::patches::{COVER_LETTER_BASE, Series, header, plain_text, series_file};
use crate::source::Source;

/// In a series' or a topic's folder: the cover letter's subject, an empty line, and its text.
const INTRODUCTION: &str = "cover-letter.txt";

/// Which mails to write, and how.
pub struct Mailing {
    pub folder: PathBuf,
    /// What `--patches` names.
    pub patches: PathBuf,
    pub topic: Option<String>,
    pub signoff: bool,
    pub reroll: Option<NonZeroU32>,
}

/// `blueprint` may unpack a tree, so it is called only once `mailing` is known to be sound.
pub fn run(
    host: &Host,
    mailing: &Mailing,
    blueprint: impl FnOnce() -> Result<Blueprint>,
) -> Result<ExitCode> {
    check_folder(&mailing.folder)?;
    let caller = Identity::of_caller(Path::new("."));
    if mailing.signoff && caller.is_none() {
        return Err(usage("--signoff needs your name: set git's user.name and user.email"));
    }
    let Blueprint { series, source, .. } = blueprint()?;
    let range = select(&series, mailing.topic.as_deref())?;
    let mut mails = format(mailing, &series.prefix(range.end), &source, range.len(), caller)?;

    let (subject, mut text) = introduction(mailing, &series, &range)?;
    text += &facts(host, &series, &source, &range);
    let cover = String::from_utf8_lossy(&mails[0].1);
    mails[0].1 = fill_in(&cover, &subject, text.trim()).into_bytes();
    for ((_, mail), patch) in mails[1..].iter_mut().zip(&series.patches()[range]) {
        *mail = patch.add_notes_to(std::mem::take(mail));
    }
    for (name, mail) in mails {
        write_atomically(&std::path::absolute(mailing.folder.join(&name))?, &mail)?;
        println!("{}", mailing.folder.join(name).display());
    }
    Ok(ExitCode::SUCCESS)
}

/// Old mails would be sent along with the new, and a cover letter may have been edited.
fn check_folder(folder: &Path) -> Result<()> {
    if folder.exists() && !folder.is_dir() {
        return Err(usage(format!("{} is not a folder", folder.display())));
    }
    let mut files = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    match files.find(|path| path.extension().is_some_and(|extension| extension == "patch")) {
        Some(old) => Err(usage(format!("{} exists: export to a new folder", old.display()))),
        None => Ok(()),
    }
}

fn select(series: &Series, topic: Option<&str>) -> Result<Range<usize>> {
    let Some(topic) = topic.map(|topic| topic.trim_end_matches('/')) else {
        return Ok(0..series.patches().len());
    };
    let mut topics: Vec<_> = series.patches().iter().map(|patch| patch.topic()).collect();
    let count = topics.iter().filter(|other| **other == Some(topic)).count();
    let Some(start) = topics.iter().position(|other| *other == Some(topic)) else {
        topics.dedup();
        let known = topics.into_iter().flatten().collect::<Vec<_>>().join(", ");
        let known = if known.is_empty() { "none" } else { &known };
        return Err(usage(format!("there is no topic {topic}; the series has {known}")));
    };
    if topics[start..start + count].iter().any(|other| *other != Some(topic)) {
        return Err(usage(format!("other patches stand between those of the topic {topic}")));
    }
    Ok(start..start + count)
}

/// The names and texts of the cover letter and of the last `count` patches.
fn format(
    mailing: &Mailing,
    series: &Series,
    source: &Source,
    count: usize,
    caller: Option<Identity>,
) -> Result<Vec<(String, Vec<u8>)>> {
    let files = series.copy_touched(source.dir())?;
    let repository = Repository::init(files.path())?;
    // The kernel's attributes choose the function names after each `@@`.
    let attributes = fs::read(source.dir().join(".gitattributes")).unwrap_or_default();
    write_atomically(&files.path().join(".git/info/attributes"), &attributes)?;
    repository.git(["add", "--all", "--force"]).run()?;
    repository.git(["update-ref", "HEAD", &repository.commit_base(source.release())?]).run()?;
    let output = repository.commit_series(series)?;
    ensure!(output.status.success(), "git am failed: {}", String::from_utf8_lossy(&output.stderr));

    let version = mailing.reroll.map(|version| format!(" v{version}")).unwrap_or_default();
    let mut git = repository
        .format_patch()
        .args(["--cover-letter", "--numbered", "--output-directory", ".git/mails"])
        .args([format!("--subject-prefix=PATCH{version}"), format!("-{count}")])
        .args(mailing.signoff.then_some("--signoff"));
    if let Some(Identity { name, email }) = caller {
        git = git.env("GIT_COMMITTER_NAME", name).env("GIT_COMMITTER_EMAIL", email);
    }
    let read = |path: &str| {
        let name = path.rsplit('/').next().context("git named no file")?;
        Ok((name.to_owned(), fs::read(files.path().join(path))?))
    };
    git.text()?.lines().map(read).collect()
}

/// The subject and the opening text.
fn introduction(
    mailing: &Mailing,
    series: &Series,
    range: &Range<usize>,
) -> Result<(String, String)> {
    let is_list = mailing.patches.ends_with(series_file::NAME) && !mailing.patches.is_dir();
    let folder = mailing.patches.parent().filter(|_| is_list).unwrap_or(&mailing.patches);
    let path = folder.join(mailing.topic.as_deref().unwrap_or_default()).join(INTRODUCTION);
    let text = path.exists().then(|| plain_text(&fs::read(&path)?)).transpose();
    let text = text.or_usage(format!("cannot read {}", path.display()))?.unwrap_or_default();
    let (subject, text) = text.trim().split_once('\n').unwrap_or((text.trim(), ""));
    let subject = if subject.is_empty() { &series.patches()[range.start].subject } else { subject };
    Ok((subject.trim_end().to_owned(), format!("{}\n\n", text.trim())))
}

fn facts(host: &Host, series: &Series, source: &Source, range: &Range<usize>) -> String {
    let mut text = format!("{COVER_LETTER_BASE} {}\n", source.release());
    if range.start > 0 {
        text += "\nThese patches come first:\n\n";
        let earlier = &series.patches()[..range.start];
        text.extend(earlier.iter().map(|patch| format!("  {}\n", patch.subject)));
    }
    if let Some(proof) = prove::memo(host, series, source).get() {
        text += &format!("\n{}", proof.for_cover_letter(range.clone()));
    }
    text
}

/// Replaces git's placeholders, which `git send-email` refuses to send.
fn fill_in(cover: &str, subject: &str, text: &str) -> String {
    let is_ascii = subject.is_ascii() && text.is_ascii();
    let needs_charset = !is_ascii && header(cover.as_bytes(), "Content-Type").is_none();
    let charset = "\nMIME-Version: 1.0\nContent-Type: text/plain; charset=UTF-8\n\
        Content-Transfer-Encoding: 8bit";
    let subject = format!("{subject}{}", if needs_charset { charset } else { "" });
    cover.replacen("*** SUBJECT HERE ***", &subject, 1).replacen("*** BLURB HERE ***", text, 1)
}
