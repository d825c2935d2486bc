//! Reads the tree's commits as patches, and refuses what a series cannot hold.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::build::patches::{Message, Patch};
use crate::host::error::OrUsage;
use crate::host::progress::note;
use crate::series::repository::{BASE_TAG, BRANCH, Repository};

/// Starts a line of a commit message that chooses the patch's folder. The line is not saved.
const TOPIC_TRAILER: &str = "Series-topic:";

/// The line that keeps a commit out of the other bases' series. It is not saved either.
pub const KEEP_APART: &str = "Series-common: no";
const COMMON_TRAILER: &str = "Series-common:";

pub struct Commit {
    pub id: String,
    /// Author and date, as [`authorship`] gives them.
    pub authorship: String,
    pub topic: Option<String>,
    /// Whether its message has the line [`KEEP_APART`].
    pub stays_apart: bool,
    pub patch: Patch,
}

pub fn read(repository: &Repository, base: &str) -> Result<Vec<Commit>> {
    let read_all = || {
        check_settled(repository, base)?;
        let format = "--format=%H %an <%ae> %ad%x09%s";
        let log = repository.git(["log", "--reverse", "--date=raw", format, &format!("{base}..")]);
        let log = log.text()?;
        ensure!(!log.is_empty(), "it has no commit on top of `{BASE_TAG}`");
        log.lines().map(|line| read_one(repository, line)).collect::<Result<_>>()
    };
    read_all().or_usage(format!("cannot save {}", repository.top.display()))
}

fn check_settled(repository: &Repository, base: &str) -> Result<()> {
    if let Some(command) = repository.unfinished_command() {
        bail!("`git {command}` has not finished; `git status` says how to continue");
    }
    let branch = repository.git(["branch", "--show-current"]).text()?;
    ensure!(branch == BRANCH, "it is not on the branch `{BRANCH}`: run `git switch {BRANCH}`");
    let is_on_base = repository.git(["merge-base", "--is-ancestor", base, "HEAD"]).succeeds()?;
    ensure!(is_on_base, "the branch no longer starts at `{BASE_TAG}`");
    let merges = repository.git(["rev-list", "--merges", &format!("{base}..")]).text()?;
    ensure!(merges.is_empty(), "it has a merge: flatten it with `git rebase {BASE_TAG}`");
    for line in repository.status()? {
        match line.split_at(3) {
            ("?? ", path) => note(format_args!("warning: {path} is untracked, and is not saved")),
            (_, path) => bail!("{path} has uncommitted changes: commit or stash them"),
        }
    }
    Ok(())
}

fn read_one(repository: &Repository, log_line: &str) -> Result<Commit> {
    let (id, rest) = log_line.split_once(' ').context("git log printed no commit")?;
    let (authorship, subject) = rest.split_once('\t').context("git log printed no subject")?;
    let read = || {
        let is_fixup = ["fixup! ", "squash! ", "amend! "].iter().any(|s| subject.starts_with(s));
        ensure!(!is_fixup, "fold it in with `git rebase -i --autosquash {BASE_TAG}`, or reword it");
        let is_empty = repository.git(["diff-tree", "--quiet", "-r", id]).succeeds()?;
        ensure!(!is_empty, "it changes nothing: drop it");
        let mail = repository.format_patch().args(["--stdout", "-N", "-1", id]).run()?;
        let mut patch = Patch::parse(id, mail)?;
        let topic = patch.take_trailer(TOPIC_TRAILER).map(one_word).transpose()?;
        let answer = patch.take_trailer(COMMON_TRAILER);
        let stays_apart = answer.is_some();
        ensure!(answer.is_none_or(|it| it == "no"), "`{COMMON_TRAILER}` takes only `no`");
        Ok(Commit {
            id: id.to_owned(),
            authorship: authorship.to_owned(),
            topic,
            stays_apart,
            patch,
        })
    };
    read().with_context(|| format!("commit {} ({subject:?})", &id[..12]))
}

fn one_word(topic: String) -> Result<String> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    ensure!(!topic.is_empty() && topic.chars().all(is_word), "the topic {topic:?} is not one word");
    Ok(topic)
}

/// A message's author and date in git's own spelling. A plain diff has neither.
pub fn authorship(repository: &Repository, message: &Message) -> Option<String> {
    let git = repository
        .git(["var", "GIT_AUTHOR_IDENT"])
        .env("GIT_AUTHOR_NAME", message.author.as_ref()?)
        .env("GIT_AUTHOR_EMAIL", message.email.as_ref()?);
    git.env("GIT_AUTHOR_DATE", message.date.as_ref()?).text().ok()
}

impl Commit {
    /// Whether `stored` gives exactly this commit. Its line numbers may be off.
    pub fn is(
        &self,
        repository: &Repository,
        stored: &Patch,
        message: &Message,
        authorship: &Option<String>,
    ) -> Result<bool> {
        let notes = self.patch.notes();
        let says_the_same =
            stored.subject.split_whitespace().eq(self.patch.subject.split_whitespace())
                && authorship.as_ref().is_none_or(|known| *known == self.authorship)
                && (notes.is_empty() || notes == stored.notes())
                && tidy_lines(&message.body) == tidy_lines(&self.patch.message()?.body);
        if !says_the_same || stored.diff == self.patch.diff {
            return Ok(says_the_same);
        }
        let paths: Vec<&Path> = stored.diff.paths().chain(self.patch.diff.paths()).collect();
        repository.reproduces(&self.id, &stored.diff, &paths)
    }

    /// The file to store, with the notes of the one that it replaces unless it has its own.
    pub fn to_text(&self, repository: &Repository, origin: Option<&Patch>) -> Result<Vec<u8>> {
        let paths: Vec<&Path> = self.patch.diff.paths().collect();
        if paths.is_empty() || !repository.reproduces(&self.id, &self.patch.diff, &paths)? {
            bail!("part of the message of {:?} reads as a diff or a reply", self.patch.subject);
        }
        let text = self.patch.text().to_vec();
        Ok(match origin.filter(|_| self.patch.notes().is_empty()) {
            Some(origin) => origin.add_notes_to(text),
            None => text,
        })
    }
}

/// A message's lines as git would commit them.
fn tidy_lines(body: &str) -> Vec<&str> {
    let mut lines: Vec<&str> = body.trim().lines().map(str::trim_end).collect();
    lines.dedup_by(|line, previous| line.is_empty() && previous.is_empty());
    lines
}
