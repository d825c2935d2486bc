//! The `[PATCH v2 3/7]` at the start of a mail's subject.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// `3/7`, `3 of 7` as Mercurial writes it, or `3/n` for a series whose end is not known.
const PART: &str = r"([0-9]+) *(?:/|of) *([0-9]+|[nx]+|\?+)";

/// These read a tag in lower case, with one space for each of its separators.
static PART_IN_TAG: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!("(?: |(?:patch|rfc|resend)-?|v[0-9]+-){PART}(?: |v[0-9])")));
static VERSION: LazyLock<Regex> =
    LazyLock::new(|| pattern("(?: |(?:patch|rfc|resend)-?|/[0-9]+)v([0-9]+)(?:[ -]|patch|rfc)"));

/// `(3/7)` or `[3/7]` at either end of the text after the tag, or a bare `3/7` at its start.
static PART_IN_TITLE: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"^\(?{PART}[): ]| [(\[]{PART}[)\]]$")));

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
    /// 0 if the sender left it open.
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
            if let Some((inside, after)) = split_brackets(rest) {
                tag.note(&inside.to_lowercase());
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

    fn note(&mut self, inside: &str) {
        let words =
            Vec::from_iter(inside.split(|c: char| c.is_whitespace() || ",;()[]#_".contains(c)));
        for word in &words {
            self.label = self.label.max(match *word {
                "resend" => Label::Resend,
                _ if word.starts_with("tip:") => Label::Merged,
                _ if word.starts_with("patch") => Label::Patch,
                _ => Label::None,
            });
        }
        // Two spaces, so that one match does not use up the start of the next.
        let text = format!(" {} ", words.join("  ").replace(':', "  "));
        let versions = VERSION.captures_iter(&text).filter_map(|found| found[1].parse().ok());
        self.version = versions.last().unwrap_or(self.version);
        self.part = PART_IN_TAG.captures_iter(&text).filter_map(Part::of).last().or(self.part);
    }

    pub fn is_cover_letter(&self) -> bool {
        self.part.is_some_and(|part| part.number == 0)
    }
}

impl Part {
    /// A number outside the tag, which may also be part of what the subject says.
    pub fn in_title(title: &str) -> Option<Part> {
        Part::of(PART_IN_TITLE.captures(&title.to_lowercase())?)
    }

    fn of(found: Captures<'_>) -> Option<Part> {
        let mut fields = found.iter().skip(1).flatten().map(|field| field.as_str().parse().ok());
        Some(Part { number: fields.next()??, total: fields.next()?.unwrap_or(0) })
    }
}

/// What is inside the brackets that `text` starts with, which may hold others, and what follows.
fn split_brackets(text: &str) -> Option<(&str, &str)> {
    let rest = text.strip_prefix('[')?;
    let mut ends = rest.match_indices(']').map(|(at, _)| at).enumerate();
    let balanced = ends.find(|(closed, at)| rest[..*at].matches('[').count() == *closed);
    let end = balanced.map(|(_, at)| at).or(rest.find(']'))?;
    Some((&rest[..end], &rest[end + 1..]))
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}
