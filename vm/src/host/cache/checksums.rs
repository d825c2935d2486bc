//! Entries whose main files are checked at each use, because damage to them would change a verdict.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Cache;
use crate::host::digest::{Digest, crc_of};
use crate::host::files;
use crate::host::progress::note;

/// In the entry. Each line is a CRC-32 and a file's name.
const RECORD: &str = "checksums";

impl Cache {
    /// Like [`entry`](Self::entry), but makes the entry again if one of `names` has been damaged.
    pub fn checked_entry(
        &self,
        kind: &str,
        key: &Digest,
        names: &[&str],
        make: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        if let Some(entry) = self.find(kind, key)? {
            let Some(damaged) = first_damaged(&entry)? else { return Ok(entry) };
            note(format_args!("warning: {} is damaged, and is made again", damaged.display()));
            self.discard(kind, key)?;
        }
        self.entry(kind, key, |entry| {
            make(entry)?;
            let line = |name: &&str| {
                let sum =
                    checksum(&entry.join(name)).with_context(|| format!("cannot read {name}"));
                Ok(format!("{} {name}\n", sum?))
            };
            files::replace(&entry.join(RECORD), names.iter().map(line).collect::<Result<String>>()?)
        })
    }
}

fn first_damaged(entry: &Path) -> Result<Option<PathBuf>> {
    let record = files::read_or_empty(&entry.join(RECORD))?;
    Ok(record.lines().find_map(|line| {
        let (recorded, name) = line.split_once(' ').unwrap_or(("", RECORD));
        let path = entry.join(name);
        (!checksum(&path).is_ok_and(|sum| sum == recorded)).then_some(path)
    }))
}

fn checksum(path: &Path) -> io::Result<String> {
    Ok(format!("{:08x}", crc_of(&File::open(path)?)?))
}
