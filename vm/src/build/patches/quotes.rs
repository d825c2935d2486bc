//! Tells the diffs that a message only quotes from the patch's own.
//!
//! `git am` applies every diff that starts in the first column, even one in the commit message.
//! Here such a diff is indented, as its author should have done, so that every reader skips it.

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::{Result, bail};

use super::diff::{Diff, hunk_lengths};

/// How the lines start that git, diff, quilt and the older tools write between two hunks.
const HEADER_LINES: &[&str] = &[
    "diff ",
    "index ",
    "Index: ",
    "===",
    "old mode",
    "new mode",
    "new file",
    "deleted file",
    "similarity ",
    "dissimilarity ",
    "rename ",
    "copy ",
    "Binary files ",
    "Only in ",
    "Files ",
    "Common subdirectories",
    "RCS file",
    "retrieving revision",
    "\\ ",
];

/// What the text is, as far as that says how many patches it can hold.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Mail,
    /// It may be several patches in a row, each with a description.
    Plain,
}

pub struct Sorted {
    /// The same lines, with those of the quoted diffs indented.
    pub text: Vec<u8>,
    pub has_quotes: bool,
}

/// Diffs that no prose separates.
#[derive(Default)]
struct Block {
    lines: Range<usize>,
    /// As the headers spell them, without the first folder.
    paths: BTreeSet<String>,
    /// What the prose between this block and the one before it says.
    prose: Prose,
}

#[derive(Default)]
struct Prose {
    /// Whether it has the headers of a further patch.
    starts_patch: bool,
    announces_interdiff: bool,
    ending: Ending,
    /// The end of each path in a diffstat.
    listed: Vec<String>,
}

/// Signs that a commit message has ended. A later one here is surer than an earlier.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Ending {
    #[default]
    None,
    Rule,
    SignOffOrScissors,
    Diffstat,
}

pub fn sort_out(text: Vec<u8>, kind: Kind) -> Result<Sorted> {
    let decoded = String::from_utf8_lossy(&text);
    let blocks = blocks(&Vec::from_iter(decoded.lines().map(|line| line.trim_end_matches('\r'))));
    let (interdiffs, blocks): (Vec<_>, Vec<_>) =
        blocks.iter().partition(|block| block.prose.announces_interdiff);
    let mut quoted = interdiffs;
    let patches = Vec::from_iter(blocks.chunk_by(|_, next| !next.prose.starts_patch));
    for (index, blocks) in patches.iter().enumerate() {
        // A bare diff in a mail that has patches attached may be anything.
        let is_bare = index == 0 && patches.len() > 1 && blocks[0].prose.ending == Ending::None;
        match quoted_among(blocks, kind).filter(|_| !is_bare) {
            Some(found) => quoted.extend(found),
            None if kind == Kind::Plain => {}
            None => {
                // A torn hunk looks like prose too, and has a better message.
                Diff::parse(&text, None)?;
                bail!(
                    "text stands between its diffs, and nothing shows which of them the message \
                     only quotes: indent those, or else delete that text"
                );
            }
        }
    }
    if quoted.is_empty() {
        return Ok(Sorted { text, has_quotes: false });
    }
    let mut indented = Vec::new();
    for (number, line) in text.split_inclusive(|byte| *byte == b'\n').enumerate() {
        if quoted.iter().any(|block| block.lines.contains(&number)) && line != b"\n" {
            indented.extend(b"  ");
        }
        indented.extend(line);
    }
    Ok(Sorted { text: indented, has_quotes: true })
}

/// The quotations among the blocks of one patch, or `None` if that cannot be told.
fn quoted_among<'a>(blocks: &[&'a Block], kind: Kind) -> Option<Vec<&'a Block>> {
    let has_diffstat = |block: &&Block| block.prose.ending == Ending::Diffstat;
    let (last, earlier) = blocks.split_last()?;
    let Some(start) = blocks.iter().rposition(has_diffstat) else {
        let ends_message = earlier.iter().all(|block| block.prose.ending < last.prose.ending);
        return ends_message.then(|| earlier.to_vec());
    };
    if kind == Kind::Plain && blocks[..start].iter().any(has_diffstat) {
        return None;
    }
    let listed = &blocks[start].prose.listed;
    // A hunk without a file is kept, so that it is refused as mangled.
    let is_listed = |block: &&Block| {
        let is_in_diffstat = |path: &String| listed.iter().any(|end| path.ends_with(end));
        block.paths.is_empty() || block.paths.iter().any(is_in_diffstat)
    };
    let (own, unlisted): (Vec<&Block>, Vec<&Block>) =
        blocks[start..].iter().copied().partition(is_listed);
    let paths = || own.iter().flat_map(|block| &block.paths);
    match &blocks[start..] {
        [_] => Some(blocks[..start].to_vec()),
        _ if own.is_empty() || BTreeSet::from_iter(paths()).len() < paths().count() => None,
        _ => Some([&blocks[..start], &unlisted].concat()),
    }
}

/// Reads leniently, since a quoted diff is often cut short.
fn blocks(lines: &[&str]) -> Vec<Block> {
    let mut blocks: Vec<Block> = Vec::new();
    // `None` while the last block goes on.
    let mut prose = Some(Prose::default());
    let (mut at, mut first_header) = (0, None);
    while let Some(line) = lines.get(at) {
        let Some((length, path)) = diff_part(&lines[at..]) else {
            if HEADER_LINES.iter().any(|start| line.starts_with(start)) {
                first_header.get_or_insert(at);
                if let (None, Some(block)) = (&prose, blocks.last_mut()) {
                    block.lines.end = at + 1;
                }
            } else {
                first_header = None;
                if !line.trim().is_empty() {
                    prose.get_or_insert_default().note(line);
                }
            }
            at += 1;
            continue;
        };
        if let Some(prose) = prose.take() {
            blocks.push(Block { lines: first_header.unwrap_or(at)..at, prose, ..Block::default() });
        }
        (at, first_header) = (at + length, None);
        if let Some(block) = blocks.last_mut() {
            block.lines.end = at;
            block.paths.extend(path);
        }
    }
    blocks
}

/// The length of the file header, hunk or binary data that `lines` start with, and a header's path.
fn diff_part(lines: &[&str]) -> Option<(usize, Option<String>)> {
    let path = |name: &str| {
        let name = name.split('\t').next().unwrap_or(name).trim_end();
        Some(name.strip_prefix("b/").or(name.strip_prefix("a/")).unwrap_or(name).to_owned())
    };
    match lines {
        [line, ..] if line.starts_with("diff --git ") => Some((1, path(line.rsplit(' ').next()?))),
        [old, new, ..] if old.starts_with("--- ") && new.starts_with("+++ ") => {
            let name = if new.starts_with("+++ /dev/null") { old } else { new };
            Some((2, path(&name["+++ ".len()..])))
        }
        ["GIT binary patch", rest @ ..] => {
            let data = rest.split_inclusive(|line| line.is_empty());
            let is_data =
                |part: &&[&str]| ["literal ", "delta "].iter().any(|it| part[0].starts_with(it));
            Some((1 + data.take_while(is_data).map(<[_]>::len).sum::<usize>(), None))
        }
        [line, rest @ ..] => {
            let (mut old, mut new) = hunk_lengths(line)?;
            let fits = |line: &&&str| {
                match line.bytes().next().unwrap_or(b' ') {
                    b' ' if old > 0 && new > 0 => (old, new) = (old - 1, new - 1),
                    b'-' if old > 0 => old -= 1,
                    b'+' if new > 0 => new -= 1,
                    b'\\' => {}
                    _ => return false,
                }
                true
            };
            Some((1 + rest.iter().take_while(fits).count(), None))
        }
        [] => None,
    }
}

impl Prose {
    fn note(&mut self, line: &str) {
        let starts = |starts: &[&str]| starts.iter().any(|start| line.starts_with(start));
        self.starts_patch |= starts(&["Subject: ", "# HG changeset patch"]);
        if let Some((path, _)) = line.split_once(" | ").filter(|_| line.starts_with(' ')) {
            let end = path.rsplit(['}', '>']).next().unwrap_or(path);
            self.listed.push(end.trim().trim_start_matches("...").to_owned());
        }
        let ending = if files_changed(line).is_some() {
            Ending::Diffstat
        } else if starts(&["Signed-off-by:"])
            || line.contains("--") && [">8", "8<"].iter().any(|it| line.contains(it))
        {
            Ending::SignOffOrScissors
        } else if line.trim_end() == "---" {
            Ending::Rule
        } else {
            Ending::None
        };
        self.ending = self.ending.max(ending);
        // Only the line straight above the diff counts.
        self.announces_interdiff = starts(&["Interdiff"]) && line.ends_with(':');
    }
}

/// The number in a diffstat's last line, such as ` 2 files changed, 3 insertions(+)`.
pub fn files_changed(line: &str) -> Option<usize> {
    let (count, rest) = line.strip_prefix(' ')?.split_once(" file")?;
    rest.trim_start_matches('s').starts_with(" changed").then(|| count.trim_start().parse().ok())?
}
