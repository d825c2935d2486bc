//! Waits for the runner, and makes a guest that may have been saved long ago fit for this run.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, ErrorKind, Read};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context, Result};
use perfsieve_protocol::handover::{Change, Handover, PAUSED};
use rustix::fs::{AtFlags, CWD, Timestamps, utimensat};
use rustix::time::{ClockId, clock_gettime, clock_settime};

use crate::link::Port;
use crate::system::IN_MEMORY;

pub fn take_handover(port: &Port, wait: impl FnOnce() -> io::Result<()>) -> Result<Handover> {
    // The first seed makes the kernel patch its own code, which every restored guest would repeat.
    reseed([0; 32]).context("cannot start the kernel's random numbers")?;
    crate::log(PAUSED)?;
    wait().context("cannot wait for the runner")?;
    let mut input = port.input(PAUSED);
    let handover = Handover::read(&mut input).context("cannot read the runner's plan")?;
    let now = handover.now.duration_since(SystemTime::UNIX_EPOCH)?;
    clock_settime(ClockId::Realtime, now.try_into()?).context("cannot set the clock")?;
    reseed(handover.seed).context("cannot seed the kernel's random numbers")?;
    for (path, change) in &handover.changes {
        apply(&Path::new("/").join(path), change, &mut input)
            .with_context(|| format!("cannot put /{} in the guest", path.display()))?;
    }
    date_files()?;
    Ok(handover)
}

/// Gives all that the image holds the present time. Its times would otherwise depend on whether
/// the guest comes from a snapshot, on that snapshot's age, and on the kernel's config.
pub fn date_files() -> Result<()> {
    let now = clock_gettime(ClockId::Realtime);
    let times = Timestamps { last_access: now, last_modification: now };
    let mut tops = ["/"].into_iter().chain(IN_MEMORY).map(Path::new).filter(|top| top.exists());
    tops.try_for_each(|top| date_folder(top, top.metadata()?.dev(), &times))
        .context("cannot set the times of the guest's files")
}

fn date_folder(folder: &Path, device: u64, times: &Timestamps) -> io::Result<()> {
    let date = |path: &Path| utimensat(CWD, path, times, AtFlags::SYMLINK_NOFOLLOW);
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if !entry.file_type()?.is_dir() {
            date(&entry.path())?;
        } else if entry.metadata()?.dev() == device {
            date_folder(&entry.path(), device, times)?;
        }
    }
    Ok(date(folder)?)
}

fn apply(path: &Path, change: &Change, port: impl Read) -> io::Result<()> {
    match change {
        Change::Remove if path.symlink_metadata()?.is_dir() => fs::remove_dir(path),
        Change::Remove => fs::remove_file(path),
        Change::Folder => fs::create_dir(path),
        Change::Link(target) => symlink(target, path),
        &Change::File { mode, size } => {
            let mut file = BufWriter::with_capacity(256 << 10, File::create(path)?);
            if io::copy(&mut port.take(size), &mut file)? != size {
                return Err(ErrorKind::UnexpectedEof.into());
            }
            file.into_inner()?.set_permissions(Permissions::from_mode(mode))
        }
    }
}

fn reseed(seed: [u8; 32]) -> io::Result<()> {
    const RNDADDENTROPY: libc::Ioctl = 0x4008_5203;
    const RNDRESEEDCRNG: libc::Ioctl = 0x5207;
    #[repr(C)]
    struct Entropy {
        bits: libc::c_int,
        length: libc::c_int,
        bytes: [u8; 32],
    }

    let device = File::open("/dev/urandom")?;
    let entropy = Entropy { bits: 256, length: 32, bytes: seed };
    for request in [RNDADDENTROPY, RNDRESEEDCRNG] {
        // SAFETY: the first request reads a `struct rand_pool_info` with `length` bytes after it,
        // which `entropy` is. The second takes no argument.
        if unsafe { libc::ioctl(device.as_raw_fd(), request, &raw const entropy) } < 0 {
            return Err(io::Error::last_os_error());
        }
    }
    Ok(())
}
