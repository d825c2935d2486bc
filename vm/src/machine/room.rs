//! Keeps the kernel from being blamed for files that are too many or too large for its guest.

use std::path::Path;

use anyhow::Result;

use super::Hardware;
use super::capacity::free_bytes;
use crate::console::kernel_log::{Splat, SplatKind};
use crate::console::session::Stage;
use crate::guest::{Footprint, LARGEST_ARCHIVE, USE_A_SHARE};
use crate::host::error::usage;

/// What a kernel needs beside the files, in MiB.
pub(super) const PLAIN_KERNEL: u64 = 64;
pub(super) const DEBUG_KERNEL: u64 = 192;
/// Files that need this much memory, in MiB, can take a busy host a minute to unpack.
const SLOW_TO_UNPACK: u64 = 256;

impl Hardware {
    /// For the user's copies, before they are read or a kernel is built.
    pub fn check_room_for(&self, copies: Footprint) -> Result<()> {
        if copies.entries == 0 {
            return Ok(());
        }
        check(copies, PLAIN_KERNEL, self.memory.map(u64::from))?;
        check_host(copies, free_bytes(Path::new("/")))
    }
}

/// `kernel` and `memory` are in MiB. Without `--memory`, the guest gets what it needs.
pub(super) fn check(files: Footprint, kernel: u64, memory: Option<u64>) -> Result<()> {
    let (size, largest) = (files.archive >> 20, LARGEST_ARCHIVE >> 20);
    if files.archive > LARGEST_ARCHIVE {
        return Err(usage(format!(
            "the guest's files take {size} MiB, and an initramfs holds {largest}; {USE_A_SHARE}"
        )));
    }
    let needed = kernel + files.guest_mebibytes();
    if memory.is_some_and(|memory| memory < needed) {
        return Err(usage(format!(
            "this guest needs --memory {needed}M at least\n  For a large --copy, {USE_A_SHARE}"
        )));
    }
    Ok(())
}

/// The runner holds the files, and the guest has them both packed and unpacked.
fn check_host(copies: Footprint, free_bytes: u64) -> Result<()> {
    let (needed, free) = ((2 * copies.archive + copies.unpacked) >> 20, free_bytes >> 20);
    // A host that does not say has none.
    if (1..needed).contains(&free) {
        return Err(usage(format!(
            "--copy needs {needed} MiB of memory, and the host has {free} free; {USE_A_SHARE}"
        )));
    }
    Ok(())
}

/// The kernel's first task sleeps while the files are unpacked, and the hung-task detector then
/// says "task swapper/0:1 blocked for more than 51 seconds". A boot that ends was only slow.
pub(super) fn excuse_slow_unpacking(files: Footprint, boot: &mut Stage) {
    let is_the_wait = |splat: &Splat| {
        splat.kind == SplatKind::Stall && splat.text.contains(" wait_for_initramfs+")
    };
    if boot.guest_is_alive() && files.guest_mebibytes() >= SLOW_TO_UNPACK {
        boot.splats.retain(|splat| !is_the_wait(splat));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::console::session::Ending;

    #[test]
    fn only_a_wait_for_many_files_in_a_boot_that_ends_is_no_fault() {
        let is_excused = |(entries, function, ending): (u64, &str, Ending)| {
            let headline = "INFO: task swapper/0:1 blocked for more than 51 seconds.".to_owned();
            let text = format!("{headline}\nCall Trace:\n {function}+0x2f/0x50\n");
            let splats = vec![Splat { kind: SplatKind::Stall, headline, text, allowed: None }];
            let (output, console_tail, elapsed) = Default::default();
            let mut boot = Stage { ending, output, splats, console_tail, elapsed };
            let files = Footprint { entries, archive: 128 * entries, unpacked: 4096 * entries };
            excuse_slow_unpacking(files, &mut boot);
            boot.splats.is_empty()
        };
        let boots = [
            (70_000, "wait_for_initramfs", Ending::Reached),
            (100, "wait_for_initramfs", Ending::Reached),
            (70_000, "mutex_lock", Ending::Reached),
            (70_000, "wait_for_initramfs", Ending::Truncated(String::new())),
        ];
        assert_eq!(boots.map(is_excused), [true, false, false, false]);
    }

    #[test]
    fn copies_must_fit_the_initramfs_the_guest_and_the_host() {
        let of = |size: u64| Footprint { entries: 1, archive: size << 20, unpacked: size << 20 };
        assert!(check(of(1792), 64, None).is_ok() && check(of(100), 64, Some(364)).is_ok());
        assert!(check_host(of(100), 300 << 20).is_ok());
        for refusal in [
            check(of(1793), 64, None),
            check(of(100), 64, Some(363)),
            check_host(of(100), 299 << 20),
        ] {
            assert!(refusal.unwrap_err().to_string().contains("--share"));
        }
    }
}
