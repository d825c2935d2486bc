//! Puts mails in order by their `[PATCH v2 3/7]` tags, and checks that they make one whole series.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};

use super::mail::Mail;
use super::{Patch, thread};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tag {
    pub version: usize,
    pub part: Option<Part>,
    pub is_reply: bool,
    pub label: Label,
}

/// What the words in a subject's brackets call the mail. A later one here outranks an earlier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Label {
    None,
    Patch,
    Resend,
    /// `[tip: perf/core]`, the notice that a patch was merged, with its diff.
    Merged,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Part {
    pub number: usize,
    pub total: usize,
}

impl Default for Tag {
    fn default() -> Tag {
        Tag { version: 1, part: None, is_reply: false, label: Label::None }
    }
}

impl Tag {
    /// Splits a subject into its tag and the rest.
    pub fn parse(subject: &str) -> (Tag, &str) {
        let mut tag = Tag::default();
        let mut rest = subject.trim();
        loop {
            if let Some((inside, after)) = rest.strip_prefix('[').and_then(|s| s.split_once(']')) {
                inside.split([' ', ',', '\t']).for_each(|word| tag.note(&word.to_lowercase()));
                rest = after.trim_start();
                continue;
            }
            let Some((word, after)) = rest.split_once(':') else { return (tag, rest) };
            // "sv:" could be a subsystem, but not before a tag.
            let precedes_tag = after.contains('[');
            match word.to_lowercase().trim_end() {
                "re" => tag.is_reply = true,
                "aw" | "sv" | "回复" | "答复" if precedes_tag => tag.is_reply = true,
                "fw" | "fwd" if precedes_tag => {}
                _ => return (tag, rest),
            }
            rest = after.trim_start();
        }
    }

    fn note(&mut self, word: &str) {
        self.label = self.label.max(match word {
            "resend" => Label::Resend,
            _ if word.starts_with("tip:") => Label::Merged,
            _ if word.starts_with("patch") => Label::Patch,
            _ => Label::None,
        });
        let word = word.trim_start_matches("patch").trim_start_matches(['-', '_']);
        if let Some(version) = word.strip_prefix('v').and_then(|digits| digits.parse().ok()) {
            self.version = version;
        } else if let Some((number, total)) = word.split_once('/')
            && let (Ok(number), Ok(total)) = (number.parse(), total.parse())
        {
            self.part = Some(Part { number, total });
        }
    }

    pub fn is_cover_letter(&self) -> bool {
        self.part.is_some_and(|part| part.number == 0)
    }
}

/// Takes a file that holds one patch as just that, whichever part of a series it once was.
pub fn forget_lone_number(mails: &mut [Mail]) {
    if let [only] = mails
        && !only.tag.is_cover_letter()
    {
        only.tag.part = None;
    }
}

/// The patches among `mails`, in order.
pub fn arrange(mut mails: Vec<Mail>, warnings: &mut Vec<String>) -> Result<Vec<Patch>> {
    warnings.extend(mails.iter().filter_map(Mail::sign_of_loss));
    let has_replies = mails.iter().any(|mail| mail.tag.is_reply);
    mails.retain(|Mail { tag, patch, .. }| {
        !tag.is_reply && (tag.is_cover_letter() || !patch.diff.files().is_empty())
    });
    ensure!(!mails.is_empty() || !has_replies, "there are replies, but no patch");
    ensure!(!mails.is_empty(), "there is no unified diff in it");
    thread::leave_out_bystanders(&mut mails, warnings);
    thread::check_resends(&mails)?;
    let versions: BTreeSet<usize> = mails.iter().map(|mail| mail.tag.version).collect();
    if let [first, .., last] = Vec::from_iter(versions)[..] {
        bail!("there are two versions of the series at once, v{first} and v{last}: keep one");
    }
    let is_numbered = mails.iter().any(|mail| mail.tag.part.is_some());
    if is_numbered { arrange_numbered(mails) } else { Ok(without_copies(mails)) }
}

fn arrange_numbered(mails: Vec<Mail>) -> Result<Vec<Patch>> {
    const HINT: &str = "keep one series, or list the patches in a `series` file";
    let total = mails.iter().find_map(|mail| mail.tag.part).map_or(0, |part| part.total);
    let mut parts: BTreeMap<usize, Patch> = BTreeMap::new();
    for Mail { tag, patch, .. } in mails {
        let subject = &patch.subject;
        let number = match tag.part {
            Some(part) if part.total == total => part.number,
            // The only patch under a cover letter may go without a number.
            None if total == 1 => 1,
            _ => bail!("{subject:?} is not part of the same series of {total}: {HINT}"),
        };
        if parts.get(&number).is_some_and(|other| other.diff != patch.diff) {
            bail!("there are two versions of part {number}/{total} at once ({subject:?}): {HINT}");
        }
        parts.entry(number).or_insert(patch);
    }
    parts.remove(&0);
    // A late addition such as 8/7 extends the series.
    let last = parts.keys().next_back().map_or(total, |last| total.max(*last)).max(1);
    let missing = (1..=last).filter(|number| !parts.contains_key(number));
    match &missing.take(10).map(|number| format!("{number}/{total}")).collect::<Vec<_>>()[..] {
        [] => Ok(parts.into_values().collect()),
        [part] => bail!("part {part} is missing"),
        several => bail!("parts {} are missing", several.join(", ")),
    }
}

/// Keeps the order, and drops the second copy of a mail that arrived by two routes.
fn without_copies(mails: Vec<Mail>) -> Vec<Patch> {
    let mut patches: Vec<Patch> = mails.into_iter().map(|mail| mail.patch).collect();
    patches.dedup_by(|copy, first| copy.subject == first.subject && copy.diff == first.diff);
    patches
}
