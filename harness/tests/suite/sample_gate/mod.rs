//! A program on a probe, or an ioctl, turns an event's samples off and on.

mod closed;
mod kfunc;
mod windows;
mod write;

use std::ops::Range;

use anyhow::{Result, ensure};
use perfsieve_harness::workload::{MARKED_SYSCALL_TRACEPOINT, marked_syscall};
use perfsieve_harness::{Bpf, Errno, Event, EventBuilder, Fields, FreshPages, Target, objects};

/// Calls `bpf_perf_event_gate_add()` for a test, through a program on a probe.
struct Remote {
    bpf: Bpf,
    trigger: fn(),
    _probe: Option<Event>,
}

impl Remote {
    /// With `events` in the first slots of its array.
    fn holding(events: &[&Event]) -> Result<Self> {
        let tracepoint = Event::tracepoint(MARKED_SYSCALL_TRACEPOINT)?;
        let remote = Self::on(tracepoint, "on_tracepoint", || marked_syscall(0))?;
        for (slot, event) in (0..).zip(events) {
            remote.bpf.set_slot("events", slot, event)?;
        }
        Ok(remote)
    }

    fn on(probe: EventBuilder, program: &str, trigger: fn()) -> Result<Self> {
        let bpf = Bpf::load(objects::GATE_REMOTE, &[program])?;
        let probe = probe.counting().open()?;
        probe.attach(&bpf)?;
        Ok(Self { bpf, trigger, _probe: Some(probe) })
    }

    fn add(&self, index: u64, delta: i32) -> Result<()> {
        let calls: u64 = self.bpf.get("calls")?;
        self.bpf.set("slot", index)?;
        self.bpf.set("delta", delta)?;
        (self.trigger)();
        ensure!(self.bpf.get::<u64>("calls")? == calls + 1, "the program did not run once");
        match self.bpf.get::<i32>("result")? {
            0 => Ok(()),
            error => Err(Errno::from_raw_os_error(-error).into()),
        }
    }
}

fn page_faults<'a>() -> EventBuilder<'a> {
    Event::page_faults().sample(Fields::TID | Fields::ADDR)
}

fn page_faults_on_cpu(cpu: u32) -> Result<Event> {
    page_faults().target(Target::AllTasks).cpu(cpu).open()
}

/// Whether `event` samples page faults of this thread: all of them, or else none.
fn is_open(event: &mut Event) -> Result<bool> {
    let pages = FreshPages::map(3)?;
    let samples = event.record(|| pages.touch_all())?;
    if samples.is_empty() {
        return Ok(false);
    }
    assert_eq!(samples.within(pages.span_all()).addresses(), pages.addresses(pages.all()));
    Ok(true)
}

/// Work for a child.
fn touch(pages: &FreshPages, range: Range<usize>) -> Result<()> {
    pages.touch(range);
    Ok(())
}
