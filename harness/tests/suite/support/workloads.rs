//! The programs of `harness/workloads/`, for perf to profile.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use perfsieve_harness::{PerfRecord, RecordedEvent};
use rustix::process::{Pid, WaitOptions, waitpid};

// As in pages.h.
const FIRST_PAGE: u64 = 0x2000_0000;
const PAGE: u64 = 4096;
const BLOCK_PAGES: u64 = 512;
const BLOCKS: u64 = 16;

#[derive(Clone, Copy)]
pub struct Workload(&'static [u8]);

impl Workload {
    pub const CALLS: Self = Self(include_bytes!(concat!(env!("OUT_DIR"), "/calls")));
    pub const ESCAPES: Self = Self(include_bytes!(concat!(env!("OUT_DIR"), "/escapes")));
    pub const NAMES: Self = Self(include_bytes!(concat!(env!("OUT_DIR"), "/names")));
    pub const PATHS: Self = Self(include_bytes!(concat!(env!("OUT_DIR"), "/paths")));
    pub const PLUGIN: Self = Self(include_bytes!(concat!(env!("OUT_DIR"), "/plugin")));
    pub const REQUESTS_CC: Self = Self(include_bytes!(concat!(env!("OUT_DIR"), "/requests-cc")));
    pub const REQUESTS_GO: Self = Self(include_bytes!(concat!(env!("OUT_DIR"), "/requests-go")));
    pub const REQUESTS_RS: Self = Self(include_bytes!(concat!(env!("OUT_DIR"), "/requests-rs")));
    pub const SPINS: Self = Self(include_bytes!(concat!(env!("OUT_DIR"), "/spins")));
    pub const STACKS: Self = Self(include_bytes!(concat!(env!("OUT_DIR"), "/stacks")));
    pub const SYMBOLS: Self = Self(include_bytes!(concat!(env!("OUT_DIR"), "/symbols")));
    pub const WINDOWS: Self = Self(include_bytes!(concat!(env!("OUT_DIR"), "/windows")));

    pub fn install(self, path: &Path) -> Result<()> {
        ensure!(!self.0.is_empty(), "the host lacks this workload's compiler: run `make set-up`");
        fs::write(path, self.0)?;
        Ok(fs::set_permissions(path, Permissions::from_mode(0o755))?)
    }
}

/// Starts `program` in perf's folder first, and then records it with `-p`.
pub fn record_running(perf: PerfRecord, program: &str) -> Result<PerfRecord> {
    let mut workload =
        Command::new(perf.file(program)).arg("stopped").current_dir(perf.file("")).spawn()?;
    let stop = waitpid(Some(Pid::from_child(&workload)), WaitOptions::UNTRACED)?;
    ensure!(stop.context("no status")?.1.stopped(), "{program} ended too early");

    let pid = workload.id();
    let perf = perf.arguments(&["-p", &pid.to_string()]);
    let script = format!("kill -CONT {pid}; until [ -e done ]; do busybox sleep 0.2; done");
    let recorded = perf.run(&["busybox", "sh", "-c", &script]);
    workload.kill()?;
    workload.wait()?;
    recorded.map(|()| perf)
}

/// The block and the index of each of a workload's pages that was sampled, in order.
pub fn sampled_pages(event: &RecordedEvent) -> Vec<(u64, u64)> {
    let addresses = event.samples.addresses().into_iter();
    let pages = addresses.filter_map(|address| Some(address.checked_sub(FIRST_PAGE)? / PAGE));
    let own = pages.filter(|page| *page < BLOCKS * BLOCK_PAGES);
    let mut places = Vec::from_iter(own.map(|page| (page / BLOCK_PAGES, page % BLOCK_PAGES)));
    places.sort_unstable();
    places
}
