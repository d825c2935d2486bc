//! The kernel releases that a `kernel:` line names.

use anyhow::Result;
use glob::Pattern;

use super::glob;
use crate::build::Version;
use crate::build::Versions;

#[derive(Debug, Clone)]
pub(super) enum Releases {
    Range(Versions),
    Glob(Pattern),
}

impl Releases {
    pub fn parse(text: &str) -> Result<Releases> {
        if text.contains("..") {
            return text.parse().map(Releases::Range);
        }
        let pattern = match Vec::from_iter(text.split('.'))[..] {
            [major, "x" | "y"] => format!("{major}.*"),
            [major, minor] | [major, minor, "x" | "y"] if is_number(minor) => {
                format!("{major}.{minor}.*")
            }
            _ => text.to_owned(),
        };
        glob(&pattern).map(Releases::Glob)
    }

    pub fn holds(&self, release: &str) -> bool {
        match self {
            Releases::Range(range) => Version::of(release).is_ok_and(|it| range.contains(it)),
            Releases::Glob(pattern) => pattern.matches(release),
        }
    }

    /// Every release starts with three numbers, so the text before a glob's first wildcard must be
    /// the start of that.
    pub fn can_match(&self) -> bool {
        let Releases::Glob(pattern) = self else { return true };
        match pattern.as_str().split_once(['*', '?', '[']) {
            Some((start, _)) => is_release(&format!("{start}0.0.0")),
            None => is_release(pattern.as_str()),
        }
    }
}

fn is_release(text: &str) -> bool {
    matches!(
        Vec::from_iter(text.splitn(3, '.'))[..],
        [major, minor, rest] if is_number(major)
            && is_number(minor)
            && rest.starts_with(|first: char| first.is_ascii_digit())
    )
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
