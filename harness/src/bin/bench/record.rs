//! What `perf record --filter` costs, for the `perf` that is on the `PATH`.

use std::env;
use std::mem::MaybeUninit;
use std::sync::OnceLock;

use anyhow::{Result, ensure};
use perfsieve_harness::{Bpf, Cgroup, PerfRecord, objects};

use crate::Case;
use crate::measure::{average, median};
use crate::sample::{FAULTS, fault_all, pages_to_fault};

pub const CASES: &[Case] = &[
    ("record/callchain-drop", || Ok(with_callchains()?.per_sample)),
    ("record/eight-terms-drop", || Ok(record("", EIGHT_TERMS)?.per_sample)),
    ("record/whole-command", || Ok(with_callchains()?.whole_command)),
    ("record/addr-drop", || dropped_by("addr < 4096")),
    ("record/comm-drop", || dropped_by("comm == nginx")),
    ("record/kernel-sym-drop", || dropped_by("sym == vfs_read")),
    ("record/user-sym-drop", || dropped_by("sym == libc.so.6:getppid")),
    ("record/cgroup-drop", || {
        let cgroup = Cgroup::create("pod")?;
        dropped_by(&format!("cgroup under {}", cgroup.name()))
    }),
];

const EIGHT_TERMS: &str =
    "addr > 1, addr > 2, addr > 3, ip > 4, tid > 1, pid > 1, time > 7, addr < 4096";

#[derive(Clone, Copy)]
struct Cost {
    per_sample: u64,
    /// perf from start to exit, and the faults that it sampled.
    whole_command: u64,
}

/// Whether both cases come from [`with_callchains`], and so should run in one process.
pub fn share_a_command(one: &str, other: &str) -> bool {
    [one, other].iter().all(|case| ["record/callchain-drop", "record/whole-command"].contains(case))
}

/// Two cases share this command, which takes minutes with the perf of Linux 6.12.
fn with_callchains() -> Result<Cost> {
    static COST: OnceLock<Cost> = OnceLock::new();
    if let Some(&cost) = COST.get() {
        return Ok(cost);
    }
    // The first program after a boot has the kernel parse its BTF. That is no cost of perf's.
    Bpf::load(objects::SAMPLE_BENCH, &["drop_without_cast"])?;
    // An earlier perf would have filled the cache of build ids in `~/.debug` for this one.
    let home = tempfile::tempdir()?;
    // SAFETY: this process has one thread.
    unsafe { env::set_var("HOME", home.path()) };
    let cost = record("-g", "addr < 4096")?;
    Ok(*COST.get_or_init(|| cost))
}

fn dropped_by(filter: &str) -> Result<u64> {
    Ok(record("", filter)?.per_sample)
}

fn record(options: &str, filter: &str) -> Result<Cost> {
    let pages = pages_to_fault()?;
    let bare = median(|| fault_all(&pages))?;
    let perf = PerfRecord::new(&format!("-c 1 -d {options}"))?.event("page-faults", &[filter]);

    let (mut faults, mut workload) = (0, 0);
    let before = instructions_of_children();
    let sampled = perf.watch(|| {
        median(|| {
            let cost = fault_all(&pages)?;
            (faults, workload) = (faults + FAULTS as u64, workload + cost);
            Ok(cost)
        })
    })?;
    let whole_command = instructions_of_children() - before + workload;

    let event = &perf.recorded()?[0];
    ensure!(event.samples.is_empty(), "{} samples were kept", event.samples.len());
    ensure!(event.dropped >= faults, "only {} of {faults} samples were dropped", event.dropped);
    ensure!(sampled > bare, "sampling cost nothing: is the guest running under -icount?");
    Ok(Cost { per_sample: average(sampled - bare, FAULTS as u64), whole_command })
}

/// Running time, since the guest's clock also advances while perf waits for a timeout.
fn instructions_of_children() -> u64 {
    let mut usage = MaybeUninit::zeroed();
    // SAFETY: `usage` has room for the result, and all zeroes is a valid one too.
    let usage = unsafe {
        libc::getrusage(libc::RUSAGE_CHILDREN, usage.as_mut_ptr());
        usage.assume_init()
    };
    let nanoseconds = |time: libc::timeval| (time.tv_sec * 1_000_000 + time.tv_usec) as u64 * 1000;
    nanoseconds(usage.ru_utime) + nanoseconds(usage.ru_stime)
}
