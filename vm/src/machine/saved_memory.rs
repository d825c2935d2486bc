//! A saved guest's memory as a sparse file, which each restored guest maps for itself.
//!
//! That copies only the pages that the guest changes, and a short run changes few.

use std::fs::File;
use std::io;
use std::path::Path;
use std::process::Command;

use rustix::fs::statfs;
use serde::{Deserialize, Serialize};

use crate::host::process;

pub(super) const PAGE_SIZE: usize = 4096;

/// ext4, XFS, Btrfs and overlayfs. Another may store the holes, as tmpfs does once they are mapped.
const FILE_SYSTEMS_WITH_HOLES: [u32; 4] = [0xef53, 0x5846_5342, 0x9123_683e, 0x794c_7630];

/// QEMU's name for a machine's main memory, such as `pc.ram`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct BlockName(String);

impl BlockName {
    /// Only for a name that can stand in QEMU's options.
    pub fn new(name: &[u8]) -> Option<BlockName> {
        let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b".-_".contains(byte);
        name.iter().all(is_plain).then(|| BlockName(String::from_utf8_lossy(name).into_owned()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

pub(super) struct SavedMemory {
    pub name: BlockName,
    pub file: File,
}

impl SavedMemory {
    /// QEMU inherits the file, so the cache may evict it at any time.
    pub fn add_to(&self, qemu: &mut Command, mebibytes: u64) -> io::Result<()> {
        let (name, number) = (&self.name.0, process::pass_on(qemu, self.file.try_clone()?.into()));
        let file = format!("mem-path=/proc/self/fd/{number},size={mebibytes}M,share=off");
        qemu.args(["-object", &format!("memory-backend-file,id={name},{file}")]);
        qemu.args(["-machine", &format!("memory-backend={name}")]);
        Ok(())
    }
}

pub(super) fn may_be_kept_in(folder: &Path) -> bool {
    statfs(folder).is_ok_and(|it| FILE_SYSTEMS_WITH_HOLES.contains(&(it.f_type as u32)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tmpfs_would_fill_up() {
        assert!(!may_be_kept_in(Path::new("/dev/shm")));
    }
}
