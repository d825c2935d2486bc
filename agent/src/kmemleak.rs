//! Makes kmemleak look for leaks. With `kmemleak.verbose`, the kernel logs what it finds.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::own;

/// The kernel reports no object that is younger than five seconds.
const MINIMUM_AGE: Duration = Duration::from_millis(5100);

pub struct Kmemleak(());

impl Kmemleak {
    /// Stops the kernel's own periodic scans, which would blame whichever job was running.
    pub fn open() -> Result<Kmemleak> {
        command("scan=off").context("--kmemleak needs a kernel with CONFIG_DEBUG_KMEMLEAK")?;
        Ok(Kmemleak(()))
    }

    /// An object counts as leaked once two scans have found it unreferenced and unchanged. The
    /// third finds those that a stale pointer still hid from the first.
    pub fn scan(&self) -> Result<()> {
        let started = Instant::now();
        command("scan")?;
        thread::sleep(MINIMUM_AGE.saturating_sub(started.elapsed()));
        command("scan")?;
        command("scan")
    }
}

fn command(text: &str) -> Result<()> {
    let written = own::DEBUG.write("kmemleak", text);
    written.with_context(|| format!("cannot write `{text}` to /sys/kernel/debug/kmemleak"))
}
