//! The shared libraries that a program needs.

use std::env;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, anyhow, bail};

use crate::build::userspace::Platform;
use crate::host::Host;
use crate::host::digest::Key;
use crate::host::process;

/// Their paths in the guest. None for a static program or a file that the guest cannot run.
pub(super) fn of(platform: &Platform, program: &Path) -> Result<Vec<PathBuf>> {
    let mut magic = Vec::new();
    File::open(program)?.take(4).read_to_end(&mut magic)?;
    if magic != b"\x7fELF" || platform.stranger(program).is_some() {
        return Ok(Vec::new());
    }
    let listing = process::capture(lister(platform).arg(std::path::absolute(program)?))?;
    let complaint = || format!("cannot copy the libraries of {}", program.display());
    let mut found = parse_ldd(&String::from_utf8_lossy(&listing.stdout)).with_context(complaint)?;
    if let Some(root) = platform.foreign_root() {
        // Unlike ldd, the loader stops at the first library that is missing.
        if let Some(name) = missing_in(&String::from_utf8_lossy(&listing.stderr)) {
            return Err(anyhow!("{name} is not in {}", root.display()).context(complaint()));
        }
        for path in &mut found {
            *path = Path::new("/").join(path.strip_prefix(root).unwrap_or(path));
        }
    }
    Ok(found)
}

/// Like [`of`], for a program in the cache, whose path stands for its content. The answer holds
/// until a library is installed or removed, which rewrites the loader's cache.
pub(super) fn of_stored(host: &Host, platform: &Platform, program: &Path) -> Result<Vec<PathBuf>> {
    let installed = fs::metadata(platform.foreign_root().unwrap_or(Path::new("/etc/ld.so.cache")));
    let installed = installed.map(|it| (it.ino(), it.ctime(), it.size()));
    let search = ["LD_LIBRARY_PATH", "LD_PRELOAD"].map(env::var_os);
    let key = Key::new().with(format!("{:?}", (program, installed.ok(), search)));
    let entry = host.cache.entry("libraries", &key.finish(), |entry| {
        Ok(fs::write(entry.join("list"), serde_json::to_vec(&of(platform, program)?)?)?)
    })?;
    let list: Vec<PathBuf> = serde_json::from_slice(&fs::read(entry.join("list"))?)?;
    if list.iter().all(|it| platform.locate(it).exists()) {
        Ok(list)
    } else {
        of(platform, program)
    }
}

fn lister(platform: &Platform) -> Command {
    if platform.foreign_root().is_none() {
        return Command::new("ldd");
    }
    let mut loader = platform.command(&platform.locate(Path::new(platform.arch.loader)));
    loader.arg("--list");
    loader
}

fn missing_in(complaints: &str) -> Option<&str> {
    let (_, rest) = complaints.split_once("error while loading shared libraries: ")?;
    Some(rest.split_once(": cannot open")?.0)
}

fn parse_ldd(listing: &str) -> Result<Vec<PathBuf>> {
    let mut libraries = Vec::new();
    for line in listing.lines().map(str::trim) {
        if let Some(name) = line.strip_suffix(" => not found") {
            bail!("{name} is not installed");
        }
        let path = line.split_once(" => ").map_or(line, |(_, path)| path);
        if let Some((path, _address)) = path.rsplit_once(" (0x").filter(|_| path.contains('/')) {
            libraries.push(PathBuf::from(path));
        }
    }
    Ok(libraries)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_ldd_and_names_a_missing_library() {
        let listing =
            "\tlinux-vdso.so.1 (0x7f)\n\tlibc.so.6 => /a b/libc.so.6 (0x7f)\n\t/lib64/ld.so (0x7f)";
        assert_eq!(parse_ldd(listing).unwrap(), ["/a b/libc.so.6", "/lib64/ld.so"].map(Path::new));
        assert!(parse_ldd("\tstatically linked").unwrap().is_empty());
        let error = parse_ldd("\tlibx.so => not found").unwrap_err();
        assert_eq!(error.to_string(), "libx.so is not installed");
    }
}
