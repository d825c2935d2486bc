//! Snapshots in the cache.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::checksum::{self, Checksum};
use crate::guest::Inventory;
use crate::host::cache::{Cache, Scratch};
use crate::host::digest::{Digest, crc_of};
use crate::host::files;
use crate::machine::saved_memory::{self, BlockName, SavedMemory};

const KIND: &str = "snapshot";
const STATE: &str = "state";
const MEMORY: &str = "memory";
/// A digest on a line, and then the [`Record`] that it is of.
const RECORD: &str = "record";

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Record {
    pub contents: Contents,
    /// What the guest wrote until it was saved.
    pub console: String,
    pub inventory: Inventory,
    pub boot_time: Duration,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Contents {
    pub state: Checksum,
    /// Unless the state holds it.
    pub memory: Option<(BlockName, Checksum)>,
}

pub(super) struct Snapshot {
    pub record: Record,
    pub state: File,
    pub memory: Option<SavedMemory>,
}

/// The place for the one snapshot of a kernel on a machine.
pub(super) struct Slot {
    pub cache: Cache,
    pub key: Digest,
}

/// A snapshot that is being taken.
pub(super) struct Draft {
    folder: Scratch,
    /// The size of the guest's memory, if that is to have a file of its own.
    pub memory_to_map: Option<u64>,
}

impl Slot {
    /// Removes a snapshot that cannot be read.
    pub fn open(&self) -> Result<Option<Snapshot>> {
        let Some(entry) = self.cache.find(KIND, &self.key)? else { return Ok(None) };
        let read = || {
            let text = fs::read_to_string(entry.join(RECORD)).ok()?;
            let (digest, json) = text.split_once('\n')?;
            let record = serde_json::from_str(json).ok()?;
            Snapshot::open(&entry, record).ok().filter(|_| Digest::of(json).as_str() == digest)
        };
        read().map_or_else(|| self.discard().map(|()| None), |found| Ok(Some(found)))
    }

    pub fn discard(&self) -> Result<()> {
        self.cache.discard(KIND, &self.key)
    }

    pub fn draft(&self, memory_to_map: Option<u64>) -> Result<Draft> {
        let folder = self.cache.scratch()?;
        let memory_to_map = memory_to_map.filter(|_| saved_memory::may_be_kept_in(folder.path()));
        Ok(Draft { folder, memory_to_map })
    }

    pub fn keep(&self, draft: &Draft, record: &Record) -> Result<()> {
        let json = serde_json::to_string(record)?;
        let stored = self.cache.entry(KIND, &self.key, |entry| {
            fs::rename(draft.state(), entry.join(STATE))?;
            if record.contents.memory.is_some() {
                fs::rename(draft.memory(), entry.join(MEMORY))?;
            }
            files::replace(&entry.join(RECORD), format!("{}\n{json}", Digest::of(&json)))
        });
        stored.map(drop)
    }
}

impl Draft {
    pub fn state(&self) -> PathBuf {
        self.folder.path().join(STATE)
    }

    pub fn memory(&self) -> PathBuf {
        self.folder.path().join(MEMORY)
    }

    pub fn open(&self, record: Record) -> io::Result<Snapshot> {
        Snapshot::open(self.folder.path(), record)
    }
}

impl Snapshot {
    fn open(folder: &Path, record: Record) -> io::Result<Snapshot> {
        let open_memory = |(name, _): &(BlockName, _)| {
            File::open(folder.join(MEMORY)).map(|file| SavedMemory { name: name.clone(), file })
        };
        let memory = record.contents.memory.as_ref().map(open_memory).transpose()?;
        Ok(Snapshot { record, state: File::open(folder.join(STATE))?, memory })
    }

    pub fn is_whole(&self) -> bool {
        let Contents { state, memory } = &self.record.contents;
        let mut memory = self.memory.iter().zip(memory);
        crc_of(&self.state).ok() == Some(*state)
            && memory.all(|(it, (_, sum))| checksum::of_sparse(&it.file).ok() == Some(*sum))
    }
}
