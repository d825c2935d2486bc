//! Runs this same command again whenever one of its inputs is saved.
//!
//! Each round is a process of its own, so that it lets go of the cache's entries when it ends.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use anyhow::{Context, Result};
use notify::{Event, RecursiveMode, Watcher};
use walkdir::{DirEntry, WalkDir};

use crate::digest::{Digest, Key};
use crate::error::{OrUsage, Status};
use crate::host::Host;
use crate::process::Group;
use crate::progress::note;
use crate::source::Source;

const ROUND_VARIABLE: &str = "PERFSIEVE_WATCHED";

/// An editor or git writes several files for one save.
const QUIET_TIME: Duration = Duration::from_millis(100);

pub(crate) struct Inputs {
    /// Of a kernel's tree only the source counts, not what `make` or git write there.
    pub tree: Option<PathBuf>,
    pub paths: Vec<PathBuf>,
    /// What a round writes, perhaps among the inputs.
    pub outputs: Vec<PathBuf>,
}

pub(crate) fn is_one_round() -> bool {
    env::var_os(ROUND_VARIABLE).is_some()
}

/// Ends only if the first round finds the call wrong. Later, that is a slip for the next save to mend.
pub(crate) fn run(host: &Host, inputs: &Inputs) -> Result<ExitCode> {
    let (sender, saves) = mpsc::sync_channel(1);
    let mut watcher = notify::recommended_watcher(move |event: notify::Result<Event>| {
        if !event.is_ok_and(|event| event.kind.is_access()) {
            let _already_pending = sender.try_send(());
        }
    })?;
    let mut places =
        inputs.tree.iter().chain(&inputs.paths).map(|it| place(it)).collect::<Result<Vec<_>>>()?;
    // Of two watches on one folder the later holds, and that must be the recursive one.
    places.sort_by_key(|(_, mode)| *mode == RecursiveMode::Recursive);
    for (folder, mode) in places {
        watcher
            .watch(&folder, mode)
            .with_context(|| format!("cannot watch {}", folder.display()))?;
    }

    // A rebuilt runner replaces its file, which then has another name for this process.
    let mut round = Command::new(env::current_exe()?);
    round.args(env::args_os().skip(1)).env(ROUND_VARIABLE, "1").stdin(Stdio::null());
    let mut tested = inputs.state(host);
    if Group::spawn(&mut round)?.wait()?.code() == Some(Status::Usage as i32) {
        return Ok(Status::Usage.into());
    }
    loop {
        note("Waiting for a change; Ctrl-C ends");
        tested = inputs.next_state(host, tested, &saves)?;
        Group::spawn(&mut round)?.wait()?;
    }
}

/// Editors save a file by putting another in its place, which only its folder sees.
fn place(path: &Path) -> Result<(PathBuf, RecursiveMode)> {
    let real = path.canonicalize().or_usage(format!("cannot watch {}", path.display()))?;
    Ok(match real.parent().filter(|_| !real.is_dir()) {
        Some(folder) => (folder.to_owned(), RecursiveMode::NonRecursive),
        None => (real, RecursiveMode::Recursive),
    })
}

impl Inputs {
    fn next_state(&self, host: &Host, old: Digest, saves: &Receiver<()>) -> Result<Digest> {
        loop {
            saves.recv()?;
            // A file that is written all the time must not put the round off for ever.
            for _ in (0..20).take_while(|_| saves.recv_timeout(QUIET_TIME).is_ok()) {}
            let state = self.state(host);
            if state != old {
                return Ok(state);
            }
        }
    }

    /// What cannot be read counts as a state too, and the round says what is wrong with it.
    fn state(&self, host: &Host) -> Digest {
        let (trees, tarballs): (Vec<_>, Vec<_>) = self.tree.iter().partition(|it| it.is_dir());
        let sources = trees.into_iter().flat_map(|tree| Source::open(host, Some(tree)));
        let mut outputs = Vec::from_iter(self.outputs.iter().flat_map(std::path::absolute));
        outputs.push(host.cache.root().to_owned());
        let matters = |entry: &DirEntry| {
            let name = entry.file_name().to_string_lossy();
            let is_an_editors = name.starts_with(['.', '#']) || name.ends_with('~');
            entry.depth() == 0 || !is_an_editors && !outputs.iter().any(|it| it == entry.path())
        };
        let tops = self.paths.iter().chain(tarballs).flat_map(std::path::absolute);
        let entries = tops.flat_map(|top| {
            WalkDir::new(top).sort_by_file_name().into_iter().filter_entry(matters)
        });
        let stamps = entries.flatten().filter_map(|entry| {
            let file = entry.path().metadata().ok().filter(|it| !it.is_dir())?;
            Some(format!("{:?}", (entry.path(), file.len(), file.modified().ok())))
        });
        Key::new().with_all(sources.map(|source| source.digest())).with_all(stamps).finish()
    }
}
