//! Finding the source files of a developer's tree, without writing to it.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::SystemTime;

use anyhow::{Context, Result};

use super::{Content, Manifest, stamp};
use crate::cache::Cache;
use crate::digest::Digest;
use crate::files;
use crate::process;
use crate::progress::Step;

/// Debian's `.gitignore` ends with `/*`. These take precedence, and bring the sources back.
const TOP_LEVEL_SOURCES: &[&str] = &[
    "[a-zA-Z]*/",
    ".gitignore",
    "COPYING",
    "CREDITS",
    "Kbuild",
    "Kconfig",
    "MAINTAINERS",
    "Makefile",
    "README",
    "localversion*",
];

/// Reading this many files takes long enough to say so.
const MANY_FILES: usize = 2000;

/// Reads only the files whose `stat` differs from that of the last scan.
pub fn scan(cache: &Cache, tree: &Path) -> Result<Manifest> {
    let id = Digest::of(tree.as_os_str().as_encoded_bytes());
    let folder = cache.work_folder(&format!("index-{}", id.short()))?;
    let index_path = folder.path().join("index");
    let old_index = files::read_or_empty(&index_path)?;
    let known: HashMap<&str, &str> = old_index
        .lines()
        .filter_map(|l| l.split_once(' '))
        .map(|(digest, file)| (file, digest))
        .collect();

    let now = SystemTime::now();
    let names = source_names(cache, tree)?;
    let is_slow = names.len() > known.len() + MANY_FILES;
    let step = is_slow.then(|| Step::start(format!("Reading {}", tree.display())));
    let (mut index, mut manifest) = (String::new(), Vec::new());
    for name in names {
        let path = tree.join(&name);
        let metadata = files::unless_missing(fs::symlink_metadata(&path))
            .with_context(|| format!("cannot read {}", path.display()))?;
        let stamp = metadata.and_then(|metadata| stamp::of(&metadata, now));
        let stamped = stamp.map(|stamp| stamp + " " + &name);
        let digest = match stamped.as_deref().and_then(|file| known.get(file)) {
            Some(digest) => Some(digest.parse()?),
            None => Content::read(&path)?.map(|content| content.digest()),
        };
        let Some(digest) = digest else { continue };
        if let Some(stamped) = stamped {
            index.extend([digest.as_str(), " ", &stamped, "\n"]);
        }
        step.iter().for_each(|step| step.update(&name));
        manifest.push((name, digest));
    }
    if index != old_index {
        files::replace(&index_path, index)?;
    }
    step.into_iter().for_each(Step::finish);
    Ok(manifest.into_iter().collect())
}

/// What git tracks, and whatever else the tree's `.gitignore` files do not call a build product.
/// Leaving those out is what lets `O=` work for a tree that was built in place.
fn source_names(cache: &Cache, tree: &Path) -> Result<Vec<String>> {
    let scratch = cache.scratch()?;
    let mut list = git(tree);
    if tree.join(".git").exists() {
        list.arg("--git-dir=.git");
    } else {
        process::stdout(git(scratch.path()).args(["init", "--quiet", "--bare", "--template="]))?;
        list.arg("--git-dir").arg(scratch.path());
    }
    list.args(["--work-tree=.", "ls-files", "-z", "--cached", "--others"]);
    list.arg("--exclude-per-directory=.gitignore");
    list.args(TOP_LEVEL_SOURCES.iter().map(|pattern| format!("--exclude=!/{pattern}")));

    let listing = String::from_utf8_lossy(&process::stdout(&mut list)?).into_owned();
    let own_files = cache.root().strip_prefix(tree).ok();
    let is_source = |name: &&str| {
        !name.contains('\n') && own_files.is_none_or(|cache| !Path::new(name).starts_with(cache))
    };
    let mut names: Vec<_> =
        listing.split_terminator('\0').filter(is_source).map(str::to_owned).collect();
    names.sort();
    names.dedup();
    Ok(names)
}

fn git(folder: &Path) -> Command {
    let mut git = Command::new("git");
    git.current_dir(folder).args(["--no-optional-locks", "-c", "core.fsmonitor=false"]);
    process::leave_repository(&mut git);
    git
}
