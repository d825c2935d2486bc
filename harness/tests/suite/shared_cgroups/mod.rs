//! One per-CPU counting event keeps a total for each attached cgroup.

mod errors;
mod groups;
mod lifetime;
mod lists;
mod shortage;
mod totals;

use anyhow::Result;
use perfsieve_harness::probe::Probe;
use perfsieve_harness::workload::{MARKED_SYSCALL_TRACEPOINT, marked_syscall};
use perfsieve_harness::{Cgroup, Event, EventBuilder, ReadFormat, Target};

/// The id of the root cgroup, whose total is that of the whole CPU.
const ROOT: u64 = 1;

/// Makes `event` a counter of all that runs on `cpu`, with nothing but the count to read.
fn on_cpu(event: EventBuilder, cpu: u32) -> EventBuilder {
    event.counting().read_format(ReadFormat::empty()).target(Target::AllTasks).cpu(cpu)
}

/// Counts what [`mark`] does on `cpu`, and nothing else.
fn marks<'a>(cpu: u32) -> Result<EventBuilder<'a>> {
    Ok(on_cpu(Event::tracepoint(MARKED_SYSCALL_TRACEPOINT)?, cpu))
}

fn mark(times: u64) {
    (0..times).for_each(marked_syscall);
}

/// Opens `event`, attaches `cgroups` and enables it.
fn share(event: EventBuilder, cgroups: &[&Cgroup]) -> Result<Event> {
    let event = event.open()?;
    event.attach_cgroups(&cgroups.iter().map(|cgroup| cgroup.id()).collect::<Vec<_>>())?;
    event.enable()?;
    Ok(event)
}

/// A cgroup's count, of an event whose read format has no group.
fn total(event: &Event, cgroup: &Cgroup) -> Result<u64> {
    Ok(event.read_cgroup(cgroup.id())?[0])
}

/// How often the kernel calls `function` on `cpu` during `work`.
fn calls(function: &str, cpu: u32, work: impl FnOnce() -> Result<()>) -> Result<u64> {
    let at = |offset| {
        on_cpu(Event::probe(&Probe::kernel_function(function).offset(offset))?, cpu).open()
    };
    // Mainline's LSM hooks start with a jump label, which cannot be probed.
    let lengths: &[u64] = if cfg!(target_arch = "aarch64") { &[4] } else { &[2, 5] };
    let probe = lengths.iter().fold(at(0), |probe, &length| probe.or_else(|_| at(length)))?;
    probe.enable()?;
    let before = probe.count()?;
    work()?;
    Ok(probe.count()? - before)
}
