//! The shared libraries that a program needs.

use std::env;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};

use crate::digest::Key;
use crate::host::Host;
use crate::process;

/// None for a static program or a file that is no program.
pub(super) fn of(program: &Path) -> Result<Vec<PathBuf>> {
    let mut magic = Vec::new();
    File::open(program)?.take(4).read_to_end(&mut magic)?;
    if magic != b"\x7fELF" {
        return Ok(Vec::new());
    }
    let listing = process::capture(Command::new("ldd").arg(std::path::absolute(program)?))?;
    parse_ldd(&String::from_utf8_lossy(&listing.stdout))
        .with_context(|| format!("cannot copy the libraries of {}", program.display()))
}

/// Like [`of`], for a program in the cache, whose path stands for its content. The answer holds
/// until a library is installed or removed, which rewrites the loader's cache.
pub(super) fn of_stored(host: &Host, program: &Path) -> Result<Vec<PathBuf>> {
    let installed = fs::metadata("/etc/ld.so.cache").map(|it| (it.ino(), it.ctime(), it.size()));
    let search = ["LD_LIBRARY_PATH", "LD_PRELOAD"].map(env::var_os);
    let key = Key::new().with(format!("{:?}", (program, installed.ok(), search)));
    let entry = host.cache.entry("libraries", &key.finish(), |entry| {
        Ok(fs::write(entry.join("list"), serde_json::to_vec(&of(program)?)?)?)
    })?;
    let list: Vec<PathBuf> = serde_json::from_slice(&fs::read(entry.join("list"))?)?;
    if list.iter().all(|library| library.exists()) { Ok(list) } else { of(program) }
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
