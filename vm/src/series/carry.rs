//! Turns the unsaved work in a `series edit` tree into commits that go on top of the series.
//!
//! Such commits can be picked onto patch files that have changed meanwhile, however those were
//! cut: only the files' content after the last patch matters. An amended patch becomes a `fixup!`
//! or `amend!` commit, and a dropped one a revert.

use anyhow::{Context, Result, bail, ensure};

use super::repository::{BASE_TAG, BRANCH, Repository};

pub const UNCOMMITTED: &str = "fixup! Uncommitted changes";

/// A line of commits that starts at the last saved one.
pub struct Work<'a> {
    repository: &'a Repository,
    pub commits: Vec<String>,
    /// Whether some of the commits belong inside earlier ones.
    pub has_fixups: bool,
    tip: String,
    tree: String,
}

struct Commit {
    id: String,
    tree: String,
    /// Name, address and date.
    author: [String; 3],
    subject: String,
    message: String,
}

/// A commit to be made, and the commit whose author it gets.
type Label<'a> = (String, &'a Commit);

impl<'a> Work<'a> {
    /// What the branch has beyond `saved_commit`. This changes no branch and no file.
    pub fn committed(repository: &'a Repository, saved_commit: &str) -> Result<Work<'a>> {
        let (saved, now) = (history(repository, saved_commit)?, history(repository, BRANCH)?);
        let origins = find_origins(&saved, &now);
        ensure!(
            origins.iter().flatten().is_sorted(),
            "the patches are in a new order, which cannot be kept\n  \
             Put them back with `git rebase -i {BASE_TAG}`, and reorder them afterwards."
        );
        let last = saved.last().context("git log printed no commit")?;
        let (tip, tree) = (last.id.clone(), last.tree.clone());
        let mut work = Work { repository, commits: Vec::new(), has_fixups: false, tip, tree };

        // A change that conflicts with a later patch waits for the commit that resolved that.
        let mut waiting: Vec<Label<'_>> = Vec::new();
        let mut passed = 0;
        for index in 1..=now.len() {
            let next_kept = origins[index..].iter().flatten().next().map_or(saved.len(), |it| *it);
            for dropped in &saved[passed + 1..next_kept] {
                waiting.push((format!("Revert \"{}\"\n", dropped.subject), dropped));
                work.add_waiting(&mut waiting, work.completed(&now[index - 1], dropped, last)?)?;
            }
            passed = next_kept - 1;
            let Some(commit) = now.get(index) else { break };
            let origin = origins[index].map(|origin| &saved[origin]);
            match origin {
                Some(_) => passed = next_kept,
                None => waiting.push((commit.message.clone(), commit)),
            }
            let tree = work.completed(commit, &saved[passed], last)?;
            work.add_waiting(&mut waiting, tree.clone())?;
            if let Some(origin) = origin {
                work.add_fixup(origin, commit, tree)?;
            }
        }
        Ok(work)
    }

    /// Adds a last commit with the files of `revision`, unless they are the same.
    pub fn add_uncommitted(&mut self, revision: &str) -> Result<bool> {
        let tree = self.repository.resolve(&format!("{revision}^{{tree}}"))?;
        let differs = tree != self.tree;
        if differs {
            self.add(tree, UNCOMMITTED, None)?;
        }
        Ok(differs)
    }

    /// The files of `commit`, which stands where `saved` stood, with the patches up to `last` added.
    /// `None` if those conflict with it.
    fn completed(&self, commit: &Commit, saved: &Commit, last: &Commit) -> Result<Option<String>> {
        if saved.id == last.id {
            return Ok(Some(commit.tree.clone()));
        } else if saved.tree == commit.tree {
            return Ok(Some(last.tree.clone()));
        }
        let git = |arguments: &[&str]| self.repository.git(arguments.iter().copied());
        let side = git(&["commit-tree", "-m", "side", "-p", &saved.id, &commit.tree]).text()?;
        let merge = git(&["merge-tree", "--write-tree", &side, &last.id]).output()?;
        match merge.status.code() {
            Some(0) => Ok(Some(String::from_utf8_lossy(&merge.stdout).trim().to_owned())),
            Some(1) => Ok(None),
            _ => bail!(
                "git merge-tree, which needs git 2.38, failed: {}",
                String::from_utf8_lossy(&merge.stderr).trim()
            ),
        }
    }

    fn add_waiting(&mut self, waiting: &mut Vec<Label<'_>>, tree: Option<String>) -> Result<()> {
        let (Some(tree), Some(&(_, first))) = (tree, waiting.first()) else { return Ok(()) };
        let messages = Vec::from_iter(waiting.drain(..).map(|(message, _)| message));
        self.add(tree, &messages.join("\n"), Some(first))
    }

    fn add_fixup(&mut self, origin: &Commit, commit: &Commit, tree: Option<String>) -> Result<()> {
        let tree = tree.unwrap_or_else(|| self.tree.clone());
        let message = if origin.message != commit.message {
            format!("amend! {}\n\n{}", origin.subject, commit.message)
        } else if tree != self.tree {
            format!("fixup! {}\n", origin.subject)
        } else {
            return Ok(());
        };
        self.has_fixups = true;
        self.add(tree, &message, Some(commit))
    }

    fn add(&mut self, tree: String, message: &str, author_of: Option<&Commit>) -> Result<()> {
        let mut git = self.repository.git(["commit-tree", "-p", &self.tip, &tree]).input(message);
        let values = author_of.into_iter().flat_map(|commit| &commit.author);
        for (field, value) in ["NAME", "EMAIL", "DATE"].iter().zip(values) {
            git = git.env(&format!("GIT_AUTHOR_{field}"), value);
        }
        (self.tip, self.tree) = (git.text()?, tree);
        self.commits.push(self.tip.clone());
        Ok(())
    }
}

/// The source's commit comes first.
fn history(repository: &Repository, revision: &str) -> Result<Vec<Commit>> {
    let format = "--format=%H%n%T%n%an%n%ae%n%ad%n%s%n%B";
    let log = ["log", "-z", "--reverse", "--first-parent", "--date=raw", format, revision, "--"];
    let read = |record: &str| {
        let fields = Vec::from_iter(record.splitn(7, '\n').map(str::to_owned));
        let Ok([id, tree, name, email, date, subject, message]) = <[_; 7]>::try_from(fields) else {
            bail!("git log printed an incomplete commit");
        };
        Ok(Commit { id, tree, author: [name, email, date], subject, message })
    };
    repository.git(log).text()?.split_terminator('\0').map(read).collect()
}

/// For each commit of `now`, the index of the saved one that it is a version of.
fn find_origins(saved: &[Commit], now: &[Commit]) -> Vec<Option<usize>> {
    let mut origins = vec![Some(0)];
    for commit in &now[1..] {
        let is_namesake =
            |old: &usize| saved[*old].subject == commit.subject && !origins.contains(&Some(*old));
        origins.push((1..saved.len()).find(is_namesake));
    }
    // A commit with a new subject still has its place, its author and its date.
    for (index, commit) in now.iter().enumerate().skip(1) {
        let next = origins[..index].iter().flatten().next_back().map_or(0, |previous| previous + 1);
        let is_reworded = saved.get(next).is_some_and(|old| old.author == commit.author);
        if origins[index].is_none() && is_reworded && !origins.contains(&Some(next)) {
            origins[index] = Some(next);
        }
    }
    origins
}
