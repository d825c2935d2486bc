//! One patch of a refreshed series.

use crate::build::patches::{Patch, layout};

pub struct File<'a> {
    pub name: String,
    pub origin: Option<&'a Patch>,
    /// What the file will hold: the origin if that is unchanged, or else the commit.
    pub patch: &'a Patch,
    /// `None` if the origin's text still describes the commit.
    pub new_text: Option<Vec<u8>>,
}

impl File<'_> {
    pub fn topic(&self) -> Option<&str> {
        layout::topic_of(&self.name)
    }

    pub fn comes_from(&self, patch: &Patch) -> bool {
        self.origin.is_some_and(|origin| origin.name == patch.name)
    }

    /// Whether saving `files` would leave `stored` as it is.
    pub fn all_match(files: &[File<'_>], stored: &[Patch]) -> bool {
        let matches =
            |(file, patch): (&File<'_>, &Patch)| file.name == patch.name && file.new_text.is_none();
        files.len() == stored.len() && files.iter().zip(stored).all(matches)
    }
}
