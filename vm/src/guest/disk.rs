//! `--disk FILE[,rw]|SIZE`.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::Access;
use crate::host::error::{OrUsage, usage};

const SECTOR: u64 = 512;
const LARGEST: u64 = 8 << 40;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Disk {
    /// The guest may write to a read-only one too, but only to a copy.
    File(PathBuf, Access),
    /// In bytes.
    Empty(u64),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DiskFormat {
    Raw,
    Qcow2,
}

impl Disk {
    pub fn parse(argument: &OsStr) -> Disk {
        let (name, access) = match argument.as_bytes().strip_suffix(b",rw") {
            Some(name) => (OsStr::from_bytes(name), Access::ReadWrite),
            None => (argument, Access::ReadOnly),
        };
        name.to_str().and_then(parse_size).map_or(Disk::File(name.into(), access), Disk::Empty)
    }

    pub(super) fn check(&self) -> Result<()> {
        match self {
            Disk::File(path, access) => DiskFormat::of(path, *access).map(drop),
            Disk::Empty(SECTOR..=LARGEST) => Ok(()),
            Disk::Empty(_) => Err(usage("--disk takes a size from 1K to 8T")),
        }
    }

    pub(super) fn is_kept(&self) -> bool {
        matches!(self, Disk::File(_, Access::ReadWrite))
    }
}

impl DiskFormat {
    pub fn of(path: &Path, access: Access) -> Result<DiskFormat> {
        let read = || {
            let kind = fs::metadata(path)?.file_type();
            ensure!(kind.is_file() || kind.is_block_device(), "it is not a file");
            let is_written = access == Access::ReadWrite;
            let mut magic = Vec::new();
            File::options()
                .read(true)
                .write(is_written)
                .open(path)?
                .take(4)
                .read_to_end(&mut magic)?;
            ensure!(!magic.is_empty(), "it is empty");
            if magic != b"QFI\xfb" {
                return Ok(DiskFormat::Raw);
            }
            // A guest may have written that header to a raw disk, and it can name other files.
            let is_named_so = path.extension().is_some_and(|it| it == "qcow2");
            ensure!(
                is_named_so,
                "it looks like a qcow2 image; if it is one, end its name in .qcow2"
            );
            Ok(DiskFormat::Qcow2)
        };
        read().or_usage(format!("cannot use {} as a disk", path.display()))
    }
}

/// Without a unit it is in MiB, as for `--memory`.
fn parse_size(text: &str) -> Option<u64> {
    let (number, unit) =
        text.split_at(text.find(|it: char| !it.is_ascii_digit()).unwrap_or(text.len()));
    let shift = match unit.to_ascii_uppercase().as_str() {
        "K" | "KB" | "KIB" => 10,
        "" | "M" | "MB" | "MIB" => 20,
        "G" | "GB" | "GIB" => 30,
        "T" | "TB" | "TIB" => 40,
        _ => return None,
    };
    Some(number.parse::<u64>().ok()?.saturating_mul(1 << shift))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_argument_is_a_size_or_a_file_that_is_written_only_on_request() {
        let file = |name: &str, access| Disk::File(name.into(), access);
        for (argument, disk) in [
            ("64", Disk::Empty(64 << 20)),
            ("2g", Disk::Empty(2 << 30)),
            ("./2G", file("./2G", Access::ReadOnly)),
            ("G", file("G", Access::ReadOnly)),
            ("a,rw.img", file("a,rw.img", Access::ReadOnly)),
            ("a, b,rw", file("a, b", Access::ReadWrite)),
        ] {
            assert_eq!(Disk::parse(argument.as_ref()), disk);
        }
        assert!(["0", "9T"].iter().all(|size| Disk::parse(size.as_ref()).check().is_err()));
    }
}
