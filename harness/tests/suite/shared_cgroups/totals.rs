//! What a total holds. The oracle is an ordinary cgroup event.

use std::io::{self, Read, Write};
use std::time::Duration;
use std::{array, hint, thread};

use anyhow::Result;
use perfsieve_harness::workload::spin;
use perfsieve_harness::{
    Cgroup, Child, Event, EventBuilder, FreshPages, ReadFormat, Target, needs, pin_to_cpu, sys,
};

use super::{ROOT, mark, marks, on_cpu, share, total};

#[test]
fn counts_equal_those_of_ordinary_cgroup_events() -> Result<()> {
    pin_to_cpu(1)?;
    let (outer, other) = (Cgroup::create("outer")?, Cgroup::create("other")?);
    let unattached = outer.child("unattached")?;
    let inner = unattached.child("inner")?;
    let attached = [&outer, &inner, &other];
    let mut pairs = Vec::new();
    for cpu in [0, 1] {
        let switches = Event::software(sys::PERF_COUNT_SW_CONTEXT_SWITCHES);
        for event in [marks(cpu)?, on_cpu(Event::page_faults(), cpu), on_cpu(switches, cpu)] {
            let oracles = attached.map(|cgroup| ordinary(event.clone(), cgroup));
            pairs.push((share(event, &attached)?, oracles));
        }
    }

    let mut workers = Vec::new();
    for (cgroup, weight) in [(&outer, 1), (&unattached, 10), (&inner, 100), (&other, 7)] {
        let worker = Child::paused(|| work_on_both_cpus(weight))?;
        cgroup.add(worker.pid())?;
        workers.push(worker);
    }
    workers.iter_mut().try_for_each(Child::start)?;
    workers.into_iter().try_for_each(Child::finish)?;

    let marks_on_cpu_0 = attached.map(|cgroup| total(&pairs[0].0, cgroup).unwrap());
    assert_eq!(marks_on_cpu_0, [333, 300, 21]);
    for (shared, oracles) in pairs {
        for (cgroup, oracle) in attached.into_iter().zip(oracles) {
            let (actual, expected) = read_both(&shared, cgroup, &oracle?)?;
            assert!(expected > 0);
            assert_eq!(actual, expected, "{shared:?} in {}", cgroup.name());
        }
    }
    Ok(())
}

fn ordinary(event: EventBuilder, cgroup: &Cgroup) -> Result<Event> {
    let event = event.target(Target::Cgroup(cgroup)).open()?;
    event.enable()?;
    Ok(event)
}

fn work_on_both_cpus(weight: u64) -> Result<()> {
    for cpu in [0, 1, 0, 1, 0] {
        pin_to_cpu(cpu)?;
        mark(weight);
        FreshPages::map(5)?.touch_all();
        thread::yield_now();
    }
    Ok(())
}

/// Both counts at one moment: a child that has been reaped may yet switch out once more.
fn read_both(shared: &Event, cgroup: &Cgroup, oracle: &Event) -> Result<(u64, u64)> {
    loop {
        let (before, actual, after) = (oracle.count()?, total(shared, cgroup)?, oracle.count()?);
        if before == after {
            return Ok((actual, after));
        }
    }
}

/// The two read the clock a little apart, and the host may stall the guest just then. So it is
/// the median of several rounds that has to be within the margin.
#[test]
fn times_are_within_a_tenth_of_an_ordinary_cgroup_event() -> Result<()> {
    const ROUNDS: usize = 9;
    pin_to_cpu(0)?;
    let cgroup = Cgroup::create("timed")?;
    let clock = on_cpu(Event::software(sys::PERF_COUNT_SW_CPU_CLOCK), 0)
        .read_format(ReadFormat::TOTAL_TIME_ENABLED | ReadFormat::TOTAL_TIME_RUNNING);
    let (oracle, shared) = (ordinary(clock.clone(), &cgroup)?, share(clock, &[&cgroup])?);
    cgroup.enter()?;

    let mut readings = Vec::new();
    for _ in 0..=ROUNDS {
        spin(Duration::from_millis(10));
        thread::sleep(Duration::from_millis(5));
        readings.push([shared.read_cgroup(cgroup.id())?, oracle.read()?]);
    }

    for (word, name) in ["count", "time enabled", "time running"].into_iter().enumerate() {
        let mut ratios: [f64; ROUNDS] = array::from_fn(|round| {
            let gain =
                |event: usize| readings[round + 1][event][word] - readings[round][event][word];
            gain(0) as f64 / gain(1) as f64
        });
        ratios.sort_by(f64::total_cmp);
        assert!((0.9..1.1).contains(&ratios[ROUNDS / 2]), "{name}: {ratios:?}");
    }
    Ok(())
}

/// Each switch between cgroups stops and starts the clock of a context that has cgroup events.
#[test]
fn the_root_s_times_are_the_event_s_own_beside_ordinary_cgroup_events() -> Result<()> {
    pin_to_cpu(0)?;
    let cgroup = Cgroup::create("beside")?;
    let clock = on_cpu(Event::software(sys::PERF_COUNT_SW_TASK_CLOCK), 0)
        .read_format(ReadFormat::TOTAL_TIME_ENABLED | ReadFormat::TOTAL_TIME_RUNNING);
    for exclude_guest in [0, 1] {
        let event = clock.clone().attr(|attr| attr.set_exclude_guest(exclude_guest)).open()?;
        event.attach_cgroups(&[ROOT])?;
        let neighbour = ordinary(marks(0)?, &cgroup)?;
        cgroup.enter()?;

        event.while_enabled(|| {
            let nap = || (0..10).for_each(|_| thread::sleep(Duration::from_micros(100)));
            nap();
            drop(neighbour);
            nap();
        })?;

        assert_eq!(event.read_cgroup(ROOT)?, event.read()?, "exclude_guest = {exclude_guest}");
    }
    Ok(())
}

needs!(a_total_is_current_while_its_cgroup_runs_on_another_cpu: ParallelCpus);

#[test]
fn a_total_is_current_while_its_cgroup_runs_on_another_cpu() -> Result<()> {
    pin_to_cpu(1)?;
    let cgroup = Cgroup::create("busy")?;
    let event = share(marks(1)?, &[&cgroup])?;
    let (mut marked, mut tell) = io::pipe()?;
    let mut worker = Child::paused(move || {
        mark(12);
        tell.write_all(&[0])?;
        loop {
            hint::spin_loop();
        }
    })?;
    cgroup.add(worker.pid())?;
    pin_to_cpu(0)?;

    worker.start()?;
    marked.read_exact(&mut [0])?;

    assert_eq!(total(&event, &cgroup)?, 12);
    Ok(())
}

#[test]
fn a_running_task_that_changes_cgroup_leaves_its_past_behind() -> Result<()> {
    pin_to_cpu(0)?;
    let (first, second) = (Cgroup::create("first")?, Cgroup::create("second")?);
    let event = share(marks(0)?, &[&first, &second])?;

    mark(1);
    first.enter()?;
    mark(2);
    second.enter()?;
    mark(4);
    Cgroup::leave()?;
    mark(8);

    assert_eq!([total(&event, &first)?, total(&event, &second)?, event.count()?], [2, 4, 15]);
    Ok(())
}

#[test]
fn a_total_starts_when_its_cgroup_is_first_attached() -> Result<()> {
    pin_to_cpu(0)?;
    let cgroup = Cgroup::create("late")?;
    cgroup.enter()?;
    let event = marks(0)?.open()?;
    event.enable()?;

    mark(1);
    event.attach_cgroups(&[ROOT])?;
    mark(2);
    event.attach_cgroups(&[cgroup.id(), ROOT, cgroup.id()])?;
    mark(4);

    assert_eq!([event.read_cgroup(ROOT)?[0], total(&event, &cgroup)?], [6, 4]);
    Ok(())
}

#[test]
fn totals_follow_disable_enable_and_reset() -> Result<()> {
    pin_to_cpu(0)?;
    let (left, running) = (Cgroup::create("left")?, Cgroup::create("running")?);
    let event = marks(0)?.read_format(ReadFormat::TOTAL_TIME_ENABLED);
    let event = share(event, &[&left, &running])?;
    left.enter()?;
    mark(1);
    running.enter()?;
    mark(2);

    event.disable()?;
    let when_disabled = event.read_cgroup(running.id())?;
    mark(4);
    assert_eq!(event.read_cgroup(running.id())?, when_disabled, "neither count nor time moves");
    event.enable()?;
    mark(8);
    assert_eq!([total(&event, &left)?, total(&event, &running)?], [1, 10]);

    let ordinary = marks(0)?.open()?;
    ordinary.enable()?;
    mark(16);
    event.reset()?;
    ordinary.reset()?;
    mark(32);
    assert_eq!(ordinary.count()?, 32, "an event that no cgroup shares");
    assert_eq!([total(&event, &left)?, total(&event, &running)?, event.count()?], [0, 32, 32]);
    assert!(event.read_cgroup(left.id())?[1] > 0, "a reset leaves the times alone");
    Ok(())
}
