//! The instructions of a context switch in a pipe ping-pong across two cgroups, and of reading totals.

use std::io::{self, Read, Write};
use std::iter;

use anyhow::{Result, ensure};
use perfsieve_harness::{
    Cgroup, Child, Event, EventBuilder, ReadFormat, Target, pin_to_cpu, sys, uapi,
};
use rustix::process::{Resource, Rlimit, setrlimit};

use crate::Case;
use crate::measure::{average, instructions, median};

pub const CASES: &[Case] = &[
    ("cgroup/switch-unused", || with_cgroups(2, per_switch)),
    ("cgroup/ordinary-200", || with_cgroups(200, added_by_ordinary_events)),
    ("cgroup/shared-200", || with_cgroups(200, added_by_shared_events)),
    ("cgroup/shared-2000", || with_cgroups(2000, added_by_shared_events)),
    ("cgroup/read-2000-singly", || with_cgroups(2000, read_singly)),
    ("cgroup/read-2000", || with_cgroups(2000, read_together)),
];

/// Few enough for a round of the costliest case to fit between two ticks.
pub const ROUND_TRIPS: u64 = 100;

/// The first one's count shows that the events were at work.
const COUNTERS: [u32; 8] = [
    sys::PERF_COUNT_SW_CONTEXT_SWITCHES,
    sys::PERF_COUNT_SW_CPU_CLOCK,
    sys::PERF_COUNT_SW_TASK_CLOCK,
    sys::PERF_COUNT_SW_CPU_MIGRATIONS,
    sys::PERF_COUNT_SW_PAGE_FAULTS,
    sys::PERF_COUNT_SW_PAGE_FAULTS_MIN,
    sys::PERF_COUNT_SW_PAGE_FAULTS_MAJ,
    sys::PERF_COUNT_SW_ALIGNMENT_FAULTS,
];

pub fn with_cgroups(count: usize, measure: fn(&[Cgroup]) -> Result<u64>) -> Result<u64> {
    pin_to_cpu(0)?;
    setrlimit(Resource::Nofile, Rlimit { current: Some(4096), maximum: Some(4096) })?;
    let parent = Cgroup::create("bench")?;
    let cgroups = (0..count).map(|number| parent.child(&number.to_string()));
    measure(&cgroups.collect::<Result<Vec<_>>>()?)
}

fn added_by_ordinary_events(cgroups: &[Cgroup]) -> Result<u64> {
    let bare = per_switch(cgroups)?;
    let mut events = Vec::new();
    for cgroup in cgroups {
        for config in COUNTERS {
            events.push(counter(config).target(Target::Cgroup(cgroup)).open()?);
        }
    }
    let counted = per_switch(cgroups)?;
    added(bare, counted, events[0].count()?)
}

fn added_by_shared_events(cgroups: &[Cgroup]) -> Result<u64> {
    let bare = per_switch(cgroups)?;
    let ids: Vec<_> = cgroups.iter().map(Cgroup::id).collect();
    let mut events = Vec::new();
    for config in COUNTERS {
        let event = counter(config).target(Target::AllTasks).open()?;
        event.attach_cgroups(&ids)?;
        events.push(event);
    }
    let counted = per_switch(cgroups)?;
    added(bare, counted, events[0].read_cgroup(ids[0])?[0])
}

fn read_singly(cgroups: &[Cgroup]) -> Result<u64> {
    reading(cgroups, |event, ids, counts| {
        // Not `Event::read_cgroup`, whose allocations would be counted too.
        iter::zip(ids, counts).try_for_each(|(&id, count)| {
            let mut words = [size_of::<[u64; 3]>() as u64, id, 0];
            let address = words.as_mut_ptr().expose_provenance() as u64;
            // SAFETY: the kernel writes no further than the size in the first word.
            unsafe { event.raw_ioctl(uapi::PERF_EVENT_IOC_READ_CGROUP, address) }?;
            *count = words[2];
            Ok(())
        })
    })
}

fn read_together(cgroups: &[Cgroup]) -> Result<u64> {
    reading(cgroups, |event, ids, counts| event.read_cgroups(ids, counts).map(drop))
}

/// What it takes `read` to get every cgroup's count. The event is on the reader's own CPU.
fn reading(cgroups: &[Cgroup], read: fn(&Event, &[u64], &mut [u64]) -> Result<()>) -> Result<u64> {
    let ids: Vec<_> = cgroups.iter().map(Cgroup::id).collect();
    let clock = counter(sys::PERF_COUNT_SW_CPU_CLOCK).read_format(ReadFormat::empty());
    let event = clock.target(Target::AllTasks).open()?;
    event.attach_cgroups(&ids)?;
    cgroups[cgroups.len() - 1].enter()?;
    median(|| {
        let (mut counts, mut outcome) = (vec![u64::MAX; ids.len()], Ok(()));
        let cost = instructions(|| outcome = read(&event, &ids, &mut counts));
        outcome?;
        let (busy, idle) = counts.split_last().expect("there are cgroups");
        ensure!(*busy > 0 && idle.iter().all(|&count| count == 0), "the counts are wrong");
        Ok(cost)
    })
}

fn counter<'a>(config: u32) -> EventBuilder<'a> {
    Event::software(config).counting().cpu(0).attr(|attr| attr.set_disabled(0))
}

pub fn added(bare: u64, counted: u64, switches_seen: u64) -> Result<u64> {
    ensure!(switches_seen >= ROUND_TRIPS, "the events saw only {switches_seen} switches");
    ensure!(counted > bare, "the events cost nothing: is the guest running under -icount?");
    Ok(counted - bare)
}

/// Between the first cgroup and the last. It includes one `write()` and one `read()`.
pub fn per_switch(cgroups: &[Cgroup]) -> Result<u64> {
    // The fair scheduler's path through a switch depends on how long each task has run so far.
    set_scheduler(libc::SCHED_FIFO, 1)?;
    let cost = ping_pong(cgroups);
    set_scheduler(libc::SCHED_OTHER, 0)?;
    cost
}

fn set_scheduler(policy: libc::c_int, sched_priority: libc::c_int) -> Result<()> {
    // SAFETY: the kernel only reads the parameters.
    let status =
        unsafe { libc::sched_setscheduler(0, policy, &libc::sched_param { sched_priority }) };
    ensure!(status == 0, "cannot set the scheduling policy: {}", io::Error::last_os_error());
    Ok(())
}

fn ping_pong(cgroups: &[Cgroup]) -> Result<u64> {
    let (mut pings, mut ping) = io::pipe()?;
    let (mut pongs, mut pong) = io::pipe()?;
    let mut partner = Child::paused(move || {
        loop {
            pings.read_exact(&mut [0])?;
            pong.write_all(&[0])?;
        }
    })?;
    cgroups[cgroups.len() - 1].add(partner.pid())?;
    cgroups[0].enter()?;
    partner.start()?;

    let mut round_trip = || ping.write_all(&[0]).and_then(|()| pongs.read_exact(&mut [0]));
    median(|| {
        let mut outcome = Ok(());
        let cost = instructions(|| outcome = (0..ROUND_TRIPS).try_for_each(|_| round_trip()));
        outcome?;
        Ok(average(cost, 2 * ROUND_TRIPS))
    })
}
