//! Wakes the watch when a file may have been saved.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher};

/// An editor or git writes several files for one save.
const QUIET_TIME: Duration = Duration::from_millis(100);

pub(super) struct Saves {
    inputs: Vec<PathBuf>,
    /// What happens below this is the runner's own doing.
    cache: Option<PathBuf>,
    channel: (SyncSender<()>, Receiver<()>),
    places: BTreeSet<Place>,
    watcher: Option<RecommendedWatcher>,
}

/// A folder that has a watch.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    /// First, because of two watches on one folder the later holds, and that must be this kind.
    is_recursive: bool,
    folder: PathBuf,
    /// A watch dies with its folder, and a new folder often gets the old one's inode.
    identity: (u64, Option<SystemTime>),
}

impl Saves {
    pub fn of(inputs: Vec<PathBuf>, cache: &Path) -> Result<Saves> {
        let cache = cache.canonicalize().ok().filter(|cache| {
            !inputs.iter().filter_map(|it| Place::of(it)).any(|it| it.folder.starts_with(cache))
        });
        let (channel, places) = (mpsc::sync_channel(1), BTreeSet::new());
        let mut saves = Saves { inputs, cache, channel, places, watcher: None };
        saves.follow_folders()?;
        Ok(saves)
    }

    pub fn wait(&mut self) -> Result<()> {
        self.channel.1.recv()?;
        // A file that is written all the time must not put the round off for ever.
        for _ in (0..20).take_while(|_| self.channel.1.recv_timeout(QUIET_TIME).is_ok()) {}
        self.follow_folders()
    }

    /// Moves the watches if folders have come or gone, until none has done so meanwhile.
    fn follow_folders(&mut self) -> Result<()> {
        let mut outcome = Ok(());
        loop {
            let places = BTreeSet::from_iter(self.inputs.iter().filter_map(|it| Place::of(it)));
            if places == self.places {
                return outcome;
            }
            self.places = places;
            outcome = self.set_watches();
        }
    }

    fn set_watches(&mut self) -> Result<()> {
        let (sender, cache) = (self.channel.0.clone(), self.cache.clone());
        let is_own = move |path: &PathBuf| cache.as_ref().is_some_and(|it| path.starts_with(it));
        let watcher = notify::recommended_watcher(move |event: notify::Result<Event>| {
            let is_no_save = |event: Event| {
                event.kind.is_access() || !event.paths.is_empty() && event.paths.iter().all(&is_own)
            };
            if !event.is_ok_and(is_no_save) {
                let _already_pending = sender.try_send(());
            }
        })?;
        let watcher = self.watcher.insert(watcher);
        self.places.iter().try_for_each(|Place { is_recursive, folder, .. }| {
            let mode =
                if *is_recursive { RecursiveMode::Recursive } else { RecursiveMode::NonRecursive };
            watcher
                .watch(folder, mode)
                .with_context(|| format!("cannot watch {}", folder.display()))
        })
    }
}

impl Place {
    /// Editors save a file by putting another in its place, which only its folder sees. An input
    /// that is missing will show itself in the nearest folder above it.
    fn of(input: &Path) -> Option<Place> {
        let real = input.canonicalize().or_else(|_| std::path::absolute(input)).ok()?;
        real.ancestors().find_map(|folder| {
            let found = folder.metadata().ok().filter(|it| it.is_dir())?;
            let identity = (found.ino(), found.created().ok());
            Some(Place { is_recursive: folder == real, folder: folder.to_owned(), identity })
        })
    }
}
