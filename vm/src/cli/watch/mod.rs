//! Runs this same command again whenever one of its inputs is saved.
//!
//! Each round is a process of its own, so that it lets go of the cache's entries when it ends.

mod saves;

use std::env;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use anyhow::Result;
use walkdir::{DirEntry, WalkDir};

use self::saves::Saves;
use crate::build::source::Source;
use crate::host::Host;
use crate::host::digest::{Digest, Key};
use crate::host::error::Status;
use crate::host::process::Group;
use crate::host::progress::note;

const ROUND_VARIABLE: &str = "PERFSIEVE_WATCHED";

pub struct Inputs {
    /// Of a kernel's tree only the source counts, not what `make` or git write there.
    pub tree: Option<PathBuf>,
    pub paths: Vec<PathBuf>,
    /// What a round writes, perhaps among the inputs.
    pub outputs: Vec<PathBuf>,
}

pub fn is_one_round() -> bool {
    env::var_os(ROUND_VARIABLE).is_some()
}

/// Ends only if the first round finds the call wrong. Later, that is a slip for the next save to mend.
pub fn run(host: &Host, inputs: &Inputs) -> Result<ExitCode> {
    let watched = inputs.tree.iter().chain(&inputs.paths).cloned().collect();
    let mut saves = Saves::of(watched, host.cache.root())?;

    // A rebuilt runner replaces its file, which then has another name for this process.
    let mut round = Command::new(env::current_exe()?);
    round.args(env::args_os().skip(1)).env(ROUND_VARIABLE, "1").stdin(Stdio::null());
    let mut tested = inputs.state(host);
    if Group::spawn(&mut round)?.wait()?.code() == Some(Status::Usage as i32) {
        return Ok(Status::Usage.into());
    }
    loop {
        note("Waiting for a change; Ctrl-C ends");
        tested = inputs.next_state(host, tested, &mut saves)?;
        Group::spawn(&mut round)?.wait()?;
    }
}

impl Inputs {
    fn next_state(&self, host: &Host, old: Digest, saves: &mut Saves) -> Result<Digest> {
        loop {
            saves.wait()?;
            let state = self.state(host);
            if state != old {
                return Ok(state);
            }
        }
    }

    /// What cannot be read counts as a state too, and the round says what is wrong with it.
    fn state(&self, host: &Host) -> Digest {
        let (trees, tarballs): (Vec<_>, Vec<_>) = self.tree.iter().partition(|it| it.is_dir());
        let always = [host.cache.root(), Path::new("/dev/stdout"), Path::new("/dev/stderr")];
        let outputs = self.outputs.iter().map(PathBuf::as_path).chain(always);
        let outputs = Vec::from_iter(outputs.flat_map(Path::canonicalize));
        let sources = trees.into_iter().flat_map(|tree| digest_of_tree(host, tree, &outputs));
        let matters = |entry: &DirEntry| {
            let is_an_editors = is_an_editors(&entry.file_name().to_string_lossy());
            entry.depth() == 0 || !is_an_editors && !is_output(entry.path(), &outputs)
        };
        let tops = self.paths.iter().chain(tarballs).flat_map(|top| top.canonicalize());
        let entries = tops.flat_map(|top| {
            WalkDir::new(top).sort_by_file_name().into_iter().filter_entry(matters)
        });
        let stamps = entries.flatten().filter_map(|entry| {
            let file = entry.path().metadata().ok().filter(|it| !it.is_dir())?;
            Some(format!(
                "{:?}",
                (entry.path(), file.len(), file.modified().ok(), file.permissions(), file.uid())
            ))
        });
        Key::new().with_all(sources).with_all(stamps).finish()
    }
}

fn digest_of_tree(host: &Host, tree: &Path, outputs: &[PathBuf]) -> Result<Digest> {
    let (source, top) = (Source::open(host, Some(tree))?, tree.canonicalize()?);
    let inside = outputs.iter().filter(|it| **it != top).flat_map(|it| it.strip_prefix(&top));
    let inside = Vec::from_iter(inside.map(Path::to_owned));
    let is_input = |name: &str| !Path::new(name).ancestors().any(|it| is_output(it, &inside));
    Ok(source.manifest().map_or_else(|| source.digest(), |files| files.digest_where(is_input)))
}

/// A second file that is fetched to one name gets a number after it.
fn is_output(path: &Path, outputs: &[PathBuf]) -> bool {
    let is_numbered =
        || path.extension().is_some_and(|it| it.display().to_string().parse::<u32>().is_ok());
    outputs
        .iter()
        .any(|output| output == path || is_numbered() && *output == path.with_extension(""))
}

/// Or git's.
fn is_an_editors(name: &str) -> bool {
    let is_swap =
        name.starts_with('.') && ["swp", "swo", "swx"].iter().any(|it| name.ends_with(it));
    is_swap
        || name == ".git"
        || name.starts_with(".#")
        || name.starts_with('#')
        || name.ends_with('~')
}
