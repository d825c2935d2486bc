//! A kernel's loadable modules.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use walkdir::WalkDir;

use crate::host::cache::Cache;
use crate::host::digest::Key;
use crate::host::error::OrUsage;
use crate::host::files;
use crate::host::process;

const INDEX: &str = "modules.dep";
/// What depmod and modprobe read beside the modules.
const LISTS: [&str; 3] = ["modules.builtin", "modules.builtin.modinfo", "modules.order"];
const DECOMPRESSORS: [(&str, &str); 3] = [("gz", "gzip"), ("xz", "xz"), ("zst", "zstd")];

/// A folder that is laid out as `/lib/modules/RELEASE` is.
#[derive(Debug)]
pub(super) struct Modules {
    pub folder: PathBuf,
    index: String,
}

impl Modules {
    /// `named` is such a folder, one that holds it, or any other with modules in it.
    pub fn find(named: &Path, release: &str) -> Result<Modules> {
        let folder = locate(named, release)
            .or_usage(format!("cannot use the modules in {}", named.display()))?;
        Modules::at(if folder.join(INDEX).exists() { folder } else { indexed(&folder, release)? })
    }

    pub fn at(folder: PathBuf) -> Result<Modules> {
        Ok(Modules { index: files::read_or_empty(&folder.join(INDEX))?, folder })
    }

    /// The files to load for the module `name`, in order. None if there is no such module.
    pub fn files_for(&self, name: &str) -> Vec<&str> {
        let mut lines = self.index.lines().filter_map(|line| line.split_once(':'));
        let line = lines.find(|(file, _)| name_of(file) == Some(name));
        line.map_or(Vec::new(), |(file, needs)| {
            needs.split_whitespace().rev().chain([file]).collect()
        })
    }

    /// As every kernel can load it.
    pub fn read(&self, file: &str) -> Result<Vec<u8>> {
        let path = self.folder.join(file);
        match DECOMPRESSORS
            .iter()
            .find(|(ending, _)| path.extension().is_some_and(|it| it == *ending))
        {
            Some((_, program)) => process::stdout(Command::new(program).arg("-dc").arg(&path)),
            None => fs::read(&path).with_context(|| format!("cannot read {}", path.display())),
        }
    }
}

fn locate(named: &Path, release: &str) -> Result<PathBuf> {
    let named = named.canonicalize()?;
    for parent in ["lib/modules", "usr/lib/modules", ""].map(|below| named.join(below)) {
        if parent.join(release).is_dir() {
            return Ok(parent.join(release));
        }
        let entries = fs::read_dir(&parent).into_iter().flatten().flatten();
        let mut others = entries.filter(|it| it.path().join("modules.order").exists());
        if let Some(other) = others.find_map(|it| release_in(&it.path())) {
            bail!("they are for Linux {other}, and the kernel is {release}");
        }
    }
    let built = files::read_or_empty(&named.join("include/config/kernel.release"))?;
    let installed =
        release_in(&named).filter(|_| named.parent().is_some_and(|it| it.ends_with("modules")));
    let found = built.lines().next().or(installed.as_deref()).unwrap_or(release);
    ensure!(found == release, "they are for Linux {found}, and the kernel is {release}");
    Ok(named)
}

fn release_in(folder: &Path) -> Option<String> {
    let name = folder.file_name()?.to_str()?;
    name.split_once('.')?.0.parse::<u8>().ok().map(|_| name.to_owned())
}

/// A build folder has no index, and neither has a package that was only unpacked.
fn indexed(folder: &Path, release: &str) -> Result<PathBuf> {
    let is_module = |path: &Path| path.to_str().and_then(name_of).is_some();
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    let mut paths = Vec::from_iter(
        entries
            .filter(|it| it.file_type().is_file() && is_module(it.path()))
            .map(|it| it.into_path()),
    );
    if paths.is_empty() {
        return Err(crate::host::error::usage(format!("{} holds no module", folder.display())));
    }
    paths.extend(LISTS.iter().map(|list| folder.join(list)).filter(|list| list.exists()));
    let mut key = Key::new().with(release);
    for path in &paths {
        let metadata = path.metadata()?;
        key = key.with(format!("{:?}", (path, metadata.len(), metadata.modified()?)));
    }
    let below = Path::new("lib/modules").join(release);
    let entry = Cache::open()?.entry("modules", &key.finish(), |entry| {
        for path in &paths {
            let copy = entry.join(&below).join(path.strip_prefix(folder)?);
            copy.parent().map_or(Ok(()), fs::create_dir_all)?;
            files::copy(path, &copy)?;
        }
        let mut search = env::var_os("PATH").unwrap_or_default();
        search.push(":/usr/sbin:/sbin");
        process::stdout(
            Command::new("depmod").env("PATH", search).arg("-b").arg(entry).arg(release),
        )
        .map(drop)
    })?;
    Ok(entry.join(below))
}

fn name_of(file: &str) -> Option<&str> {
    let (name, ending) = file.rsplit('/').next()?.rsplit_once(".ko")?;
    let is_compressed = DECOMPRESSORS.iter().any(|(it, _)| ending.strip_prefix('.') == Some(it));
    (ending.is_empty() || is_compressed).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_module_comes_after_all_that_it_needs() {
        let index = "net/9pnet.ko.xz:\nfs/9p.ko.xz: fs/fscache.ko.xz fs/netfs.ko.xz\n".to_owned();
        let modules = Modules { folder: PathBuf::new(), index };
        assert_eq!(modules.files_for("9p"), ["fs/netfs.ko.xz", "fs/fscache.ko.xz", "fs/9p.ko.xz"]);
        assert!(modules.files_for("overlay").is_empty());
    }

    #[test]
    fn every_way_to_name_the_folder_finds_it_but_only_for_its_own_release() {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().canonicalize().unwrap().join("lib/modules/6.1.0-9");
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("modules.order"), "").unwrap();
        for named in [root.path(), folder.parent().unwrap(), &folder] {
            assert_eq!(locate(named, "6.1.0-9").unwrap(), folder);
            let error = locate(named, "7.3.0").unwrap_err();
            assert_eq!(error.to_string(), "they are for Linux 6.1.0-9, and the kernel is 7.3.0");
        }
    }
}
