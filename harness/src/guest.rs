//! The test process and the machine around it.

use std::{env, io, process};

use anyhow::{Context, Result, ensure};
pub use rustix::io::Errno;
use rustix::thread::{CpuSet, sched_setaffinity};

/// Keeps a stray `cargo test` from experimenting on the host's kernel.
pub(crate) fn require_guest() -> Result<()> {
    ensure!(
        env::var_os("PERFSIEVE_GUEST").is_some(),
        "this runs only in a guest: use `cargo xtask vm-test`"
    );
    Ok(())
}

/// Ends the test as skipped, for want of hardware or of a debugging option. A kernel that lacks
/// the feature under test is a failure.
pub fn skip(reason: &str) -> ! {
    println!("\n{reason}");
    process::exit(perfsieve_protocol::SKIP_STATUS)
}

/// The error number behind a failed system call, or `None` if `result` is no such failure.
pub fn errno<T>(result: Result<T>) -> Option<Errno> {
    result.err()?.chain().find_map(|cause| match cause.downcast_ref::<io::Error>() {
        Some(error) => Errno::from_io_error(error),
        None => cause.downcast_ref::<Errno>().copied(),
    })
}

/// Turns the C convention of -1 and `errno` into a result.
pub(crate) fn check(status: i32) -> io::Result<i32> {
    if status < 0 { Err(io::Error::last_os_error()) } else { Ok(status) }
}

pub fn pid() -> u32 {
    process::id()
}

pub fn tid() -> u32 {
    rustix::thread::gettid().as_raw_nonzero().get().cast_unsigned()
}

/// How many CPUs the guest has, whatever the caller is pinned to.
pub fn online_cpus() -> u32 {
    // SAFETY: sysconf has no preconditions.
    let count = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) };
    count.try_into().unwrap_or(1)
}

/// Moves the calling thread, and what it later starts, to `cpu`. Skips the test if there is none.
pub fn pin_to_cpu(cpu: u32) -> Result<()> {
    if cpu >= online_cpus() {
        skip(&format!("needs {} CPUs", cpu + 1));
    }
    let mut set = CpuSet::new();
    set.set(cpu as usize);
    sched_setaffinity(None, &set).with_context(|| format!("cannot move to CPU {cpu}"))
}
