//! The digest of each file of a tree.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};

use super::Scope;
use crate::host::digest::{Digest, Key};
use crate::host::files;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Manifest(BTreeMap<String, Digest>);

impl Manifest {
    /// Empty if the file does not exist.
    pub fn load(path: &Path) -> Result<Manifest> {
        let parse = |line: &str| {
            let (digest, name) = line.split_once(' ')?;
            Some((name.to_owned(), digest.parse().ok()?))
        };
        let manifest: Option<_> = files::read_or_empty(path)?.lines().map(parse).collect();
        manifest.with_context(|| format!("{} is damaged; run `clean`", path.display()))
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        files::replace(path, self.to_text(|_| true))
    }

    pub fn get(&self, name: &str) -> Option<&Digest> {
        self.0.get(name)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn digest_of(&self, scope: Scope) -> Digest {
        self.digest_where(scope)
    }

    pub fn digest_where(&self, scope: impl Fn(&str) -> bool) -> Digest {
        Key::new().with(self.to_text(scope)).finish()
    }

    /// The files that only one of the two has, or that differ.
    pub fn differences<'a>(&'a self, other: &'a Manifest) -> Vec<&'a str> {
        let (mut ours, mut theirs) = (self.0.iter().peekable(), other.0.iter().peekable());
        let mut names = Vec::new();
        loop {
            let differing = match (ours.peek(), theirs.peek()) {
                (Some(left), Some(right)) if left == right => {
                    ours.next().and(theirs.next()).and(None)
                }
                (Some(left), Some(right)) if left.0 > right.0 => theirs.next(),
                (Some(_), _) => ours.next(),
                (None, Some(_)) => theirs.next(),
                (None, None) => break,
            };
            names.extend(differing.map(|(name, _)| name.as_str()));
        }
        names.dedup();
        names
    }

    fn to_text(&self, scope: impl Fn(&str) -> bool) -> String {
        let mut text = String::new();
        for (name, digest) in self.0.iter().filter(|(name, _)| scope(name)) {
            text.extend([digest.as_str(), " ", name, "\n"]);
        }
        text
    }
}

impl FromIterator<(String, Digest)> for Manifest {
    fn from_iter<T: IntoIterator<Item = (String, Digest)>>(files: T) -> Manifest {
        Manifest(files.into_iter().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn differences_are_the_added_removed_and_changed_files() {
        let manifest = |files: &[(&str, &str)]| -> Manifest {
            files.iter().map(|(name, text)| ((*name).to_owned(), Digest::of(text))).collect()
        };
        let old = manifest(&[("a", "1"), ("b", "1"), ("c", "1"), ("e", "1")]);
        let new = manifest(&[("b", "1"), ("c", "2"), ("d", "1"), ("e", "1"), ("f", "1")]);
        assert_eq!(old.differences(&new), ["a", "c", "d", "f"]);
        assert_eq!(new.differences(&old), ["a", "c", "d", "f"]);
    }
}
