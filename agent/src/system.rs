//! The file systems and tools that jobs expect.

use std::os::unix::fs::{chroot, symlink};
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use rustix::mount::MountFlags;

const REQUIRED: [(&str, &str); 3] = [("devtmpfs", "/dev"), ("proc", "/proc"), ("sysfs", "/sys")];

/// A kernel without one of these can still run the jobs that do not need it.
const OPTIONAL: [(&str, &str); 7] = [
    ("tmpfs", "/tmp"),
    ("tmpfs", "/dev/shm"),
    ("devpts", "/dev/pts"),
    ("tracefs", "/sys/kernel/tracing"),
    ("debugfs", "/sys/kernel/debug"),
    ("bpf", "/sys/fs/bpf"),
    ("cgroup2", "/sys/fs/cgroup"),
];

pub fn set_up() -> Result<()> {
    for (kind, target) in REQUIRED {
        mount(kind, target)?;
    }
    for (kind, target) in OPTIONAL {
        if let Err(error) = mount(kind, target) {
            crate::log(&format!("perfsieve: {error:#}"))?;
        }
    }
    // Until some controller is enabled, new cgroups have no perf_event state, and opening a cgroup
    // event fails with ENOENT.
    if let Err(error) = fs::write("/sys/fs/cgroup/cgroup.subtree_control", "+memory") {
        crate::log(&format!("perfsieve: cannot enable the memory controller: {error}"))?;
    }
    for (link, target) in [("fd", ""), ("stdin", "/0"), ("stdout", "/1"), ("stderr", "/2")] {
        // Another init may have made the link already.
        let _ = symlink(format!("/proc/self/fd{target}"), format!("/dev/{link}"));
    }
    if Path::new("/bin/busybox").exists() {
        let status = Command::new("/bin/busybox").args(["--install", "-s", "/bin"]).status();
        ensure!(status.context("cannot run busybox")?.success(), "cannot install busybox");
    }
    Ok(())
}

pub fn is_virtme_guest() -> bool {
    fs::read_to_string("/proc/cmdline").is_ok_and(|line| line.contains("virtme"))
}

/// Makes a copy of the unpacked guest image this process's root, and adopts orphans as init does.
/// Jobs then see the same system whichever init booted it.
pub fn enter(image: &Path) -> Result<()> {
    const ROOT: &str = "/run/perfsieve";
    mount("tmpfs", ROOT)?;
    let status = Command::new("cp").arg("-R").arg(image.join(".")).arg(ROOT).status();
    ensure!(status.context("cannot run cp")?.success(), "cannot copy {}", image.display());
    chroot(ROOT).context("cannot change the root")?;
    env::set_current_dir("/")?;
    Ok(rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?)
}

fn mount(kind: &str, target: &str) -> Result<()> {
    // A mount would hide the files that were copied there.
    if kind == "tmpfs" && fs::read_dir(target).is_ok_and(|mut files| files.next().is_some()) {
        return Ok(());
    }
    fs::create_dir_all(target)
        .and_then(|()| Ok(rustix::mount::mount(kind, target, kind, MountFlags::empty(), None)?))
        .with_context(|| format!("cannot mount {kind} on {target}"))
}
