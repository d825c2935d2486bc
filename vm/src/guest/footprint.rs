//! How much room a guest's files take.

use std::path::Path;

/// QEMU loads the initramfs below 2 GiB, where the kernel must fit too.
pub const LARGEST_ARCHIVE: u64 = 1792 << 20;

pub const USE_A_SHARE: &str = "give the guest its folder with --share, which copies nothing";

const PAGE: u64 = 4096;
/// An entry's header and padding in the initramfs.
const HEADER: u64 = 120;
/// An inode and a dentry, twice for a file that is also put over the host's root.
const BOOKKEEPING: u64 = 2048;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Footprint {
    /// Files, folders and links.
    pub entries: u64,
    /// In bytes, as an initramfs.
    pub archive: u64,
    /// In bytes, on a tmpfs. That allows one inode for each page, so even an empty file counts.
    pub unpacked: u64,
}

impl Footprint {
    #[must_use]
    pub(super) fn with(self, name: &Path, size: u64) -> Footprint {
        let in_archive = size.saturating_add(HEADER + name.as_os_str().len() as u64);
        let in_pages = size.div_ceil(PAGE).max(1).saturating_mul(PAGE);
        Footprint {
            entries: self.entries + 1,
            archive: self.archive.saturating_add(in_archive),
            unpacked: self.unpacked.saturating_add(in_pages),
        }
    }

    /// The archive and its unpacked files coexist, and the files may take half of the memory left.
    pub fn guest_mebibytes(self) -> u64 {
        (self.archive >> 20) + (self.unpacked >> 19) + ((self.entries * BOOKKEEPING) >> 20)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_small_files_take_more_than_their_bytes() {
        let of = |count, size| {
            let add = |all: Footprint, _| all.with(Path::new("12345678"), size);
            (0..count).fold(Footprint::default(), add).guest_mebibytes()
        };
        assert_eq!([of(1, 100 << 20), of(102_400, 1024), of(102_400, 0)], [300, 1112, 1012]);
    }
}
