//! What `perf record --slower-than` saves, and how well it accounts for a call's time.
//!
//! These cases give bytes and microseconds, not instructions.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use anyhow::{Context, Result, ensure};
use perfsieve_harness::PerfRecord;

use crate::Case;

pub const CASES: &[Case] = &[
    ("slow/file-of-all-calls", || file_size(&profile("")?)),
    ("slow/file", || file_size(&profile(SLOW)?)),
    ("slow/file-of-few-calls", || file_size(&faults(10_000)?)),
    ("slow/file-of-many-calls", || file_size(&faults(100_000)?)),
    ("slow/memory-of-few-calls", || faults(10_000).and_then(|_| peak_memory())),
    ("slow/memory-of-many-calls", || faults(100_000).and_then(|_| peak_memory())),
    ("slow/unexplained-time", || Ok(worst_call()?.unexplained / 1000)),
    ("slow/duration", || Ok(worst_call()?.duration / 1000)),
];

const CALLS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/calls"));

/// Longer than eight threads can keep each other waiting for the one CPU.
const SLOW: &str = "--slower-than 200ms";

/// `workload` has the number of calls, the steps of a fast one and of a slow one, and for how many
/// milliseconds a slow one sleeps. Ten calls are slow.
fn record(options: &str, workload: &str) -> Result<PerfRecord> {
    let perf = PerfRecord::new(&format!("--inside ./calls:request {options}"))?;
    fs::write(perf.file("calls"), CALLS)?;
    fs::set_permissions(perf.file("calls"), Permissions::from_mode(0o755))?;
    perf.run(&Vec::from_iter(["./calls", "many"].into_iter().chain(workload.split(' '))))?;

    if options.contains(SLOW) {
        let list = perf.read_with(&["report", "--calls"])?;
        ensure!(list.lines().skip(1).count() == 10, "the wrong calls were kept:\n{list}");
    }
    Ok(perf)
}

/// A slow call computes for ten times as long as a fast one.
fn profile(options: &str) -> Result<PerfRecord> {
    record(&format!("-g -m 8M -e cpu-clock -c 20000 {options}"), "10000 10000 100000 200")
}

/// Each call has a sample, which perf has to hold.
fn faults(calls: u32) -> Result<PerfRecord> {
    record(&format!("-g -e page-faults -c 1 {SLOW}"), &format!("{calls} 0 0 200"))
}

fn file_size(perf: &PerfRecord) -> Result<u64> {
    Ok(fs::metadata(perf.file("perf.data"))?.len())
}

/// Each case has a process of its own, and perf is the largest of its children.
fn peak_memory() -> Result<u64> {
    // SAFETY: all zeroes is a `rusage`, which the call only writes to.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    Ok(usage.ru_maxrss as u64 * 1024)
}

struct Account {
    duration: u64,
    /// How far the time on and off the CPU is from that.
    unexplained: u64,
}

/// A slow call computes for about a tenth of a second, and shares the CPU with the other threads.
fn worst_call() -> Result<Account> {
    let perf = record(&format!("-g -e cpu-clock --off-cpu {SLOW}"), "10000 0 16000000 200")?;
    let list = perf.read_with(&["report", "--calls"])?;
    let account = |line: &str| {
        let words = Vec::from_iter(line.split_whitespace());
        let (number, scale) = match words[3].strip_suffix("ms") {
            Some(number) => (number, 1e6),
            None => (words[3].trim_end_matches('s'), 1e9),
        };
        let duration = (number.parse::<f64>()? * scale) as u64;
        let periods = perf.read_with(&["script", "--call", words[0], "-G", "-F", "period"])?;
        let sum = periods.split_whitespace().map(str::parse::<u64>).sum::<Result<u64, _>>()?;
        Ok(Account { duration, unexplained: duration.abs_diff(sum) })
    };
    let accounts = list.lines().skip(1).map(account).collect::<Result<Vec<_>>>()?;
    let worst = accounts.into_iter().max_by_key(|it| it.unexplained * 100_000 / it.duration);
    worst.context("no call was kept")
}
