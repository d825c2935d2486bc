//! Kernel versions, and ranges of them.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Error, Result, ensure};

/// A release's first two numbers. Its candidates and its stable updates have the same.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version(pub u32, pub u32);

impl Version {
    /// Of a release such as `6.1.195`, `7.3.0-rc2` or `6.12+deb13`.
    pub fn of(release: &str) -> Result<Version> {
        let mut numbers = release.split(|character: char| !character.is_ascii_digit());
        let mut next = || numbers.next()?.parse().ok();
        let version = next().zip(next()).map(|(major, minor)| Version(major, minor));
        version.with_context(|| format!("`{release}` is not a kernel version"))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}.{}", self.0, self.1)
    }
}

/// Compares two releases by their numbers. A candidate counts as its final release.
pub fn is_older(release: &str, other: &str) -> bool {
    let numbers = |release: &str| {
        let mut parts = release.split(['-', '+']).next().unwrap_or_default().split('.');
        [(); 3].map(|()| parts.next().and_then(|part| part.parse::<u32>().ok()).unwrap_or(0))
    };
    numbers(release) < numbers(other)
}

/// `6.3..6.12`, `6.3..` or `..6.12`, with both ends included. The default holds every version.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Versions {
    first: Option<Version>,
    last: Option<Version>,
}

impl Versions {
    pub fn contains(self, version: Version) -> bool {
        self.first.is_none_or(|first| first <= version)
            && self.last.is_none_or(|last| version <= last)
    }
}

impl FromStr for Versions {
    type Err = Error;

    fn from_str(text: &str) -> Result<Versions> {
        let end = |end: &str| match end.trim() {
            "" => Some(None),
            end => Version::of(end).ok().filter(|version| version.to_string() == end).map(Some),
        };
        let ends = text.split_once("..").and_then(|(first, last)| end(first).zip(end(last)));
        let (first, last) =
            ends.context("a range of versions is like 6.3..6.12, 6.3.. or ..6.12")?;
        ensure!(first.zip(last).is_none_or(|(first, last)| first <= last), "the range is empty");
        Ok(Versions { first, last })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_holds_the_candidates_and_updates_of_both_its_ends() {
        let releases = ["6.2.16", "6.3.0-rc1", "6.9", "6.12.122+deb13-amd64", "6.13.0", "7.3.8"];
        let held = |range: &str| {
            let range: Versions = range.parse().unwrap();
            releases.map(|release| u8::from(range.contains(Version::of(release).unwrap())))
        };
        assert_eq!(held("6.3..6.12"), [0, 1, 1, 1, 0, 0]);
        assert_eq!(held("6.13.."), [0, 0, 0, 0, 1, 1]);
        assert_eq!(held(" .. 6.9"), [1, 1, 1, 0, 0, 0]);
    }

    #[test]
    fn releases_are_ordered_by_number() {
        for (older, newer) in [("6.1.99", "6.1.100"), ("6.12.9", "7.3.0-rc2"), ("7.3", "7.3.1")] {
            assert!(is_older(older, newer) && !is_older(newer, older), "{older} {newer}");
        }
        assert!(!is_older("7.3.0", "7.3") && !is_older("7.3", "7.3.0-rc2"));
    }

    #[test]
    fn what_is_no_range_is_refused() {
        for text in ["6.3", "6..7", "6.1.5..", "6.12..6.3", "6.3...6.4", "new.."] {
            assert!(text.parse::<Versions>().is_err(), "{text}");
        }
    }
}
