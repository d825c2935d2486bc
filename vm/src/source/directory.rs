//! Hashing the source files of a developer's tree, without writing to it.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context, Result};

use super::{Content, Manifest, listing, stamp};
use crate::cache::Cache;
use crate::digest::Digest;
use crate::files;
use crate::progress::Step;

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
    let names = listing::source_names(cache, tree)?;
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
