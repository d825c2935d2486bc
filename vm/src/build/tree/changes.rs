//! The files of a work tree that have been rewritten since it was last built to the end.
//!
//! The record's first line names that build. Any other command in the tree removes the record.

use std::fs::File;
use std::io::Write;

use anyhow::{Context, Result};

use super::WorkTree;
use crate::host::files;

const RECORD: &str = "changes";

impl WorkTree {
    pub fn note_finished(&self, build: &str) -> Result<()> {
        files::replace(&self.beside(RECORD), format!("{build}\n"))
    }

    /// Nothing unless `build` was the last thing to run here, and finished.
    pub fn changes_since(&self, build: &str) -> Result<Option<Vec<String>>> {
        let record = files::read_or_empty(&self.beside(RECORD))?;
        let mut lines = record.lines();
        Ok((lines.next() == Some(build)).then(|| lines.map(String::from).collect()))
    }

    /// Before the file is written.
    pub(super) fn note_change(&self, name: &str) -> Result<()> {
        let record = files::unless_missing(File::options().append(true).open(self.beside(RECORD)));
        let written = record.and_then(|file| {
            file.map_or(Ok(()), |mut it| it.write_all(format!("{name}\n").as_bytes()))
        });
        written.with_context(|| format!("cannot write {}", self.beside(RECORD).display()))
    }

    pub(super) fn forget_changes(&self) -> Result<()> {
        files::remove(&self.beside(RECORD))
    }
}
