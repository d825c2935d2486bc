//! `perf stat --for-each-cgroup --shared-counters`, through the real binary.
//!
//! perf is slow to start under emulation, so one command carries many events and cgroups.

mod bad_input;
mod counts;
mod output;

use std::process::{Command, Output};

use anyhow::{Result, ensure};
use perfsieve_harness::workload::marked_syscall;
use perfsieve_harness::{Cgroup, Child, FreshPages, PerfStat, needs, pin_to_cpu};

needs!(Perf, Busybox);

/// Counts the marks of [`work`], and nothing else.
const MARKS: &str = "syscalls:sys_enter_getpgid";

/// Has a process in `cgroup` make the marks `0..times` on `cpu`, and fault as often.
fn work(cgroup: &Cgroup, cpu: u32, times: u64) -> Result<()> {
    let child = Child::run(|| {
        pin_to_cpu(cpu)?;
        cgroup.enter()?;
        (0..times).for_each(marked_syscall);
        FreshPages::map(times as usize)?.touch_all();
        Ok(())
    });
    child.map(drop)
}

/// As `perf stat` prints it: without the leading slash.
fn name(cgroup: &Cgroup) -> String {
    cgroup.name()[1..].to_owned()
}

fn start_shared(cgroups: &str, options: &[&str]) -> Result<PerfStat> {
    PerfStat::start(&[&["--shared-counters", "--for-each-cgroup", cgroups], options].concat())
}

fn perf_stat(arguments: &[&str]) -> Result<Output> {
    Ok(Command::new("perf").arg("stat").args(arguments).output()?)
}

/// What perf prints for a shell script, which finds the folder of `cgroup` in `$0`.
fn run_shared(cgroups: &str, options: &[&str], script: &str, cgroup: &Cgroup) -> Result<String> {
    let shared = ["-a", "--shared-counters", "--for-each-cgroup", cgroups];
    let workload = ["--", "sh", "-c", script, &cgroup.path().to_string_lossy()];
    let output = perf_stat(&[&shared, options, &workload].concat())?;
    let text = String::from_utf8(output.stderr)?;
    ensure!(output.status.success(), "perf stat ended with {}:\n{text}", output.status);
    Ok(text)
}

/// The counts on the lines of `-x,` that are for `event` in `cgroup`.
fn counts_of<'a>(csv: &'a str, event: &str, cgroup: &str) -> Vec<&'a str> {
    let fields = format!(",{event},{cgroup},");
    // The unit stands between the count and the event.
    csv.lines().filter_map(|line| line.split_once(&fields)?.0.rsplit(',').nth(1)).collect()
}
